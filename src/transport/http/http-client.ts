import { McpError } from '../../protocol/errors.js';
import { messageOf, noop } from '../../support/objects.js';
import { setBackgroundTimeout, type Timer } from '../../support/timers.js';
import type { SendOptions, TransportContext } from '../transport.js';
import type { Address } from './address.js';
import { DEFAULT_HEADERS, openDefaultFetch } from './default-fetch.js';
import { networkFailure } from './failures.js';
import type { FetchLike, FetchResponse, HeldFetch } from './fetch.js';
import { prepareHeaders, type HeaderSource } from './headers.js';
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

/** How long a request that nobody waits for any more may take to end by itself, which saves its connection. */
const LINGER = 1000;

/** One HTTP request, or a few in a row, that can be given up. */
export class HttpCall {
  readonly signal: AbortSignal;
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

/** The HTTP side of one connection: headers, authorization, redirects, and the requests under way. */
export class HttpClient {
  readonly credentialsVary: boolean;
  private readonly calls = new Set<HttpCall>();
  private readonly staticHeaders: Record<string, string>;
  private readonly fetch: FetchLike;
  private lifetime: AbortController | undefined;
  private released = false;

  static async open(address: Address, options: HttpTransportOptions, context: TransportContext): Promise<HttpClient> {
    const custom = options.fetch ?? context.fetch;
    const base = custom ? { fetch: custom, release: noop } : await openDefaultFetch(context.background);
    try {
      return new HttpClient(address, options.headers, base, context);
    } catch (error) {
      base.release();
      throw error;
    }
  }

  private constructor(
    readonly address: Address,
    private readonly headerSource: HeaderSource | undefined,
    private readonly base: HeldFetch,
    readonly context: TransportContext,
  ) {
    const { auth, conceal, report, redact, awaitLogin } = context;
    address.secrets.forEach(conceal);
    const given = typeof headerSource === 'function' ? {} : (headerSource ?? {});
    this.staticHeaders = {
      ...DEFAULT_HEADERS,
      ...prepareHeaders({ authorization: address.authorization }, conceal),
      ...prepareHeaders(given, conceal),
    };
    this.credentialsVary = auth !== undefined || typeof headerSource === 'function';
    const { fetch } = base;
    this.fetch = followingRedirects(fetch);
    if (!auth) return;
    const { signal } = (this.lifetime = new AbortController());
    this.fetch = auth.wrapFetch(this.fetch, {
      serverUrl: address.url,
      fetch,
      signal,
      conceal,
      report,
      redact,
      awaitLogin,
    });
  }

  startCall(): HttpCall {
    const Controller = (!this.context.auth && this.base.AbortController) || AbortController;
    return new HttpCall(this.calls, new Controller());
  }

  /** Rejects with an `McpError` unless there is an HTTP answer. */
  async request(request: HttpRequest, { signal }: HttpCall): Promise<FetchResponse> {
    const { method, url = this.address.url, body, options = {} } = request;
    const headers = Object.assign(
      {},
      this.staticHeaders,
      typeof this.headerSource === 'function' ? await this.computeHeaders(this.headerSource) : undefined,
      options.headers && prepareHeaders(options.headers, this.context.conceal),
      options.protocolHeaders,
      request.fixedHeaders,
    ) as Record<string, string>;
    if (this.released) throw new McpError('closed', 'the connection is closed', { delivery: 'not-sent' });
    try {
      return await this.fetch(url, { method, headers, body, signal, redirect: 'manual' });
    } catch (error) {
      throw networkFailure(error);
    }
  }

  /** Gives up all that is under way, for good. */
  unsubscribe(): void {
    if (this.released) return;
    this.released = true;
    for (const call of this.calls) call.abort();
    this.lifetime?.abort();
    this.base.release();
  }

  private async computeHeaders(compute: Extract<HeaderSource, () => unknown>): Promise<Record<string, string>> {
    try {
      return prepareHeaders(await compute(), this.context.conceal);
    } catch (cause) {
      if (cause instanceof McpError) throw cause;
      throw new McpError('config', `the headers function threw: ${messageOf(cause)}`, { cause, delivery: 'not-sent' });
    }
  }
}
