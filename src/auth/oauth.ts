import { checkOptions } from '../protocol/check-options.js';
import { amend, asMcpError, configError } from '../protocol/errors.js';
import { Recent } from '../support/collections.js';
import { noop, remembered } from '../support/objects.js';
import { standaloneContext } from '../transport/context.js';
import type { AuthClient, AuthProvider } from '../transport/http/auth-provider.js';
import { POST_HEADERS, STREAM_HEADERS } from '../transport/http/connection.js';
import { challengeOf, type FetchLike } from '../transport/http/fetch.js';
import { SESSION_HEADER } from '../transport/http/headers.js';
import { followingRedirects } from '../transport/http/user-agent.js';
import { openNetwork, ownPolicy, requireVisibleAddresses } from '../transport/policy.js';
import { keepingTokens } from './authorizer.js';
import { covers, parseChallenge, unite, type Challenge } from './challenge.js';
import { discover } from './discovery.js';
import { exchange } from './exchange.js';
import { beginLogin, logIn, redeem, takeLogin, type Finish } from './login/code-flow.js';
import { canListen, defaultStore } from './login/platform.js';
import { checkFlow, METHOD_RULES, type OAuthOptions, type Settings } from './options.js';
import { withRecipe } from './portable.js';
import type { Renewal } from './renewal.js';
import type { TokenKeeper } from './token-keeper.js';
import { revokeTokens } from './token/token-endpoint.js';
import { parseUrl, requireSecure } from './urls.js';
import { authError } from './waiting.js';

export interface LoginOptions {
  /** Asked for besides those that a login asks for anyway. */
  scopes?: string[];
  signal?: AbortSignal;
  fetch?: FetchLike;
}

export interface OAuthProvider extends AuthProvider {
  /** Takes the person to the login page now, and resolves once the tokens are stored. */
  login(serverUrl: string | URL, options?: LoginOptions): Promise<void>;
  /** Gives the URL of the login page, for a web app to redirect to. `finishLogin` takes what comes back. */
  beginLogin(serverUrl: string | URL, options?: LoginOptions): Promise<string>;
  /**
   * Completes a login from the URL that the user was redirected to, and returns the URL of its server. Returns
   * `undefined` for a URL that is no such redirect, so a page can call it on every load.
   */
  finishLogin(callbackUrl: string | URL, options?: { fetch?: FetchLike }): Promise<string | undefined>;
  /** Forgets the tokens of a server. With `revoke`, the authorization server is then told to end them. */
  logout(serverUrl: string | URL, options?: { revoke?: boolean; fetch?: FetchLike }): Promise<void>;
}

/** Logs a person in when a server asks for it, with the authorization code flow, and keeps the tokens fresh. */
export function oauth(options: OAuthOptions = {}): OAuthProvider {
  checkFlow('oauth', options, ...(options?.listen === false ? [['redirectUri']] : []));
  const settings: Settings = { flow: 'oauth', options, store: options.store ?? defaultStore() };
  const policy = options.policy && ownPolicy(options.policy);
  const { provider, keeperOf } = keepingTokens(settings, (plan) => logIn(plan, waiting));

  /** The logins that this provider waits for, by state. */
  const waiting = new Map<string, Finish>();
  /** The outcome of the last one, by state. UI frameworks may run the code that finishes a login twice. */
  const finished = new Recent<string, Promise<string>>(1);
  /** For the servers whose entries in a hub name a registered client. */
  const twins = new Map<TokenKeeper, OAuthProvider>();

  function checkedKeeper(method: 'login' | 'beginLogin' | 'logout', serverUrl: string | URL, given: unknown) {
    if (!parseUrl(String(serverUrl))?.host) throw configError(`${method}() needs the URL of the server.`);
    checkOptions(given, METHOD_RULES[method]);
    return keeperOf(serverUrl);
  }

  /** The provider's own methods run without a client. This lends them the given `fetch` or the default one, under the policy. */
  async function standIn({ fetch, signal = new AbortController().signal }: LoginOptions): Promise<AuthClient> {
    if (policy) requireVisibleAddresses(policy, fetch !== undefined);
    return { ...standaloneContext(), signal, fetch: (await openNetwork({ fetch, policy })).fetch };
  }

  async function finishStored(state: string, params: URLSearchParams, client: AuthClient): Promise<string> {
    const login = await takeLogin(settings, state);
    if (login) return keeperOf(login.serverUrl).alone(client, (renewal) => redeem(renewal, login, params));
    throw authError(
      'No login is waiting for this redirect. It has timed out, is already finished, or was begun with another store.',
    );
  }

  const methods: OAuthProvider = {
    ...provider,

    async login(serverUrl, given = {}) {
      const keeper = checkedKeeper('login', serverUrl, given);
      if (twins.has(keeper)) return twins.get(keeper)?.login(serverUrl, given);
      const client = await standIn(given);
      const { scopes: demanded = [] } = given;
      const challenge = await keeper.alone(client, (renewal) => challengeFor(keeper, renewal));
      for (;;) {
        const held = keeper.tokens.held!;
        const got = await keeper.renew(
          { held, challenge, remedy: 'login', mayLogIn: true, demanded },
          client,
          client.signal,
        );
        // It may have waited for a refresh, or for a login with fewer scopes.
        if (got !== held && got.source !== 'refresh' && covers(got.tokens?.scopes, demanded)) return;
      }
    },

    async beginLogin(serverUrl, given = {}) {
      const keeper = checkedKeeper('beginLogin', serverUrl, given);
      if (canListen && !options.redirectUri)
        throw configError('beginLogin() needs the option "redirectUri": your page that calls finishLogin().');
      return keeper.alone(await standIn(given), async (renewal) =>
        beginLogin(await discover(renewal, await challengeFor(keeper, renewal), given.scopes)),
      );
    },

    async finishLogin(callbackUrl, given = {}) {
      checkOptions(given, METHOD_RULES.finishLogin);
      // The base lets a web server pass the path of its request.
      const params = parseUrl(String(callbackUrl), 'http://localhost')?.searchParams;
      if (!params?.has('state') || !(params.has('code') || params.has('error'))) return undefined;
      const state = params.get('state')!;
      const client = await standIn(given);
      return remembered(finished, state, () => waiting.get(state)?.(params) ?? finishStored(state, params, client));
    },

    async logout(serverUrl, given = {}) {
      const keeper = checkedKeeper('logout', serverUrl, given);
      keeper.unmetChallenge = undefined;
      // This comes first, so that an authorization server which is down cannot keep anyone logged in.
      const tokens = await keeper.tokens.forget(given.revoke);
      await twins.get(keeper)?.logout(serverUrl, given);
      if (!tokens || !given.revoke) return;
      try {
        await keeper.alone(await standIn(given), (renewal) => revokeTokens(renewal, tokens));
      } catch (thrown) {
        const error = asMcpError(thrown);
        throw amend(error, { message: `The tokens are forgotten, but not revoked. ${error.message}` });
      }
    },

    asClient(serverUrl, client) {
      // A registered client works only with its own redirect URI.
      if (!canListen || options.clientId || options.clientMetadataUrl || options.redirectUri) return undefined;
      const twin = oauth({
        ...options,
        ...client,
        scopes: options.scopes ?? client.scopes,
        issuer: options.issuer ?? client.issuer,
        store: settings.store,
      });
      twins.set(keeperOf(serverUrl), twin);
      return twin;
    },

    loginsOf(serverUrl) {
      const keeper = keeperOf(serverUrl);
      const { tokens } = keeper;
      const hasNewLogin = async () => {
        await tokens.reload();
        return tokens.held !== keeper.wanting && tokens.held?.tokens !== undefined;
      };
      return { changes$: tokens.changes$, hasNewLogin };
    },
  };
  return withRecipe(methods, { factory: 'oauth', options: { ...options } });
}

/** What the server asks of a request without a token, and what a request has lacked since the last login. */
async function challengeFor(keeper: TokenKeeper, renewal: Renewal): Promise<Challenge> {
  requireSecure(renewal.server);
  await keeper.tokens.reload();
  const challenge = parseChallenge(await askServer(renewal));
  const unmet = keeper.unmetChallenge;
  keeper.unmetChallenge = undefined;
  challenge.resourceMetadata ??= unmet?.resourceMetadata;
  return { ...challenge, scopes: unite(challenge.scopes, unmet?.scopes) };
}

/** Every revision before 2026-07-28 has this method, and it does nothing. */
const PING = JSON.stringify({ jsonrpc: '2.0', id: 0, method: 'ping' });

/** Some servers name their metadata nowhere but in a challenge. One that lets anyone in gives none. */
async function askServer(renewal: Renewal): Promise<string | undefined> {
  const manner = { fetch: followingRedirects(renewal.client.fetch), ignoresBody: true };
  const ask = (method: string, headers: Record<string, string>, body?: string) =>
    exchange(renewal, renewal.server.href, { method, headers, body }, manner);
  const posted = await ask('POST', POST_HEADERS, PING);
  const session = posted.headers.get(SESSION_HEADER);
  if (session) await ask('DELETE', { [SESSION_HEADER]: session }).catch(noop);
  const mayBeSse = posted.status === 404 || posted.status === 405;
  return challengeOf(mayBeSse ? await ask('GET', STREAM_HEADERS) : posted);
}
