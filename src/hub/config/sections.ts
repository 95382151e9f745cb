import type { JsonObject } from '../../support/objects.js';
import { fieldIn, FieldFault, foldKey, KEYS, mistyped, typedText } from './fields.js';
import { isTable, valueOf } from './tree.js';
import type { ConfigDialect } from './types.js';

/** A place in a file where servers are listed. */
export interface Section {
  /** A table by name, or a list of entries that each have a `name`. */
  servers: JsonObject | unknown[];
  /** The host that the place itself points to. */
  dialect?: ConfigDialect;
  /** Spring lists servers by transport, and has settings for them all. */
  type?: 'stdio' | 'http' | 'sse';
  defaults?: JsonObject;
}

export const SPRING = 'spring.ai.mcp.client';
export const SPRING_GROUPS = { stdio: 'stdio', sse: 'sse', http: 'streamable-http' } as const;
const SPRING_DEFAULTS = ['enabled', 'request-timeout'];

/** What is at a dotted path, whether the file nests its steps or joins them. Such paths may branch and meet again. */
export function lookUp(table: JsonObject, path: string): { table: JsonObject; key: string }[] {
  const wanted = foldKey(path);
  return Object.entries(table).flatMap(([key, value]) => {
    const step = foldKey(key);
    if (step === wanted) return [{ table, key }];
    return isTable(value) && wanted.startsWith(`${step}.`) ? lookUp(value, wanted.slice(step.length + 1)) : [];
  });
}

/** Throws a `FieldFault` for a place that holds something else than servers. */
export function sectionsOf(tree: JsonObject): Section[] {
  const sections: Section[] = [];
  function take(path: string, describe: (key: string) => Omit<Section, 'servers'>): void {
    for (const { table, key } of lookUp(tree, path)) {
      const servers = valueOf(table[key]) ?? {};
      if (!isTable(servers) && !Array.isArray(servers)) throw mistyped({ key, value: servers }, 'an object of servers');
      sections.push({ servers, ...describe(key) });
    }
  }

  take('mcpServers', (key) => (key === 'mcp_servers' ? { dialect: 'codex' } : {}));
  take('context_servers', () => ({ dialect: 'zed' }));
  take('mcp.servers', () => ({ dialect: 'vscode' }));
  const defaults = Object.fromEntries(
    SPRING_DEFAULTS.flatMap((name) => lookUp(tree, `${SPRING}.${name}`).map(({ table, key }) => [name, table[key]])),
  );
  for (const type of ['stdio', 'sse', 'http'] as const) {
    take(`${SPRING}.${SPRING_GROUPS[type]}.connections`, () => ({ dialect: 'spring', type, defaults }));
  }
  // Other programs use these two keys for other things, so beside a surer key they must look the part.
  for (const [path, dialect] of [
    ['servers', 'vscode'],
    ['mcp', 'opencode'],
  ] as const) {
    const values = lookUp(tree, path).map(({ table, key }) => table[key]);
    const isFit = values.some((value) => isTable(value) && Object.values(value).some(looksLikeServer));
    const isOnly = sections.length === 0 && (path === 'servers' || values.every(holdsOnlyTables));
    if (isFit || isOnly) take(path, () => ({ dialect }));
  }
  const isBare = sections.length === 0 && holdsOnlyTables(tree) && Object.values(tree).some(looksLikeServer);
  return isBare ? [{ servers: tree }] : sections;
}

function holdsOnlyTables(value: unknown): boolean {
  return isTable(value) && Object.values(value).every(isTable);
}

function looksLikeServer(value: unknown): boolean {
  return isTable(value) && fieldIn(value, [...KEYS.command, ...KEYS.url, ...KEYS.endpoint]) !== undefined;
}

export function entriesOf({ servers }: Section): [name: string, raw: unknown][] {
  if (Array.isArray(servers)) return servers.map((raw, index) => [nameOf(raw) ?? `server-${index + 1}`, raw]);
  // JSON had no comments, so people write them as keys.
  return Object.entries(servers).filter(
    ([name, raw]) => isTable(raw) || !/^(\/\/|#|[_$]+(comment|schema))/i.test(name),
  );
}

function nameOf(raw: unknown): string | undefined {
  const field = isTable(raw) ? fieldIn(raw, ['name', 'id']) : undefined;
  try {
    return field && typedText(field);
  } catch (error) {
    if (error instanceof FieldFault) return undefined;
    throw error;
  }
}
