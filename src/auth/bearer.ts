import { finallyOrCutOff } from '../platform/invocations.js';
import { configError } from '../protocol/errors.js';
import type { Awaitable } from '../support/awaitable.js';
import { noop } from '../support/objects.js';
import { Recent } from '../support/recent.js';
import type { AuthContext, AuthProvider } from '../transport/http/auth-provider.js';
import { challengeOf } from '../transport/http/challenge.js';
import type { FetchLike, FetchResponse } from '../transport/http/fetch.js';
import { parseChallenge } from './challenge.js';
import { fitsHeader } from './encoding.js';
import { refuseOptions } from './no-options.js';
import { withRecipe } from './portable.js';
import { readRefusal } from './read-refusal.js';
import { guardOrigin } from './same-origin.js';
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
export function bearer(token: string | TokenSource, options?: unknown): AuthProvider {
  refuseOptions('bearer()', options);
  const tokenFor = typeof token === 'function' ? askFunction(token) : forOneOrigin(checkToken(token));
  const wrapFetch = (next: FetchLike, context: AuthContext) =>
    guardOrigin(next, context, async (url, init) => {
      const request = { serverUrl: context.serverUrl, context: context.contextOf?.(init) };
      const ask = (rejected?: string) => unlessAborted(tokenFor({ ...request, rejected }), init.signal);
      const send = (value: string | undefined) => {
        if (value === undefined) return next(url, init);
        requireSecure(new URL(url));
        context.conceal(value);
        return next(url, { ...init, headers: { ...init.headers, authorization: `Bearer ${value}` } });
      };
      const first = await ask();
      const sent = await send(first);
      if (first === undefined || !mayBeForToken(sent)) return sent;
      const { response, hasResult } = await readRefusal(sent);
      if (hasResult)
        return ask(first).then(
          () => response,
          () => response,
        );
      const second = await ask(first);
      return second === undefined || second === first ? response : send(second);
    });
  const fixed = typeof token === 'function' ? undefined : checkToken(token);
  const provider = { wrapFetch, isForOneUser: fixed !== undefined, identity: () => fixed };
  return withRecipe(provider, { factory: 'bearer', value: token });
}

/** Another token from the same source would have the same scopes. */
function mayBeForToken(response: FetchResponse): boolean {
  const header = challengeOf(response);
  return header !== undefined && (response.status === 401 || parseChallenge(header).error !== 'insufficient_scope');
}

function checkToken(value: unknown): string {
  // Tokens read from files end in a line break, and copied ones often come with their scheme.
  const token = typeof value === 'string' ? value.trim().replace(/^bearer\s+/i, '') : value;
  if (fitsHeader(token)) return token;
  const fault = value ? 'must be a string of printable ASCII characters' : 'is missing or empty';
  throw configError(`bearer(): the token ${fault}.`);
}

function forOneOrigin(token: string) {
  let owner: string | undefined;
  return async ({ serverUrl }: BearerRequest) => {
    const { origin } = new URL(serverUrl);
    owner ??= origin;
    if (owner === origin) return token;
    const advice = 'Give each server its own provider, or give bearer() a function that picks the token by serverUrl.';
    const message = `This bearer token is in use for ${owner}, so it is not sent to ${label(serverUrl)}. ${advice}`;
    throw configError(message);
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
