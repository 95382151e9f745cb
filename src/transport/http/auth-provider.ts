import type { Observable } from 'rxjs';
import type { CallToolResult } from '../../protocol/types/index.js';
import type { ClientServices } from '../client-services.js';
import type { FetchInit, FetchLike } from './fetch.js';

/** The value of the `auth` option. `rx-mcp/auth` makes these. */
export interface AuthProvider {
  /**
   * Called for each connection, so state that outlives a reconnect belongs to the provider. `next` reaches the MCP
   * server. An `McpError` that the returned function throws reaches the caller as it is.
   */
  wrapFetch(next: FetchLike, context: AuthContext): FetchLike;
  /** @internal Whoever calls, it sends the same user's tokens. */
  readonly isForOneUser?: boolean;
  /** @internal What tells its credentials from others', as far as that is known beforehand. It may be secret. */
  identity?(): string | undefined;
  /** @internal The extension of the protocol that a client with this provider declares. */
  readonly extension?: string;
  /** @internal Gets the tokens that a tool has asked for in its result, for the calls to come. */
  meetChallenge?(challenge: LateChallenge, context: AuthContext): Promise<void>;
  /** @internal For after an error with the sign `needs-login`. */
  loginsOf?(serverUrl: string): LoginNews;
}

/** A challenge that came in an answer, so its request is not sent again. */
export interface LateChallenge {
  result: CallToolResult;
  /** The `context` of the call. */
  context: unknown;
  /** When the call began, in ms since 1970. */
  calledAt: number;
  /** The tool's answer before that was a challenge too. */
  isRepeated: boolean;
  signal: AbortSignal;
}

export interface LoginNews {
  /** Emits when this process gets other tokens. */
  changes$: Observable<unknown>;
  /** Whether the store holds other tokens than those that were found wanting. */
  hasNewLogin(): Promise<boolean>;
}

export interface AuthContext extends ClientServices {
  /** The URL that the client was given. */
  serverUrl: string;
  /** For requests to other parties. It adds no headers and has no redirect rules of its own. */
  fetch: FetchLike;
  /** Aborts when the connection is closed. */
  signal: AbortSignal;
  /** @internal The `context` of the call that a request belongs to. */
  contextOf?(init: FetchInit): unknown;
  /** @internal Whether the client has another way to ask, should this request be refused. */
  isTentative?(init: FetchInit): boolean;
  /** @internal Whether a request is waiting for the connection: now, then after each change. */
  isAwaited$?: Observable<boolean>;
  /** @internal Whether a policy limits where `fetch` may go. */
  hasPolicy?: boolean;
}
