import { fieldsOf, isContainer, isObject, itemsOf, messageOf, type JsonObject } from '../support/objects.js';
import { redactData } from '../support/secrets.js';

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

/**
 * Why it failed, for a program to switch on. Each kind has one reason for all that has no better one, named last.
 *
 * - `denied`: a hub's `approve`, a filter, a pin or the `policy` did not allow it
 * - `unknown-tool`, `unknown-prompt`, `unknown-resource`, `unknown-server`: a hub has none of that name
 * - `ambiguous-resource`: several of a hub's servers offer the URI
 * - `aborted`: the caller's signal aborted it
 * - `login-required`: a person has to log in
 * - `tool-error`: a result that had to be a success has `isError`
 * - `bad-output`: a tool's result does not fit its output schema
 * - `missing-variable`, `missing-input`: a config entry refers to one that is not set
 * - `command-not-found`, `command-not-executable`, `process-exited`: of a local server
 * - `unreachable`: nothing answers at the server's address
 * - `wrong-endpoint`: what answers at the URL does not speak MCP there
 * - `not-ready`: the server did not finish connecting in time
 * - `server-error`, `connection-failed`, `timeout`, `closed`, `bad-reply`, `bad-credentials`, `unsupported`, `bad-option`
 */
export type McpErrorReason =
  | (typeof USUAL_REASONS)[McpErrorKind]
  | 'denied'
  | 'unknown-tool'
  | 'unknown-prompt'
  | 'unknown-resource'
  | 'unknown-server'
  | 'ambiguous-resource'
  | 'aborted'
  | 'login-required'
  | 'tool-error'
  | 'bad-output'
  | 'missing-variable'
  | 'missing-input'
  | 'command-not-found'
  | 'command-not-executable'
  | 'process-exited'
  | 'unreachable'
  | 'wrong-endpoint'
  | 'not-ready';

const USUAL_REASONS = {
  remote: 'server-error',
  transport: 'connection-failed',
  timeout: 'timeout',
  closed: 'closed',
  protocol: 'bad-reply',
  auth: 'bad-credentials',
  unsupported: 'unsupported',
  config: 'bad-option',
} as const;

/** What became of a failed request: it never left, the server refused it without running it, or it may have run. */
export type Delivery = 'not-sent' | 'rejected' | 'unknown';

export interface McpErrorDetails {
  cause?: unknown;
  reason?: McpErrorReason;
  /** What a programmer can do about it. The message has it too, so an interface for other people can cut it out. */
  advice?: string;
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
  readonly reason: McpErrorReason;
  readonly transient: boolean;
  declare readonly advice?: string;
  declare readonly code?: number;
  declare readonly data?: unknown;
  declare readonly status?: number;
  declare readonly delivery?: Delivery;
  declare readonly retryAfter?: number;
  declare readonly server?: string;

  constructor(kind: McpErrorKind, message: string, details: McpErrorDetails = {}) {
    const { advice = '', cause } = details;
    super(message.includes(advice) ? message : `${message}. ${advice}`, cause === undefined ? undefined : { cause });
    this.kind = kind;
    this.reason = details.reason ?? USUAL_REASONS[kind];
    this.transient = details.transient ?? false;
    for (const field of ['advice', 'code', 'data', 'status', 'delivery', 'retryAfter', 'server'] as const) {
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
  const reason = kind === error.kind ? error.reason : undefined;
  return withSigns(new McpError(kind, message, { ...error, reason, cause: error.cause, ...changes }), signsOf(error));
}

/** For whoever has advice of their own. */
export function withoutAdvice({ message, advice }: Pick<McpError, 'message' | 'advice'>): string {
  return advice ? message.replace(`. ${advice}`, '') : message;
}

/** For whoever passes a server's code on by itself. */
export function withoutCode(error: McpError): string {
  return withoutAdvice(error).replace(` (code ${error.code})`, '');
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

/** The client will not send what was asked for. */
export function refusal(reason: McpErrorReason, message: string, advice?: string): McpError {
  return new McpError('config', message, { reason, advice, delivery: 'not-sent' });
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
  const advice =
    "To wait longer, raise the client's requestTimeout or toolTimeouts, or pass { timeout } with the request";
  return new McpError('timeout', what, { advice, cause, delivery, transient: true });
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

/**
 * What a failure suggests. Whoever meets a status, an exit code or a server's words reads them once, into these, and
 * the session decides by them. None proves that a request did not run: only `delivery` says that.
 *
 * - `doubtful-session`: the server may no longer know the session
 * - `bare-refusal`: a request in a session was refused in a form that handlers do not use
 * - `lost-session`: the session counts as lost, though the request may have reached its handler
 * - `ended-midway`: the words also fit a session that ended while the request ran
 * - `wrong-version`: the server objects to the protocol revision
 * - `wrong-transport`: the URL may speak the other HTTP transport
 * - `wrong-media-type`: the server objects to the `Content-Type`
 * - `wrong-credentials`: other credentials might have succeeded
 * - `needs-login`: a person has to log in, and nobody has been asked to
 * - `login-withheld`: a tentative request was refused, and would have opened a login
 * - `unavailable`: the server, or something in front of it, says that it is busy or away
 * - `redirect-loop`: the URL leads nowhere, whatever is sent to it
 * - `opaque`: a browser withheld the reason
 * - `stale-socket`: a kept-alive socket may have been closed just as it was used again, so a first connection is retried
 * - `exited`: the server's process ended
 * - `bystander`: the request went down with its connection, so the status, code and other signs are not about it
 */
export type Sign =
  | 'doubtful-session'
  | 'bare-refusal'
  | 'lost-session'
  | 'ended-midway'
  | 'wrong-version'
  | 'wrong-transport'
  | 'wrong-media-type'
  | 'wrong-credentials'
  | 'needs-login'
  | 'login-withheld'
  | 'unavailable'
  | 'redirect-loop'
  | 'opaque'
  | 'stale-socket'
  | 'exited'
  | 'bystander';

const WORDS: [Sign, RegExp][] = [
  [
    'doubtful-session',
    /(no valid|invalid|unknown|expired|missing|no such|no transport found for|not find)[\s\w-]{0,16}session|session.{0,80}(not found|invalid|expired|unknown|terminated|closed|required|not exist|no longer)|not initialized/i,
  ],
  ['ended-midway', /terminated|closed/i],
  ['wrong-version', /protocol.?version/i],
  ['wrong-media-type', /content.?type|media.?type/i],
];

export function signsInWords(text: string): Sign[] {
  const start = text.slice(0, 2000);
  return WORDS.filter(([, words]) => words.test(start)).map(([sign]) => sign);
}

type Redact = (text: string) => string;

/** A copy that shares no data with `error`, and holds no known secret. */
export function redactError(error: McpError, redact: Redact): McpError {
  const data = redactData(error.data, redact);
  const links = elicitationsIn(error);
  // A person is to open these, so they stay as the server wrote them.
  elicitationsIn({ code: error.code, data }).forEach((each, at) => Object.assign(each, { url: links[at]?.url }));
  return amend(error, { message: redact(error.message), data, cause: redactCause(error.cause, redact) });
}

/** The URL elicitations that a server demands before it runs a request. */
export function elicitationsIn({ code, data }: Pick<McpError, 'code' | 'data'>): JsonObject[] {
  return code === ErrorCode.urlElicitationRequired ? itemsOf(fieldsOf(data).elicitations).filter(isObject) : [];
}

/** A cause is kept as the very object that was thrown, unless that would show a secret. */
function redactCause(cause: unknown, redact: Redact): unknown {
  if (cause instanceof McpError) {
    const redacted = redactError(cause, redact);
    const isClean = redacted.message === cause.message && cause.data === undefined && redacted.cause === cause.cause;
    return isClean ? cause : redacted;
  }
  const words = messageOf(cause);
  return redact(words) === words ? cause : new Error(redact(words));
}

/** Something odd that the client coped with. */
export interface Diagnostic {
  /**
   * - `malformed`: input that was repaired or skipped
   * - `stray`: a message that belongs to no request
   * - `schema`: a tool's schema that could not be applied
   * - `negotiation`: how the transport or revision was settled
   * - `retry`: a request that is being repeated
   * - `background`: work that no caller waits for has failed
   * - `handler`: a function of the application has thrown
   * - `auth`: a step or oddity of authorization
   * - `withheld`: a hub holds back a tool that fits no pin
   */
  kind: 'malformed' | 'stray' | 'schema' | 'negotiation' | 'retry' | 'background' | 'handler' | 'auth' | 'withheld';
  message: string;
}

export type Report = (kind: Diagnostic['kind'], message: string) => void;
