import { amend, configError, McpError, withSigns } from '../../protocol/errors.js';
import { merged, messageOf } from '../../support/objects.js';
import type { Credentials, CredentialSource, TransportContext } from '../transport.js';
import type { Address } from './address.js';
import type { Authorizer, AuthProvider } from './auth-provider.js';
import { DEFAULT_HEADERS } from './default-fetch.js';
import type { FetchLike } from './fetch.js';
import { credentialsIn, prepareHeaders, type HeaderSource, type HeaderValues } from './headers.js';

/** A server's address, with the options of its transport. */
export interface Target extends Address {
  headers?: HeaderSource;
  fetch?: FetchLike;
}

type Asker = Parameters<CredentialSource['resolve']>[0];

/** The fixed headers, the `headers` function, a request's own headers and the auth provider, as one source. */
export class HttpCredentials implements CredentialSource {
  readonly followsCaller: boolean;
  readonly mayHide: boolean;
  readonly #target: Target;
  readonly #auth: AuthProvider | undefined;
  #fixed: Credentials | undefined;

  constructor(target: Target, { auth, fetch }: Pick<TransportContext, 'auth' | 'fetch'>) {
    this.#target = target;
    this.#auth = auth;
    this.followsCaller = typeof target.headers === 'function' || auth?.followsCaller === true;
    this.mayHide = (target.fetch ?? fetch) !== undefined;
  }

  resolve(asker: Asker): Credentials | Promise<Credentials> {
    if (this.followsCaller) return this.#askFunctions(asker);
    const credentials = adding(this.fixed(), asker.headers);
    const authorizer = this.#authorizerFor(credentials, asker) as Authorizer | undefined;
    return authorizer ? withAuthorizer(credentials, authorizer) : credentials;
  }

  /** Those of the URL and of the option `headers`. Throws if HTTP does not allow them. */
  fixed(): Credentials {
    if (this.#fixed) return this.#fixed;
    const { authorization, headers: given, secrets } = this.#target;
    const headers = {
      ...DEFAULT_HEADERS,
      ...prepareHeaders({ authorization }, typeof given === 'function' ? {} : given),
    };
    this.#fixed = { key: '', headers, secrets: [...secrets, ...credentialsIn(headers).secrets] };
    return this.#fixed;
  }

  async #askFunctions(asker: Asker): Promise<Credentials> {
    const { headers } = this.#target;
    let credentials: Credentials;
    try {
      const computed = typeof headers === 'function' ? await headers({ context: asker.context }) : undefined;
      credentials = adding(this.fixed(), computed, asker.headers);
    } catch (cause) {
      if (cause instanceof McpError) throw amend(cause, { delivery: 'not-sent' });
      throw withSigns(configError(`the headers function threw: ${messageOf(cause)}`, cause), ['wrong-credentials']);
    }
    const authorizer = this.#auth && (await this.#authorizerFor(credentials, asker));
    if (!authorizer) return credentials;
    const key = this.#auth?.followsCaller ? `${await authorizer.key()}\n${credentials.key}` : credentials.key;
    return withAuthorizer({ ...credentials, key }, authorizer);
  }

  /** A request that has an `Authorization` header of its own is left alone. */
  #authorizerFor({ headers }: Credentials, { context }: Asker) {
    if (headers.authorization !== undefined) return undefined;
    return this.#auth?.authorizerFor({ serverUrl: this.#target.url, context });
  }
}

function adding(fixed: Credentials, some?: HeaderValues, more?: HeaderValues): Credentials {
  if (some === undefined && more === undefined) return fixed;
  const added = prepareHeaders(some, more);
  const { identity, secrets } = credentialsIn(added);
  return { key: identity, headers: merged(fixed.headers, added), secrets: fixed.secrets.concat(secrets) };
}

function withAuthorizer(credentials: Credentials, authorizer: Authorizer): Credentials {
  return { ...credentials, authorizer, secrets: credentials.secrets.concat(authorizer.secrets ?? []) };
}
