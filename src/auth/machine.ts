import { configError } from '../protocol/errors.js';
import type { AuthProvider } from '../transport/http/auth-provider.js';
import { keepingTokens } from './authorizer.js';
import { findAuthServer, type Plan } from './discovery.js';
import {
  checkFlow,
  checkNeeds,
  type AssertionSource,
  type ClientCredentialsOptions,
  type EnterpriseManagedOptions,
  type FlowName,
  type FlowOptions,
  type JwtBearerOptions,
} from './options.js';
import { withRecipe } from './portable.js';
import { memoryStore } from './store/store.js';
import type { Fields } from './token/proofs.js';
import { callTokenEndpoint, requestTokens } from './token/token-endpoint.js';
import { label } from './urls.js';
import { callOption, unlessAborted } from './waiting.js';

const JWT_BEARER = 'urn:ietf:params:oauth:grant-type:jwt-bearer';

/** The client acts for itself, and proves who it is with a secret or a private key. */
export function clientCredentials(options: ClientCredentialsOptions): AuthProvider {
  checkFlow('clientCredentials', options, ['clientId'], ['clientSecret', 'privateKey']);
  return unattended(
    'clientCredentials',
    options,
    async () => ({ grant_type: 'client_credentials' }),
    'io.modelcontextprotocol/oauth-client-credentials',
  );
}

/** Trades a JWT that the authorization server trusts, such as a workload's identity, for tokens (RFC 7523). */
export function jwtBearer(options: JwtBearerOptions): AuthProvider {
  checkFlow('jwtBearer', options, ['assertion']);
  return unattended('jwtBearer', options, async (plan) => ({
    grant_type: JWT_BEARER,
    assertion: await assertionFrom('assertion', options.assertion, plan),
  }));
}

/** Trades the user's single sign-on for tokens, through the organization's identity provider. */
export function enterpriseManaged(options: EnterpriseManagedOptions): AuthProvider {
  checkFlow('enterpriseManaged', options, ['clientId'], ['identityProvider'], ['identityToken']);
  const { identityProvider, identityToken, identityTokenType = 'id_token' } = options;
  checkNeeds('identityProvider', identityProvider, [['issuer', 'tokenEndpoint']]);
  const { tokenEndpoint, issuer = tokenEndpoint! } = identityProvider;

  async function grantFor(plan: Plan) {
    const { renewal, target, scopes } = plan;
    renewal.trusted.push(tokenEndpoint ?? issuer);
    const authServer = tokenEndpoint ? { issuer, tokenEndpoint } : await findAuthServer(renewal, issuer, issuer);
    const grant = {
      grant_type: 'urn:ietf:params:oauth:grant-type:token-exchange',
      requested_token_type: 'urn:ietf:params:oauth:token-type:id-jag',
      audience: target.authServer.issuer,
      scope: scopes.join(' '),
      subject_token: await assertionFrom('identityToken', identityToken, plan),
      subject_token_type: `urn:ietf:params:oauth:token-type:${identityTokenType}`,
    };
    const request = { target: { authServer, resource: target.resource }, grant };
    const { accessToken } = await callTokenEndpoint(renewal, request, identityProvider);
    return { grant_type: JWT_BEARER, assertion: accessToken };
  }

  return unattended('enterpriseManaged', options, grantFor, 'io.modelcontextprotocol/enterprise-managed-authorization');
}

function unattended(
  flow: FlowName,
  options: FlowOptions,
  grantFor: (plan: Plan) => Promise<Fields>,
  extension?: string,
) {
  const { provider } = keepingTokens({ flow, options, store: options.store ?? memoryStore() }, async (plan) => {
    const { renewal, target, scopes } = plan;
    const { tokens } = renewal;
    const grant = { ...(await grantFor(plan)), scope: scopes.join(' ') };
    // A machine is the same whichever token it has.
    const login = tokens.held?.tokens?.login;
    await tokens.save(await requestTokens(renewal, { target, grant, scopes, login }), 'grant');
    renewal.report(`Got a token for ${renewal.label} from ${label(target.authServer.issuer)}.`);
  });
  return withRecipe({ ...provider, extension }, { factory: flow, options: { ...options } });
}

async function assertionFrom(name: string, source: AssertionSource, { renewal, target }: Plan): Promise<string> {
  if (typeof source === 'string') return source.trim();
  const { signal } = renewal;
  const asking = callOption(name, () =>
    source({ issuer: target.authServer.issuer, resource: target.resource, signal }),
  );
  const token: unknown = await unlessAborted(asking, signal);
  if (typeof token === 'string' && token.trim()) return token.trim();
  throw configError(`The ${name} function must return a token, as a string.`);
}
