import { identity } from 'rxjs';
import { amend } from '../../protocol/errors.js';
import { noop } from '../../support/objects.js';
import { isLoopback } from '../../transport/http/address.js';
import { covers, unite } from '../challenge.js';
import { randomToken, textOf } from '../encoding.js';
import type { OAuthOptions } from '../options.js';
import { authError, errorCodeOf, exchange, isDenial, isGranted, oauthError } from '../renewal.js';
import { Registration, type IssuedClient } from '../store/records.js';
import { Entry, type AuthStore } from '../store/store.js';
import { secretMethod } from '../token/proofs.js';
import { callTokenEndpoint, type GrantRequest } from '../token/token-endpoint.js';
import { canonical, label, withoutSlash } from '../urls.js';

const MOST_NOTED = 10;

/** No `client` means the configured one. */
export interface Choice {
  client?: IssuedClient;
  redirectUri: string;
}

interface Login extends GrantRequest {
  expiresAt: number;
  /** Makes ready to take the redirect, at `preferred` if it can, and returns the redirect URI. */
  prepare(preferred?: string): Promise<string>;
  /** The URL of a login page that nobody is sent to. */
  pageFor(stored: Choice): Promise<string>;
}

/** Picks who the client is to an authorization server: as configured, its metadata document, or a registration. */
export class Clients {
  constructor(
    private readonly options: OAuthOptions,
    private readonly store: AuthStore,
  ) {}

  async choose(login: Login): Promise<Choice> {
    const { clientId, clientMetadataUrl } = this.options;
    const { issuer, readsClientMetadata } = login.target.authServer;
    if (clientId) return { redirectUri: await login.prepare() };
    if (clientMetadataUrl && readsClientMetadata) {
      return { client: { clientId: clientMetadataUrl }, redirectUri: await login.prepare() };
    }
    const [entry, usersCopy] = this.entries(issuer);
    return entry.exclusively(async () => {
      const stored = await entry.read();
      const copy = await usersCopy?.read();
      const fits = stored && isReusable(stored, login.scopes);
      const known =
        fits && (await (usersCopy ? keepsShared(stored, ownPart(stored, copy), login) : keepsOwn(stored, login)));
      // Many servers pin the port of a loopback redirect, so another port takes another registration.
      const redirectUri = await login.prepare(known ? stored.redirectUri : undefined);
      const chosen =
        known && stored.redirectUri === redirectUri
          ? stored
          : await register({ ...login, scopes: unite(stored?.scopes, login.scopes) }, redirectUri, this.options);
      await entry.write(withBegun(chosen, login));
      await usersCopy?.write(withBegun(ownPart(chosen, copy), login));
      return { client: chosen.client, redirectUri };
    }, login.renewal.signal);
  }

  /** Notes whether the authorization server still knows a client. This is only a hint for the next login. */
  async note(issuer: string, client: IssuedClient | undefined, known: boolean): Promise<void> {
    if (!client) return;
    const update = async (entry: Entry<Registration>) => {
      const stored = await entry.read();
      if (stored?.client.clientId !== client.clientId) return;
      await (known ? entry.write(withNoneBegun(stored)) : entry.remove());
    };
    for (const entry of this.entries(issuer)) await entry?.exclusively(() => update(entry)).catch(noop);
  }

  /** Where the registration is, and where one that is shared has this user's logins counted. */
  private entries(issuer: string): [Entry<Registration>, Entry<Registration>?] {
    const { store, options } = this;
    const { registrationStore = store, redirectUri = '-' } = options;
    const entryIn = (each: AuthStore) => new Entry(each, `client ${withoutSlash(issuer)} ${redirectUri}`, Registration);
    return registrationStore === store ? [entryIn(store)] : [entryIn(registrationStore), entryIn(store)];
  }
}

/**
 * A provider that has forgotten a client says so to the person and never redirects, so all that shows here is a login
 * that does not finish. In doubt, one user's registration is cheap to replace.
 */
async function keepsOwn(stored: Registration, login: Login): Promise<boolean> {
  return failuresIn(stored, login) === 0 || (await isKnown(stored, login)) === true;
}

/** Of many users some always walk away, so in doubt it is kept until the same user has failed twice. */
async function keepsShared(stored: Registration, usersCopy: Registration, login: Login): Promise<boolean> {
  return stored.unfinished === 0 || ((await isKnown(stored, login)) ?? failuresIn(usersCopy, login) < 2);
}

/** A login to another server may still be under way. */
function failuresIn({ begun, unfinished }: Registration, { renewal }: Login): number {
  const server = canonical(renewal.server);
  return begun?.filter((each) => each.server === server || each.expiresAt <= Date.now()).length ?? unfinished;
}

function ownPart(shared: Registration, copy: Registration | undefined): Registration {
  return copy?.client.clientId === shared.client.clientId ? copy : withNoneBegun(shared);
}

function withBegun(registration: Registration, { renewal, expiresAt }: Login): Registration {
  const begun = [...(registration.begun ?? []), { server: canonical(renewal.server), expiresAt }];
  return { ...registration, unfinished: registration.unfinished + 1, begun: begun.slice(-MOST_NOTED) };
}

function withNoneBegun(registration: Registration): Registration {
  return { ...registration, unfinished: 0, begun: undefined };
}

function isReusable({ expiresAt = Infinity, scopes: allowed }: Registration, scopes: string[]) {
  return expiresAt > Date.now() && (!allowed || covers(allowed, scopes));
}

/** Dynamic client registration (RFC 7591). */
async function register(
  { renewal, target, scopes: needed }: GrantRequest,
  redirectUri: string,
  { clientMetadata }: OAuthOptions,
): Promise<Registration> {
  const { issuer, registrationEndpoint, authMethods, grantTypes, readsClientMetadata, guessed } = target.authServer;
  const advice = `Register a client there and give oauth() its "clientId"${readsClientMetadata ? ', or give a "clientMetadataUrl"' : ''}`;
  if (!registrationEndpoint) {
    throw authError(`${renewal.label} uses ${label(issuer)}, which registers no clients`, {
      advice,
    });
  }
  const { href } = renewal.checked(registrationEndpoint, 'registration endpoint');
  const redirect = new URL(redirectUri);
  const send = (scope: string) => {
    const body = JSON.stringify({
      client_name: 'rx-mcp',
      application_type: redirect.protocol === 'https:' && !isLoopback(redirect) ? 'web' : 'native',
      grant_types: [
        'authorization_code',
        ...(grantTypes?.includes('refresh_token') === false ? [] : ['refresh_token']),
      ],
      response_types: ['code'],
      token_endpoint_auth_method: !authMethods || authMethods.includes('none') ? 'none' : secretMethod(authMethods),
      scope: scope || undefined,
      ...clientMetadata,
      redirect_uris: [redirectUri],
    });
    return exchange(renewal, href, { method: 'POST', headers: { 'content-type': 'application/json' }, body });
  };

  // Some servers grant only scopes that were registered. Others refuse to register those of a resource.
  const scopes = unite(needed, target.scopes);
  let answer = await send(scopes.join(' '));
  if (answer.status === 400 && scopes.length > 0) answer = await send('');
  const { fields } = answer;
  const clientId = textOf(fields.client_id);
  const clientSecret = textOf(fields.client_secret);
  renewal.conceal(clientSecret);
  if (!isGranted(answer) || !clientId) {
    const error = oauthError(renewal, `Registering a client at ${label(href)}`, answer);
    const hint = guessed ? 'It may want a key, through bearer()' : advice;
    const message = guessed ? `${error.message}. The server publishes no OAuth metadata` : error.message;
    throw error.transient ? error : amend(error, { message, advice: hint });
  }
  return {
    client: { clientId, clientSecret, clientAuthMethod: textOf(fields.token_endpoint_auth_method) },
    redirectUri,
    scopes: textOf(fields.scope) ? scopes : undefined,
    expiresAt: Number(fields.client_secret_expires_at) * 1000 || undefined,
    unfinished: 0,
  };
}

/**
 * Whether the provider still knows a client, before a person is sent to its login page. That page redirects back only
 * for a client that it knows. Else it shows a form or an error, which may look alike, and the token endpoint is asked
 * with a code that is made up. `undefined`: neither tells.
 */
async function isKnown(stored: Registration, { renewal, target, pageFor }: Login): Promise<boolean | undefined> {
  const { client, redirectUri } = stored;
  const init = { method: 'GET', headers: { accept: 'text/html' } };
  const shown = await exchange(renewal, await pageFor(stored), init, { ignoresBody: true }).catch(noop);
  const location = shown?.headers.get('location') ?? '';
  if (location.startsWith(redirectUri)) return true;
  if ([400, 404].includes(shown?.status ?? 0) || /[?&]error=/.test(location)) return false;

  const [code, verifier] = [randomToken(), randomToken()];
  const grant = { grant_type: 'authorization_code', code, code_verifier: verifier, redirect_uri: redirectUri };
  const error: unknown = await callTokenEndpoint(renewal, { target, client, grant }).catch(identity);
  // That is what a known client gets. For an unknown one, providers pick their codes freely.
  return isDenial(error) && errorCodeOf(error) !== 'invalid_grant' ? false : undefined;
}
