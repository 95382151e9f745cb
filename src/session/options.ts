import { McpError } from '../protocol/errors.js';
import type * as T from '../protocol/types/index.js';
import { PROTOCOL_VERSIONS, type ProtocolVersion } from '../protocol/versions.js';
import type { Awaitable } from '../support/awaitable.js';
import { isObject } from '../support/objects.js';
import { DEFAULT_MAX_MESSAGE_BYTES } from '../transport/context.js';
import type { AuthProvider } from '../transport/http/auth-provider.js';
import type { FetchLike } from '../transport/http/fetch.js';
import type { RetryPolicy } from './retry-policy.js';

export interface HandlerContext {
  /** Aborts when the answer is no longer wanted. */
  signal: AbortSignal;
}

export type Handler<Params, Result> = (params: Params, context: HandlerContext) => Awaitable<Result>;

export interface ReconnectPolicy {
  /** Default 100. It doubles with each attempt. */
  initialDelay?: number;
  /** Default 30,000. */
  maxDelay?: number;
  /** Default 30. */
  maxAttempts?: number;
}

/** All times are in ms, and `Infinity` turns a timeout off. */
export interface SessionOptions {
  clientInfo?: T.Implementation;
  /** Added to those that follow from `roots` and the handlers. */
  capabilities?: T.ClientCapabilities;
  /** Speak this revision or fail. By default the newest shared one is found. */
  protocolVersion?: ProtocolVersion;
  /** Default 10,000. Progress starts it again. */
  requestTimeout?: number;
  /** For starting the server and agreeing on a revision. Default 60,000. */
  initializationTimeout?: number;
  /** Default 30,000; 0 is off. */
  heartbeatInterval?: number;
  reconnect?: ReconnectPolicy | false;
  retry?: RetryPolicy | false;
  /** Default 128 MiB. */
  maxMessageBytes?: number;
  /** Giving any list, even an empty one, offers roots to the server. */
  roots?: readonly T.Root[];
  sampling?: Handler<T.CreateMessageRequest, T.CreateMessageResult>;
  elicitation?: Handler<T.ElicitFormRequest, T.ElicitResult>;
  urlElicitation?: Handler<T.ElicitUrlRequest, T.ElicitResult>;
  /** Fill in the form's defaults for fields that an accepting handler left out. Default true. */
  applyElicitationDefaults?: boolean;
  auth?: AuthProvider;
  fetch?: FetchLike;
}

export interface RequestOptions {
  /** Replaces `requestTimeout`. */
  timeout?: number;
  /** A limit on the whole call, which progress does not extend. */
  maxTotalTimeout?: number;
  signal?: AbortSignal;
  /** More HTTP headers. */
  headers?: Record<string, string>;
  /** Merged into the request's `_meta`. */
  meta?: Record<string, unknown>;
  /** Merged over the client's policy. */
  retry?: RetryPolicy | false;
  /** For a method of an extension: the schema of `params.arguments`, whose `x-mcp-header` properties become headers. */
  inputSchema?: T.JsonSchema;
}

export type Settings = ReturnType<typeof settingsFrom>;

const CLIENT_INFO = { name: 'rx-mcp', version: '0.1.0' };

export function settingsFrom(options: SessionOptions) {
  const { protocolVersion, auth, roots } = options;
  const reconnect = options.reconnect === false ? { maxAttempts: 0 } : (options.reconnect ?? {});
  if (protocolVersion !== undefined && !PROTOCOL_VERSIONS.includes(protocolVersion)) {
    throw badOption('protocolVersion', `one of ${PROTOCOL_VERSIONS.join(', ')}`);
  }
  for (const name of ['sampling', 'elicitation', 'urlElicitation', 'fetch'] as const) {
    if (options[name] !== undefined && typeof options[name] !== 'function') throw badOption(name, 'a function');
  }
  if (auth !== undefined && typeof auth?.wrapFetch !== 'function')
    throw badOption('auth', 'made by a function of rx-mcp/auth');
  if (roots !== undefined && !Array.isArray(roots)) throw badOption('roots', 'an array');
  checkRetry(options.retry);
  return {
    ...options,
    clientInfo: options.clientInfo ?? CLIENT_INFO,
    requestTimeout: positive('requestTimeout', options.requestTimeout) ?? 10_000,
    initializationTimeout: positive('initializationTimeout', options.initializationTimeout) ?? 60_000,
    heartbeatInterval: notNegative('heartbeatInterval', options.heartbeatInterval) ?? 30_000,
    maxMessageBytes: positive('maxMessageBytes', options.maxMessageBytes) ?? DEFAULT_MAX_MESSAGE_BYTES,
    reconnect: {
      initialDelay: notNegative('reconnect.initialDelay', reconnect.initialDelay) ?? 100,
      maxDelay: notNegative('reconnect.maxDelay', reconnect.maxDelay) ?? 30_000,
      maxAttempts: notNegative('reconnect.maxAttempts', reconnect.maxAttempts) ?? 30,
    },
  };
}

export function checkRequestOptions({ timeout, maxTotalTimeout, retry }: RequestOptions): void {
  positive('timeout', timeout);
  positive('maxTotalTimeout', maxTotalTimeout);
  checkRetry(retry);
}

export function badOption(name: string, expected: string): McpError {
  return new McpError('config', `${name} must be ${expected}`, { delivery: 'not-sent' });
}

function checkRetry(retry: unknown): void {
  if (retry === undefined || retry === false) return;
  if (!isObject(retry)) throw badOption('retry', 'false, or an object such as { maxAttempts: 3 }');
  for (const name of ['maxAttempts', 'initialDelay', 'maxDelay']) notNegative(`retry.${name}`, retry[name]);
}

function positive(name: string, value: unknown): number | undefined {
  if (value === undefined || (typeof value === 'number' && value > 0)) return value;
  throw badOption(name, `a number above 0, or Infinity for no limit; it is ${String(value)}`);
}

function notNegative(name: string, value: unknown): number | undefined {
  if (value === undefined || (typeof value === 'number' && value >= 0)) return value;
  throw badOption(name, `a number, 0 or more; it is ${String(value)}`);
}
