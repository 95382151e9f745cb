import { McpError } from '../../protocol/errors.js';
import { excerpt } from '../../support/objects.js';
import { unite } from '../challenge.js';
import { encodeForm, sha256 } from '../encoding.js';
import { refusal } from '../exchange.js';
import type { GrantRequest } from '../flow.js';
import type { Renewal } from '../renewal.js';
import type { OAuthOptions } from '../options.js';
import type { PendingLogin } from '../store/records.js';
import { withAdvice } from '../token/advice.js';
import { checkUrl, label, overrideHint } from '../urls.js';

const OFFLINE = 'offline_access';

/** Throws unless it is safe to send a person to this authorization server. */
export function authorizationEndpoint({ renewal, target }: GrantRequest): URL {
  const { issuer, authorizationEndpoint: endpoint, supportsPkce } = target.authServer;
  const subject = `${label(renewal.server)} uses ${label(issuer)}`;
  if (!endpoint) throw new McpError('auth', `${subject}, which has no login page. It may take clientCredentials().`);
  // A token endpoint that will be refused should not cost the person a login first.
  checkUrl(target.authServer.tokenEndpoint, 'token endpoint', renewal.server, renewal.trusted);
  if (supportsPkce) return checkUrl(endpoint, 'authorization endpoint', renewal.server, renewal.trusted);
  throw new McpError(
    'auth',
    `${subject}, whose metadata does not list "S256" in code_challenge_methods_supported. ` +
      `If you know that it supports PKCE, ${overrideHint(renewal.server, 'assumePkce', true)}.`,
  );
}

/** Asks for a refresh token too. Alone, that scope would displace the authorization server's default ones. */
export function withOfflineAccess({ target, scopes }: GrantRequest): string[] {
  return scopes.length > 0 && target.authServer.scopes?.includes(OFFLINE) ? unite(scopes, [OFFLINE]) : scopes;
}

export async function authorizationUrl(endpoint: URL, login: PendingLogin, options: OAuthOptions): Promise<string> {
  const params = encodeForm({
    // OpenID Connect ignores the request for offline access without it.
    prompt: login.scopes.includes(OFFLINE) ? 'consent' : undefined,
    ...options.authorizationParams,
    response_type: 'code',
    client_id: (login.client ?? options).clientId,
    redirect_uri: login.redirectUri,
    state: login.state,
    code_challenge: await sha256(login.verifier),
    code_challenge_method: 'S256',
    resource: login.target.omitsResource ? undefined : login.target.resource,
    scope: login.scopes.join(' '),
  });
  const url = new URL(endpoint);
  for (const [name, value] of params) url.searchParams.set(name, value);
  return url.href;
}

/** The code of an authorization response. The issuer is checked first, and as a plain string (RFC 9207). */
export function codeOf(params: URLSearchParams, login: PendingLogin, renewal: Renewal): string {
  const { issuer, sendsIss } = login.target.authServer;
  const named = params.getAll('iss');
  const code = params.get('code');
  renewal.conceal(code ?? undefined);
  if (named.length > 0 ? named.some((iss) => iss !== issuer) : sendsIss) {
    const sender = named.length > 0 ? `comes from "${excerpt(named.join(' '))}"` : 'lacks the "iss" that was promised';
    throw new McpError(
      'auth',
      `The login for ${label(renewal.server)} was sent to "${excerpt(issuer)}", but the answer ${sender}. It was not used.`,
    );
  }
  if (params.has('error')) {
    const fields = Object.fromEntries(params);
    throw withAdvice(refusal(renewal, 'The login', { fields }), fields, renewal.server, !login.target.omitsResource);
  }
  if (!code) throw new McpError('auth', `The login for ${label(renewal.server)} came back without a code.`);
  return code;
}
