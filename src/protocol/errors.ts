/**
 * - `remote`: the server answered with a JSON-RPC error
 * - `transport`: the process, the network or HTTP failed
 * - `timeout`: a deadline passed
 * - `closed`: the client was closed, or the caller's signal aborted the request
 * - `protocol`: the server's answer was unusable, or over a limit
 * - `auth`: credentials are missing or were refused
 * - `unsupported`: the server or the platform lacks what was asked for
 * - `config`: an option or argument is wrong
 */
export type McpErrorKind =
  'remote' | 'transport' | 'timeout' | 'closed' | 'protocol' | 'auth' | 'unsupported' | 'config';

/** What became of a failed request: it never left, the server refused it without running it, or it may have run. */
export type Delivery = 'not-sent' | 'rejected' | 'unknown';

export interface McpErrorDetails {
  cause?: unknown;
  /** The JSON-RPC error code. */
  code?: number;
  data?: unknown;
  /** The HTTP status. */
  status?: number;
  delivery?: Delivery;
  /** The fault may pass by itself. This does not say that a repeat is safe: see `delivery`. */
  transient?: boolean;
  /** How long the server asked the client to wait, in ms. */
  retryAfter?: number;
  /** The server's command or URL, without arguments or query. */
  server?: string;
}

const BRAND = Symbol.for('rx-mcp.McpError');

export class McpError extends Error {
  readonly kind: McpErrorKind;
  readonly transient: boolean;
  declare readonly code?: number;
  declare readonly data?: unknown;
  declare readonly status?: number;
  declare readonly delivery?: Delivery;
  declare readonly retryAfter?: number;
  declare readonly server?: string;

  constructor(kind: McpErrorKind, message: string, details: McpErrorDetails = {}) {
    super(message, details.cause === undefined ? undefined : { cause: details.cause });
    this.kind = kind;
    this.transient = details.transient ?? false;
    for (const field of ['code', 'data', 'status', 'delivery', 'retryAfter', 'server'] as const) {
      if (details[field] !== undefined) Object.assign(this, { [field]: details[field] });
    }
  }

  /** Holds across the ESM and CommonJS copies of this class. */
  static override [Symbol.hasInstance](value: unknown): boolean {
    if (this !== McpError) return Function.prototype[Symbol.hasInstance].call(this, value);
    return typeof value === 'object' && value !== null && BRAND in value;
  }
}

// Bundlers rename the class, and Node prints an error under the name of its class.
Object.defineProperty(McpError, 'name', { value: 'McpError' });
Object.defineProperties(McpError.prototype, {
  name: { value: 'McpError', writable: true, configurable: true },
  [BRAND]: { value: true },
});

/** A copy of `error` with some fields changed. One fault can end many requests, and each has its own outcome. */
export function amend(error: McpError, changes: McpErrorDetails & { kind?: McpErrorKind; message?: string }): McpError {
  const { kind = error.kind, message = error.message } = changes;
  return new McpError(kind, message, { ...error, cause: error.cause, ...changes });
}

const SESSION_GONE =
  /(no valid|invalid|unknown|expired|missing|no such|no transport found for|not find)[\s\w-]{0,16}session|session.{0,80}(not found|invalid|expired|unknown|terminated|closed|required|not exist|no longer)|not initialized/i;

/** Whether a server's words say that it does not know the client's session. */
export function namesLostSession(text: string): boolean {
  return SESSION_GONE.test(text.slice(0, 2000));
}

export const ErrorCode = {
  methodNotFound: -32601,
  invalidParams: -32602,
  internal: -32603,
  headerMismatch: -32020,
  missingClientCapability: -32021,
  unsupportedVersion: -32022,
} as const;

/** Whether a tool's own failure is given this code, so that the request may have run whatever the words say. */
export function isHandlerCode(code: number | undefined): boolean {
  return code === ErrorCode.invalidParams || code === ErrorCode.internal;
}
