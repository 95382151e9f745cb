import { setBackgroundTimeout, type Timer } from '../../platform/timers.js';
import { amend, McpError, unsent, type Delivery } from '../../protocol/errors.js';
import { encode, type JsonRpcMessage } from '../../protocol/json-rpc.js';
import { excerpt, fieldsOf, merged, messageOf, parseObject } from '../../support/objects.js';
import { limitsUrls } from '../policy.js';
import type { Credentials, SendOptions, TransportContext } from '../transport.js';
import type { AuthClient, AuthRequest, LateChallenge } from './auth-provider.js';
import type { HttpCredentials } from './credentials.js';
import { blamesSession, networkFailure } from './failures.js';
import {
  challengeOf,
  readBriefly,
  type FetchInit,
  type FetchLike,
  type FetchResponse,
  type Network,
  type UserAgent,
} from './fetch.js';
import { credentialsIn, SESSION_HEADER } from './headers.js';
import { followingRedirects } from './user-agent.js';

export interface HttpRequest {
  method: 'GET' | 'POST' | 'DELETE';
  url?: string;
  message?: JsonRpcMessage;
  options?: SendOptions;
  /** The transport's own headers. */
  fixedHeaders: Record<string, string>;
}

const MOST_SENDS = 10;
const UPKEEP = ['ping', 'server/discover', 'notifications/cancelled'];

/** The HTTP side of one connection: credentials, challenges, redirects, and the requests under way. */
export class HttpClient {
  readonly #url: string;
  readonly #source: HttpCredentials;
  readonly #context: TransportContext;
  readonly #network: Network;
  readonly #fetch: UserAgent;
  readonly #calls = new Set<HttpCall>();
  /** Made when an auth provider first needs it. */
  #lifetime: AbortController | undefined;
  /** Until a POST has succeeded, the connection is being opened. */
  #isEstablished = false;
  #isReleased = false;

  constructor(url: string, source: HttpCredentials, network: Network, context: TransportContext) {
    this.#url = url;
    this.#source = source;
    this.#network = network;
    this.#context = context;
    // What a custom `fetch` adds cannot be seen, so its callers could not be kept apart.
    this.#fetch = followingRedirects(network.fetch, source.mayHide ? undefined : context.conceal);
  }

  /** A method, as is the next, so that inspecting a connection shows no secret. */
  url(): string {
    return this.#url;
  }

  context(): TransportContext {
    return this.#context;
  }

  get credentialsVary(): boolean {
    return this.#context.auth !== undefined || this.#source.followsCaller || this.#source.mayHide;
  }

  startCall(): HttpCall {
    return new HttpCall(this.#calls, new (this.#network.AbortController ?? AbortController)());
  }

  /** Rejects with an `McpError` unless there is an HTTP answer. */
  async request(request: HttpRequest, call = this.startCall()): Promise<FetchResponse> {
    const { method, url = this.#url, message, options = {} } = request;
    const { sender } = options;
    const body = message && encode(message);
    sender?.reached('held');
    const resolved =
      (message && sender?.credentials) ?? this.#source.resolve({ context: sender?.context, headers: options.headers });
    const credentials = resolved instanceof Promise ? await resolved : resolved;
    credentials.secrets.forEach(this.#context.conceal);
    const headers = merged(credentials.headers, options.protocolHeaders, request.fixedHeaders);
    const init: FetchInit = { method, headers, body, signal: call.signal, redirect: 'manual' };
    try {
      const needsToken = credentials.authorizer && this.#isOwnOrigin(url);
      if (!needsToken) this.#leave(call, request, credentials);
      const response = await (needsToken
        ? this.#sendAuthorized(url, init, call, request, credentials)
        : this.#fetch(url, init));
      this.#isEstablished ||= method === 'POST' && response.status < 300;
      return response;
    } catch (error) {
      throw networkFailure(error);
    }
  }

  async meetChallenge(challenge: LateChallenge, headers?: Record<string, string>): Promise<void> {
    if (!this.#context.auth) return;
    const credentials = await this.#source.resolve({ context: challenge.context, headers });
    await credentials.authorizer?.meetChallenge?.(challenge, this.#authClient(credentials));
  }

  /** Gives up all that is under way, for good. */
  unsubscribe(): void {
    this.#isReleased = true;
    for (const call of this.#calls) call.abort();
    this.#lifetime?.abort();
  }

  /** The last step before the network. */
  #leave(call: HttpCall, { options }: HttpRequest, credentials: Pick<Credentials, 'secrets'>): void {
    // Not every `fetch` looks at its signal before it sends.
    if (this.#isReleased || call.signal.aborted) throw unsent('closed', 'the request was given up');
    call.hasLeft = true;
    options?.sender?.reached('sent', credentials);
  }

  /** Sends with a token, and again for as long as the provider can meet the challenge. */
  async #sendAuthorized(url: string, init: FetchInit, call: HttpCall, request: HttpRequest, credentials: Credentials) {
    const { sender, tentative: isTentative } = request.options ?? {};
    const client = this.#authClient(credentials);
    const purpose = purposeOf(request, this.#isEstablished);
    sender?.reached('authorizing');
    const authorization = await failingAs('not-sent', () =>
      credentials.authorizer!.authorize({ client, method: init.method, purpose, isTentative, signal: call.signal }),
    );
    const headersFor = (target: string) =>
      failingAs('not-sent', async () => merged(init.headers, await authorization.headersFor(target)));

    for (let sends = 1; ; sends++) {
      const headers = await headersFor(url);
      this.#leave(call, request, credentialsIn(headers));
      const sent = await this.#fetch(url, { ...init, headers }, { headersFor, login: authorization.login?.() });
      const challenge = challengeOf(sent);
      if (challenge === undefined) authorization.accepted?.(sent);
      if (challenge === undefined || sends === MOST_SENDS) return sent;

      sender?.reached('authorizing');
      const body = await readBriefly(sent);
      const response = { status: sent.status, url: sent.url, headers: sent.headers, text: async () => body };
      const reply = parseObject(body);
      const hasResult = reply?.id != null && reply.result != null;
      const doubtsSession = SESSION_HEADER in headers && blamesSession(sent.status, body);
      const renewing = failingAs('rejected', () => authorization.renew(challenge, response, doubtsSession));
      // With a result, the server has run the request whatever the status says. The new token is for the next one.
      if (hasResult) await renewing.catch((error: McpError) => client.report('auth', error.message));
      if (hasResult || !(await renewing)) {
        sender?.reached('sent');
        return response;
      }
    }
  }

  /** A token goes to no other, though an endpoint of HTTP+SSE may be there. */
  #isOwnOrigin(url: string): boolean {
    return url === this.#url || new URL(url).origin === new URL(this.#url).origin;
  }

  #authClient({ headers }: Credentials): AuthClient {
    this.#lifetime ??= new AbortController();
    if (this.#isReleased) this.#lifetime.abort();
    const { fetch: send } = this.#network;
    const fetch: FetchLike = (url, init) => {
      // An access proxy may guard the metadata too. A redirect that is not followed by hand would take the headers along.
      const isGuarded = this.#isOwnOrigin(url) && init.redirect === 'manual';
      return send(url, isGuarded ? { ...init, headers: merged(headers, init.headers) } : init);
    };
    return { ...this.#context, fetch, signal: this.#lifetime.signal, hasPolicy: limitsUrls(this.#context.policy) };
  }
}

function purposeOf({ method, message, fixedHeaders }: HttpRequest, isEstablished: boolean): AuthRequest['purpose'] {
  const rpcMethod = String(fieldsOf(message).method);
  if (method === 'DELETE') return 'closing';
  if (fixedHeaders['last-event-id']) return 'upkeep';
  // A first GET without a session opens HTTP+SSE.
  if (method === 'GET') return isEstablished || fixedHeaders[SESSION_HEADER] ? 'stream' : 'opening';
  if (rpcMethod === 'subscriptions/listen') return 'stream';
  if (!isEstablished) return 'opening';
  return UPKEEP.includes(rpcMethod) ? 'upkeep' : 'call';
}

/** One failed renewal ends many requests, and each has its own delivery. */
export async function failingAs<T>(delivery: Delivery, step: () => T | Promise<T>): Promise<T> {
  try {
    return await step();
  } catch (cause) {
    if (cause instanceof McpError) throw amend(cause, { delivery });
    throw new McpError('auth', `Authorization failed: ${excerpt(messageOf(cause))}`, { cause, delivery });
  }
}

/** How long a request that nobody waits for any more may take to end by itself, which saves its connection. */
const LINGER = 1000;

/** One HTTP request, or a few in a row, that can be given up. */
export class HttpCall {
  readonly signal: AbortSignal;
  /** Whether any of it has gone to the network. */
  hasLeft = false;
  private lingering: Timer | undefined;

  constructor(
    private readonly open: Set<HttpCall>,
    private readonly controller: AbortController,
  ) {
    this.signal = controller.signal;
    open.add(this);
  }

  finish(): void {
    this.open.delete(this);
    clearTimeout(this.lingering);
  }

  abort(): void {
    if (!this.open.has(this)) return;
    this.finish();
    this.controller.abort();
  }

  linger(): void {
    if (this.open.has(this)) this.lingering = setBackgroundTimeout(() => this.abort(), LINGER);
  }
}
