// What an application asks of `oauth()` by itself, with no client and no connection.
import { amend, McpError } from '../../protocol/errors.js';

import { noop } from '../../support/objects.js';
import type { AuthClient } from '../../transport/http/auth-provider.js';
import { challengeOf } from '../../transport/http/challenge.js';
import { DEFAULT_HEADERS, openDefaultFetch } from '../../transport/http/default-fetch.js';
import type { FetchLike } from '../../transport/http/fetch.js';
import { SESSION_HEADER } from '../../transport/http/headers.js';
import { POST_HEADERS, STREAM_HEADERS } from '../../transport/http/http-connection.js';
import { followingRedirects } from '../../transport/http/redirects.js';
import { enforceablePolicy, onlyAllowedUrls, type Policy } from '../../transport/policy.js';
import { covers, parseChallenge, unite, type Challenge } from '../challenge.js';
import type { Credentials } from '../credentials.js';
import { exchange } from '../exchange.js';
import type { Renewal } from '../renewal.js';
import type { Tokens } from '../store/records.js';
import { requireSecure } from '../urls.js';
import type { CodeFlow } from './code-flow.js';

export interface LoginOptions {
  /** Asked for besides those that a login asks for anyway. */
  scopes?: string[];
  signal?: AbortSignal;
  fetch?: FetchLike;
}

/** Every revision before 2026-07-28 has this method, and it does nothing. */
const PING = JSON.stringify({ jsonrpc: '2.0', id: 0, method: 'ping' });

/** Lends `work` the given `fetch` or the default one, under the policy. */
export async function withFetch<Result>(
  given: { fetch?: FetchLike; policy?: Policy },
  work: (fetch: FetchLike) => Promise<Result>,
): Promise<Result> {
  const policy = enforceablePolicy({ credentialSource: ({ fetch }) => ({ mayHide: Boolean(fetch) }) }, given);
  const { fetch, release } = given.fetch
    ? { fetch: given.fetch, release: noop }
    : await openDefaultFetch(false, policy?.privateAddresses === false);
  return work(onlyAllowedUrls(fetch, policy)).finally(release);
}

/** Resolves once tokens from a new login are stored. Requests that need a login meanwhile wait for this one. */
export async function logInNow(credentials: Credentials, fetch: FetchLike, options: LoginOptions): Promise<void> {
  const { signal = new AbortController().signal, scopes: moreScopes = [] } = options;
  const challenge = await withRenewal(credentials, fetch, signal, (renewal) => challengeFor(credentials, renewal));
  const context = contextFor(fetch, signal);
  const need = { challenge, moreScopes, mayRefresh: false, mayLogIn: true, isDemanded: true };
  for (let held = await credentials.tokens.current(signal); ;) {
    const before = held;
    held = await credentials.renew({ ...need, held }, context, signal);
    // It may have waited for a refresh, or for a login with fewer scopes.
    if (held !== before && held.source !== 'refresh' && covers(held.tokens?.scopes, moreScopes)) return;
  }
}

export function beginLogin(flow: CodeFlow, credentials: Credentials, fetch: FetchLike, options: LoginOptions) {
  return withRenewal(credentials, fetch, options.signal, async (renewal) => {
    const challenge = await challengeFor(credentials, renewal);
    return flow.begin(await credentials.prepareGrant({ challenge, moreScopes: options.scopes }, renewal));
  });
}

/** The tokens are forgotten first, so that a provider which is down cannot keep anyone logged in. */
export async function logOut(credentials: Credentials, revoke?: (tokens: Tokens) => Promise<void>): Promise<void> {
  const { tokens } = credentials;
  credentials.takeUnmetChallenge();
  const forgotten = await tokens.exclusively(async () => {
    if (revoke) await tokens.reload();
    const last = tokens.held?.tokens;
    await tokens.remove();
    return last;
  });
  if (!forgotten) return;
  await revoke?.(forgotten).catch((error: unknown) => {
    if (!(error instanceof McpError)) throw error;
    throw amend(error, { message: `The tokens are forgotten, but not revoked. ${error.message}` });
  });
}

/** What the server asks of a request without a token, and what a request has lacked since the last login. */
async function challengeFor(credentials: Credentials, renewal: Renewal): Promise<Challenge> {
  requireSecure(renewal.server);
  await credentials.tokens.reload();
  const challenge = parseChallenge(await askServer(renewal));
  const unmet = credentials.takeUnmetChallenge();
  return {
    ...challenge,
    resourceMetadata: challenge.resourceMetadata ?? unmet?.resourceMetadata,
    scopes: unite(challenge.scopes, unmet?.scopes),
  };
}

/** Some servers name their metadata nowhere but in a challenge. One that lets anyone in gives none. */
async function askServer(renewal: Renewal): Promise<string | null> {
  const manner = { fetch: followingRedirects(renewal.fetch), ignoresBody: true };
  const ask = (method: string, headers: Record<string, string>, body?: string) =>
    exchange(renewal, renewal.server.href, { method, headers: { ...DEFAULT_HEADERS, ...headers }, body }, manner);
  const posted = await ask('POST', POST_HEADERS, PING);
  const session = posted.headers.get(SESSION_HEADER);
  if (session) await ask('DELETE', { [SESSION_HEADER]: session }).catch(noop);
  const mayBeSse = posted.status === 404 || posted.status === 405;
  return challengeOf(mayBeSse ? await ask('GET', STREAM_HEADERS) : posted) ?? null;
}

async function withRenewal<Result>(
  credentials: Credentials,
  fetch: FetchLike,
  signal: AbortSignal | undefined,
  work: (renewal: Renewal) => Promise<Result>,
): Promise<Result> {
  const renewal = credentials.createRenewal(fetch);
  if (signal) renewal.join(contextFor(fetch, signal));
  return work(renewal).finally(() => renewal.end());
}

function contextFor(fetch: FetchLike, signal: AbortSignal): AuthClient {
  const services = { report: noop, conceal: noop, redact: String, awaitLogin: <T>(login: Promise<T>) => login };
  return { ...services, fetch, signal };
}
