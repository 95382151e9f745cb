import { McpError } from '../../protocol/errors.js';
import type { JsonObject } from '../../support/objects.js';
import type { Target } from '../discovery/target.js';
import { encodeForm, fitsHeader } from '../encoding.js';
import { exchange, refusal, succeeded, textOf } from '../exchange.js';
import type { Renewal } from '../renewal.js';
import type { Tokens } from '../store/records.js';
import { checkUrl, label } from '../urls.js';
import { proveClient, type Client } from './client-auth.js';
import { createDpopKey, Prover, type DpopKey } from './dpop.js';

const SECRET_FIELDS = ['code', 'code_verifier', 'refresh_token', 'assertion', 'subject_token', 'client_assertion'];
/** How long before it expires a token is renewed. */
const MARGIN = 30_000;

export interface TokenRequest {
  target: Target;
  client: Client;
  grant: Record<string, string | undefined>;
  dpopKey?: DpopKey;
}

/** Returns the fields of a successful answer, of which `access_token` is checked. */
export async function callTokenEndpoint(renewal: Renewal, request: TokenRequest) {
  const { target, client, grant, dpopKey } = request;
  const { authServer, resource, assertionAudience = authServer.issuer } = target;
  const { href } = checkUrl(authServer.tokenEndpoint, 'token endpoint', renewal.server, renewal.trusted);
  const prover = new Prover();
  const send = async () => {
    const { fields, basic } = await proveClient(client, authServer.authMethods, assertionAudience);
    const form: TokenRequest['grant'] = { ...grant, resource, ...fields };
    renewal.conceal(client.clientSecret, basic, ...SECRET_FIELDS.map((name) => form[name]));
    const headers: Record<string, string> = { 'content-type': 'application/x-www-form-urlencoded' };
    if (basic) headers.authorization = `Basic ${basic}`;
    if (dpopKey) headers.dpop = await prover.prove(dpopKey, 'POST', href);
    return exchange(renewal, href, { method: 'POST', headers, body: encodeForm(form).toString() });
  };

  let answer = await send();
  if (answer.fields.error === 'use_dpop_nonce' && prover.note(answer)) answer = await send();
  const { fields } = answer;
  renewal.conceal(textOf(fields.access_token), textOf(fields.refresh_token));
  if (!succeeded(answer)) throw refusal(renewal, `The token request to ${label(href)}`, answer);
  if (fitsHeader(fields.access_token)) return fields as JsonObject & { access_token: string };
  throw new McpError('auth', `The answer of ${label(href)} holds no usable access token for ${label(renewal.server)}.`);
}

/** Gets tokens for the MCP server. `scopes` are those that were asked for, now or at the login. */
export async function requestTokens(renewal: Renewal, request: TokenRequest, scopes: string[]): Promise<Tokens> {
  const { authServer, resource, metadataUrl, dpop } = request.target;
  const dpopKey = request.dpopKey ?? (dpop ? await createDpopKey(authServer.dpopAlgorithms) : undefined);
  const fields = await callTokenEndpoint(renewal, { ...request, dpopKey });
  const lifetime = Number(fields.expires_in) * 1000;
  const expiresAt = lifetime > 0 && Number.isFinite(lifetime) ? Date.now() + lifetime : undefined;
  return {
    issuer: authServer.issuer,
    resource,
    metadataUrl,
    scopes,
    accessToken: fields.access_token,
    tokenType: dpopKey && textOf(fields.token_type)?.toLowerCase() === 'dpop' ? 'DPoP' : 'Bearer',
    refreshToken: textOf(fields.refresh_token) ?? request.grant.refresh_token,
    expiresAt,
    renewAt: expiresAt && expiresAt - Math.min(MARGIN, lifetime / 10),
    dpopKey: dpopKey && { ...dpopKey },
  };
}
