import { defer, EMPTY, Observable } from 'rxjs';
import { passingFault, refusal, unsent, type McpError } from '../../protocol/errors.js';
import { encode, isRequest, isResponse, sameId, type JsonRpcMessage, type RequestId } from '../../protocol/json-rpc.js';
import { attempt, noop } from '../../support/objects.js';
import type { McpConnection, SendOptions } from '../transport.js';
import { labelOf } from './address.js';
import { readText } from './body.js';
import type { FetchResponse } from './fetch.js';
import type { HttpClient } from './http-client.js';
import { HttpConnection, POST_HEADERS } from './http-connection.js';
import { readMessages } from './read-messages.js';

/** HTTP+SSE: one stream from the server, and a POST for each message to it. */
export class SseConnection extends HttpConnection implements McpConnection {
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
      const request = {
        options,
        method: 'POST',
        url: this.#endpoint,
        body: encode(message),
        rpcMethod: 'method' in message ? message.method : undefined,
        fixedHeaders: POST_HEADERS,
      } as const;
      const call = this.http.startCall();
      const id = isRequest(message) ? message.id : undefined;
      // Kept among the latest secrets, however many tokens come and go.
      this.#endpointSecrets.forEach(this.http.context().conceal);
      this.post(request, call, id)
        .then((response) =>
          'jsonrpc' in response ? subscriber.next(response) : this.#readAcknowledgement(response, id),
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
      if (!isResponse(message) || (id !== undefined && sameId(message.id, id))) this.incoming.next(message);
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
