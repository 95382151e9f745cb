import type { Observable } from 'rxjs';
import { ANYTHING, checkOptions } from '../../protocol/check-options.js';
import { standaloneContext } from '../context.js';
import type { CredentialSource, McpConnection, McpTransport, TransportContext } from '../transport.js';
import { parseAddress, type Address } from './address.js';
import { credentialSourceOf, HTTP_SERVER_RULES, identityOf, ownHttpOptions } from './http-client.js';
import type { HttpTransportOptions } from './http-client.js';
import { withHttpClient } from './http-connection.js';
import { StreamableConnection } from './streamable-connection.js';

/** Streamable HTTP in all its revisions, and plain JSON-RPC over POST. */
export class StreamableHttpClientTransport implements McpTransport {
  readonly label: string;
  /** @internal */
  readonly kind = 'http';
  readonly #address: Address;
  readonly #options: HttpTransportOptions;

  constructor(server: HttpTransportOptions & { url: string | URL }) {
    this.#address = parseAddress(server?.url);
    checkOptions(server, { url: ANYTHING, ...HTTP_SERVER_RULES });
    this.#options = ownHttpOptions(server);
    this.label = this.#address.label;
  }

  /** @internal */
  credentialSource(client: Pick<TransportContext, 'auth' | 'fetch'>): CredentialSource {
    return credentialSourceOf(this.#options, client);
  }

  /** @internal */
  identity(): { address: unknown; credentials?: string } {
    return identityOf(this.#address, this.#options);
  }

  connect(context: TransportContext = standaloneContext()): Observable<McpConnection> {
    return withHttpClient(this.#address, this.#options, context, (http, subscriber) =>
      subscriber.next(new StreamableConnection(http)),
    );
  }
}
