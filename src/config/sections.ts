import { fieldsOf, isContainer, isObject, type JsonObject, valueAt } from '../support/objects.js';
import { FieldFault, KEYS } from './fields.js';
import { type Host, HOSTS, SPRING, type Transport } from './hosts/table.js';
import { hasValue, lookUp, type Place, placesOf, put, textOf } from './tree.js';
import type { ConfigFormat } from './types.js';

/** A place in a file where servers are listed. */
export interface Section {
  /** A table by name, or a list of entries that each have a `name`. */
  servers: JsonObject | unknown[];
  /** As they were read. */
  entries: [name: string, raw: unknown][];
  /** Left out if they are the top level. */
  place?: Place;
  /** The host that the place itself points to. */
  host?: Host;
  /** Spring lists servers by transport. */
  type?: Transport;
}

const OF_VS_CODE = [
  'customizations.vscode.mcp.servers',
  'customizations.vscode.settings.mcp.servers',
  'settings.mcp.servers',
];
/** JSON had no comments, so people write them as keys. */
const COMMENT = /^(\/\/|#|[_$]+(comment|schema))/i;

/**
 * Throws a `FieldFault` for a place that holds something else than servers. In an application's own settings, only a
 * key that says MCP lists any.
 */
export function sectionsOf(tree: JsonObject, format: ConfigFormat, isApplication: boolean): Section[] {
  const ofOpencode = (path: string) =>
    sectionsAt(tree, path).map((section) =>
      Object.values(section.servers).some(isOpencodes) ? { ...section, host: HOSTS.opencode } : section,
    );
  const sections = [
    ...sectionsAt(tree, 'mcpServers', format === 'toml' && tree.mcp_servers ? HOSTS.codex : undefined),
    ...sectionsAt(tree, 'context_servers', HOSTS.zed),
    ...OF_VS_CODE.flatMap((path) => sectionsAt(tree, path, HOSTS.vscode)),
    ...(isOpencodes(valueAt(tree, ['mcp', 'servers'])) ? [] : ofOpencode('mcp.servers')),
    ...(['stdio', 'sse', 'http'] as const).flatMap((type) => sectionsAt(tree, springsRoot(type), undefined, type)),
  ];
  if (isApplication) return sections;

  // Other programs use these two keys for other things, so beside a surer key they must look the part.
  const [servers, mcp] = [lookUp(tree, 'servers'), lookUp(tree, 'mcp')];
  if (hasServer(servers) || sections.length === 0)
    sections.push(...sectionsAt(tree, 'servers', tree.inputs ? HOSTS.vscode : undefined));
  if (hasServer(mcp) || (sections.length === 0 && holdsOnlyTables(mcp))) sections.push(...ofOpencode('mcp'));
  const isBare = sections.length === 0 && holdsOnlyTables(tree) && hasServer(tree);
  return isBare ? [{ servers: tree, entries: Object.entries(tree) }] : sections;
}

export function springsRoot(type: Transport): string {
  return `${SPRING}.${type === 'http' ? 'streamable-http' : type}.connections`;
}

export function sectionsAt(tree: JsonObject, path: string, host?: Host, type?: Transport): Section[] {
  // opencode 2 has a group of servers, and their times, beside those that stand directly under `mcp`.
  const isSetting = (name: string, raw: unknown) =>
    (path === 'mcp' && /^(servers|timeout)$/.test(name) && !isOpencodes(raw)) || (COMMENT.test(name) && !isObject(raw));
  return placesOf(tree, path).map((place) => {
    const servers = hasValue(place) ? place.value : {};
    if (!isContainer(servers)) throw new FieldFault(place.key, 'must be an object of servers');
    const entries: Section['entries'] = Array.isArray(servers)
      ? servers.map((raw, index) => [nameOf(raw) || `server-${index + 1}`, raw])
      : Object.entries(servers).filter(([name, raw]) => !isSetting(name, raw));
    return { servers, entries, place, host, type };
  });
}

/** Puts an entry into its section's tree, or with undefined takes it out. */
export function setServer({ servers, entries, place }: Section, name: string, raw?: unknown): void {
  // A key without a value, such as YAML's `mcpServers:`, has no table in the tree yet.
  if (place && raw !== undefined) put(place.table, place.key, servers);
  if (!Array.isArray(servers)) return put(servers, name, raw);
  // Of two with one name, only the first was read.
  const places = entries.flatMap(([each, present]) => (each === name ? servers.indexOf(present) : []));
  if (raw === undefined) for (const at of places.reverse()) servers.splice(at, 1);
  else
    servers[places[0] ?? servers.length] =
      isObject(raw) && nameOf(raw) !== name ? Object.assign({ name }, raw, { name }) : raw;
}

function nameOf(raw: unknown): string {
  return textOf(lookUp(raw, 'name', 'id'));
}

/** Crush has the key `mcp` too, with other types, and times in seconds. */
function isOpencodes(raw: unknown): boolean {
  return isObject(raw) && (raw.type === 'local' || raw.type === 'remote' || Array.isArray(raw.command));
}

function holdsOnlyTables(value: unknown): boolean {
  return isObject(value) && Object.values(value).every(isObject);
}

function hasServer(table: unknown): boolean {
  return Object.values(fieldsOf(table)).some(looksLikeServer);
}

export function looksLikeServer(value: unknown): boolean {
  return lookUp(value, 'command', ...KEYS.url, ...KEYS.endpoint) !== undefined;
}
