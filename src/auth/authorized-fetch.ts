import { filter, firstValueFrom, merge, of } from 'rxjs';
import { amend, McpError, withSigns, type Delivery } from '../protocol/errors.js';
import { excerpt, messageOf, parseObject } from '../support/objects.js';
import type { AuthContext } from '../transport/http/auth-provider.js';

import { challengeOf } from '../transport/http/challenge.js';
import type { FetchInit, FetchLike, FetchResponse } from '../transport/http/fetch.js';
import { SESSION_HEADER } from '../transport/http/headers.js';
import { parseChallenge, type Challenge } from './challenge.js';
import type { Credentials, Need } from './credentials.js';
import { hasPassed, type Held } from './held-tokens.js';
import { readRefusal } from './read-refusal.js';
import { label, requireSecure } from './urls.js';
import { firstUnlessAborted } from './waiting.js';

/** Limits for one request. */
const MAX_STEP_UPS = 3;
const MAX_NONCES = 2;
const MAX_SENDS = 10;
/** Tokens that have lain unused for longer may have expired. */
const NEW_FOR = 5000;

/** Heartbeats and cancellations, which are no reason to put a login page in front of anyone. */
const HOUSEKEEPING = ['ping', 'server/discover', 'notifications/cancelled'];

/** Sends the requests of one connection with tokens, and sends them again when a refusal can be dealt with. */
export class AuthorizedFetch {
  /** Until a POST has succeeded, the connection is being opened, which a request is waiting for. */
  private established = false;
  /** The last tokens that were got for the opening, which may take several requests. */
  private gotForOpening: Held | undefined;

  constructor(
    private readonly next: FetchLike,
    private readonly context: AuthContext,
    private readonly credentials: Credentials,
  ) {}

  async fetch(url: string, init: FetchInit): Promise<FetchResponse> {
    const { credentials } = this;
    const initial = await credentials.tokens.current(init.signal).catch(failAs('not-sent'));
    const closing = init.method === 'DELETE';
    let held = !closing && credentials.isDue(initial) ? await this.renewEarly(initial, init) : initial;
    let nonces = 0;
    let stepUps = 0;

    for (let sends = 1; ; sends++) {
      const wasJustGot = held.source !== 'store' && (held !== initial || this.isFresh(held));
      const sent = await this.next(url, await this.authorize(url, init, held));
      const hasNonce = held.tokens?.tokenType === 'DPoP' && credentials.prover.note(sent);
      const header = challengeOf(sent);
      if (header === undefined) held.verdict = 'accepted';
      if (init.method === 'POST' && sent.status < 300) this.established = true;
      if (header === undefined || closing || sends === MAX_SENDS) return sent;

      const { response, hasResult } = await readRefusal(sent);
      const challenge = parseChallenge(header);
      if (challenge.demandsNonce && hasNonce && !hasResult) {
        if (++nonces > MAX_NONCES) return response;
        continue;
      }
      held.verdict ??= 'refused';
      const isStillborn = wasJustGot && held.verdict === 'refused';
      const isUnauthorized = response.status === 401;
      const need = credentials.needAfter({ challenge, held, isUnauthorized, wasJustGot, isStillborn });
      if (hasResult) return this.renewForNextCall(need, init).then(() => response);
      if (!need || (need.isStepUp && ++stepUps > MAX_STEP_UPS)) return refused(url, response, challenge);

      const renewed = await this.renewFor(need, init).catch(failAs('rejected'));
      if (renewed === held) return response;
      // A renewal for another request's scopes does not count against this one.
      if (need.isStepUp && !credentials.hasAskedFor(renewed, challenge.scopes)) stepUps--;
      if (!this.established) this.gotForOpening = renewed;
      held = renewed;
    }
  }

  private isFresh(held: Held): boolean {
    if (!this.established && held === this.gotForOpening) return true;
    return held.verdict === undefined && Date.now() - held.since < NEW_FOR;
  }

  /** A login page opens only for a request that someone waits for, and that has no other way. */
  private async renewFor(need: Need, init: FetchInit): Promise<Held> {
    const { credentials, context } = this;
    const renew = (mayLogIn: boolean) => credentials.renew({ ...need, mayLogIn }, context, init.signal);
    const isStream = this.isStream(init);
    const isTentative = context.isTentative?.(init) === true;
    const { isAwaited$ = of(true) } = context;
    const isUnasked = !this.established && credentials.opensLogins && !(await firstValueFrom(isAwaited$));
    if (!isStream && !isTentative && !isUnasked) return renew(need.mayLogIn && this.mayLogIn(init));

    const renewed = await renew(false);
    if (renewed !== need.held) return renewed;
    if (isTentative && credentials.opensLogins)
      throw withSigns(new McpError('auth', 'A login is needed.'), ['login-withheld']);
    if (isTentative) return renewed;
    context.report(
      'auth',
      `The ${isStream ? 'notification stream' : 'connection'} waits until a request leads to a login.`,
    );
    const successor$ = credentials.tokens.successorOf(renewed);
    if (isStream) return firstUnlessAborted(successor$, init.signal);
    await firstUnlessAborted(merge(successor$, isAwaited$.pipe(filter(Boolean))), init.signal);
    return renew(need.mayLogIn);
  }

  private async renewForNextCall(need: Need | undefined, init: FetchInit): Promise<void> {
    if (!need) return;
    await this.renewFor(need, init).catch((error: unknown) =>
      this.context.report('auth', `The tool asks for another token, which could not be had. ${messageOf(error)}`),
    );
  }

  private mayLogIn(init: FetchInit): boolean {
    return !this.established || (init.method === 'POST' && !HOUSEKEEPING.includes(methodOf(init)));
  }

  /** The notification stream of either era. Before a POST has succeeded, a GET without a session opens HTTP+SSE. */
  private isStream(init: FetchInit): boolean {
    const { method, headers } = init;
    if (method !== 'GET') return methodOf(init) === 'subscriptions/listen';
    return !headers['last-event-id'] && (this.established || headers[SESSION_HEADER] !== undefined);
  }

  private async renewEarly(held: Held, init: FetchInit): Promise<Held> {
    try {
      return await this.credentials.renew({ held, mayRefresh: true, mayLogIn: false }, this.context, init.signal);
    } catch (error) {
      if (hasPassed(held.tokens?.expiresAt) || init.signal?.aborted) return failAs('not-sent')(error);
      this.context.report('auth', `The token could not be renewed ahead of its expiry. ${messageOf(error)}`);
      return held;
    }
  }

  private async authorize(url: string, init: FetchInit, { tokens }: Held): Promise<FetchInit> {
    if (!tokens) return init;
    const { accessToken, refreshToken, tokenType, dpopKey, login } = tokens;
    requireSecure(new URL(url));
    this.context.conceal(accessToken);
    if (refreshToken) this.context.conceal(refreshToken);
    const headers = { ...init.headers, authorization: `${tokenType} ${accessToken}` };
    if (tokenType !== 'DPoP' || !dpopKey) return { ...init, headers, login };
    const headersFor = async (target: string) => ({
      ...headers,
      dpop: await this.credentials.prover.prove(dpopKey, init.method, target, accessToken).catch(failAs('not-sent')),
    });
    return { ...init, headers: await headersFor(url), headersFor, login };
  }
}

function methodOf({ body }: FetchInit): string {
  return String(parseObject(body ?? '')?.method);
}

/** One failed renewal ends many requests, and each has its own delivery. */
function failAs(delivery: Delivery) {
  return (cause: unknown): never => {
    if (cause instanceof McpError) throw amend(cause, { delivery });
    throw new McpError('auth', `Authorization failed: ${excerpt(messageOf(cause))}`, { cause, delivery });
  };
}

/** The response that stands, unless there is more to say than it does. */
function refused(url: string, response: FetchResponse, { error, scopes }: Challenge): FetchResponse {
  if (error !== 'insufficient_scope' || scopes.length === 0) return response;

  const message =
    `${label(url)} still demands the scope "${excerpt(scopes.join(' '))}" after authorization was asked for. ` +
    'The account or the client may not be allowed to have it.';
  throw new McpError('auth', message, { status: response.status, delivery: 'rejected', data: { error, scopes } });
}
