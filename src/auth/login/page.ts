// What goes to the login page, and what comes back from it.
import { excerpt } from '../../support/objects.js';
import { unite } from '../challenge.js';
import type { Plan } from '../discovery.js';
import { encodeForm, sha256 } from '../encoding.js';
import type { Renewal } from '../renewal.js';
import type { PendingLogin } from '../store/records.js';
import { refusalOf } from '../token/token-endpoint.js';
import { label } from '../urls.js';
import { authError } from '../waiting.js';

const OFFLINE = 'offline_access';

/** Throws unless it is safe to send a person to this authorization server. */
export function checkedEndpoint({ renewal, target }: Plan): string {
  const { issuer, authorizationEndpoint, tokenEndpoint, supportsPkce } = target.authServer;
  const subject = `${renewal.label} uses ${label(issuer)}`;
  if (!authorizationEndpoint) throw authError(`${subject}, which has no login page. It may take clientCredentials().`);
  // A token endpoint that will be refused should not cost the person a login first.
  renewal.checked(tokenEndpoint, 'token endpoint');
  if (supportsPkce || renewal.override.assumePkce)
    return renewal.checked(authorizationEndpoint, 'authorization endpoint');
  throw authError(
    `${subject}, whose metadata does not list "S256" in code_challenge_methods_supported. ` +
      `If you know that it supports PKCE, ${renewal.hint('assumePkce', true)}.`,
  );
}

/** Asks for a refresh token too. Alone, that scope would displace the authorization server's default ones. */
export function withOfflineAccess({ renewal, target, scopes }: Plan): string[] {
  const isWanted = !renewal.options.scopes && scopes.length > 0 && target.authServer.scopes?.includes(OFFLINE);
  return isWanted ? unite(scopes, [OFFLINE]) : scopes;
}

export async function pageUrl(plan: Plan, login: PendingLogin): Promise<string> {
  const { client, scopes, target } = login;
  const { options } = plan.renewal;
  const params = encodeForm({
    // OpenID Connect wants it for offline access. For a configured client an administrator may have consented for all.
    prompt: client && scopes.includes(OFFLINE) ? 'consent' : undefined,
    ...options.authorizationParams,
    response_type: 'code',
    client_id: (client ?? options).clientId,
    redirect_uri: login.redirectUri,
    state: login.state,
    code_challenge: await sha256(login.verifier),
    code_challenge_method: 'S256',
    resource: target.omitsResource ? undefined : target.resource,
    scope: scopes.join(' '),
  });
  const url = new URL(checkedEndpoint(plan));
  for (const [name, value] of params) url.searchParams.set(name, value);
  return url.href;
}

/** The code of an authorization response. The issuer is checked first, and as a plain string (RFC 9207). */
export function codeOf(renewal: Renewal, { target }: PendingLogin, params: URLSearchParams): string {
  const { issuer, sendsIss } = target.authServer;
  const named = params.getAll('iss');
  const code = params.get('code');
  renewal.conceal(code);
  if (named.length > 0 ? named.some((iss) => iss !== issuer) : sendsIss) {
    const sender = named.length > 0 ? `comes from "${excerpt(named.join(' '))}"` : 'lacks the "iss" that was promised';
    throw authError(
      `The login for ${renewal.label} was sent to "${excerpt(issuer)}", but the answer ${sender}. It was not used.`,
    );
  }
  if (params.has('error'))
    throw refusalOf(renewal, 'The login', { fields: Object.fromEntries(params) }, !target.omitsResource);
  if (!code) throw authError(`The login for ${renewal.label} came back without a code.`);
  return code;
}

export function codeGrant({ verifier, redirectUri }: PendingLogin, code: string) {
  return { grant_type: 'authorization_code', code, code_verifier: verifier, redirect_uri: redirectUri };
}
