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
  /** @internal The token that it always sends, if there is one. */
  fixedToken?(): string | undefined;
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
}
