import { McpError } from '../protocol/errors.js';
import { noop } from '../support/objects.js';
import type { AuthProvider } from '../transport/http/auth-provider.js';
import { openDefaultFetch } from '../transport/http/default-fetch.js';
import type { FetchLike } from '../transport/http/fetch.js';
import { checkOptions } from './check-options.js';
import { Keyring } from './keyring.js';
import { CodeFlow, type Redeemer } from './login/code-flow.js';
import { defaultStore } from './login/platform.js';
import type { OAuthOptions } from './options.js';
import { withRecipe } from './portable.js';
import { parseUrl } from './urls.js';

export interface OAuthProvider extends AuthProvider {
  /**
   * Completes a login from the URL that the user was redirected to, and returns the URL of its server. Returns
   * `undefined` for a URL that is no such redirect, so a page can call it on every load.
   */
  finishLogin(callbackUrl: string | URL, options?: { fetch?: FetchLike }): Promise<string | undefined>;
  /** Forgets the tokens of a server. It does not revoke them. */
  logout(serverUrl: string | URL): Promise<void>;
}

/** Logs a person in when a server asks for it, with the authorization code flow, and keeps the tokens fresh. */
export function oauth(options: OAuthOptions = {}): OAuthProvider {
  checkOptions('oauth', options, ...(options?.listen === false ? [['redirectUri']] : []));
  const store = options.store ?? defaultStore();
  const flow = new CodeFlow(options, store);
  const keyring = new Keyring('oauth', flow, options, store);
  const provider: OAuthProvider = {
    wrapFetch: keyring.wrapFetch,
    isForOneUser: true,
    async finishLogin(callbackUrl, { fetch } = {}) {
      // The base lets a web server pass the path of its request.
      const params = parseUrl(String(callbackUrl), 'http://localhost')?.searchParams;
      if (!params?.has('state') || !(params.has('code') || params.has('error'))) return undefined;
      const http = fetch ? { fetch, release: noop } : await openDefaultFetch(false);
      const redeemerFor = (serverUrl: string): Redeemer => {
        const credentials = keyring.of(serverUrl);
        return { renewal: credentials.createRenewal(http.fetch), keep: (tokens) => credentials.keep(tokens) };
      };
      return flow.finish(params, redeemerFor).finally(http.release);
    },
    async logout(serverUrl) {
      if (!parseUrl(String(serverUrl))?.host) throw new McpError('config', 'logout() needs the URL of the server.');
      await keyring.of(String(serverUrl)).forget();
    },
  };
  return withRecipe(provider, { factory: 'oauth', options: { ...options } });
}
