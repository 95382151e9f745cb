import type { JsonObject } from '../support/objects.js';
import { isTable, Literal, valueOf } from './tree.js';
import type { ServerEntry } from './types.js';

/** The spellings of each field that mean the same in any file, in order of precedence. A host's row may add its own. */
export const KEYS = {
  command: ['command'],
  args: ['args'],
  env: ['env', 'environment'],
  envFile: ['envFile'],
  envVars: ['env_vars'],
  inheritEnv: ['inheritEnv'],
  cwd: ['cwd'],
  url: ['httpUrl', 'url', 'serverUrl', 'baseUrl', 'uri'],
  endpoint: ['sse-endpoint', 'endpoint'],
  type: ['type', 'transportType', 'transport'],
  headers: ['headers', 'http_headers'],
  envHeaders: ['env_http_headers'],
  bearer: [],
  bearerVariable: ['bearer_token_env_var'],
  disabled: ['disabled', 'enabled'],
  includeTools: ['includeTools', 'enabled_tools'],
  excludeTools: ['excludeTools', 'disabled_tools'],
  requestTimeout: ['requestTimeout', 'tool_timeout_sec', 'timeout'],
  initializationTimeout: ['initializationTimeout', 'startup_timeout_sec', 'startup_timeout_ms'],
  heartbeatInterval: ['heartbeatInterval'],
  protocolVersion: ['protocolVersion'],
  maxConcurrency: ['maxConcurrency'],
} as const;

export type FieldName = keyof typeof KEYS;
export type Spellings = Record<FieldName, readonly string[]>;

/** Keys match whatever their case, dashes and underscores: `request-timeout` is `requestTimeout`. */
export function foldKey(key: string): string {
  return key.toLowerCase().replace(/[-_\s]/g, '');
}

/** The keys of `table` that are one of `spellings`, best first. */
export function keysIn(table: JsonObject, spellings: readonly string[]): string[] {
  const wanted = spellings.map(foldKey);
  const rank = (key: string) => 2 * wanted.indexOf(foldKey(key)) - Number(spellings.includes(key));
  const found = Object.keys(table).filter((key) => wanted.includes(foldKey(key)));
  return found.sort((one, other) => rank(one) - rank(other));
}

export interface Field {
  key: string;
  value: unknown;
}

/** The first of `spellings` that has a value. */
export function fieldIn(table: JsonObject, spellings: readonly string[]): Field | undefined {
  const key = keysIn(table, spellings).find((each) => (valueOf(table[each]) ?? '') !== '');
  return key === undefined ? undefined : { key, value: table[key] };
}

/** What is wrong with one field. It never quotes a value, which may be a secret. */
export class FieldFault extends Error {
  constructor(
    readonly field: string,
    message: string,
    readonly details: Pick<ServerEntry, 'reason' | 'advice'> = {},
  ) {
    super(details.advice ? `${message}. ${details.advice}` : message);
  }
}

export function mistyped({ key, value }: Field, wanted: string): FieldFault {
  const plain = valueOf(value);
  const found = Array.isArray(plain)
    ? 'a list'
    : isTable(plain)
      ? 'an object'
      : typeof plain === 'string'
        ? 'text'
        : plain === null
          ? 'null'
          : `a ${typeof plain}`;
  return new FieldFault(key, `must be ${wanted}, but is ${found}`);
}

/** A scalar as it was typed. */
export function typedText(field: Field): string {
  const { value } = field;
  if (value instanceof Literal && value.text !== '') return value.text;
  if (['string', 'number', 'boolean', 'bigint'].includes(typeof value) || value instanceof URL) return String(value);
  throw mistyped(field, 'text');
}
