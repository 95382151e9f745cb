import type { Observable } from 'rxjs';
import type { JsonRpcMessage } from '../protocol/json-rpc.js';
import type { ClientServices } from './client-services.js';
import type { AuthProvider, LateChallenge } from './http/auth-provider.js';
import type { FetchLike } from './http/fetch.js';
import type { Policy } from './policy.js';

export interface McpTransport {
  /** Names the server in errors. It must hold no secret. */
  readonly label?: string;
  /** @internal That of the connections that it is meant to give. Only the built-in transports have one. */
  readonly kind?: string;
  /** @internal */
  credentialSource?(client: Pick<TransportContext, 'auth' | 'fetch'>): CredentialSource;
  /** @internal What tells this server from any other, and its fixed credentials from any others. Both may be secret. */
  identity?(): { address: unknown; credentials?: string };
  /** Cold: subscribing opens a connection and emits it, unsubscribing releases it, subscribing again reconnects. */
  connect(context?: TransportContext): Observable<McpConnection>;
}

export interface McpConnection {
  /** Shown in `status$`. The built-in transports say `stdio`, `sse`, `http` and `memory`. */
  readonly kind?: string;
  /** True where each request has a stream of its own, which unsubscribing from `send` closes. */
  readonly streamPerRequest?: boolean;
  /** True where requests may go out under changing credentials, so that private results must not be cached. */
  readonly credentialsVary?: boolean;
  /** True once the server has issued a session. */
  readonly hasSession?: boolean;
  /** @internal Where a session can outlast the connection. */
  readonly session?: LastingSession;
  /** Messages that belong to no exchange. Errors or completes when the connection is lost. */
  readonly incoming$: Observable<JsonRpcMessage>;
  /** Sends on subscription, and emits what arrives on this message's own stream. A shared channel completes once written. */
  send(message: JsonRpcMessage, options?: SendOptions): Observable<JsonRpcMessage>;
  /**
   * Opens the optional stream on which a server speaks unasked, and feeds `incoming$` from it. Emits when it is open.
   * Completes when it ends, after the pause that the server asked for.
   */
  listen?(options?: SendOptions): Observable<void>;
  /** @internal The end of what the server has printed for people to read. */
  lastWords?(): string;
  /** @internal Hands a challenge in a tool's result to the auth provider. */
  meetChallenge?(challenge: LateChallenge, headers?: Record<string, string>): Promise<void>;
  /** Ends the connection in good order, and completes when it has. */
  close(options?: SendOptions): Observable<never>;
}

export interface LastingSession {
  /** `null` if the server has given none, and `undefined` once it has ended. */
  id(): string | null | undefined;
  resume(id: string): void;
  /** Closing the connection is not to end it. */
  keep(): void;
}

export interface SendOptions {
  /** The caller's HTTP headers for this message. */
  headers?: Record<string, string>;
  /** The headers that the protocol revision requires. */
  protocolHeaders?: Record<string, string>;
  /** Whether a broken response stream may be resumed by `Last-Event-ID`. */
  resumable?: boolean;
  /** @internal The server may be one that dies of a method which it does not know. */
  wary?: boolean;
  /** @internal It is of the stateless revision, for a server that may not be. */
  isOpening?: boolean;
  /** @internal The client has another way to ask, so a refusal is no reason yet to open a login. */
  tentative?: boolean;
  /** @internal */
  sender?: Sender;
}

/** Whoever sends a message, and wants to know how far it has got. */
export interface Sender {
  /** The `context` of the call that the message belongs to. */
  readonly context: unknown;
  /** `held`: it has not left. `authorizing`: the auth provider has it. `sent`: the server may have it. */
  reached(stage: 'held' | 'authorizing' | 'sent', credentials?: Credentials): void;
}

/** What a request goes out with. */
export interface Credentials {
  secrets: string[];
  /** The same for all requests of one user. */
  identity: string;
}

/**
 * Where the credentials of a request come from.
 * - `fixed`: the same for every caller, apart from a request's own `headers`
 * - `per-caller`: a function gives them, which may go by the call's `context` or its async context
 * - `unseen`: a custom `fetch` or transport may add some that the client never sees
 */
export type CredentialSource = 'fixed' | 'per-caller' | 'unseen';

/** What a client lends to its transport. */
export interface TransportContext extends ClientServices {
  maxMessageBytes: number;
  fetch?: FetchLike;
  auth?: AuthProvider;
  /** @internal */
  policy?: Policy;
  /** @internal Whether a request is waiting for the connection: now, then after each change. */
  isAwaited$?: Observable<boolean>;
  /** True when the client keeps the process alive itself while it has work, so an idle connection need not. */
  background: boolean;
  /** Passes on a line of the server's stderr. */
  stderr(line: string): void;
}
