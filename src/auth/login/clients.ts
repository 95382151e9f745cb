// Who the client is to an authorization server: as configured, its metadata document, or a registration.
import { amend } from '../../protocol/errors.js';
import { noop } from '../../support/objects.js';
import { isLoopback } from '../../transport/http/address.js';
import { covers, unite } from '../challenge.js';
import type { Plan } from '../discovery.js';
import { randomToken, textOf } from '../encoding.js';
import { denialIn, exchange, isGranted, oauthError } from '../exchange.js';
import { hasPassed } from '../held-tokens.js';
import type { Renewal } from '../renewal.js';
import { Registration, type IssuedClient, type PendingLogin } from '../store/records.js';
import { Entry, type AuthStore } from '../store/store.js';
import { secretMethod } from '../token/proofs.js';
import { callTokenEndpoint } from '../token/token-endpoint.js';
import { canonical, label, withoutSlash } from '../urls.js';
import { authError } from '../waiting.js';
import { codeGrant, pageUrl } from './page.js';

const MOST_NOTED = 10;
const NONE_BEGUN = { unfinished: 0, begun: undefined };

/** Makes ready to take the redirect, at `preferred` if it can, and returns the redirect URI. */
export type ListenAt = (preferred?: string) => Promise<string>;

/** Gives a login its redirect URI, and its client unless that is the configured one. */
export async function chooseClient(plan: Plan, draft: PendingLogin, listenAt: ListenAt): Promise<PendingLogin> {
  const { renewal } = plan;
  const { clientId, clientMetadataUrl } = renewal.options;
  const { issuer, readsClientMetadata } = plan.target.authServer;
  if (clientId) return { ...draft, redirectUri: await listenAt() };
  if (clientMetadataUrl && readsClientMetadata)
    return { ...draft, client: { clientId: clientMetadataUrl }, redirectUri: await listenAt() };

  const [entry, usersEntry] = entriesOf(renewal, issuer);
  const server = canonical(renewal.server);
  const loginWith = ({ client, redirectUri }: Registration) => ({ ...draft, client, redirectUri });

  /**
   * A provider that has forgotten a client says so to the person and never redirects, so all that shows here is a login
   * that does not finish. In doubt, one user's registration is cheap to replace. Of many users some always walk away,
   * so a shared one is kept until the same user has failed twice.
   */
  async function isReusable(stored: Registration, own: Registration): Promise<boolean> {
    if (hasPassed(stored.expiresAt) || (stored.scopes && !covers(stored.scopes, draft.scopes))) return false;
    // A login to another server may still be under way.
    const failures =
      own.begun?.filter((each) => each.server === server || hasPassed(each.expiresAt)).length ?? own.unfinished;
    if ((usersEntry ? stored.unfinished : failures) === 0) return true;
    return (await isKnown(plan, loginWith(stored))) ?? (usersEntry !== undefined && failures < 2);
  }

  function withThisLogin(registration: Registration): Registration {
    const { begun = [], unfinished } = registration;
    const noted = [...begun, { server, expiresAt: draft.expiresAt }].slice(-MOST_NOTED);
    return { ...registration, unfinished: unfinished + 1, begun: noted };
  }

  return entry.exclusively(async () => {
    const stored = await entry.read();
    const copy = usersEntry ? await usersEntry.read() : stored;
    const ownPart = (whole: Registration) =>
      copy?.client.clientId === whole.client.clientId ? copy : { ...whole, ...NONE_BEGUN };
    const reusable = stored && (await isReusable(stored, ownPart(stored))) ? stored : undefined;
    // Many servers pin the port of a loopback redirect, so another port takes another registration.
    const redirectUri = await listenAt(reusable?.redirectUri);
    const chosen =
      reusable?.redirectUri === redirectUri
        ? reusable
        : await register(plan, redirectUri, unite(stored?.scopes, draft.scopes, plan.listedScopes));
    await entry.write(withThisLogin(chosen));
    await usersEntry?.write(withThisLogin(ownPart(chosen)));
    return loginWith(chosen);
  }, renewal.signal);
}

/** Notes whether the authorization server still knows a client. This is only a hint for the next login. */
export async function noteKnown(renewal: Renewal, issuer: string, client: IssuedClient | undefined, isKnown: boolean) {
  if (!client) return;
  for (const entry of entriesOf(renewal, issuer)) {
    await entry
      ?.exclusively(async () => {
        const stored = await entry.read();
        if (stored?.client.clientId === client.clientId)
          await entry.write(isKnown ? { ...stored, ...NONE_BEGUN } : undefined);
      })
      .catch(noop);
  }
}

export async function dropIfUnknown(
  renewal: Renewal,
  issuer: string,
  client: IssuedClient | undefined,
  error: unknown,
) {
  const denial = denialIn(error);
  if (denial === 'invalid_client' || denial === 'unauthorized_client') await noteKnown(renewal, issuer, client, false);
}

/** Where the registration is, and where one that is shared has this user's logins counted. */
function entriesOf({ settings }: Renewal, issuer: string) {
  const { store, options } = settings;
  const { registrationStore = store, redirectUri = '-' } = options;
  const entryIn = (each: AuthStore) => new Entry(each, `client ${withoutSlash(issuer)} ${redirectUri}`, Registration);
  return [entryIn(registrationStore), registrationStore === store ? undefined : entryIn(store)] as const;
}

/** Dynamic client registration (RFC 7591). */
async function register({ renewal, target }: Plan, redirectUri: string, scopes: string[]): Promise<Registration> {
  const { issuer, registrationEndpoint, authMethods, grantTypes, readsClientMetadata, isGuessed } = target.authServer;
  const advice = isGuessed
    ? 'The server publishes no OAuth metadata. It may want a key, through bearer()'
    : `Register a client there and give oauth() its "clientId"${readsClientMetadata ? ', or give a "clientMetadataUrl"' : ''}`;
  if (!registrationEndpoint)
    throw authError(`${renewal.label} uses ${label(issuer)}, which registers no clients`, { advice });
  const url = renewal.checked(registrationEndpoint, 'registration endpoint');
  const redirect = new URL(redirectUri);
  const refreshGrant = grantTypes?.includes('refresh_token') === false ? [] : ['refresh_token'];
  const send = (scope?: string) => {
    const body = JSON.stringify({
      client_name: 'rx-mcp',
      application_type: redirect.protocol === 'https:' && !isLoopback(redirect) ? 'web' : 'native',
      grant_types: ['authorization_code', ...refreshGrant],
      response_types: ['code'],
      token_endpoint_auth_method: !authMethods || authMethods.includes('none') ? 'none' : secretMethod(authMethods),
      scope,
      ...renewal.options.clientMetadata,
      redirect_uris: [redirectUri],
    });
    return exchange(renewal, url, { method: 'POST', headers: { 'content-type': 'application/json' }, body });
  };

  // Some servers grant only scopes that were registered. Others refuse to register those of a resource.
  let answer = await send(scopes.join(' ') || undefined);
  if (answer.status === 400 && scopes.length > 0) answer = await send();
  const { fields } = answer;
  const clientId = textOf(fields.client_id);
  const clientSecret = textOf(fields.client_secret);
  renewal.conceal(clientSecret);
  if (!isGranted(answer) || !clientId) {
    const error = oauthError(renewal, `Registering a client at ${label(url)}`, answer);
    throw error.transient ? error : amend(error, { advice });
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
async function isKnown(plan: Plan, login: PendingLogin): Promise<boolean | undefined> {
  const { renewal, target } = plan;
  const trial = { ...login, state: randomToken(), verifier: randomToken() };
  const page = await pageUrl(plan, trial);
  const shown = await exchange(renewal, page, { headers: { accept: 'text/html' } }, { ignoresBody: true }).catch(noop);
  const location = shown?.headers.get('location') ?? '';
  if (location.startsWith(login.redirectUri)) return true;
  if (shown?.status === 400 || shown?.status === 404 || /[?&]error=/.test(location)) return false;

  const grant = codeGrant(trial, randomToken());
  const denial = await callTokenEndpoint(renewal, { target, client: login.client, grant }).then(noop, denialIn);
  // That is what a known client gets. For an unknown one, providers pick their codes freely.
  return denial && denial !== 'invalid_grant' ? false : undefined;
}
