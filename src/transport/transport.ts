import type { Observable } from 'rxjs';
import type { JsonRpcMessage } from '../protocol/json-rpc.js';
import type { Authorizer, AuthProvider, ClientServices, LateChallenge } from './http/auth-provider.js';
import type { FetchLike } from './http/fetch.js';
import type { Policy } from './policy.js';

export interface McpTransport {
  /** Names the server in errors. It must hold no secret. */
  readonly label?: string;
  /** @internal That of the connections that it is meant to give. Only the built-in transports have one. */
  readonly kind?: string;
  /** @internal The transports to try in its place, the likeliest first. */
  readonly candidates?: [McpTransport, ...McpTransport[]];
  /** @internal Only the HTTP transports have one. It is called once for a client. */
  credentialSource?(client: Pick<TransportContext, 'auth' | 'fetch' | 'policy'>): CredentialSource;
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

/** @internal Whoever sends a message, and wants to know how far it has got. */
export interface Sender {
  /** The `context` of the call that the message belongs to. */
  readonly context: unknown;
  /**
   * If given, the first HTTP request of this message uses them and does not ask the functions again. Otherwise the
   * transport resolves them itself, from `context` and the options' `headers`.
   */
  readonly credentials?: Credentials;
  /** `held`: it has not left. `authorizing`: the auth provider has it. `sent`: the server may have it. */
  reached(stage: 'held' | 'authorizing' | 'sent', credentials?: Pick<Credentials, 'secrets'>): void;
}

/** @internal What a request goes out with. */
export interface Credentials {
  /**
   * Names the authorization context, and may be secret. It is `''` where the caller adds nothing to the client's fixed
   * credentials. Trace ids and the like are left out, and a login keeps its key when its token is refreshed.
   */
  readonly key: string;
  readonly secrets: readonly string[];
  /** This and the next are the transport's own business. */
  readonly headers: Record<string, string>;
  readonly authorizer?: Authorizer;
}

/** @internal Where the credentials of a client's requests come from. */
export interface CredentialSource {
  /** A function gives them, which may go by the call's `context` or its async context. */
  readonly followsCaller: boolean;
  /** A custom `fetch` may add some that the client never sees. */
  readonly mayHide: boolean;
  /**
   * For the caller's async context, before the send. It asks the application's functions once, and never opens a login
   * or talks to the MCP server. It answers at once where it can, and throws or rejects with a `not-sent` error.
   */
  resolve(asker: { context: unknown; headers?: Record<string, string> }): Credentials | Promise<Credentials>;
}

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

/** A server that the client starts. */
export interface StdioServer {
  type?: 'stdio';
  /** Run directly, never through a shell. */
  command: string;
  args?: readonly string[];
  /** Merged over a small safe set, such as `PATH` and `HOME`. `undefined` takes a variable out. */
  env?: Record<string, string | undefined>;
  /** Pass on the whole environment of this process, secrets included, in place of the safe set. Default false. */
  inheritEnv?: boolean;
  cwd?: string;
}
