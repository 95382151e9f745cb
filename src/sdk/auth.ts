import { parseChallenge, splitScopes, unite, type Challenge } from '../auth/challenge.js';
import { forOneOrigin } from '../auth/urls.js';
import { checkValue, hasMethods } from '../protocol/check-options.js';
import { configError, McpError } from '../protocol/errors.js';
import type { AuthClient, Authorization, AuthProvider, AuthRequest } from '../transport/http/auth-provider.js';
import { readText } from '../transport/http/fetch.js';

type Tokens = { access_token: string; refresh_token?: string; scope?: string };

/** What is read here of the official SDK's `OAuthClientProvider`, version 1 or 2. The SDK's own `auth()` uses the rest. */
export interface SdkAuthProvider {
  readonly redirectUrl?: string | URL;
  tokens(): Tokens | undefined | Promise<Tokens | undefined>;
}

type SdkAuth = (provider: never, options: never) => Promise<string>;

const PROVIDER = hasMethods('an OAuthClientProvider of the official SDK', 'tokens', 'saveTokens', 'clientInformation');
const LARGEST_ANSWER = 2 ** 20;

/** Sends the provider's token, and has the official SDK's `auth()` renew it. It belongs to the first origin that it is used with. */
export function fromSdkAuth(provider: SdkAuthProvider): AuthProvider {
  checkValue('the argument of fromSdkAuth', provider, PROVIDER);
  if ('dpop' in provider)
    throw configError(
      'fromSdkAuth sends no DPoP proofs. Give this provider to an official transport, in fromSdkTransport',
    );
  const checkOrigin = forOneOrigin('provider', 'Give each server its own');
  let renewal: Promise<void> | undefined;

  async function storedTokens(client: AuthClient): Promise<Tokens | undefined> {
    const tokens = await provider.tokens();
    for (const secret of [tokens?.access_token, tokens?.refresh_token]) if (secret) client.conceal(secret);
    return tokens;
  }

  async function authorize(serverUrl: string, { client, purpose, isTentative }: AuthRequest): Promise<Authorization> {
    const mayLogIn = !isTentative && (purpose === 'call' || purpose === 'opening');
    let sent = await storedTokens(client);
    let hasRenewed = false;
    const renewUnlessReplaced = async (challenge: Challenge) => {
      const stored = await storedTokens(client);
      if (stored?.access_token === sent?.access_token) await runSdkAuth(provider, serverUrl, challenge, stored, client);
    };
    return {
      headersFor: (): Record<string, string> => (sent ? { authorization: `Bearer ${sent.access_token}` } : {}),
      async renew(header) {
        const challenge = parseChallenge(header);
        const needsPerson = provider.redirectUrl && (!sent?.refresh_token || challenge.error === 'insufficient_scope');
        if (hasRenewed || (needsPerson && !mayLogIn)) return false;
        hasRenewed = true;
        renewal ??= renewUnlessReplaced(challenge).finally(() => (renewal = undefined));
        await renewal;
        sent = await storedTokens(client);
        return true;
      },
    };
  }

  return {
    madeBy: 'fromSdkAuth',
    authorizerFor({ serverUrl }) {
      checkOrigin(serverUrl);
      return { key: () => 'fromSdkAuth', authorize: (request) => authorize(serverUrl, request) };
    },
  };
}

async function runSdkAuth(
  provider: SdkAuthProvider,
  serverUrl: string,
  { error, scopes, resourceMetadata }: Challenge,
  stored: Tokens | undefined,
  client: AuthClient,
): Promise<void> {
  const auth = await loadSdkAuth();
  const options = {
    serverUrl,
    resourceMetadataUrl: resourceMetadata ? new URL(resourceMetadata) : undefined,
    scope: scopes.length > 0 ? unite(splitScopes(stored?.scope), scopes).join(' ') : undefined,
    // A refresh cannot widen the scopes.
    forceReauthorization: error === 'insufficient_scope',
    fetchFn: webFetchOf(client),
  };
  if ((await auth(provider as never, options as never)) === 'AUTHORIZED') return;
  const advice = "Give the code to the official SDK's auth(provider, { serverUrl, authorizationCode }), and call again";
  throw new McpError('auth', 'The provider was asked to open a login', { reason: 'login-required', advice });
}

/** The application has the version that its provider was written for. Bundlers allow a missing package inside `try`. */
async function loadSdkAuth(): Promise<SdkAuth> {
  try {
    return (await import('@modelcontextprotocol/client')).auth;
  } catch {
    try {
      return (await import('@modelcontextprotocol/sdk/client/auth.js')).auth;
    } catch (cause) {
      throw configError(
        'fromSdkAuth needs the package @modelcontextprotocol/client or @modelcontextprotocol/sdk',
        cause,
      );
    }
  }
}

/** The client's `fetch` has its proxy and its policy. A redirect that it followed by itself would get round the policy. */
function webFetchOf({ fetch, signal, hasPolicy }: AuthClient) {
  return async (url: string | URL, init?: RequestInit): Promise<Response> => {
    const request = new Request(url, init);
    const response = await fetch(request.url, {
      method: request.method,
      headers: Object.fromEntries(request.headers),
      body: (await request.text()) || undefined,
      redirect: hasPolicy || request.redirect !== 'follow' ? 'manual' : 'follow',
      signal,
    });
    const body = await readText(response, LARGEST_ANSWER);
    return new Response(body || null, { status: response.status, headers: response.headers as Headers });
  };
}
