import type { JsonObject } from '../support/objects.js';
import { FieldFault, fieldIn, foldKey, KEYS, mistyped, typedText } from './fields.js';
import type { Host, Transport } from './hosts/host.js';
import { HOSTS, SPRING } from './hosts/table.js';
import { isTable, tableOf, valueAt, valueOf } from './tree.js';
import type { ConfigFormat } from './types.js';

/** A place in a file where servers are listed. */
export interface Section {
  /** A table by name, or a list of entries that each have a `name`. */
  servers: JsonObject | unknown[];
  /** The table that holds them and their key in it, unless they are the top level. */
  place?: Place;
  /** The host that the place itself points to. */
  host?: Host;
  /** Spring lists servers by transport. */
  type?: Transport;
}

export interface Place {
  table: JsonObject;
  key: string;
}

export const SPRING_GROUPS = { stdio: 'stdio', sse: 'sse', http: 'streamable-http' } as const;

/** What is at a dotted path, whether the file nests its steps or joins them. Such paths may branch and meet again. */
export function lookUp(table: JsonObject, path: string): Place[] {
  const wanted = foldKey(path);
  return Object.entries(table).flatMap(([key, value]) => {
    const step = foldKey(key);
    if (step === wanted) return [{ table, key }];
    return isTable(value) && wanted.startsWith(`${step}.`) ? lookUp(value, wanted.slice(step.length + 1)) : [];
  });
}

/**
 * Throws a `FieldFault` for a place that holds something else than servers. In an application's own settings, only a
 * key that says MCP lists any.
 */
export function sectionsOf(tree: JsonObject, format: ConfigFormat, isApplication: boolean): Section[] {
  const sections: Section[] = [];
  function take(
    path: string,
    describe: (key: string, servers: object) => Pick<Section, 'host' | 'type'> = () => ({}),
  ): void {
    for (const place of lookUp(tree, path)) {
      const { table, key } = place;
      const servers = valueOf(table[key]) ?? {};
      if (!isTable(servers) && !Array.isArray(servers)) throw mistyped({ key, value: servers }, 'an object of servers');
      sections.push({ servers, place, ...describe(key, servers) });
    }
  }
  const ofOpencode = (_: string, servers: object) =>
    Object.values(servers).some(isOpencodes) ? { host: HOSTS.opencode } : {};

  take('mcpServers', (key) => (key === 'mcp_servers' && format === 'toml' ? { host: HOSTS.codex } : {}));
  take('context_servers', () => ({ host: HOSTS.zed }));
  for (const path of [
    'customizations.vscode.mcp.servers',
    'customizations.vscode.settings.mcp.servers',
    'settings.mcp.servers',
  ]) {
    take(path, () => ({ host: HOSTS.vscode }));
  }
  if (!isOpencodes(valueAt(tree, ['mcp', 'servers']))) take('mcp.servers', ofOpencode);
  for (const type of ['stdio', 'sse', 'http'] as const)
    take(`${SPRING}.${SPRING_GROUPS[type]}.connections`, () => ({ type }));
  if (isApplication) return sections;

  // Other programs use these two keys for other things, so beside a surer key they must look the part.
  for (const path of ['servers', 'mcp']) {
    const values = lookUp(tree, path).map(({ table, key }) => table[key]);
    const isFit = values.some((value) => Object.values(tableOf(value)).some(looksLikeServer));
    const isOnly = sections.length === 0 && (path === 'servers' || values.every(holdsOnlyTables));
    if (isFit || isOnly) take(path, path === 'mcp' ? ofOpencode : () => (tree.inputs ? { host: HOSTS.vscode } : {}));
  }
  const isBare = sections.length === 0 && holdsOnlyTables(tree) && Object.values(tree).some(looksLikeServer);
  return isBare ? [{ servers: tree }] : sections;
}

/** Crush has the key `mcp` too, with other types, and times in seconds. */
function isOpencodes(raw: unknown): boolean {
  return isTable(raw) && (raw.type === 'local' || raw.type === 'remote' || Array.isArray(raw.command));
}

function holdsOnlyTables(value: unknown): boolean {
  return isTable(value) && Object.values(value).every(isTable);
}

export function looksLikeServer(value: unknown): boolean {
  return fieldIn(tableOf(value), [...KEYS.command, ...KEYS.url, ...KEYS.endpoint]) !== undefined;
}

export function entriesOf({ servers, place }: Section): [name: string, raw: unknown][] {
  if (Array.isArray(servers)) return servers.map((raw, index) => [nameOf(raw) ?? `server-${index + 1}`, raw]);
  // JSON had no comments, so people write them as keys.
  const isComment = (name: string, raw: unknown) => !isTable(raw) && /^(\/\/|#|[_$]+(comment|schema))/i.test(name);
  // opencode 2 has a group of servers, and their times, beside those that stand directly under `mcp`.
  const isSetting = (name: string, raw: unknown) =>
    place?.key === 'mcp' && /^(servers|timeout)$/.test(name) && !isOpencodes(raw);
  return Object.entries(servers).filter(([name, raw]) => !isComment(name, raw) && !isSetting(name, raw));
}

export function nameOf(raw: unknown): string | undefined {
  const field = fieldIn(tableOf(raw), ['name', 'id']);
  try {
    return field && typedText(field);
  } catch (error) {
    if (error instanceof FieldFault) return undefined;
    throw error;
  }
}
