import { amend, configError, McpError, withSigns } from '../../protocol/errors.js';
import { merged, messageOf } from '../../support/objects.js';
import type { Credentials, CredentialSource, TransportContext } from '../transport.js';
import type { Address } from './address.js';
import type { Authorizer, AuthProvider } from './auth-provider.js';
import { DEFAULT_HEADERS } from './default-fetch.js';
import { credentialsIn, prepareHeaders, type HeaderFunction, type HeaderSource } from './headers.js';

type Asker = Parameters<CredentialSource['resolve']>[0];
type Headers = Record<string, string>;

/** The fixed headers, the `headers` function, a request's own headers and the auth provider, as one source. */
export class HttpCredentials implements CredentialSource {
  readonly followsCaller: boolean;
  readonly mayHide: boolean;
  readonly #address: Address;
  readonly #headers: HeaderSource | undefined;
  readonly #auth: AuthProvider | undefined;
  #fixed: Credentials | undefined;

  constructor(
    address: Address,
    options: { headers?: HeaderSource; fetch?: unknown },
    client: Pick<TransportContext, 'auth' | 'fetch'>,
  ) {
    this.#address = address;
    this.#headers = options.headers;
    this.#auth = client.auth;
    this.followsCaller = typeof options.headers === 'function' || client.auth?.followsCaller === true;
    this.mayHide = (options.fetch ?? client.fetch) !== undefined;
  }

  url(): string {
    return this.#address.url;
  }

  resolve(asker: Asker): Credentials | Promise<Credentials> {
    if (this.followsCaller) return this.#askFunctions(asker);
    const credentials = asker.headers ? this.#adding(prepareHeaders(asker.headers)) : this.fixed();
    const authorizer = this.#authorizerFor(credentials, asker) as Authorizer | undefined;
    return authorizer ? withAuthorizer(credentials, authorizer) : credentials;
  }

  /** Those of the URL and of the option `headers`. Throws if HTTP does not allow them. */
  fixed(): Credentials {
    if (this.#fixed) return this.#fixed;
    const headers = {
      ...DEFAULT_HEADERS,
      ...prepareHeaders({ authorization: this.#address.authorization }),
      ...prepareHeaders(typeof this.#headers === 'function' ? {} : this.#headers),
    };
    this.#fixed = { key: '', headers, secrets: [...this.#address.secrets, ...credentialsIn(headers).secrets] };
    return this.#fixed;
  }

  async #askFunctions(asker: Asker): Promise<Credentials> {
    const computed = typeof this.#headers === 'function' ? await askForHeaders(this.#headers, asker.context) : {};
    const credentials = this.#adding(merged(computed, prepareHeaders(asker.headers)));
    const authorizer = await this.#authorizerFor(credentials, asker);
    if (!authorizer) return credentials;
    const key = this.#auth?.followsCaller ? `${await authorizer.key()}\n${credentials.key}` : credentials.key;
    return withAuthorizer({ ...credentials, key }, authorizer);
  }

  #adding(added: Headers): Credentials {
    const fixed = this.fixed();
    const { identity, secrets } = credentialsIn(added);
    return { key: identity, headers: merged(fixed.headers, added), secrets: [...fixed.secrets, ...secrets] };
  }

  /** A request that has an `Authorization` header of its own is left alone. */
  #authorizerFor({ headers }: Credentials, { context }: Asker) {
    if (headers.authorization !== undefined) return undefined;
    return this.#auth?.authorizerFor({ serverUrl: this.#address.url, context });
  }
}

function withAuthorizer(credentials: Credentials, authorizer: Authorizer): Credentials {
  return { ...credentials, authorizer, secrets: credentials.secrets.concat(authorizer.secrets ?? []) };
}

async function askForHeaders(compute: HeaderFunction, context: unknown): Promise<Headers> {
  try {
    return prepareHeaders(await compute({ context }));
  } catch (cause) {
    if (cause instanceof McpError) throw amend(cause, { delivery: 'not-sent' });
    throw withSigns(configError(`the headers function threw: ${messageOf(cause)}`, cause), ['wrong-credentials']);
  }
}
