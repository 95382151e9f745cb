import { noop } from '../../support/objects.js';
import { randomToken } from '../encoding.js';
import { errorCodeOf, exchange, isDenial } from '../exchange.js';
import type { GrantRequest } from '../flow.js';
import type { Registration } from '../store/records.js';
import { callTokenEndpoint } from '../token/token-endpoint.js';

/**
 * Whether the provider still knows a client, before a person is sent to its login `page`. That page redirects back only
 * for a client that it knows. Else it shows a form or an error, which may look alike, and the token endpoint is asked
 * with a code that is made up. `undefined`: neither tells.
 */
export async function isKnown(request: GrantRequest, { client, redirectUri }: Registration, page: string) {
  const { renewal, target } = request;
  const init = { method: 'GET', headers: { accept: 'text/html' } };
  const shown = await exchange(renewal, page, init, { ignoresBody: true }).catch(noop);
  const location = shown?.headers.get('location') ?? '';
  if (location.startsWith(redirectUri)) return true;
  if ([400, 404].includes(shown?.status ?? 0) || /[?&]error=/.test(location)) return false;

  const [code, verifier] = [randomToken(), randomToken()];
  const grant = { grant_type: 'authorization_code', code, code_verifier: verifier, redirect_uri: redirectUri };
  const refusal: unknown = await callTokenEndpoint(renewal, { target, client, grant }).catch((error: unknown) => error);
  // That is what a known client gets. For an unknown one, providers pick their codes freely.
  return isDenial(refusal) && errorCodeOf(refusal) !== 'invalid_grant' ? false : undefined;
}
