import { ANYTHING, FUNCTION, listOf, rule, WORD, type Rules } from '../../protocol/check-options.js';
import { configError, McpError, unsent, withSigns } from '../../protocol/errors.js';
import { messageOf, noop } from '../../support/objects.js';
import { limitsUrls, onlyAllowedUrls } from '../policy.js';
import type { CredentialSource, Sender, SendOptions, TransportContext } from '../transport.js';
import type { Address } from './address.js';
import type { AuthContext, LateChallenge } from './auth-provider.js';
import { keepingCookies } from './cookies.js';
import { DEFAULT_HEADERS, openDefaultFetch } from './default-fetch.js';
import { networkFailure } from './failures.js';
import type { FetchInit, FetchLike, FetchResponse, HeldFetch } from './fetch.js';
import { credentialsIn, HEADERS, prepareHeaders, type HeaderFunction, type HeaderSource } from './headers.js';
import { HttpCall } from './http-call.js';
import { followingRedirects } from './redirects.js';

export interface HttpTransportOptions {
  headers?: HeaderSource;
  /** Replaces cross-fetch, and the client's `fetch` option. */
  fetch?: FetchLike;
}

export interface HttpRequest {
  method: 'GET' | 'POST' | 'DELETE';
  url?: string;
  body?: string;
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

export function credentialSourceOf(
  { headers, fetch }: HttpTransportOptions,
  client: Pick<TransportContext, 'auth' | 'fetch'>,
): CredentialSource {
  if (fetch ?? client.fetch) return 'unseen';
  return typeof headers === 'function' || (client.auth && !client.auth.isForOneUser) ? 'per-caller' : 'fixed';
}

/** The HTTP side of one connection: headers, authorization, redirects, and the requests under way. */
export class HttpClient {
  readonly credentialsVary: boolean;
  readonly #address: Address;
  readonly #context: TransportContext;
  readonly #computeHeaders: HeaderFunction | undefined;
  readonly #staticHeaders: Record<string, string>;
  readonly #calls = new Set<HttpCall>();
  readonly #network: FetchLike;
  readonly #authorized: FetchLike | undefined;
  /** An auth provider passes on no more than the arguments of `fetch`, so its requests are known by their signal. */
  readonly #authorizing = new WeakMap<AbortSignal, { call: HttpCall; options: SendOptions }>();
  readonly #authContext: AuthContext | undefined;
  readonly #lifetime: AbortController | undefined;
  #released = false;

  static async open(address: Address, options: HttpTransportOptions, context: TransportContext): Promise<HttpClient> {
    const custom = options.fetch ?? context.fetch;
    const { background, policy } = context;
    const isPublicOnly = policy?.privateAddresses === false;
    const base = custom ? { fetch: custom, release: noop } : await openDefaultFetch(background, isPublicOnly);
    try {
      return new HttpClient(address, options, { ...base, fetch: onlyAllowedUrls(base.fetch, policy) }, context);
    } catch (error) {
      base.release();
      throw error;
    }
  }

  private constructor(
    address: Address,
    options: HttpTransportOptions,
    private readonly base: HeldFetch,
    context: TransportContext,
  ) {
    const { auth, conceal, report, redact, awaitLogin } = context;
    const source = credentialSourceOf(options, context);
    const { headers } = options;
    address.secrets.forEach(conceal);
    this.#address = address;
    this.#context = context;
    this.#computeHeaders = typeof headers === 'function' ? headers : undefined;
    this.#staticHeaders = {
      ...DEFAULT_HEADERS,
      ...prepareHeaders({ authorization: address.authorization }, conceal),
      ...prepareHeaders(typeof headers === 'function' ? {} : headers, conceal),
    };
    this.credentialsVary = auth !== undefined || source !== 'fixed';
    // What a custom `fetch` adds cannot be seen, so its callers could not be kept apart.
    const keepsCookies = source !== 'unseen';
    this.#network = followingRedirects(keepsCookies ? keepingCookies(base.fetch, conceal) : base.fetch);
    if (!auth) return;
    this.#lifetime = new AbortController();
    this.#authContext = {
      serverUrl: address.url,
      fetch: base.fetch,
      signal: this.#lifetime.signal,
      contextOf: (init) => this.#beforeAuth(init)?.options.sender?.context,
      isTentative: (init) => this.#beforeAuth(init)?.options.tentative === true,
      isAwaited$: context.isAwaited$,
      hasPolicy: limitsUrls(context.policy),
      conceal,
      report,
      redact,
      awaitLogin,
    };
    this.#authorized = auth.wrapFetch((url, init) => this.#sendAuthorized(url, init), this.#authContext);
  }

  /** A method, as are the next, so that inspecting a connection shows no secret. */
  url(): string {
    return this.#address.url;
  }

  context(): TransportContext {
    return this.#context;
  }

  startCall(): HttpCall {
    const Controller = (!this.#authorized && this.base.AbortController) || AbortController;
    return new HttpCall(this.#calls, new Controller());
  }

  /** Rejects with an `McpError` unless there is an HTTP answer. */
  async request(request: HttpRequest, call: HttpCall): Promise<FetchResponse> {
    const { method, url = this.#address.url, body, options = {} } = request;
    const { sender } = options;
    sender?.reached('held');
    const computed = this.#computeHeaders && (await this.#askForHeaders(this.#computeHeaders, sender?.context));
    const given = this.#givenHeaders(computed, options.headers);
    const headers = Object.assign(given, options.protocolHeaders, request.fixedHeaders);
    const init: FetchInit = { method, headers, body, signal: call.signal, redirect: 'manual' };
    if (this.#released) throw unsent('closed', 'the connection is closed');
    try {
      if (!this.#authorized) return await this.#send(url, init, call, sender);
      this.#authorizing.set(call.signal, { call, options });
      sender?.reached('authorizing');
      const response = await this.#authorized(url, init);
      sender?.reached('sent');
      return response;
    } catch (error) {
      throw networkFailure(error);
    }
  }

  /** Credentials that came from `headers` are not the provider's to renew. */
  async meetChallenge(challenge: LateChallenge, ownHeaders?: Record<string, string>): Promise<void> {
    if (!this.#authContext) return;
    const computed = this.#computeHeaders && (await this.#askForHeaders(this.#computeHeaders, challenge.context));
    const { authorization } = this.#givenHeaders(computed, ownHeaders);
    if (authorization === undefined) await this.#context.auth?.meetChallenge?.(challenge, this.#authContext);
  }

  /** Gives up all that is under way, for good. */
  unsubscribe(): void {
    if (this.#released) return;
    this.#released = true;
    for (const call of this.#calls) call.abort();
    this.#lifetime?.abort();
    this.base.release();
  }

  #send(url: string, init: FetchInit, call?: HttpCall, sender?: Sender): Promise<FetchResponse> {
    // Not every `fetch` looks at its signal before it sends.
    if (call?.signal.aborted) throw unsent('closed', 'the request was given up');
    if (call) call.hasLeft = true;
    sender?.reached('sent', credentialsIn(init.headers));
    return this.#network(url, init);
  }

  async #sendAuthorized(url: string, init: FetchInit): Promise<FetchResponse> {
    const { call, options } = this.#beforeAuth(init) ?? {};
    const response = await this.#send(url, init, call, options?.sender);
    options?.sender?.reached('authorizing');
    return response;
  }

  #beforeAuth({ signal }: FetchInit) {
    return signal && this.#authorizing.get(signal);
  }

  #givenHeaders(computed?: Record<string, string>, ofRequest?: Record<string, string>): Record<string, string> {
    return { ...this.#staticHeaders, ...computed, ...(ofRequest && prepareHeaders(ofRequest, this.#context.conceal)) };
  }

  async #askForHeaders(compute: HeaderFunction, context: unknown): Promise<Record<string, string>> {
    try {
      return prepareHeaders(await compute({ context }), this.#context.conceal);
    } catch (cause) {
      if (cause instanceof McpError) throw cause;
      const message = `the headers function threw: ${messageOf(cause)}`;
      throw withSigns(configError(message, cause), ['wrong-credentials']);
    }
  }
}
