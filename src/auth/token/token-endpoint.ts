import { amend, McpError } from '../../protocol/errors.js';
import type { JsonObject } from '../../support/objects.js';
import { splitScopes } from '../challenge.js';
import { checkIssuer, findAuthServer } from '../discovery.js';
import { fitsHeader, randomToken, textOf } from '../encoding.js';
import { isGranted, isPassing, oauthError, type Answer } from '../exchange.js';
import type { Renewal } from '../renewal.js';
import type { Target, TokenForm, Tokens } from '../store/records.js';
import { label } from '../urls.js';
import { authError } from '../waiting.js';
import { createDpopKey, placementsFor, postAsClient, proveDpop, type Client, type Fields } from './proofs.js';

/** How long before it expires a token is renewed. */
const MARGIN = 30_000;

/** A grant, with what is known of the tokens beforehand: all of the old ones, or the client and scopes of a login. */
interface TokenRequest extends Partial<Tokens> {
  target: Target;
  grant: Fields;
}

/** Gets tokens for the MCP server. */
export async function requestTokens(renewal: Renewal, request: TokenRequest): Promise<Tokens> {
  const { target, client, scopes = [], login = randomToken() } = request;
  const { authServer, resource, metadataUrl } = target;
  const dpopKey = request.dpopKey ?? (target.dpop ? await createDpopKey(authServer.dpopAlgorithms) : undefined);
  const { accessToken, fields, form } = await callTokenEndpoint(renewal, { ...request, dpopKey });
  if (!form.resource && !target.omitsResource)
    renewal.report('The provider takes no "resource" in a refresh, so the token is for the one named at the login.');
  const lifetime = Number(fields.expires_in) * 1000;
  const expiresAt = lifetime > 0 && Number.isFinite(lifetime) ? Date.now() + lifetime : undefined;
  const granted = textOf(fields.scope);
  return {
    issuer: authServer.issuer,
    resource,
    metadataUrl,
    scopes,
    grantedScopes: granted ? splitScopes(granted) : request.grantedScopes,
    accessToken,
    tokenType: dpopKey && textOf(fields.token_type)?.toLowerCase() === 'dpop' ? 'DPoP' : 'Bearer',
    refreshToken: textOf(fields.refresh_token) ?? request.refreshToken,
    login,
    obtainedAt: Date.now(),
    expiresAt,
    renewAt: expiresAt && expiresAt - Math.min(MARGIN, lifetime / 10),
    dpopKey,
    client,
    form,
  };
}

/** Providers disagree on how a token request is to be written, so it tries each form that the refusals leave open. */
export async function callTokenEndpoint(
  renewal: Renewal,
  request: TokenRequest,
  client: Client = request.client ?? renewal.options,
) {
  const { target, grant, dpopKey, refreshToken } = request;
  const { issuer, tokenEndpoint, authMethods } = target.authServer;
  const url = renewal.checked(tokenEndpoint, 'token endpoint');
  // A code or a refresh token holds its scopes, but some providers want them named again.
  const scopes: Fields = {
    usual: grant.scope,
    asked: request.scopes?.join(' '),
    granted: request.grantedScopes?.join(' '),
  };
  const scopeChoices = ['usual'];
  if (scopes.asked && !grant.scope) scopeChoices.push('asked');
  if (scopes.granted && scopes.granted !== scopes.asked) scopeChoices.push('granted');
  // A refresh token was made for the resource, so leaving that out loosens nothing.
  const resourceChoices = target.omitsResource ? [false] : refreshToken ? [true, false] : [true];
  const allForms = resourceChoices.flatMap((resource) =>
    scopeChoices.flatMap((scope) => placementsFor(client, authMethods).map((client) => ({ client, scope, resource }))),
  );

  let nonce: string | undefined;
  const send = async (form: TokenForm) => {
    const fields = { ...grant, scope: scopes[form.scope], resource: form.resource ? target.resource : undefined };
    const headers = dpopKey && { dpop: await proveDpop(dpopKey, 'POST', url, nonce) };
    return postAsClient(renewal, url, client, form.client, target.assertionAudience ?? issuer, fields, headers);
  };

  /** The last refusal that got past the client's credentials, or else the first. */
  let mostTelling: Answer | undefined;
  for (let forms = nearestFirst(allForms, request.form); forms[0];) {
    const [form] = forms;
    let answer = await send(form);
    if (answer.fields.error === 'use_dpop_nonce') {
      nonce = textOf(answer.headers.get('dpop-nonce'));
      if (nonce) answer = await send(form);
    }
    const { fields } = answer;
    const accessToken = fields.access_token;
    renewal.conceal(accessToken, fields.refresh_token);
    if (isGranted(answer)) {
      if (fitsHeader(accessToken)) return { accessToken, fields, form };
      throw authError(`The answer of ${label(url)} holds no usable access token for ${renewal.label}.`);
    }
    if (isPassing(answer.status)) throw oauthError(renewal, `The token request to ${label(url)}`, answer);
    const named = aspectsNamedIn(fields);
    if (!mostTelling || !named.includes('client')) mostTelling = answer;
    const suspects = [...named, ...suspectsOf(answer, refreshToken)];
    forms = forms.filter((other) => suspects.some((aspect) => other[aspect] !== form[aspect]));
  }
  throw refusalOf(renewal, `The token request to ${label(url)}`, mostTelling!, !resourceChoices.includes(false));
}

/** A way in which it is safe to vary a token request. */
type Aspect = keyof TokenForm;

const WORDS: Record<Aspect, RegExp> = { client: /client/i, scope: /scope/i, resource: /target|resource|audience/i };
const ASPECTS = Object.keys(WORDS) as Aspect[];

/** `known` has worked with this provider before. */
function nearestFirst(forms: TokenForm[], known?: TokenForm): TokenForm[] {
  const distance = (form: TokenForm) => ASPECTS.filter((aspect) => form[aspect] !== known?.[aspect]).length;
  return forms.sort((one, other) => distance(one) - distance(other));
}

/** What a refusal speaks of. */
function aspectsNamedIn({ error, error_description: description, message }: JsonObject = {}): Aspect[] {
  const words = [error, description, message].map(textOf).join(' ');
  return ASPECTS.filter((aspect) => WORDS[aspect].test(words));
}

/** What else it may object to. Codes are picked freely, so few of them rule anything out. */
function suspectsOf({ status, fields }: Answer, refreshToken?: string): Aspect[] {
  const code = textOf(fields.error);
  if (status === 401 || code === 'invalid_client') return ['client'];
  if (!code) return status === 400 || status === 422 ? ASPECTS : [];
  if (!/grant|token|code/.test(code)) return ASPECTS;
  // The grant itself is probably dead. Where the price of believing that is a login, naming scopes is worth a try.
  return refreshToken ? ['scope'] : [];
}

/** The error for a provider's refusal, with the way out where that is the application's to choose. */
export function refusalOf(renewal: Renewal, what: string, answer: Partial<Answer>, namedResource: boolean): McpError {
  const error = oauthError(renewal, what, answer);
  const named = error.transient ? [] : aspectsNamedIn(answer.fields);
  const ways = [
    named.includes('resource') &&
      namedResource &&
      `If the provider cannot take the "resource" parameter, ${renewal.hint('resource', false)}. ` +
        'Its tokens are then not bound to this server, unless their scopes bind them.',
    named.includes('scope') && 'The option "scopes" says which scopes to ask for.',
    answer.fields?.error === 'consent_required' &&
      "To leave out prompt=consent, set authorizationParams: { prompt: '' }.",
  ];
  return amend(error, { advice: ways.filter(Boolean).join(' ') || undefined });
}

/** Token revocation (RFC 7009), at the authorization server that issued them. */
export async function revokeTokens(renewal: Renewal, tokens: Tokens): Promise<void> {
  const { issuer, refreshToken, accessToken, client = renewal.options } = tokens;
  checkIssuer(renewal, issuer);
  const { revocationEndpoint, authMethods } = await findAuthServer(renewal, issuer);
  if (!revocationEndpoint) throw new McpError('unsupported', `${label(issuer)} names no revocation endpoint.`);
  const url = renewal.checked(revocationEndpoint, 'revocation endpoint');
  const placement = tokens.form?.client ?? placementsFor(client, authMethods)[0]!;
  const audience = renewal.override.assertionAudience ?? issuer;

  for (const [type, token] of Object.entries({ refresh_token: refreshToken, access_token: accessToken })) {
    if (!token) continue;
    const answer = await postAsClient(renewal, url, client, placement, audience, { token, token_type_hint: type });
    // Revoking access tokens is optional for a provider, and some take them along with the refresh token.
    const isSettled = type === 'access_token' && refreshToken && answer.status === 400;
    if (!isGranted(answer) && !isSettled) throw oauthError(renewal, `The revocation at ${label(url)}`, answer);
  }
}
