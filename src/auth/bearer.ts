import { finallyOrCutOff } from '../platform/invocations.js';
import { checkOptions } from '../protocol/check-options.js';
import { configError } from '../protocol/errors.js';
import type { Awaitable } from '../support/awaitable.js';
import { noop } from '../support/objects.js';
import { Recent } from '../support/collections.js';
import type { Asker, Authorizer, AuthProvider } from '../transport/http/auth-provider.js';
import { parseChallenge } from './challenge.js';
import { fitsHeader } from './encoding.js';
import { withRecipe } from './portable.js';
import { forOneOrigin, requireSecure } from './urls.js';
import { callOption, unlessAborted } from './waiting.js';

export interface BearerRequest {
  serverUrl: string;
  /** The `context` of the call, if the request belongs to one. */
  context?: unknown;
  /** The token that the server has just refused. Return another, and the request is sent once more. */
  rejected?: string;
}

/** A refusal may come late, after the renewal that another one has set off. */
const REMEMBERED_RENEWALS = 1000;

/** The report of a refused token. It has no outcome if it was cut off. */
interface Reported {
  over: Promise<void>;
  isRenewed?: boolean;
}

type TokenSource = (request: BearerRequest) => Awaitable<string | undefined>;

/**
 * Sends a token that you already have. A function is asked before each request, and may return `undefined` for a
 * server that gets none. A string belongs to the first origin that it is used with.
 */
export function bearer(token: string | TokenSource): AuthProvider;
export function bearer(token: string | TokenSource, options = {}): AuthProvider {
  checkOptions(options, {});
  const provider = typeof token === 'function' ? fromFunction(token) : fixed(checkToken(token));
  return withRecipe(provider, { factory: 'bearer', value: token });
}

function fixed(token: string): AuthProvider {
  const advice = 'Give each server its own provider, or give bearer() a function that picks the token by serverUrl';
  const checkOrigin = forOneOrigin('bearer token', advice);
  return {
    madeBy: 'bearer',
    identity: () => token,
    authorizerFor({ serverUrl }) {
      checkOrigin(serverUrl);
      return sending(token);
    },
  };
}

function fromFunction(source: TokenSource): AuthProvider {
  const reports = new Recent<string, Reported>(REMEMBERED_RENEWALS);

  async function ask(asker: Asker, rejected?: string) {
    const token = await callOption('bearer token', () => source({ ...asker, rejected }));
    return token === undefined ? undefined : checkToken(token);
  }

  /**
   * Of the requests that were refused with one token, the first reports it, which probably renews it. The others wait
   * for that and then ask for themselves, since they may be other users'.
   */
  async function replace(asker: Asker, rejected: string) {
    const key = `${asker.serverUrl} ${rejected}`;
    const earlier = reports.get(key);
    if (earlier) await earlier.over;
    if (earlier?.isRenewed === false) return undefined;
    if (earlier?.isRenewed) {
      const own = await ask(asker);
      return own === rejected ? ask(asker, rejected) : own;
    }
    const token = ask(asker, rejected);
    const judged = token.then((value = rejected) => (report.isRenewed = value !== rejected));
    const report: Reported = { over: finallyOrCutOff(judged, () => report.isRenewed || reports.delete(key)) };
    report.over.catch(noop);
    reports.set(key, report);
    return token;
  }

  return {
    madeBy: 'bearer',
    followsCaller: true,
    async authorizerFor(asker) {
      const token = await ask(asker);
      if (!token) return undefined;
      requireSecure(new URL(asker.serverUrl));
      return sending(token, () => replace(asker, token));
    },
  };
}

/** `replace` is asked once for a request whose token is refused. */
function sending(first: string, replace?: () => Promise<string | undefined>): Authorizer {
  return {
    secrets: [first],
    key: () => `Bearer ${first}`,
    authorize({ client, signal }) {
      let token = first;
      return {
        headersFor: () => ({ authorization: `Bearer ${token}` }),
        async renew(challenge, { status }) {
          // Another token from the same source would have the same scopes.
          const lacksScope = status !== 401 && parseChallenge(challenge).error === 'insufficient_scope';
          if (!replace || lacksScope || token !== first) return false;
          token = (await unlessAborted(replace(), signal)) ?? first;
          client.conceal(token);
          return token !== first;
        },
      };
    },
  };
}

function checkToken(value: unknown): string {
  // Tokens read from files end in a line break, and copied ones often come with their scheme.
  const token = typeof value === 'string' ? value.trim().replace(/^bearer\s+/i, '') : value;
  if (fitsHeader(token)) return token;
  const fault = value ? 'must be a string of printable ASCII characters' : 'is missing or empty';
  throw configError(`bearer(): the token ${fault}.`);
}
