import { defer, EMPTY, Observable, type Subscriber } from 'rxjs';
import { after } from '../../platform/timers.js';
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
import { readBriefly, readText, succeeded, typeOf, type FetchResponse } from './fetch.js';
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
    const context = http.context();
    const stream = await http.request({ method: 'GET', fixedHeaders: STREAM_HEADERS });
    if (!succeeded(stream)) throw await streamRefusal(stream, context);
    if (/json|html/i.test(typeOf(stream))) {
      void readBriefly(stream);
      context.report(
        'negotiation',
        'GET was not answered with an event stream, so messages are posted to the same URL',
      );
      return subscriber.next(new StreamableConnection(http));
    }
    const silence = after(ENDPOINT_PATIENCE).subscribe(() => subscriber.error(noEndpoint(stream.status)));
    subscriber.add(silence);
    const connection = new SseConnection(http);
    const endpoint = (reference: string) => {
      connection.postTo(this.#endpointFor(reference, http.url(), stream));
      if (!silence.closed) subscriber.next(connection);
      silence.unsubscribe();
    };
    try {
      await readMessages(stream, {
        context,
        cursor: {},
        emit: (message) => connection.incoming.next(message),
        endpoint,
      });
      throw passingFault('the server ended the event stream', 'unknown');
    } catch (error) {
      // Until there is an endpoint, there is no connection to lose.
      (silence.closed ? connection.incoming : subscriber).error(error);
    }
  }

  #endpointFor(reference: string, given: string, stream: FetchResponse): URL {
    const { origin } = new URL(given);
    // A relative endpoint counts from where the stream is, after redirects.
    const base = stream.url?.startsWith(`${origin}/`) ? stream.url : given;
    const endpoint = attempt(() => new URL(reference.replace(/^"(.*)"$/, '$1'), base));
    if (!endpoint) throw unsent('protocol', 'the endpoint event holds no URL');
    if (endpoint.origin === origin || this.#allowedOrigins.includes(endpoint.origin)) return endpoint;
    const message = `the server wants messages posted to ${labelOf(endpoint)}, on another origin`;
    throw refusal('bad-option', message, `If you trust it, set allowedOrigins: ['${endpoint.origin}']`);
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
  #endpoint: URL | undefined;

  postTo(endpoint: URL): void {
    this.#endpoint = endpoint;
  }

  send(message: JsonRpcMessage, options: SendOptions = {}): Observable<JsonRpcMessage> {
    return new Observable((subscriber) => {
      const call = this.http.startCall();
      // Kept among the latest secrets, however many tokens come and go.
      for (const value of this.#endpoint!.searchParams.values()) this.http.context().conceal(value);
      this.http
        .request({ method: 'POST', url: this.#endpoint!.href, message, options, fixedHeaders: POST_HEADERS }, call)
        .then(async (response) => {
          if (succeeded(response)) await this.#readAcknowledgement(response, idOf(message));
          else subscriber.next(await this.resultIn(response, idOf(message), true));
          call.finish();
          subscriber.complete();
        })
        .catch((error: McpError) => {
          call.abort();
          this.fail(subscriber, error);
        });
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
    const mayHoldReply = response.status !== 202 && /json|event-stream/i.test(typeOf(response));
    const reading = mayHoldReply
      ? readMessages(response, { context: this.http.context(), cursor: {}, emit })
      : readText(response, 65_536);
    // The request was accepted, so its fate now rests with the stream.
    await reading.catch(noop);
  }
}
