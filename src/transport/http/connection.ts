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
import type { McpConnection, McpTransport, TransportContext } from '../transport.js';
import { parseAddress } from './address.js';
import type { LateChallenge } from './auth-provider.js';
import { HttpCredentials, type Target } from './credentials.js';
import { httpFailure } from './failures.js';
import { readBriefly, type FetchLike, type FetchResponse } from './fetch.js';
import { copyHeaders, credentialsIn, HEADERS, type HeaderSource } from './headers.js';
import { HttpClient } from './http-client.js';
import type { HttpSession } from './session.js';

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
  readonly #target: Target;

  constructor(server: HttpTransportOptions & { url: string | URL }) {
    const address = parseAddress(server?.url);
    checkOptions(server, RULES);
    const { headers, fetch } = server;
    // A copy, since the owner may change the options later.
    this.#target = { ...address, headers: typeof headers === 'function' ? headers : copyHeaders(headers), fetch };
    this.label = address.label;
  }

  /** @internal */
  credentialSource(client: Pick<TransportContext, 'auth' | 'fetch'>): HttpCredentials {
    return new HttpCredentials(this.#target, client);
  }

  /** @internal */
  identity(): { address: unknown; credentials?: string } {
    const { url, authorization, headers } = this.#target;
    const fixed = typeof headers === 'function' ? undefined : headers;
    return { address: url, credentials: credentialsIn({ authorization, ...fixed }).identity };
  }

  connect(context: TransportContext = standaloneContext()): Observable<McpConnection> {
    return new Observable((subscriber) => {
      const { url, fetch } = this.#target;
      const source = this.credentialSource(context);
      source.fixed().secrets.forEach(context.conceal);
      openNetwork({ ...context, fetch: fetch ?? context.fetch })
        .then((network) => {
          const http = new HttpClient(url, source, network, context);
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
export abstract class HttpConnection {
  readonly incoming = new Inlet<JsonRpcMessage>();
  readonly incoming$ = this.incoming.stream$;
  readonly credentialsVary: boolean;
  declare readonly session?: HttpSession;

  constructor(protected readonly http: HttpClient) {
    this.credentialsVary = http.credentialsVary;
  }

  meetChallenge(challenge: LateChallenge, headers?: Record<string, string>): Promise<void> {
    return this.http.meetChallenge(challenge, headers);
  }

  /** A server that cannot be reached ends the connection. That starts the reconnect, for which the request's retry waits. */
  protected fail(sending: Subscriber<JsonRpcMessage>, error: McpError): void {
    if (error.kind === 'transport' && error.delivery === 'not-sent') this.incoming.error(error);
    sending.error(error);
  }

  /** For a POST whose status is no success. Rejects, unless the body holds a result all the same. */
  protected async resultIn(response: FetchResponse, id: RequestId | undefined, inSession: boolean) {
    const body = await readBriefly(response);
    const context = this.http.context();
    const hasResult = id !== undefined && parseObject(body)?.result != null;
    const reply = hasResult && decode(body, context).find((each) => answers(each, id));
    if (reply) {
      context.report('malformed', `a result came with HTTP status ${response.status}`);
      return reply;
    }
    const { error, turnedAway } = httpFailure(response, body, { id, inSession, redact: context.redact });
    // Some servers refuse every notification, so only a request's refusal is believed.
    if (turnedAway && id !== undefined) {
      if (this.session) this.session.isGone = true;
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
