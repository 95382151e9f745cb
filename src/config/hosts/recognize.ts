import type { JsonObject } from '../../support/objects.js';
import { fieldIn } from '../fields.js';
import { isTable, tableOf, textsAt } from '../tree.js';
import type { Host } from './host.js';
import { HOSTS } from './table.js';

/** With `/`, also at its start, and in lower case, since Windows and macOS take any. */
export function slashed(file = ''): string {
  return `/${file.replaceAll('\\', '/').toLowerCase()}`;
}

export function hostOfFile(file: string | undefined): Host | undefined {
  return Object.values(HOSTS).find(({ path }) => path.test(slashed(file)));
}

/** The host that the rest of a file with `mcpServers` points to. */
export function hostOfSettings(tree: JsonObject): Host | undefined {
  const schema = typeof tree.$schema === 'string' ? tree.$schema : '';
  if (schema.includes('mcporter') || Array.isArray(tree.imports)) return HOSTS.mcporter;
  if (tree.schema === 'v1' && Array.isArray(tree.mcpServers)) return HOSTS.continue;
  const isAgent = textsAt(tree, 'tools')?.some((tool) => /^(@|fs_read$)/.test(tool));
  if (isAgent || schema.includes('amazon-q') || 'useLegacyMcpJson' in tree) return HOSTS.amazonq;
  const { off = [], only = [] } = HOSTS.gemini.switches ?? {};
  const lists = [...off, ...only, 'tools.exclude', 'excludeTools'];
  return schema.includes('gemini') || lists.some((path) => textsAt(tree, path)) ? HOSTS.gemini : undefined;
}

/** The host that an entry's own keys point to. That is enough to read those keys by, and no more. */
export function hostOfEntry(raw: JsonObject): Host | undefined {
  if (fieldIn(raw, ['httpUrl', 'trust'])) return HOSTS.gemini;
  if (raw.type === 'streamableHttp' || fieldIn(raw, ['transportType', 'autoApprove', 'alwaysAllow']))
    return HOSTS.cline;
  return fieldIn(raw, ['baseUrl', 'blockedTools', 'bearerTokenEnv']) ? HOSTS.mcporter : undefined;
}

const UNREAD: [name: string, isIt: (tree: JsonObject) => unknown][] = [
  [
    'a config of Goose',
    (tree) => Object.values(tableOf(tree.extensions)).some((it) => isTable(it) && (it.cmd ?? it.uri ?? it.type)),
  ],
  ['a config of Amp', (tree) => tree['amp.mcpServers']],
  ['an older config of Continue', (tree) => tableOf(tree.experimental).modelContextProtocolServers],
  ["a catalog of Docker's", (tree) => isTable(tree.registry)],
  [
    "a server's entry for the MCP registry",
    (tree) => tree.name && (Array.isArray(tree.packages) || Array.isArray(tree.remotes)),
  ],
  ['the manifest of an MCP bundle', (tree) => tableOf(tree.server).mcp_config],
  ["a server's description for Smithery", (tree) => tree.startCommand],
  ['an OpenAPI description', (tree) => tree.openapi],
];

/** What a file is, if it is of a kind that is not read. */
export function unreadKindOf(tree: JsonObject): string | undefined {
  return UNREAD.find(([, isIt]) => isIt(tree))?.[0];
}
