import type { JsonObject } from '../support/objects.js';
import { fieldIn, foldKey, KEYS, type Field, type FieldName, type Spellings } from './fields.js';
import type { Host } from './hosts/host.js';
import { hostOfEntry } from './hosts/recognize.js';
import { HOSTS } from './hosts/table.js';
import { isPlain, isTable, valueAt } from './tree.js';

/** The keys that are read in this entry of a file. */
export function spellingsFor(raw: JsonObject, host: Host | undefined): Spellings {
  const spellings: Spellings = { ...KEYS };
  for (const [field, keys] of Object.entries((host ?? hostOfEntry(raw))?.keys ?? {}) as [FieldName, string[]][]) {
    spellings[field] = [...new Set([...KEYS[field], ...keys])];
  }
  // Copilot reads `.mcp.json` too, and its agent's config has no file name at all.
  const isNames = Array.isArray(raw.tools) && raw.tools.every((tool) => typeof tool === 'string');
  if (isNames && (!host || host === HOSTS.claude)) spellings.includeTools = [...spellings.includeTools, 'tools'];
  return spellings;
}

/** Zed's older `command: {path, args, env}` and the `transport: {type, …}` of Cline's command, in the usual form. */
export function flattened(raw: JsonObject): JsonObject {
  const { transport, ...others } = raw;
  if (isPlain(transport) && typeof transport.type === 'string') return { ...transport, ...others };
  const field = fieldIn(raw, KEYS.command);
  if (!field || !isTable(field.value) || !('path' in field.value)) return raw;
  const { path, ...rest } = field.value;
  return { ...raw, [field.key]: path, ...rest };
}

/** The keys of an entry that no field is read from. */
export function unreadKeys(written: JsonObject, host: Host | undefined): Field[] {
  const raw = flattened(written);
  const spellings = Object.values(spellingsFor(raw, host)).flat();
  const read = new Set(spellings.map((path) => foldKey(path.replace(/\..*/, ''))));
  return Object.entries(raw).flatMap(([key, value]) => (read.has(foldKey(key)) ? [] : { key, value }));
}

/** The table of headers, where a host keeps it under another key, as in `requestOptions.headers`. */
export function nestedHeaders(table: JsonObject, host: Host | undefined): { key: string; value: unknown } | undefined {
  const key = host?.keys.headers?.find((each) => each.includes('.'));
  const value = key && valueAt(table, key.split('.'));
  return key && value ? { key, value } : undefined;
}
