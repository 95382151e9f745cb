import { configError } from '../protocol/errors.js';
import { raise } from '../support/objects.js';
import type { AuthProvider } from '../transport/http/auth-provider.js';
import { keepingTokens } from './authorizer.js';
import { findAuthServer, noMetadata, type AuthServer } from './discovery.js';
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
import type { Renewal } from './renewal.js';
import { memoryStore } from './store/store.js';
import { callTokenEndpoint, requestTokens, type GrantRequest, type TokenRequest } from './token/token-endpoint.js';
import { callOption, unlessAborted } from './waiting.js';

const OAUTH = 'urn:ietf:params:oauth';
const JWT_BEARER = `${OAUTH}:grant-type:jwt-bearer`;

const EXTENSIONS: Partial<Record<FlowName, string>> = {
  clientCredentials: 'io.modelcontextprotocol/oauth-client-credentials',
  enterpriseManaged: 'io.modelcontextprotocol/enterprise-managed-authorization',
};

/** The client acts for itself, and proves who it is with a secret or a private key. */
export function clientCredentials(options: ClientCredentialsOptions): AuthProvider {
  checkFlow('clientCredentials', options, ['clientId'], ['clientSecret', 'privateKey']);
  return unattended('clientCredentials', options, async () => ({ grant_type: 'client_credentials' }));
}

/** Trades a JWT that the authorization server trusts, such as a workload's identity, for tokens (RFC 7523). */
export function jwtBearer(options: JwtBearerOptions): AuthProvider {
  checkFlow('jwtBearer', options, ['assertion']);
  return unattended('jwtBearer', options, async (request) => ({
    grant_type: JWT_BEARER,
    assertion: await assertionFrom('assertion', options.assertion, request),
  }));
}

/** Trades the user's single sign-on for tokens, through the organization's identity provider. */
export function enterpriseManaged(options: EnterpriseManagedOptions): AuthProvider {
  checkFlow('enterpriseManaged', options, ['clientId'], ['identityProvider'], ['identityToken']);
  const { identityProvider, identityToken, identityTokenType = 'id_token' } = options;
  checkNeeds('identityProvider', identityProvider, [['issuer', 'tokenEndpoint']]);
  return unattended('enterpriseManaged', options, async (request) => {
    const { renewal, target, scopes } = request;
    const { fields } = await callTokenEndpoint(renewal, {
      target: { authServer: await locate(identityProvider, renewal), resource: target.resource },
      client: identityProvider,
      grant: {
        grant_type: `${OAUTH}:grant-type:token-exchange`,
        requested_token_type: `${OAUTH}:token-type:id-jag`,
        audience: target.authServer.issuer,
        scope: scopes.join(' '),
        subject_token: await assertionFrom('identityToken', identityToken, request),
        subject_token_type: `${OAUTH}:token-type:${identityTokenType}`,
      },
    });
    return { grant_type: JWT_BEARER, assertion: fields.access_token };
  });
}

function unattended(
  name: FlowName,
  options: FlowOptions,
  grantFor: (request: GrantRequest) => Promise<TokenRequest['grant']>,
): AuthProvider {
  const grant = async (request: GrantRequest) => {
    const { renewal, target, scopes } = request;
    const fields = { ...(await grantFor(request)), scope: scopes.join(' ') };
    return requestTokens(renewal, { target, client: options, grant: fields }, scopes);
  };
  const { provider } = keepingTokens(name, { grant }, options, options.store ?? memoryStore());
  return withRecipe({ ...provider, extension: EXTENSIONS[name] }, { factory: name, options: { ...options } });
}

async function assertionFrom(
  name: string,
  source: AssertionSource,
  { renewal, target }: GrantRequest,
): Promise<string> {
  if (typeof source === 'string') return source.trim();
  const { signal } = renewal;
  const request = { issuer: target.authServer.issuer, resource: target.resource, signal };
  const asking = callOption(name, () => source(request));
  const token: unknown = await unlessAborted(asking, signal);
  if (typeof token === 'string' && token.trim()) return token.trim();
  throw configError(`The ${name} function must return a token, as a string.`);
}

async function locate(provider: EnterpriseManagedOptions['identityProvider'], renewal: Renewal): Promise<AuthServer> {
  const { tokenEndpoint, issuer = tokenEndpoint! } = provider;
  renewal.trusted.push(tokenEndpoint ?? issuer);
  if (tokenEndpoint) return { issuer, tokenEndpoint };
  return (await findAuthServer(renewal, issuer)) ?? raise(noMetadata(renewal, issuer));
}
