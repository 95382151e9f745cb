import { configError } from '../protocol/errors.js';
import type { Awaitable } from '../support/awaitable.js';
import { isAuthProvider, type AuthProvider } from '../transport/http/auth-provider.js';
import { callOption } from './waiting.js';

type Choose = (request: { context?: unknown; serverUrl: string }) => Awaitable<AuthProvider | undefined>;

/**
 * For one client that serves many users, each with a provider of their own. `choose` is asked before each request, with
 * the call's `context`. `undefined` sends no token.
 */
export function perUser(choose: Choose): AuthProvider {
  if (typeof choose !== 'function') throw configError('perUser() takes a function that gives a provider.');
  return {
    madeBy: 'perUser',
    followsCaller: true,
    async authorizerFor(asker) {
      const provider = await callOption('perUser', () => choose({ ...asker }));
      if (provider === undefined || isAuthProvider(provider)) return provider?.authorizerFor(asker);
      throw configError('The perUser function must return a provider, such as oauth() makes, or undefined.');
    },
  };
}
