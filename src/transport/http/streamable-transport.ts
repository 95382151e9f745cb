import type { Observable } from 'rxjs';
import { standaloneContext } from '../context.js';
import type { McpConnection, McpTransport, TransportContext } from '../transport.js';
import { parseAddress, type Address } from './address.js';
import type { HttpTransportOptions } from './http-client.js';
import { withHttpClient } from './http-connection.js';
import { StreamableConnection } from './streamable-connection.js';

/** Streamable HTTP in all its revisions, and plain JSON-RPC over POST. */
export class StreamableHttpClientTransport implements McpTransport {
  readonly label: string;
  readonly #address: Address;
  readonly #options: HttpTransportOptions;

  constructor(server: HttpTransportOptions & { url: string | URL }) {
    this.#address = parseAddress(server?.url);
    this.#options = { ...server };
    this.label = this.#address.label;
  }

  connect(context: TransportContext = standaloneContext()): Observable<McpConnection> {
    return withHttpClient(this.#address, this.#options, context, (http, subscriber) =>
      subscriber.next(new StreamableConnection(http)),
    );
  }
}
