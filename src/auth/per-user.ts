import { configError } from '../protocol/errors.js';
import type { Awaitable } from '../support/awaitable.js';
import type { AuthProvider } from '../transport/http/auth-provider.js';
import type { FetchLike } from '../transport/http/fetch.js';
import { callOption, unlessAborted } from './waiting.js';

type Choose = (request: { context?: unknown; serverUrl: string }) => Awaitable<AuthProvider | undefined>;

/**
 * For one client that serves many users, each with a provider of their own. `choose` is asked before each request, with
 * the call's `context`. `undefined` sends no token.
 */
export function perUser(choose: Choose): AuthProvider {
  if (typeof choose !== 'function') throw configError('perUser() takes a function that gives a provider.');

  async function providerFor(request: Parameters<Choose>[0]): Promise<AuthProvider | undefined> {
    const provider = await callOption('perUser', () => choose(request));
    if (provider === undefined || typeof provider?.wrapFetch === 'function') return provider;
    const message = 'The perUser function must return a provider, such as oauth() makes, or undefined.';
    throw configError(message);
  }

  return {
    wrapFetch(next, connection) {
      const { serverUrl } = connection;
      const wrapped = new WeakMap<AuthProvider, FetchLike>();
      return async (url, init) => {
        const choosing = providerFor({ serverUrl, context: connection.contextOf?.(init) });
        const provider = await unlessAborted(choosing, init.signal);
        if (!provider) return next(url, init);
        const fetch = wrapped.get(provider) ?? provider.wrapFetch(next, connection);
        wrapped.set(provider, fetch);
        return fetch(url, init);
      };
    },
    async meetChallenge(challenge, connection) {
      const provider = await providerFor({ serverUrl: connection.serverUrl, context: challenge.context });
      await provider?.meetChallenge?.(challenge, connection);
    },
  };
}
