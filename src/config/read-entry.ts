import type { JsonObject } from '../support/objects.js';
import { EntryFields, type Surroundings } from './entry-fields.js';
import { FieldFault, fieldIn, foldKey, KEYS, keysIn, mistyped, type FieldName } from './fields.js';
import type { Limits, Transport } from './hosts/host.js';
import { bothOf } from './hosts/limits.js';
import { hostOfEntry } from './hosts/recognize.js';
import { HOSTS } from './hosts/table.js';
import { readLocal } from './read-local.js';
import { readRemote } from './read-remote.js';
import { timeForHost, timeOf } from './times.js';
import { isTable, mapLeaves, own } from './tree.js';
import type { ServerEntry } from './types.js';
import type { ValueReader } from './value-reader.js';

/** `remote` leaves the transport to be detected. */
const TYPES: Record<string, Transport | 'remote'> = {
  stdio: 'stdio',
  local: 'stdio',
  http: 'http',
  streamablehttp: 'http',
  streamable: 'http',
  httpstream: 'http',
  sse: 'sse',
  remote: 'remote',
  url: 'remote',
};

/** Why an entry with one of these keys has neither a command nor a URL. */
const DEFINED_ELSEWHERE = {
  uses: "names one of Continue's blocks, which is not read",
  settings: "is for one of Zed's extensions, which only Zed can start",
};

/** The fields of an entry in any dialect. Throws a `FieldFault`. */
export function readEntry(raw: unknown, values: ValueReader, around: Surroundings = {}): ServerEntry {
  if (!isTable(raw)) throw mistyped({ key: '', value: raw }, 'an object with "command" or "url"');
  const fields = new EntryFields(raw, values, around);
  // opencode's way to switch off a server of another file.
  const isBareSwitch = around.host === HOSTS.opencode && Object.keys(raw).join() === 'enabled';
  if (isBareSwitch && readDisabled(fields)) return { disabled: true };
  return { ...readConnection(fields), ...readSettings(fields) };
}

function readConnection(fields: EntryFields): ServerEntry {
  const { values, around } = fields;
  const indirect = !values.variables && fields.find('envFile', 'envVars', 'envHeaders', 'bearerVariable');
  const why = values.isFromFile
    ? 'names a variable or a file, and none is read'
    : 'works only through loadConfig or parseConfig';
  if (indirect) throw new FieldFault(indirect.key, why);
  const typeField = fields.find('type');
  const type = typeField ? own(TYPES, foldKey(values.text(typeField))) : around.type;
  if (typeField && !type) throw new FieldFault(typeField.key, 'must be "stdio", "http" or "sse"');

  const command = fields.find('command');
  const url = fields.find('url', 'endpoint');
  if (!type && command && url) throw new FieldFault(url.key, 'stands beside "command": remove one, or set "type"');
  if (!type && !command && !url) {
    const [key, reason] = Object.entries(DEFINED_ELSEWHERE).find(([each]) => each in fields.raw) ?? [];
    throw new FieldFault(key ?? 'command', reason ?? 'is missing, and so is "url"');
  }
  if (type ? type === 'stdio' : command) {
    if (!command) throw new FieldFault('command', 'is missing, though the type is that of a local server');
    return readLocal(fields, command);
  }
  if (!url) throw new FieldFault('url', 'is missing, though the type is that of a remote server');
  return readRemote(fields, url, type === 'remote' ? undefined : type);
}

/** The fields that do not say how to reach the server. */
export function readSettings(fields: EntryFields): ServerEntry {
  const { values } = fields;
  const limits = [
    ...toolListsOf(fields, 'includeTools').map((includeTools) => ({ includeTools })),
    ...toolListsOf(fields, 'excludeTools').map((excludeTools) => ({ excludeTools })),
  ];
  return mapLeaves({
    ...limits.reduce<Limits>((all, more) => bothOf(more, all), { disabled: readDisabled(fields) }),
    requestTimeout: readTime(fields, 'requestTimeout'),
    initializationTimeout: readTime(fields, 'initializationTimeout'),
    heartbeatInterval: readTime(fields, 'heartbeatInterval'),
    protocolVersion: fields.read('protocolVersion', (field) => values.text(field).trim()),
    maxConcurrency: fields.read('maxConcurrency', (field) => values.count(field)),
  });
}

/** An entry may have one under each spelling, and all of them hold. */
function toolListsOf({ raw, keys, values, around }: EntryFields, name: FieldName): string[][] {
  const present = keysIn(raw, keys[name]).flatMap((key) => fieldIn({ [key]: raw[key] }, [key]) ?? []);
  return present.flatMap((field) => {
    if (typeof field.value === 'string' && /,|^\[/.test(field.value)) throw mistyped(field, 'a list');
    const tools = values.oneOrMore(field);
    // Copilot needs a list, and this is its way to set no limit.
    if (field.key === 'tools' && tools.includes('*')) return [];
    // To Gemini CLI, `run(ls)` allows `run`.
    return [
      around.host === HOSTS.gemini && name === 'includeTools' ? tools.map((tool) => tool.replace(/\(.*/s, '')) : tools,
    ];
  });
}

export function readDisabled(fields: EntryFields): true | undefined {
  const isOff = (table: JsonObject) =>
    KEYS.disabled.some((key) => {
      const field = fieldIn(table, [key]);
      return field && fields.values.flag(field) === (key === 'disabled');
    });
  return isOff(fields.raw) || isOff(fields.around.defaults ?? {}) || undefined;
}

function readTime(fields: EntryFields, name: FieldName): number | undefined {
  const { host, defaults = {} } = fields.around;
  const field = fields.find(name);
  // Under this library's own name, a time means the same in every file.
  if (!host || field?.key === name) return field && timeOf(field, fields.values, hostOfEntry(fields.raw));
  const isHostsKey = field !== undefined && keysIn(fields.raw, host.keys[name] ?? []).includes(field.key);
  const forAll = fieldIn(defaults, KEYS[name]);
  return (
    (field && timeForHost(field, fields.values, host, isHostsKey)) ??
    (forAll && timeForHost(forAll, fields.values, host, true))
  );
}
