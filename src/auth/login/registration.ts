import { amend, McpError } from '../../protocol/errors.js';
import { isLoopback } from '../../transport/http/address.js';
import { covers, unite } from '../challenge.js';
import { exchange, refusal, succeeded, textOf } from '../exchange.js';
import type { GrantRequest } from '../flow.js';
import type { OAuthOptions } from '../options.js';
import type { Registration } from '../store/records.js';
import { secretMethod } from '../token/client-auth.js';
import { checkUrl, label } from '../urls.js';

export function isReusable({ expiresAt = Infinity, scopes: allowed }: Registration, scopes: string[]) {
  return expiresAt > Date.now() && (!allowed || covers(allowed, scopes));
}

/** Dynamic client registration (RFC 7591). */
export async function register(
  { renewal, target, scopes: needed }: GrantRequest,
  redirectUri: string,
  { clientMetadata }: OAuthOptions,
): Promise<Registration> {
  const { issuer, registrationEndpoint, authMethods, readsClientMetadata, guessed } = target.authServer;
  const advice = `Register a client there and give oauth() its "clientId"${readsClientMetadata ? ', or give a "clientMetadataUrl"' : ''}`;
  if (!registrationEndpoint) {
    throw new McpError('auth', `${label(renewal.server)} uses ${label(issuer)}, which registers no clients`, {
      advice,
    });
  }
  const { href } = checkUrl(registrationEndpoint, 'registration endpoint', renewal.server, renewal.trusted);
  const redirect = new URL(redirectUri);
  const send = (scope: string) => {
    const body = JSON.stringify({
      client_name: 'rx-mcp',
      application_type: redirect.protocol === 'https:' && !isLoopback(redirect) ? 'web' : 'native',
      grant_types: ['authorization_code', 'refresh_token'],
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
  if (!succeeded(answer) || !clientId) {
    const error = refusal(renewal, `Registering a client at ${label(href)}`, answer);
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
