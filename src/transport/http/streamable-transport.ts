import type { Subscriber } from 'rxjs';
import type { McpConnection } from '../transport.js';
import type { HttpClient } from './http-client.js';
import { HttpTransport } from './http-transport.js';
import { StreamableConnection } from './streamable-connection.js';

/** Streamable HTTP in all its revisions, and plain JSON-RPC over POST. */
export class StreamableHttpClientTransport extends HttpTransport {
  /** @internal */
  readonly kind = 'http';

  /** @internal */
  protected open(http: HttpClient, subscriber: Subscriber<McpConnection>): void {
    subscriber.next(new StreamableConnection(http));
  }
}
