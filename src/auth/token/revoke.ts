import { McpError } from '../../protocol/errors.js';
import { findAuthServer } from '../discovery/issuer.js';
import { refusal, succeeded } from '../exchange.js';
import type { Renewal } from '../renewal.js';
import type { Tokens } from '../store/records.js';
import { checkUrl, label } from '../urls.js';
import { placementsFor, postAsClient, type Client } from './client-auth.js';

/** Token revocation (RFC 7009), at the authorization server that issued them. */
export async function revoke(
  renewal: Renewal,
  tokens: Tokens,
  client: Client,
  audience = tokens.issuer,
): Promise<void> {
  const { found, fault } = await findAuthServer(renewal, tokens.issuer, renewal.server.origin);
  if (fault) throw fault;
  if (!found?.revocationEndpoint)
    throw new McpError('unsupported', `${label(tokens.issuer)} names no revocation endpoint.`);
  const { href } = checkUrl(found.revocationEndpoint, 'revocation endpoint', renewal.server, renewal.trusted);
  const sender = { client, audience, placement: tokens.form?.client ?? placementsFor(client, found.authMethods)[0]! };

  const { refreshToken, accessToken } = tokens;
  for (const [type, token] of Object.entries({ refresh_token: refreshToken, access_token: accessToken })) {
    if (!token) continue;
    const answer = await postAsClient(renewal, href, sender, { token, token_type_hint: type });
    // Revoking access tokens is optional for a provider, and some take them along with the refresh token.
    const isSettled = type === 'access_token' && refreshToken !== undefined && answer.status === 400;
    if (!succeeded(answer) && !isSettled) throw refusal(renewal, `The revocation at ${label(href)}`, answer);
  }
}
