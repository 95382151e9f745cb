import type { McpClientOptions } from '../client/options.js';
import { CLIENT_RULES } from '../client/rules.js';
import { Entry } from '../config/entry.js';
import { describeFault, type FieldFault } from '../config/fields.js';
import { readEntry, readOrFail, readSettings } from '../config/read-entry.js';
import { registeredClientIn, type RegisteredClient } from '../config/registered-client.js';
import { isPlain } from '../config/tree.js';
import type { ServerEntry } from '../config/types.js';
import { fieldsOf, filterFields, isObject, mapValues, type JsonObject } from '../support/objects.js';
import { isAuthProvider } from '../transport/http/auth-provider.js';
import { isTransport, type McpServer } from '../transport/server.js';
import type { HubServer } from './types.js';

/** What the hub needs to know of a server. It shares no data with the entry, which its owner may change later. */
export interface Definition extends ServerEntry {
  /** A change here takes a new client; a change elsewhere does not. */
  client: { server: McpServer; options: McpClientOptions; registered?: RegisteredClient };
  warnings: string[];
}

/** Reading the entry adds to `warnings`. */
export function define(name: string, given: HubServer, warnings: string[] = []): Definition {
  const raw: unknown = isTransport(given) ? { transport: given } : copyOf(given);
  const written = fieldsOf(raw);
  const entry = read(name, raw, warnings);
  // The other keys have been read as a file's, or mean nothing here.
  const isOption = (value: unknown, key: string) => value !== undefined && Object.hasOwn(CLIENT_RULES, key);
  const options = filterFields<unknown>({ ...written, ...entry }, isOption);
  for (const key of ['requestTimeout', 'initializationTimeout']) if (options[key] === 0) options[key] = Infinity;
  if (entry.toolTimeouts) options.toolTimeouts = mapValues(entry.toolTimeouts, (time) => time || Infinity);
  const server = serverOf(entry, written) as McpServer;
  return { ...entry, warnings, client: { server, options, registered: registeredClientIn(entry.oauth) } };
}

function read(name: string, raw: unknown, warnings: string[]): ServerEntry {
  const { error, reason, advice, disabled, transport, headers } = fieldsOf(raw);
  if (typeof error === 'string') return { error, reason, advice, disabled: disabled === true } as ServerEntry;
  // Headers that are computed for each request are the client's to check.
  const isComputed = typeof headers === 'function' || (isObject(headers) && !isPlain(headers));
  const warn = (field: string, message: string) => warnings.push(describeFault(name, field, message));
  const explain = ({ field, message }: FieldFault) => describeFault(name, field, message);
  const entry = new Entry(isComputed ? { ...fieldsOf(raw), headers: undefined } : raw, { warn });
  return readOrFail(entry, explain, isTransport(transport) ? readSettings : readEntry);
}

/** The way to reach the server: what was read as a file's entry, and what only code can say. */
function serverOf({ command, args, cwd, env, inheritEnv, url, type, headers }: ServerEntry, written: JsonObject) {
  if (isTransport(written.transport)) return written.transport;
  // In code, undefined takes a variable out.
  const unset = filterFields(fieldsOf(written.env), (value) => value === undefined);
  if (command) return { command, args, cwd, env: { ...env, ...unset }, inheritEnv };
  const computed = isPlain(written.headers) ? undefined : written.headers;
  return { url, type, headers: headers ?? computed, allowedOrigins: written.allowedOrigins };
}

/** Data is copied. Code, such as a transport or a handler, is kept by identity. */
export function copyOf(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(copyOf);
  if (!isData(value)) return value;
  return mapValues(value, copyOf);
}

function isData(value: unknown): value is JsonObject {
  return isPlain(value) && typeof value.connect !== 'function' && !isAuthProvider(value);
}

export function isSameClient(one: unknown, other: unknown): boolean {
  if (Array.isArray(one) && Array.isArray(other)) return isSameClient({ ...one }, { ...other });
  if (!isData(one) || !isData(other)) return Object.is(one, other);
  const keys = Object.keys({ ...one, ...other });
  return keys.every((key) => key in one && key in other && isSameClient(one[key], other[key]));
}
