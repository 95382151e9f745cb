import { isContainer, messageOf } from '../support/objects.js';
import type { Sign } from './signs.js';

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
const SIGNS = Symbol.for('rx-mcp.signs');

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
    return isContainer(value) && BRAND in value;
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
  return withSigns(new McpError(kind, message, { ...error, cause: error.cause, ...changes }), signsOf(error));
}

/** Marks a new error with what it suggests. Users do not see the marks. */
export function withSigns(error: McpError, signs: readonly (Sign | false)[]): McpError {
  const value = [...signsOf(error), ...signs].filter(Boolean);
  return value.length > 0 ? Object.defineProperty(error, SIGNS, { value, configurable: true }) : error;
}

export function shows(error: McpError, sign: Sign): boolean {
  return signsOf(error).includes(sign);
}

function signsOf(error: McpError): Sign[] {
  return (error as { [SIGNS]?: Sign[] })[SIGNS] ?? [];
}

/** A user's transport may fail with anything. */
export function asMcpError(thrown: unknown): McpError {
  if (thrown instanceof McpError) return thrown;
  return passingFault(messageOf(thrown), 'unknown', thrown);
}

/** Whether the server is known not to have run the request. */
export function didNotRun({ delivery }: McpError): boolean {
  return delivery === 'not-sent' || delivery === 'rejected';
}

/** A passing fault other than a timeout, so another try is not likely to cost another full wait. */
export function isQuickFault({ kind, transient }: McpError): boolean {
  return transient && kind !== 'timeout';
}

/** Whether credentials were refused for good. Trying again would only ask a person to log in over and over. */
export function isDenied({ kind, transient }: McpError): boolean {
  return kind === 'auth' && !transient;
}

/** For a request that never left. */
export function unsent(kind: McpErrorKind, message: string, cause?: unknown): McpError {
  return new McpError(kind, message, { cause, delivery: 'not-sent' });
}

/** Something that the application gave is wrong, so nothing was sent. */
export function configError(message: string, cause?: unknown): McpError {
  return unsent('config', message, cause);
}

/** The server's answer is unusable. It did answer, so the request may have run. */
export function protocolError(message: string, data?: unknown): McpError {
  return new McpError('protocol', message, { data, delivery: 'unknown' });
}

/** A fault of the process or the network that may pass by itself. */
export function passingFault(message: string, delivery?: Delivery, cause?: unknown): McpError {
  return new McpError('transport', message, { cause, delivery, transient: true });
}

export function closedError(delivery: Delivery): McpError {
  return new McpError('closed', 'the client is closed', { delivery });
}

export function timeoutError(duration: number, delivery: Delivery = 'unknown', cause?: McpError): McpError {
  const what = cause
    ? `the server was not back within ${duration} ms (${cause.message})`
    : `no answer within ${duration} ms`;
  const message = `${what}. To wait longer, raise the client's requestTimeout, or pass { timeout } with the request`;
  return new McpError('timeout', message, { cause, delivery, transient: true });
}

export const ErrorCode = {
  invalidRequest: -32600,
  methodNotFound: -32601,
  invalidParams: -32602,
  internal: -32603,
  headerMismatch: -32020,
  missingClientCapability: -32021,
  unsupportedVersion: -32022,
  urlElicitationRequired: -32042,
} as const;

/** Whether a tool's own failure is given this code, so that the request may have run whatever the words say. */
export function isHandlerCode(code: number | undefined): boolean {
  return code === ErrorCode.invalidParams || code === ErrorCode.internal;
}
