import type { McpClientOptions } from '../client/options.js';
import { CLIENT_RULES } from '../client/rules.js';
import { Entry } from '../config/entry.js';
import { describeFault, type FieldFault, type Warn } from '../config/fields.js';
import { readEntry, readOrFail, readSettings } from '../config/read-entry.js';
import { registeredClientIn, type RegisteredClient } from '../config/registered-client.js';
import { isPlain } from '../config/tree.js';
import type { ServerEntry } from '../config/types.js';
import { refusal, type McpError } from '../protocol/errors.js';
import { fieldsOf, isObject, mapValues, type JsonObject } from '../support/objects.js';
import { isAuthProvider } from '../transport/http/auth-provider.js';
import { isTransport, type McpServer } from '../transport/server.js';
import type { HubServer } from './types.js';

/** What the hub needs to know of a server. It shares no data with the entry, which its owner may change later. */
export interface Definition extends Pick<ServerEntry, 'disabled' | 'includeTools' | 'excludeTools' | 'maxConcurrency'> {
  /** A change here takes a new client; a change elsewhere does not. */
  client: { server: McpServer; options: McpClientOptions; registered?: RegisteredClient };
  /** Why it cannot be started. */
  error?: McpError;
  warnings: string[];
}

export function define(name: string, given: HubServer): Definition {
  const raw: unknown = isTransport(given) ? { transport: given } : copyOf(given);
  const warnings: string[] = [];
  const warn: Warn = (field, message) => warnings.push(describeFault(name, field, message));
  const entry = read(raw, warn, (fault) => describeFault(name, fault.field, fault.message));

  const written = fieldsOf(raw);
  const { disabled, includeTools, excludeTools, maxConcurrency, error, ...rest } = { ...written, ...entry };
  const { command, args, env, cwd, url, type, headers, transport, allowedOrigins, ...options } = rest as JsonObject;
  for (const key of ['requestTimeout', 'initializationTimeout']) if (options[key] === 0) options[key] = Infinity;
  if (entry.toolTimeouts) options.toolTimeouts = mapValues(entry.toolTimeouts, (time) => time || Infinity);
  // Only code can take a variable out, with undefined.
  const unset = Object.entries(fieldsOf(written.env)).filter(([, value]) => value === undefined);
  const server = isTransport(transport)
    ? transport
    : entry.command
      ? {
          command,
          args: entry.args,
          cwd: entry.cwd,
          env: { ...entry.env, ...Object.fromEntries(unset) },
          inheritEnv: entry.inheritEnv,
        }
      : { url, type: entry.type, headers: isPlain(written.headers) ? entry.headers : headers, allowedOrigins };
  return {
    client: {
      server: server as McpServer,
      options: Object.fromEntries(Object.entries(options).filter(isOption)),
      registered: registeredClientIn(entry.oauth),
    },
    disabled: entry.disabled,
    includeTools: entry.includeTools,
    excludeTools: entry.excludeTools,
    maxConcurrency: entry.maxConcurrency,
    error: entry.error ? refusal(entry.reason ?? 'bad-option', entry.error, entry.advice) : undefined,
    warnings,
  };
}

function read(raw: unknown, warn: Warn, explain: (fault: FieldFault) => string): ServerEntry {
  const { error, reason, advice, disabled, transport, headers } = fieldsOf(raw);
  if (typeof error === 'string') return { error, reason, advice, disabled: disabled === true } as ServerEntry;
  // Headers that are computed for each request are the client's to check.
  const isComputed = typeof headers === 'function' || (isObject(headers) && !isPlain(headers));
  const entry = new Entry(isComputed ? { ...fieldsOf(raw), headers: undefined } : raw, { warn });
  return readOrFail(entry, explain, isTransport(transport) ? readSettings : readEntry);
}

/** The other keys have been read as a file's, or mean nothing here. */
function isOption([key, value]: [string, unknown]): boolean {
  return value !== undefined && Object.hasOwn(CLIENT_RULES, key);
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
  if (Array.isArray(one) && Array.isArray(other)) {
    return one.length === other.length && one.every((item, index) => isSameClient(item, other[index]));
  }
  if (!isData(one) || !isData(other)) return Object.is(one, other);
  const keys = Object.keys(one);
  return (
    keys.length === Object.keys(other).length && keys.every((key) => key in other && isSameClient(one[key], other[key]))
  );
}
