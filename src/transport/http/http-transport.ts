import { Observable, type Subscriber } from 'rxjs';
import { ANYTHING, checkOptions } from '../../protocol/check-options.js';
import { standaloneContext } from '../context.js';
import type { CredentialSource, McpConnection, McpTransport, TransportContext } from '../transport.js';
import { parseAddress, type Address } from './address.js';
import { copyHeaders, credentialsIn } from './headers.js';
import { HttpCredentials, type HttpTransportOptions } from './credentials.js';
import { HTTP_SERVER_RULES, HttpClient } from './http-client.js';

/** What the two HTTP transports share: the address, the options, and an `HttpClient` for each connection. */
export abstract class HttpTransport implements McpTransport {
  readonly label: string;
  readonly #address: Address;
  readonly #options: HttpTransportOptions;

  constructor(server: HttpTransportOptions & { url: string | URL }) {
    this.#address = parseAddress(server?.url);
    checkOptions(server, { url: ANYTHING, ...HTTP_SERVER_RULES });
    const { headers, fetch } = server;
    // A copy, since the owner may change the options later.
    this.#options = { headers: typeof headers === 'function' ? headers : copyHeaders(headers), fetch };
    this.label = this.#address.label;
  }

  /** @internal */
  credentialSource(client: Pick<TransportContext, 'auth' | 'fetch'>): CredentialSource {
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
      HttpClient.open(this.#address, this.#options, context)
        .then((http) => {
          subscriber.add(http);
          return subscriber.closed ? undefined : this.open(http, subscriber);
        })
        .catch((error) => subscriber.error(error));
    });
  }

  /** @internal Gives the subscriber its connection. */
  protected abstract open(http: HttpClient, subscriber: Subscriber<McpConnection>): unknown;
}
