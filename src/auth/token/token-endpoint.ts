import { amend, McpError } from '../../protocol/errors.js';
import type { JsonObject } from '../../support/objects.js';
import { splitScopes } from '../challenge.js';
import { findAuthServer, type Target } from '../discovery.js';
import { fitsHeader, randomToken, textOf } from '../encoding.js';
import { authError, isGranted, isPassing, oauthError, type Answer, type Renewal } from '../renewal.js';
import type { TokenForm, Tokens } from '../store/records.js';
import { label } from '../urls.js';
import { createDpopKey, placementsFor, postAsClient, Prover, type Client, type DpopKey } from './proofs.js';

/** How long before it expires a token is renewed. */
const MARGIN = 30_000;

export interface GrantRequest {
  renewal: Renewal;
  target: Target;
  scopes: string[];
}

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
  const { href } = renewal.checked(target.authServer.tokenEndpoint, 'token endpoint');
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
    renewal.conceal(fields.access_token, fields.refresh_token);
    if (isGranted(answer)) {
      if (fitsHeader(fields.access_token)) return { fields: fields as JsonObject & { access_token: string }, form };
      const message = `The answer of ${label(href)} holds no usable access token for ${renewal.label}.`;
      throw authError(message);
    }
    refusals.push(answer);
    forms = formsLeft(forms, form, answer, isBound === true);
  }
  // The most telling is the last that got past the client's credentials.
  const answer = refusals.findLast(({ fields }) => !aspectsNamedIn(fields).includes('client')) ?? refusals[0]!;
  const error = oauthError(renewal, `The token request to ${label(href)}`, answer);
  throw withAdvice(error, answer.fields, renewal, !choices.resource.includes(false));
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

/** Providers disagree on how a token request is to be written. These are the ways in which it is safe to vary. */
type Aspect = keyof TokenForm;

/** The values that each aspect may have, the likeliest first. */
type Choices = { [Name in Aspect]: TokenForm[Name][] };

const WORDS: Record<Aspect, RegExp> = { client: /client/i, scope: /scope/i, resource: /target|resource|audience/i };
const ASPECTS = Object.keys(WORDS) as Aspect[];

/** Those that name the resource come first, unless `known`, which has worked before, does not. */
function formsOf(choices: Choices, known?: TokenForm): TokenForm[] {
  const forms = choices.resource.flatMap((resource) =>
    choices.scope.flatMap((scope) => choices.client.map((client) => ({ client, scope, resource }))),
  );
  const distance = (form: TokenForm) => ASPECTS.filter((aspect) => known && form[aspect] !== known[aspect]).length;
  return forms.sort((one, other) => distance(one) - distance(other));
}

/** What a refusal speaks of. */
function aspectsNamedIn({ error, error_description: description, message }: JsonObject): Aspect[] {
  const words = [error, description, message].map(textOf).join(' ');
  return ASPECTS.filter((aspect) => WORDS[aspect].test(words));
}

/** Those of `forms` that `answer` leaves a chance: they differ from the refused one in what it may object to. */
function formsLeft(forms: TokenForm[], refused: TokenForm, answer: Answer, isRefresh: boolean): TokenForm[] {
  const suspects = [...aspectsNamedIn(answer.fields), ...suspectsOf(answer, isRefresh)];
  const left = forms.filter((form) => suspects.some((aspect) => form[aspect] !== refused[aspect]));
  return isPassing(answer.status) ? [] : left;
}

/** Codes are picked freely, so few of them rule anything out. */
function suspectsOf({ status, fields }: Answer, isRefresh: boolean): Aspect[] {
  const code = textOf(fields.error);
  if (status === 401 || code === 'invalid_client') return ['client'];
  if (!code) return status === 400 || status === 422 ? ASPECTS : [];
  if (!/grant|token|code/.test(code)) return ASPECTS;
  // The grant itself is probably dead. Where the price of believing that is a login, naming scopes is worth a try.
  return isRefresh ? ['scope'] : [];
}

/** Adds the way out to a provider's refusal, where that is the application's to choose. */
export function withAdvice(error: McpError, fields: JsonObject, renewal: Renewal, namedResource: boolean): McpError {
  const named = error.transient ? [] : aspectsNamedIn(fields);
  const ways = [
    named.includes('resource') &&
      namedResource &&
      `If the provider cannot take the "resource" parameter, ${renewal.hint('resource', false)}. ` +
        'Its tokens are then not bound to this server, unless their scopes bind them.',
    named.includes('scope') && 'The option "scopes" says which scopes to ask for.',
    fields.error === 'consent_required' && "To leave out prompt=consent, set authorizationParams: { prompt: '' }.",
  ];
  return amend(error, { advice: ways.filter(Boolean).join(' ') || undefined });
}

/** Token revocation (RFC 7009), at the authorization server that issued them. */
export async function revokeTokens(
  renewal: Renewal,
  tokens: Tokens,
  client: Client,
  audience = tokens.issuer,
): Promise<void> {
  const found = await findAuthServer(renewal, tokens.issuer, renewal.server.origin);
  if (!found?.revocationEndpoint)
    throw new McpError('unsupported', `${label(tokens.issuer)} names no revocation endpoint.`);
  const { href } = renewal.checked(found.revocationEndpoint, 'revocation endpoint');
  const sender = { client, audience, placement: tokens.form?.client ?? placementsFor(client, found.authMethods)[0]! };

  const { refreshToken, accessToken } = tokens;
  for (const [type, token] of Object.entries({ refresh_token: refreshToken, access_token: accessToken })) {
    if (!token) continue;
    const answer = await postAsClient(renewal, href, sender, { token, token_type_hint: type });
    // Revoking access tokens is optional for a provider, and some take them along with the refresh token.
    const isSettled = type === 'access_token' && refreshToken !== undefined && answer.status === 400;
    if (!isGranted(answer) && !isSettled) throw oauthError(renewal, `The revocation at ${label(href)}`, answer);
  }
}
