import { defer, EMPTY, Observable, type Subscriber } from 'rxjs';
import { setBackgroundTimeout } from '../../platform/timers.js';
import { passingFault, refusal, unsent, type McpError } from '../../protocol/errors.js';
import { isResponse, type JsonRpcMessage, type RequestId } from '../../protocol/json-rpc.js';
import { attempt, noop } from '../../support/objects.js';
import type { McpConnection, SendOptions } from '../transport.js';
import { labelOf, parseAddress } from './address.js';
import {
  answers,
  HttpConnection,
  HttpTransport,
  idOf,
  POST_HEADERS,
  STREAM_HEADERS,
  streamRefusal,
  type HttpTransportOptions,
} from './connection.js';
import { wrongEndpoint } from './failures.js';
import { readBriefly, readText, succeeded, type FetchResponse } from './fetch.js';
import type { HttpClient } from './http-client.js';
import { readMessages } from './read-messages.js';
import { StreamableConnection } from './streamable.js';

export interface SseTransportOptions extends HttpTransportOptions {
  /** Other origins that the server may name as its endpoint. They get the same headers. */
  allowedOrigins?: readonly string[];
}

/** Servers send the endpoint at once, so a silent stream is of another protocol, or held back by a proxy. */
const ENDPOINT_PATIENCE = 5000;

/** HTTP+SSE of revision 2024-11-05. If the server answers the GET with JSON, it speaks plain JSON-RPC over POST instead. */
export class SseClientTransport extends HttpTransport {
  /** @internal */
  readonly kind = 'sse';
  readonly #allowedOrigins: string[];

  constructor(server: SseTransportOptions & { url: string | URL }) {
    super(server);
    this.#allowedOrigins = (server.allowedOrigins ?? []).map((origin) => new URL(parseAddress(origin).url).origin);
  }

  /** @internal */
  protected async open(http: HttpClient, subscriber: Subscriber<McpConnection>): Promise<void> {
    const response = await http.request({ method: 'GET', fixedHeaders: STREAM_HEADERS }, http.startCall());
    if (!succeeded(response)) throw await streamRefusal(response, http.context());
    const type = response.headers.get('content-type') ?? '';
    if (/json|html/i.test(type)) {
      void readBriefly(response);
      http
        .context()
        .report('negotiation', 'GET was not answered with an event stream, so messages are posted to the same URL');
      return subscriber.next(new StreamableConnection(http));
    }
    const timer = setBackgroundTimeout(() => subscriber.error(noEndpoint(response.status)), ENDPOINT_PATIENCE);
    subscriber.add(() => clearTimeout(timer));
    const connection = new SseConnection(http, this.#allowedOrigins);
    await connection.read(response, () => {
      clearTimeout(timer);
      subscriber.next(connection);
    });
  }
}

function noEndpoint(status: number): McpError {
  const advice = 'The server may speak Streamable HTTP, or a proxy may be buffering the stream';
  return wrongEndpoint('protocol', 'the event stream named no endpoint', { status, advice, delivery: 'not-sent' });
}

/** HTTP+SSE: one stream from the server, and a POST for each message to it. */
class SseConnection extends HttpConnection implements McpConnection {
  readonly kind = 'sse';
  readonly hasSession = true;
  #endpoint: string | undefined;
  #endpointSecrets: string[] = [];

  constructor(
    http: HttpClient,
    private readonly allowedOrigins: readonly string[],
  ) {
    super(http);
  }

  /** Reads the stream. Calls `onReady` once the server has said where to post, and rejects if it never does. */
  async read(stream: FetchResponse, onReady: () => void): Promise<void> {
    const error = await readMessages(stream, {
      context: this.http.context(),
      cursor: {},
      emit: (message) => this.incoming.next(message),
      endpoint: (data) => {
        const isFirst = this.#endpoint === undefined;
        this.#endpoint = this.#resolveEndpoint(data, stream);
        if (isFirst) onReady();
      },
    }).then(
      () => passingFault('the server ended the event stream', 'unknown'),
      (thrown: McpError) => thrown,
    );
    if (this.#endpoint === undefined) throw error;
    this.incoming.error(error);
  }

  send(message: JsonRpcMessage, options: SendOptions = {}): Observable<JsonRpcMessage> {
    return new Observable((subscriber) => {
      const call = this.http.startCall();
      // Kept among the latest secrets, however many tokens come and go.
      this.#endpointSecrets.forEach(this.http.context().conceal);
      this.post({ message, options, url: this.#endpoint!, fixedHeaders: POST_HEADERS }, call)
        .then((response) =>
          'jsonrpc' in response ? subscriber.next(response) : this.#readAcknowledgement(response, idOf(message)),
        )
        .then(
          () => {
            call.finish();
            subscriber.complete();
          },
          (error) => {
            call.abort();
            subscriber.error(error);
          },
        );
      return () => (call.hasLeft ? call.linger() : call.abort());
    });
  }

  close(): Observable<never> {
    return defer(() => {
      this.incoming.complete();
      this.http.unsubscribe();
      return EMPTY;
    });
  }

  /** A few servers put the reply in the answer to the POST. Any other id there may be one of the server's own. */
  async #readAcknowledgement(response: FetchResponse, id: RequestId | undefined): Promise<void> {
    const emit = (message: JsonRpcMessage) => {
      if (!isResponse(message) || answers(message, id)) this.incoming.next(message);
    };
    const mayHoldReply =
      response.status !== 202 && /json|event-stream/i.test(response.headers.get('content-type') ?? '');
    const reading = mayHoldReply
      ? readMessages(response, { context: this.http.context(), cursor: {}, emit })
      : readText(response, 65_536);
    // The request was accepted, so its fate now rests with the stream.
    await reading.catch(noop);
  }

  #resolveEndpoint(data: string, stream: FetchResponse): string {
    // A relative endpoint counts from where the stream is, after redirects.
    const given = this.http.url();
    const url = stream.url?.startsWith(`${new URL(given).origin}/`) ? stream.url : given;
    const reference = data.replace(/^"(.*)"$/, '$1');
    const endpoint = attempt(() => new URL(reference, url));
    if (!endpoint) throw unsent('protocol', 'the endpoint event holds no URL');
    if (endpoint.origin !== new URL(url).origin && !this.allowedOrigins.includes(endpoint.origin)) {
      const message = `the server wants messages posted to ${labelOf(endpoint)}, on another origin`;
      throw refusal('bad-option', message, `If you trust it, set allowedOrigins: ['${endpoint.origin}']`);
    }
    this.#endpointSecrets = [...endpoint.searchParams.values()];
    return endpoint.href;
  }
}
