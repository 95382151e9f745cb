import { raise } from '../support/objects.js';
import { foldKey } from './tree.js';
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
  toolTimeouts: ['toolTimeouts'],
  initializationTimeout: ['initializationTimeout', 'startup_timeout_sec', 'startup_timeout_ms'],
  heartbeatInterval: ['heartbeatInterval'],
  protocolVersion: ['protocolVersion'],
  maxConcurrency: ['maxConcurrency'],
} as const;

export type FieldName = keyof typeof KEYS;
export const FIELD_NAMES = Object.keys(KEYS) as FieldName[];

/** A path of Windows in which a backslash began an escape, as in `C:\new`. */
export const BROKEN_PATH = /^[a-z]:(\\.*)?[\b\t\n\f\r]/i;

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

export type Warn = (field: string, message: string) => void;

export function describeFault(server: string, field: string, message: string): string {
  return `server "${server}"${field && `: "${field}"`} ${message}.`;
}

/** What `work` gives, or else what `recover` makes of its `FieldFault`. */
export function unlessFault<T>(work: () => T, recover: (fault: FieldFault) => T): T {
  try {
    return work();
  } catch (fault) {
    return fault instanceof FieldFault ? recover(fault) : raise(fault);
  }
}

const FIELD_BY_KEY = new Map(FIELD_NAMES.flatMap((name) => KEYS[name].map((key) => [foldKey(key), name])));

/** The field that a key stands for in any file. */
export function fieldOf(key: string): FieldName | undefined {
  return FIELD_BY_KEY.get(foldKey(key));
}
