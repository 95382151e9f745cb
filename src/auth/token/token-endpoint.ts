import { McpError } from '../../protocol/errors.js';
import type { JsonObject } from '../../support/objects.js';
import { splitScopes } from '../challenge.js';
import type { Target } from '../discovery/target.js';
import { fitsHeader, randomToken } from '../encoding.js';
import { refusal, succeeded, textOf, type Answer } from '../exchange.js';
import type { Renewal } from '../renewal.js';
import type { TokenForm, Tokens } from '../store/records.js';
import { checkUrl, label } from '../urls.js';
import { withAdvice } from './advice.js';
import { placementsFor, postAsClient, type Client } from './client-auth.js';
import { createDpopKey, Prover, type DpopKey } from './dpop.js';
import { aspectsNamedIn, formsLeft, formsOf } from './forms.js';

/** How long before it expires a token is renewed. */
const MARGIN = 30_000;

export interface TokenRequest {
  target: Target;
  client: Client;
  grant: Record<string, string | undefined>;
  dpopKey?: DpopKey;
  /** For a grant that holds its scopes itself: what to name where the provider wants them again. */
  scopes?: Partial<Record<'granted' | 'asked', string[]>>;
  /** The grant was made for the resource, so leaving that out loosens nothing. */
  isBound?: boolean;
  /** What has worked with this provider before. */
  form?: TokenForm;
}

/** Tries each form of the request that its refusals leave open. Of the answer's fields, `access_token` is checked. */
export async function callTokenEndpoint(renewal: Renewal, request: TokenRequest) {
  const { target, client, scopes = {}, isBound } = request;
  const { href } = checkUrl(target.authServer.tokenEndpoint, 'token endpoint', renewal.server, renewal.trusted);
  const choices = {
    client: placementsFor(client, target.authServer.authMethods),
    scope: ['usual', ...Object.keys(scopes)],
    resource: target.omitsResource ? [false] : [true, ...(isBound ? [false] : [])],
  };
  const prover = new Prover();
  const refusals: Answer[] = [];
  for (let forms = formsOf(choices, request.form); forms[0];) {
    const [form] = forms;
    const send = () => sendForm(renewal, href, request, form, prover);
    let answer = await send();
    if (answer.fields.error === 'use_dpop_nonce' && prover.note(answer)) answer = await send();
    const { fields } = answer;
    renewal.conceal(textOf(fields.access_token), textOf(fields.refresh_token));
    if (succeeded(answer)) {
      if (fitsHeader(fields.access_token)) return { fields: fields as JsonObject & { access_token: string }, form };
      const message = `The answer of ${label(href)} holds no usable access token for ${label(renewal.server)}.`;
      throw new McpError('auth', message);
    }
    refusals.push(answer);
    forms = formsLeft(forms, form, answer, isBound === true);
  }
  // The most telling is the last that got past the client's credentials.
  const answer = refusals.findLast(({ fields }) => !aspectsNamedIn(fields).includes('client')) ?? refusals[0]!;
  const error = refusal(renewal, `The token request to ${label(href)}`, answer);
  throw withAdvice(error, answer.fields, renewal.server, !choices.resource.includes(false));
}

/** Gets tokens for the MCP server. `scopes` are those that were asked for, now or at the login. */
export async function requestTokens(renewal: Renewal, request: TokenRequest, scopes: string[]): Promise<Tokens> {
  const { authServer, resource, metadataUrl, dpop } = request.target;
  const dpopKey = request.dpopKey ?? (dpop ? await createDpopKey(authServer.dpopAlgorithms) : undefined);
  const { fields, form } = await callTokenEndpoint(renewal, { ...request, dpopKey });
  const lifetime = Number(fields.expires_in) * 1000;
  const expiresAt = lifetime > 0 && Number.isFinite(lifetime) ? Date.now() + lifetime : undefined;
  const granted = textOf(fields.scope);
  return {
    issuer: authServer.issuer,
    resource,
    metadataUrl,
    scopes,
    grantedScopes: granted ? splitScopes(granted) : request.scopes?.granted,
    accessToken: fields.access_token,
    tokenType: dpopKey && textOf(fields.token_type)?.toLowerCase() === 'dpop' ? 'DPoP' : 'Bearer',
    refreshToken: textOf(fields.refresh_token) ?? request.grant.refresh_token,
    login: randomToken(),
    obtainedAt: Date.now(),
    expiresAt,
    renewAt: expiresAt && expiresAt - Math.min(MARGIN, lifetime / 10),
    dpopKey: dpopKey && { ...dpopKey },
    form,
  };
}

export async function refreshTokens(renewal: Renewal, target: Target, client: Client, old: Tokens): Promise<Tokens> {
  const { dpopKey, form, scopes: asked, grantedScopes: granted } = old;
  const grant = { grant_type: 'refresh_token', refresh_token: old.refreshToken };
  const differ = granted !== undefined && granted.join(' ') !== asked.join(' ');
  const scopes = { ...(asked.length > 0 && { asked }), ...(differ && { granted }) };
  const tokens = await requestTokens(renewal, { target, client, grant, dpopKey, form, scopes, isBound: true }, asked);
  if (!tokens.form?.resource && !target.omitsResource)
    renewal.report('The provider takes no "resource" in a refresh, so the token is for the one named at the login.');
  return { ...tokens, login: old.login ?? tokens.login };
}

async function sendForm(renewal: Renewal, href: string, request: TokenRequest, form: TokenForm, prover: Prover) {
  const { target, client, grant, dpopKey, scopes } = request;
  const fields = {
    ...grant,
    scope: scopes?.[form.scope as keyof typeof scopes]?.join(' ') ?? grant.scope,
    resource: form.resource ? target.resource : undefined,
  };
  const audience = target.assertionAudience ?? target.authServer.issuer;
  const headers = dpopKey && { dpop: await prover.prove(dpopKey, 'POST', href) };
  return postAsClient(renewal, href, { client, placement: form.client, audience }, fields, headers);
}
