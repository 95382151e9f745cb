import type { Subscriber } from 'rxjs';
import { setBackgroundTimeout } from '../../platform/timers.js';
import type { McpError } from '../../protocol/errors.js';
import type { McpConnection } from '../transport.js';
import { parseAddress } from './address.js';
import { discardBody } from './body.js';
import { wrongEndpoint } from './failures.js';
import type { HttpClient, HttpTransportOptions } from './http-client.js';
import { STREAM_HEADERS, streamRefusal, succeeded } from './http-connection.js';
import { HttpTransport } from './http-transport.js';
import { SseConnection } from './sse-connection.js';
import { StreamableConnection } from './streamable-connection.js';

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
      discardBody(response);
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
