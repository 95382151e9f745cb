// What the HTTP transports ask of `rx-mcp/auth`. They send, and it says with which token and whether to send again.
import type { Observable } from 'rxjs';
import type { Report } from '../../protocol/errors.js';
import type { CallToolResult } from '../../protocol/types.js';
import { fieldsOf } from '../../support/objects.js';
import type { FetchLike, FetchResponse } from './fetch.js';

/** The value of the `auth` option. Only `rx-mcp/auth` and `rx-mcp/sdk` make these. */
export interface AuthProvider {
  /** The function that made it. */
  readonly madeBy: string;
  /** @internal Asks the application's function, if there is one. `undefined` sends no token. */
  authorizerFor(asker: Asker): Authorizer | undefined | Promise<Authorizer | undefined>;
  /** @internal It may give each caller another user's tokens. */
  readonly followsCaller?: boolean;
  /** @internal What tells its credentials from others', as far as that is known beforehand. It may be secret. */
  identity?(): string | undefined;
  /** @internal The extension of the protocol that a client with this provider declares. */
  readonly extension?: string;
  /** @internal The same provider for a client that a config names, unless it has a client of its own. */
  asClient?(
    serverUrl: string,
    client: { clientId: string; issuer?: string; scopes?: string[] },
  ): AuthProvider | undefined;
  /** @internal For after an error with the sign `needs-login`. */
  loginsOf?(serverUrl: string): LoginNews;
}

/** @internal */
export function isAuthProvider(value: unknown): value is AuthProvider {
  return typeof fieldsOf(value).authorizerFor === 'function';
}

/** @internal */
export interface Asker {
  serverUrl: string;
  /** The `context` of the call, if the request belongs to one. */
  context?: unknown;
}

/** @internal One user's tokens for one server. */
export interface Authorizer {
  readonly secrets?: string[];
  /** Names the user. It is never empty, and may be secret. */
  key(): string | Promise<string>;
  authorize(request: AuthRequest): Authorization | Promise<Authorization>;
  /** Gets the tokens that a tool has asked for in its result, for the calls to come. */
  meetChallenge?(challenge: LateChallenge, client: AuthClient): Promise<void>;
}

/** @internal */
export interface AuthRequest {
  client: AuthClient;
  /** That of HTTP. */
  method: string;
  /** `upkeep` is a heartbeat, a cancellation or the rest of a response: no reason to show anyone a login page. */
  purpose: 'opening' | 'call' | 'upkeep' | 'stream' | 'closing';
  /** The client has another way to ask, should this request be refused. */
  isTentative?: boolean;
  signal: AbortSignal;
}

/** @internal The token of one HTTP request, over all the times that it is sent. */
export interface Authorization {
  /** Stands for the token, and stays the same when that is refreshed. */
  login?(): string | undefined;
  /** Asked for each URL that a redirect leads to, since a DPoP proof holds for one. */
  headersFor(url: string): Record<string, string> | Promise<Record<string, string>>;
  /** Hears of a response without a challenge. */
  accepted?(response: FetchResponse): void;
  /** Deals with a challenge, and says whether another try is worth it. `doubtsSession`: a new session may cure it. */
  renew(challenge: string, response: FetchResponse, doubtsSession: boolean): Promise<boolean>;
}

/** @internal A challenge that came in an answer, so its request is not sent again. */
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

/** @internal */
export interface LoginNews {
  /** Emits when this process gets other tokens. */
  changes$: Observable<unknown>;
  /** Whether the store holds other tokens than those that were found wanting. */
  hasNewLogin(): Promise<boolean>;
}

/** @internal What a connection lends to a renewal. */
export interface AuthClient extends ClientServices {
  /** It adds the request's headers within the server's origin, and has no redirect rules of its own. */
  fetch: FetchLike;
  /** Aborts when the connection is closed. */
  signal: AbortSignal;
  /** Whether a request is waiting for the connection: now, then after each change. */
  isAwaited$?: Observable<boolean>;
  /** Whether a policy limits where `fetch` may go. */
  hasPolicy?: boolean;
}

/** What a client does for both its transport and its auth provider. */
export interface ClientServices {
  /** Tells `diagnostics$` of an oddity. */
  report: Report;
  /** Registers a credential, which is then blotted out of errors, diagnostics and traffic. */
  conceal(secret: string): void;
  /** Blots the registered credentials out of a text. Needed only before cutting it short. */
  redact(text: string): string;
  /** Shows in `status$` that a person is logging in, and stops the timeouts of the requests that wait for `login`. */
  awaitLogin<T>(login: Promise<T>): Promise<T>;
}
