import { checkOptions } from '../protocol/check-options.js';
import { configError } from '../protocol/errors.js';
import type { AuthProvider } from '../transport/http/auth-provider.js';
import type { FetchLike } from '../transport/http/fetch.js';
import { ownPolicy } from '../transport/policy.js';
import { checkFlow, METHOD_RULES } from './check-options.js';
import { Keyring } from './keyring.js';
import { CodeFlow, type Redeemer } from './login/code-flow.js';
import { beginLogin, logInNow, logOut, withFetch, type LoginOptions } from './login/on-demand.js';
import { canListen, defaultStore } from './login/platform.js';
import type { OAuthOptions } from './options.js';
import { withRecipe } from './portable.js';
import type { Tokens } from './store/records.js';
import { revoke } from './token/revoke.js';
import { parseUrl } from './urls.js';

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
  const store = options.store ?? defaultStore();
  const policy = options.policy && ownPolicy(options.policy);
  const flow = new CodeFlow(options, store);
  const keyring = new Keyring('oauth', flow, options, store);

  function credentialsFor(method: 'login' | 'beginLogin' | 'logout', serverUrl: string | URL, given: unknown) {
    if (!parseUrl(String(serverUrl))?.host) throw configError(`${method}() needs the URL of the server.`);
    checkOptions(given, METHOD_RULES[method]);
    return keyring.of(String(serverUrl));
  }

  const provider: OAuthProvider = {
    ...keyring.asProvider(),
    async login(serverUrl, given = {}) {
      const credentials = credentialsFor('login', serverUrl, given);
      await withFetch({ ...given, policy }, (fetch) => logInNow(credentials, fetch, given));
    },
    async beginLogin(serverUrl, given = {}) {
      const credentials = credentialsFor('beginLogin', serverUrl, given);
      if (canListen && !options.redirectUri)
        throw configError('beginLogin() needs the option "redirectUri": your page that calls finishLogin().');
      return withFetch({ ...given, policy }, (fetch) => beginLogin(flow, credentials, fetch, given));
    },
    async finishLogin(callbackUrl, given = {}) {
      checkOptions(given, METHOD_RULES.finishLogin);
      // The base lets a web server pass the path of its request.
      const params = parseUrl(String(callbackUrl), 'http://localhost')?.searchParams;
      if (!params?.has('state') || !(params.has('code') || params.has('error'))) return undefined;
      const redeemerFor = (serverUrl: string, fetch: FetchLike): Redeemer => {
        const credentials = keyring.of(serverUrl);
        return { renewal: credentials.createRenewal(fetch), keep: (tokens) => credentials.keep(tokens) };
      };
      return withFetch({ ...given, policy }, (fetch) => flow.finish(params, (url) => redeemerFor(url, fetch)));
    },
    async logout(serverUrl, given = {}) {
      const credentials = credentialsFor('logout', serverUrl, given);
      const revokeThem = (tokens: Tokens) =>
        withFetch({ ...given, policy }, async (fetch) => {
          credentials.checkIssuer(tokens.issuer);
          await revoke(
            credentials.createRenewal(fetch),
            tokens,
            tokens.client ?? options,
            credentials.assertionAudience,
          );
        });
      await logOut(credentials, given.revoke ? revokeThem : undefined);
    },
    loginsOf(serverUrl) {
      const credentials = keyring.of(serverUrl);
      const { tokens } = credentials;
      const hasNewLogin = async () => {
        await tokens.reload();
        return tokens.held !== credentials.wanting && tokens.held?.tokens !== undefined;
      };
      return { changes$: tokens.changes$, hasNewLogin };
    },
  };
  return withRecipe(provider, { factory: 'oauth', options: { ...options } });
}
