// What the two HTTP transports share.
import { Observable, type Subscriber } from 'rxjs';
import { ANYTHING, checkOptions, FUNCTION, listOf, rule, WORD, type Rules } from '../../protocol/check-options.js';
import { decode } from '../../protocol/decode.js';
import type { McpError } from '../../protocol/errors.js';
import { isRequest, isResponse, sameId, type JsonRpcMessage, type RequestId } from '../../protocol/json-rpc.js';
import { Inlet } from '../../support/broadcast.js';
import { parseObject } from '../../support/objects.js';
import { standaloneContext } from '../context.js';
import { openNetwork } from '../policy.js';
import type { McpConnection, McpTransport, SendOptions, TransportContext } from '../transport.js';
import { parseAddress, type Address } from './address.js';
import type { LateChallenge } from './auth-provider.js';
import { HttpCredentials } from './credentials.js';
import { httpFailure } from './failures.js';
import { readBriefly, succeeded, type FetchLike, type FetchResponse } from './fetch.js';
import { copyHeaders, credentialsIn, HEADERS, type HeaderSource } from './headers.js';
import { HttpClient, type HttpCall, type HttpRequest } from './http-client.js';

export interface HttpTransportOptions {
  headers?: HeaderSource;
  /** Replaces cross-fetch, and the client's `fetch` option. */
  fetch?: FetchLike;
}

const RULES: Rules = {
  url: ANYTHING,
  type: ANYTHING,
  headers: rule(`${HEADERS.expected}, or a function`, (value) => HEADERS.holds(value) || FUNCTION.holds(value)),
  fetch: FUNCTION,
  allowedOrigins: listOf('an array of URLs', WORD),
};

/** Holds the address, the options, and an `HttpClient` for each connection. */
export abstract class HttpTransport implements McpTransport {
  readonly label: string;
  readonly #address: Address;
  readonly #options: HttpTransportOptions;

  constructor(server: HttpTransportOptions & { url: string | URL }) {
    this.#address = parseAddress(server?.url);
    checkOptions(server, RULES);
    const { headers, fetch } = server;
    // A copy, since the owner may change the options later.
    this.#options = { headers: typeof headers === 'function' ? headers : copyHeaders(headers), fetch };
    this.label = this.#address.label;
  }

  /** @internal */
  credentialSource(client: Pick<TransportContext, 'auth' | 'fetch'>): HttpCredentials {
    return new HttpCredentials(this.#address, this.#options, client);
  }

  /** @internal */
  identity(): { address: unknown; credentials?: string } {
    const { url, authorization } = this.#address;
    const { headers } = this.#options;
    const fixed = typeof headers === 'function' ? undefined : headers;
    return { address: url, credentials: credentialsIn({ authorization, ...fixed }).identity };
  }

  connect(context: TransportContext = standaloneContext()): Observable<McpConnection> {
    return new Observable((subscriber) => {
      const source = this.credentialSource(context);
      source.fixed().secrets.forEach(context.conceal);
      openNetwork({ ...context, fetch: this.#options.fetch ?? context.fetch })
        .then((network) => {
          const http = new HttpClient(source, network, context);
          subscriber.add(http);
          return subscriber.closed ? undefined : this.open(http, subscriber);
        })
        .catch((error) => subscriber.error(error));
    });
  }

  /** @internal Gives the subscriber its connection. */
  protected abstract open(http: HttpClient, subscriber: Subscriber<McpConnection>): unknown;
}

export const POST_HEADERS = { 'content-type': 'application/json', accept: 'application/json, text/event-stream' };
export const STREAM_HEADERS = { accept: 'text/event-stream' };

/** @internal Tells a lost connection from one failed request. */
export abstract class HttpConnection implements Partial<McpConnection> {
  protected readonly incoming = new Inlet<JsonRpcMessage>();
  readonly incoming$ = this.incoming.stream$;
  readonly credentialsVary: boolean;
  abstract readonly hasSession: boolean;
  protected sessionGone = false;

  constructor(protected readonly http: HttpClient) {
    this.credentialsVary = http.credentialsVary;
  }

  meetChallenge(challenge: LateChallenge, headers?: Record<string, string>): Promise<void> {
    return this.http.meetChallenge(challenge, headers);
  }

  /** Hears of the response to each POST that was made without a session. */
  protected noteSessionless?(response: FetchResponse, options: SendOptions): void;

  /**
   * Posts a message. Resolves to a successful response, or to a reply that came under another status.
   * An unreachable server, or a request that is turned away for its session id, also ends `incoming$`.
   */
  protected async post(
    request: Omit<Required<HttpRequest>, 'method'>,
    call: HttpCall,
  ): Promise<FetchResponse | JsonRpcMessage> {
    const id = idOf(request.message);
    const inSession = this.hasSession;
    const response = await this.http.request({ method: 'POST', ...request }, call).catch((error: McpError) => {
      if (error.kind === 'transport' && error.delivery === 'not-sent') this.incoming.error(error);
      throw error;
    });
    if (!inSession) this.noteSessionless?.(response, request.options);
    if (succeeded(response)) return response;
    const body = await readBriefly(response);
    const context = this.http.context();
    if (id !== undefined && parseObject(body)?.result != null) {
      const reply = decode(body, context).find((each) => answers(each, id));
      if (reply) {
        context.report('malformed', `a result came with HTTP status ${response.status}`);
        return reply;
      }
    }
    const { error, turnedAway } = httpFailure(response, body, { id, inSession, redact: context.redact });
    // Some servers refuse every notification, so only a request's refusal is believed.
    if (turnedAway && id !== undefined) {
      this.sessionGone = true;
      // This starts the reconnect, before the request hears of it. Its retry then waits for that.
      this.incoming.error(error);
    }
    throw error;
  }
}

export function idOf(message: JsonRpcMessage): RequestId | undefined {
  return isRequest(message) ? message.id : undefined;
}

export function answers(message: JsonRpcMessage, id: RequestId | undefined): boolean {
  return id !== undefined && isResponse(message) && sameId(message.id, id);
}

/** Why a GET did not open a stream. */
export async function streamRefusal(response: FetchResponse, { redact }: TransportContext): Promise<McpError> {
  return httpFailure(response, await readBriefly(response), { inSession: false, redact }).error;
}
