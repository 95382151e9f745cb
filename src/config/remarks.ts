import { nearest } from '../support/nearest.js';
import type { JsonObject } from '../support/objects.js';
import { flattened, spellingsFor, unreadKeys } from './entry-keys.js';
import { fieldIn, foldKey, KEYS, type Field, type FieldName } from './fields.js';
import type { Host } from './hosts/host.js';
import { HOSTS, SPRING } from './hosts/table.js';
import type { Layout } from './layout.js';
import { looksLikeServer, lookUp } from './sections.js';
import { isSet, tableOf, valueAt, valueOf } from './tree.js';
import type { ServerEntry } from './types.js';

type Warn = (field: string, message: string) => void;

/** The fields that a reader would expect the host to obey too. */
const SHARED = ['disabled', 'includeTools', 'excludeTools', 'url', 'headers', 'env', 'cwd', 'requestTimeout'] as const;
const OF_HOSTS = new Set(Object.values(HOSTS).flatMap(({ keys }) => Object.values(keys).flat().map(foldKey)));
const CREDENTIAL = /token(?!s$|cache)|secret|passw|apikey|auth(?!or$|ors$)|credential|bearer|headershelper|envkeys/;

/** Warns of servers that the file has, or may have, and that were not read. */
export function remarkOnFile(layout: Layout, warn: (message: string) => void): void {
  const { tree, host, unreadKind } = layout;
  const sections = layout.sections(tree);
  const imports = (host?.imports ?? [])
    .flatMap((path) => lookUp(tree, path))
    .filter(({ table, key }) => isSet(table[key]));
  for (const { key } of imports)
    warn(`"${key}" may bring in servers from other files, which were not read; load those too.`);
  const projects = Object.values(tableOf(tree.projects));
  if (layout.scopes(tree).length === 1 && projects.some((project) => isSet(valueAt(project, ['mcpServers'])))) {
    warn('"projects" has servers for single folders, which were not read; the option workspaceFolder chooses one.');
  }
  if (unreadKind) warn(`this is ${unreadKind}, a format that is not read.`);
  else if (sections.length + imports.length === 0 && Object.keys(tree).length > 0) {
    warn(`no servers were found under mcpServers, servers, context_servers, mcp, mcp_servers or ${SPRING}.`);
  } else if (isDoubtful(layout))
    warn('no key such as "mcpServers" was found, so the top level was assumed to list servers.');
}

/** Whether the top level was taken for a list of servers, though it has other things too. */
export function isDoubtful(layout: Layout): boolean {
  const { tree } = layout;
  return layout.sections(tree)[0]?.servers === tree && !Object.values(tree).every(looksLikeServer);
}

export function looksLikeCredential({ key, value }: Field): boolean {
  return isSet(value) && CREDENTIAL.test(foldKey(key)) && !/(url|uri|scopes?|port|method)$/i.test(key);
}

/** Warns of what an entry says that means one thing here and another to its host. */
export function remarkOn(written: JsonObject, entry: ServerEntry, host: Host | undefined, warn: Warn): void {
  const raw = flattened(written);
  const spellings = spellingsFor(raw, host);
  for (const field of unreadKeys(raw, host).filter(({ key }) => key.length <= 100)) {
    const meant = !OF_HOSTS.has(foldKey(field.key)) && nearest(field.key, Object.values(KEYS).flat());
    if (meant) warn(field.key, `is not read. It may be a slip for "${meant}"`);
    else if (looksLikeCredential(field))
      warn(field.key, 'looks like a credential, but is not read; use headers, or the option auth');
  }
  if (!host) {
    if (spellings.includeTools.includes('tools') && entry.includeTools)
      warn('tools', 'was assumed to list the only tools that may be used, as for Copilot');
    return;
  }
  for (const field of SHARED) {
    const found = entry[field] !== undefined && fieldIn(raw, spellings[field]);
    if (found && !isHostsOwn(raw, field, host)) warn(found.key, `is obeyed here, but ${host.name} has no such key`);
    else if (found && field.endsWith('Tools') && JSON.stringify(entry[field]).includes('*')) {
      warn(found.key, `has a *, which is any text here, but part of a name to ${host.name}`);
    }
  }
  const lacked = host.lacks?.includes(entry.type ?? 'http');
  if (entry.url && lacked) warn('url', `is used here, but ${host.name} cannot reach such a server from this file`);
}

function isHostsOwn(raw: JsonObject, field: FieldName, host: Host): boolean {
  const found = fieldIn(raw, host.keys[field] ?? []);
  // `enabled: true` beside `disabled: true` leaves the server on in the host.
  if (found && field === 'disabled') return valueOf(found.value) !== (foldKey(found.key) === 'enabled');
  return found !== undefined;
}
