import { finallyOrCutOff } from '../platform/invocations.js';
import { checkOptions } from '../protocol/check-options.js';
import { configError, refusal } from '../protocol/errors.js';
import type { Awaitable } from '../support/awaitable.js';
import { noop } from '../support/objects.js';
import { Recent } from '../support/collections.js';
import type { Authorization, Authorizer, AuthProvider } from '../transport/http/auth-provider.js';
import { parseChallenge } from './challenge.js';
import { fitsHeader } from './encoding.js';
import { withRecipe } from './portable.js';
import { label, requireSecure } from './urls.js';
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
  const recipe = { factory: 'bearer', value: token } as const;
  return withRecipe(typeof token === 'function' ? fromFunction(token) : forOneOrigin(checkToken(token)), recipe);
}

function fromFunction(source: TokenSource): AuthProvider {
  const tokenFor = askFunction(source);
  return {
    madeBy: 'bearer',
    followsCaller: true,
    async authorizerFor(asker) {
      const token = await tokenFor({ ...asker, rejected: undefined });
      return token === undefined ? undefined : sending(token, asker, (rejected) => tokenFor({ ...asker, rejected }));
    },
  };
}

/** `replace` is asked once for a request whose token is refused. */
function sending(
  first: string,
  { serverUrl }: BearerRequest,
  replace?: (rejected: string) => Promise<string | undefined>,
): Authorizer {
  requireSecure(new URL(serverUrl));
  const authorize: Authorizer['authorize'] = ({ client, signal }): Authorization => {
    let token = first;
    return {
      headersFor: () => ({ authorization: `Bearer ${token}` }),
      async renew(challenge, { status }) {
        // Another token from the same source would have the same scopes.
        const lacksScope = status !== 401 && parseChallenge(challenge).error === 'insufficient_scope';
        if (!replace || lacksScope || token !== first) return false;
        token = (await unlessAborted(replace(first), signal)) ?? first;
        client.conceal(token);
        return token !== first;
      },
    };
  };
  return { secrets: [first], key: () => `Bearer ${first}`, authorize };
}

function checkToken(value: unknown): string {
  // Tokens read from files end in a line break, and copied ones often come with their scheme.
  const token = typeof value === 'string' ? value.trim().replace(/^bearer\s+/i, '') : value;
  if (fitsHeader(token)) return token;
  const fault = value ? 'must be a string of printable ASCII characters' : 'is missing or empty';
  throw configError(`bearer(): the token ${fault}.`);
}

function forOneOrigin(token: string): AuthProvider {
  let owner: string | undefined;
  return {
    madeBy: 'bearer',
    identity: () => token,
    authorizerFor(asker) {
      const { origin } = new URL(asker.serverUrl);
      owner ??= origin;
      if (owner === origin) return sending(token, asker);
      const advice = 'Give each server its own provider, or give bearer() a function that picks the token by serverUrl';
      const message = `This bearer token is in use for ${owner}, so it is not sent to ${label(asker.serverUrl)}`;
      throw refusal('bad-option', message, advice);
    },
  };
}

/**
 * Of the requests that were refused with one token, the first reports it, which probably renews it. The others wait
 * for that and then ask for themselves, since they may be other users'.
 */
function askFunction(source: TokenSource) {
  const renewals = new Recent<string, Reported>(REMEMBERED_RENEWALS);
  const ask = async (request: BearerRequest) => {
    const token = await callOption('bearer token', () => source(request));
    return token === undefined ? undefined : checkToken(token);
  };
  const renew = (key: string, request: BearerRequest) => {
    const token = ask(request);
    const judged = token.then((value) => (reported.isRenewed = value !== undefined && value !== request.rejected));
    const reported: Reported = { over: finallyOrCutOff(judged, () => reported.isRenewed || renewals.delete(key)) };
    reported.over.catch(noop);
    renewals.set(key, reported);
    return token;
  };
  return async (request: BearerRequest) => {
    const { serverUrl, rejected } = request;
    if (rejected === undefined) return ask(request);
    const key = `${serverUrl} ${rejected}`;
    const reported = renewals.get(key);
    if (reported) await reported.over;
    if (reported?.isRenewed === undefined) return renew(key, request);
    if (!reported.isRenewed) return undefined;
    const own = await ask({ ...request, rejected: undefined });
    return own === rejected ? ask(request) : own;
  };
}
