import type * as T from '../protocol/types/index.js';
import type { ProtocolVersion } from '../protocol/versions.js';
import type { Awaitable } from '../support/awaitable.js';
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
  /** Default 30, and then one every `maxDelay` for as long as a stream has a subscriber. */
  maxAttempts?: number;
}

/** All times are in ms, and `Infinity` turns a timeout off. */
export interface SessionOptions {
  clientInfo?: T.Implementation;
  /** Added to those that follow from `roots` and the handlers. */
  capabilities?: T.ClientCapabilities;
  /** Speak this revision or fail. By default the newest shared one is found. */
  protocolVersion?: ProtocolVersion;
  /** For each try, and for each wait for a reconnect. Progress starts it again. Default 10,000. See `maxTotalTimeout`. */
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
  /** @internal For an owner that starts the session again and again, and counts the tries of all those starts. */
  mayKnockAgain?: () => boolean;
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
