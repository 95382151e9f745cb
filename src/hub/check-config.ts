// The names in what a hub is given as its servers. A wrong value fails its own server; a wrong name is a slip in code.
import { CLIENT_RULES } from '../client/rules.js';
import { KEYS } from '../config/fields.js';
import { foldKey } from '../config/tree.js';
import { unknownOption } from '../protocol/check-options.js';
import { configError } from '../protocol/errors.js';
import { isObject } from '../support/objects.js';
import { isTransport } from '../transport/server.js';
import { HUB_RULES } from './options.js';
import type { HubConfig } from './types.js';

/** Hosts' files have these, and passing them over lets no tool run that would not otherwise. */
const HARMLESS = [
  'name',
  'description',
  'comment',
  'autoApprove',
  'alwaysAllow',
  'trust',
  'source',
  'gallery',
  'version',
];

const FILE_KEYS = Object.values(KEYS).flat();
const ANY_SPELLING = new Set([...FILE_KEYS, ...HARMLESS].map(foldKey));
const CODE_KEYS = [...Object.keys(CLIENT_RULES), 'allowedOrigins', 'oauth', 'error', 'reason', 'advice'];

/** A host's file has other settings beside its servers, so there only the hub's own options are refused. */
export function checkConfig(config: HubConfig): void {
  if (!isObject(config?.mcpServers)) {
    throw configError('A hub needs { mcpServers }, or what parseConfig or an awaited loadConfig returns.');
  }
  const misplaced = Object.keys(config).find((key) => Object.hasOwn(HUB_RULES, key));
  if (misplaced)
    throw configError(`"${misplaced}" does not go beside mcpServers. Give it in the hub's second argument.`);
  for (const [name, entry] of Object.entries(config.mcpServers)) checkEntry(name, entry);
}

export function checkEntry(name: string, entry: unknown): void {
  if (!isObject(entry) || isTransport(entry)) return;
  isTransport(entry.transport);
  for (const [key, value] of Object.entries(entry)) {
    if (value === undefined || CODE_KEYS.includes(key) || ANY_SPELLING.has(foldKey(key))) continue;
    throw unknownOption(key, [...new Set([...FILE_KEYS, ...CODE_KEYS])], `mcpServers.${name}.`);
  }
}
