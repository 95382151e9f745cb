import type * as T from '../protocol/types.js';
import type { ProtocolVersion } from '../protocol/versions.js';
import type { Awaitable } from '../support/awaitable.js';
import type { AuthProvider } from '../transport/http/auth-provider.js';
import type { FetchLike } from '../transport/http/fetch.js';
import type { Policy } from '../transport/policy.js';
import type { ClientState } from './saved-state.js';
import type { McpError } from '../protocol/errors.js';

export interface HandlerContext {
  /** Aborts when the answer is no longer wanted. */
  signal: AbortSignal;
  /** The `context` of the call that the request belongs to, if that is known. */
  context?: unknown;
  /** The server's name in a hub; otherwise its command or URL, without arguments or query. */
  server: string;
  /** The call that the request belongs to, if that is known. */
  request?: { method: string; params?: Record<string, unknown> };
}

export type Handler<Params, Result> = (params: Params, context: HandlerContext) => Awaitable<Result>;

/** They answer a server's requests for input. Those of a call go before those of the client. */
export interface QuestionHandlers {
  sampling?: Handler<T.CreateMessageRequest, T.CreateMessageResult>;
  elicitation?: Handler<T.ElicitFormRequest, T.ElicitResult<bigint>>;
  urlElicitation?: Handler<T.ElicitUrlRequest, T.ElicitResult>;
}

export interface ReconnectPolicy {
  /** Default 100. It doubles with each attempt. */
  initialDelay?: number;
  /** Default 30,000. */
  maxDelay?: number;
  /** Default 30, and then one every `maxDelay` for as long as a stream has a subscriber. */
  maxAttempts?: number;
}

/** All times are in ms, and `Infinity` turns a timeout off. */
export interface SessionOptions extends QuestionHandlers {
  clientInfo?: T.Implementation;
  /** Added to those that follow from `roots` and the handlers. */
  capabilities?: T.ClientCapabilities;
  /** Speak this revision or fail. By default the newest shared one is found. */
  protocolVersion?: ProtocolVersion;
  /** Which era is tried first. The default is `probe-first`; `handshake-first` suits fleets of older servers. */
  negotiation?: 'probe-first' | 'handshake-first';
  /** What `saveState()` gave. One that does not fit is passed over, which `diagnostics$` tells. */
  state?: ClientState | null;
  /** Limits what the client may start and reach, for a server that an end user has supplied. */
  policy?: Policy;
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
  /** Fill in the form's defaults for fields that an accepting handler left out. Default true. */
  applyElicitationDefaults?: boolean;
  auth?: AuthProvider;
  fetch?: FetchLike;
  /**
   * Names the user whose call this is, so that each has a session of their own. By default the credentials tell. Give it
   * where one user's token changes from call to call, or a custom `fetch` adds it. It runs in the caller's async context.
   */
  user?(request: { context?: unknown }): string | undefined;
}

export interface CloseOptions {
  /** Refuse new calls, give those under way this many ms to finish, and then cancel what is left. */
  drain?: number;
  /** Leave the HTTP session on the server, for a client that is given `saveState()`. */
  keepSession?: boolean;
}

export interface RequestOptions extends QuestionHandlers {
  /** Says whose call this is. It is never sent: the `headers` and `bearer` functions, interceptors and handlers get it. */
  context?: unknown;
  /** Replaces `requestTimeout`. */
  timeout?: number;
  /** A limit on the whole call, which progress does not extend. */
  maxTotalTimeout?: number;
  signal?: AbortSignal;
  /** Gets each progress report of this request. If it throws, `diagnostics$` tells, and the request goes on. */
  onProgress?: (progress: T.Progress) => void;
  /** More HTTP headers. */
  headers?: Record<string, string>;
  /** Merged into the request's `_meta`. */
  meta?: Record<string, unknown>;
  /** Merged over the client's policy. */
  retry?: RetryPolicy | false;
  /** For a method of an extension: the schema of `params.arguments`, whose `x-mcp-header` properties become headers. */
  inputSchema?: T.JsonSchema;
}

export interface AllowInputRequired {
  /** On 2026-07-28, return an `InputRequiredResult` in place of running the handlers. Any process can then finish the call. */
  allowInputRequired: boolean;
}

export interface RetryPolicy {
  /** Tries in all, the first included. Default 4. */
  maxAttempts?: number;
  /** Default 100 ms. It doubles with each attempt. */
  initialDelay?: number;
  /** Default 10,000 ms. A longer `Retry-After` is not waited for: the error carries it instead. */
  maxDelay?: number;
  /** Also try again after a timeout. Default false. */
  onTimeout?: boolean;
  /** Also repeat a request that has side effects and may have run. It may then run twice. Default false. */
  repeatUnsafe?: boolean;
  /** Has the last word, within `maxAttempts`. Returning `undefined` leaves it to the rules above. */
  shouldRetry?(error: McpError, failed: { method: string; attempt: number }): boolean | undefined;
}
