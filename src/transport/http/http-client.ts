import { ANYTHING, FUNCTION, listOf, rule, WORD, type Rules } from '../../protocol/check-options.js';
import { amend, McpError, unsent, type Delivery } from '../../protocol/errors.js';
import { excerpt, messageOf, noop, parseObject } from '../../support/objects.js';
import { limitsUrls, onlyAllowedUrls } from '../policy.js';
import type { Credentials, Sender, SendOptions, TransportContext } from '../transport.js';
import type { Address } from './address.js';
import type { AuthClient, Authorizer, AuthRequest, LateChallenge } from './auth-provider.js';
import { readErrorBody } from './body.js';
import { challengeOf } from './challenge.js';
import { keepingCookies } from './cookies.js';
import { HttpCredentials, type HttpTransportOptions } from './credentials.js';
import { openDefaultFetch } from './default-fetch.js';
import { networkFailure } from './failures.js';
import type { FetchInit, FetchLike, FetchResponse, HeldFetch } from './fetch.js';
import { credentialsIn, HEADERS, SESSION_HEADER } from './headers.js';
import { HttpCall } from './http-call.js';
import { followingRedirects } from './redirects.js';

export type { HttpTransportOptions };

export interface HttpRequest {
  method: 'GET' | 'POST' | 'DELETE';
  url?: string;
  body?: string;
  /** The JSON-RPC method in the body. */
  rpcMethod?: string;
  options?: SendOptions;
  /** The transport's own headers. */
  fixedHeaders: Record<string, string>;
}

export const HTTP_SERVER_RULES: Rules = {
  type: ANYTHING,
  headers: rule(`${HEADERS.expected}, or a function`, (value) => HEADERS.holds(value) || FUNCTION.holds(value)),
  fetch: FUNCTION,
  allowedOrigins: listOf('an array of URLs', WORD),
};

const MOST_SENDS = 10;
const UPKEEP = ['ping', 'server/discover', 'notifications/cancelled'];

/** The HTTP side of one connection: credentials, challenges, redirects, and the requests under way. */
export class HttpClient {
  readonly credentialsVary: boolean;
  readonly #address: Address;
  readonly #context: TransportContext;
  readonly #source: HttpCredentials;
  readonly #base: HeldFetch;
  readonly #network: FetchLike;
  readonly #calls = new Set<HttpCall>();
  #lent: { client: AuthClient; lifetime: AbortController } | undefined;
  /** Until a POST has succeeded, the connection is being opened. */
  #isEstablished = false;
  #isReleased = false;

  static async open(address: Address, options: HttpTransportOptions, context: TransportContext): Promise<HttpClient> {
    const source = new HttpCredentials(address, options, context);
    source.fixed().secrets.forEach(context.conceal);
    const custom = options.fetch ?? context.fetch;
    const { background, policy } = context;
    const isPublicOnly = policy?.privateAddresses === false;
    const base = custom ? { fetch: custom, release: noop } : await openDefaultFetch(background, isPublicOnly);
    return new HttpClient(address, source, { ...base, fetch: onlyAllowedUrls(base.fetch, policy) }, context);
  }

  private constructor(address: Address, source: HttpCredentials, base: HeldFetch, context: TransportContext) {
    this.#address = address;
    this.#source = source;
    this.#base = base;
    this.#context = context;
    this.credentialsVary = context.auth !== undefined || source.followsCaller || source.mayHide;
    // What a custom `fetch` adds cannot be seen, so its callers could not be kept apart.
    this.#network = followingRedirects(source.mayHide ? base.fetch : keepingCookies(base.fetch, context.conceal));
  }

  /** A method, as is the next, so that inspecting a connection shows no secret. */
  url(): string {
    return this.#address.url;
  }

  context(): TransportContext {
    return this.#context;
  }

  startCall(): HttpCall {
    return new HttpCall(this.#calls, new (this.#base.AbortController ?? AbortController)());
  }

  /** Rejects with an `McpError` unless there is an HTTP answer. */
  async request(request: HttpRequest, call: HttpCall): Promise<FetchResponse> {
    const { method, url = this.url(), body, options = {} } = request;
    const { sender } = options;
    sender?.reached('held');
    const given = body === undefined ? undefined : sender?.credentials;
    const resolved = given ?? this.#source.resolve({ context: sender?.context, headers: options.headers });
    const credentials = resolved instanceof Promise ? await resolved : resolved;
    credentials.secrets.forEach(this.#context.conceal);
    const headers = { ...credentials.headers, ...options.protocolHeaders, ...request.fixedHeaders };
    const init: FetchInit = { method, headers, body, signal: call.signal, redirect: 'manual' };
    const { authorizer } = credentials;
    try {
      const response = await (authorizer && this.#isOwnOrigin(url)
        ? this.#sendAuthorized(url, init, call, request, authorizer)
        : this.#send(url, init, call, sender));
      this.#isEstablished ||= method === 'POST' && response.status < 300;
      return response;
    } catch (error) {
      throw networkFailure(error);
    }
  }

  async meetChallenge(challenge: LateChallenge, headers?: Record<string, string>): Promise<void> {
    if (!this.#context.auth) return;
    const { authorizer }: Credentials = await this.#source.resolve({ context: challenge.context, headers });
    await authorizer?.meetChallenge?.(challenge, this.#authClient());
  }

  /** Gives up all that is under way, for good. */
  unsubscribe(): void {
    if (this.#isReleased) return;
    this.#isReleased = true;
    for (const call of this.#calls) call.abort();
    this.#lent?.lifetime.abort();
    this.#base.release();
  }

  #send(url: string, init: FetchInit, call: HttpCall, sender?: Sender): Promise<FetchResponse> {
    // Not every `fetch` looks at its signal before it sends.
    if (this.#isReleased || call.signal.aborted) throw unsent('closed', 'the request was given up');
    call.hasLeft = true;
    sender?.reached('sent', credentialsIn(init.headers));
    return this.#network(url, init);
  }

  /** Sends with a token, and again for as long as the provider can meet the challenge. */
  async #sendAuthorized(url: string, init: FetchInit, call: HttpCall, request: HttpRequest, authorizer: Authorizer) {
    const { sender, tentative: isTentative } = request.options ?? {};
    const client = this.#authClient();
    const purpose = purposeOf(request, this.#isEstablished);
    sender?.reached('authorizing');
    const authorization = await failingAs('not-sent', () =>
      authorizer.authorize({ client, method: init.method, purpose, isTentative, signal: call.signal }),
    );
    const headersFor = (target: string) =>
      failingAs('not-sent', async () => ({ ...init.headers, ...(await authorization.headersFor(target)) }));

    for (let sends = 1; ; sends++) {
      const headers = await headersFor(url);
      const sent = await this.#send(url, { ...init, headers, headersFor, login: authorization.login }, call, sender);
      const challenge = challengeOf(sent);
      if (challenge === undefined) authorization.accepted?.(sent);
      if (challenge === undefined || sends === MOST_SENDS) return sent;

      sender?.reached('authorizing');
      const { response, hasResult } = await readRefusal(sent);
      const renewing = failingAs('rejected', () => authorization.renew(challenge, response));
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
    return url === this.url() || new URL(url).origin === new URL(this.url()).origin;
  }

  #authClient(): AuthClient {
    if (!this.#lent) {
      const { conceal, report, redact, awaitLogin, isAwaited$, policy } = this.#context;
      const lifetime = new AbortController();
      if (this.#isReleased) lifetime.abort();
      const own = { fetch: this.#base.fetch, signal: lifetime.signal, hasPolicy: limitsUrls(policy) };
      this.#lent = { lifetime, client: { conceal, report, redact, awaitLogin, isAwaited$, ...own } };
    }
    return this.#lent.client;
  }
}

function purposeOf({ method, rpcMethod, fixedHeaders }: HttpRequest, isEstablished: boolean): AuthRequest['purpose'] {
  if (method === 'DELETE') return 'closing';
  if (fixedHeaders['last-event-id']) return 'upkeep';
  // A first GET without a session opens HTTP+SSE.
  if (method === 'GET') return isEstablished || fixedHeaders[SESSION_HEADER] ? 'stream' : 'opening';
  if (rpcMethod === 'subscriptions/listen') return 'stream';
  if (!isEstablished) return 'opening';
  return UPKEEP.includes(rpcMethod ?? '') ? 'upkeep' : 'call';
}

/** Reads the body of a response with a challenge, which frees its socket, and gives a response that can be read again. */
async function readRefusal(sent: FetchResponse): Promise<{ response: FetchResponse; hasResult: boolean }> {
  const text = await readErrorBody(sent);
  const response = { status: sent.status, url: sent.url, headers: sent.headers, text: async () => text };
  const reply = parseObject(text);
  return { response, hasResult: reply?.id != null && reply.result != null };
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
