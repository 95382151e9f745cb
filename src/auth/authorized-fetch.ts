import { amend, McpError, type Delivery } from '../protocol/errors.js';
import { excerpt, messageOf, parseObject } from '../support/objects.js';
import type { AuthContext } from '../transport/http/auth-provider.js';
import { discardBody } from '../transport/http/body.js';
import type { FetchInit, FetchLike, FetchResponse } from '../transport/http/fetch.js';
import { parseChallenge, type Challenge } from './challenge.js';
import { hasPassed, type Credentials, type Held, type Need } from './credentials.js';
import { label, requireSecure } from './urls.js';

/** Limits for one request. */
const MAX_STEP_UPS = 3;
const MAX_NONCES = 2;
const MAX_SENDS = 10;
/** Heartbeats and cancellations, which are no reason to put a login page in front of anyone. */
const HOUSEKEEPING = ['ping', 'server/discover', 'notifications/cancelled'];

/** Sends the requests of one connection with tokens, and sends them again when a refusal can be dealt with. */
export class AuthorizedFetch {
  /** Until a POST has succeeded, a GET is the opening of HTTP+SSE. Afterwards it is a stream that nobody waits for. */
  private established = false;

  constructor(
    private readonly next: FetchLike,
    private readonly context: AuthContext,
    private readonly credentials: Credentials,
  ) {}

  async fetch(url: string, init: FetchInit): Promise<FetchResponse> {
    const { credentials } = this;
    const initial = await credentials.current(init.signal).catch(failAs('not-sent'));
    const closing = init.method === 'DELETE';
    let held = !closing && credentials.isDue(initial) ? await this.renewEarly(initial, init) : initial;
    let nonces = 0;
    let stepUps = 0;

    for (let sends = 1; ; sends++) {
      const untried = held.verdict === undefined;
      const response = await this.next(url, await this.authorize(url, init, held));
      const { status } = response;
      const hasNonce = held.tokens?.tokenType === 'DPoP' && credentials.prover.note(response);
      if (status !== 401) held.verdict = 'accepted';
      if (init.method === 'POST' && status < 300) this.established = true;
      if ((status !== 401 && status !== 403) || sends === MAX_SENDS) return response;

      const challenge = parseChallenge(response.headers.get('www-authenticate'));
      if (challenge.demandsNonce && hasNonce) {
        if (++nonces > MAX_NONCES) return response;
        discardBody(response);
        continue;
      }
      const lacksScope = challenge.error === 'insufficient_scope' && challenge.scopes.length > 0;
      if (closing || (status === 403 && !lacksScope)) return response;
      if (lacksScope && (credentials.hasAskedFor(held, challenge.scopes) || ++stepUps > MAX_STEP_UPS)) {
        discardBody(response);
        throw scopeRefused(url, status, challenge);
      }
      if (!lacksScope) held.verdict ??= 'refused';
      // Getting new tokens in the same way again is no remedy for brand-new ones that are refused.
      const stillborn = !lacksScope && held.verdict === 'refused' && (untried || held !== initial);
      if (stillborn && held.source === 'grant') return response;

      const mayRefresh = !lacksScope && !(stillborn && held.source === 'refresh');
      const renewed = await this.renewAfter(
        response,
        { held, challenge, mayRefresh, mayLogIn: this.mayLogIn(init) },
        init,
      );
      if (renewed === held) return response;
      // A renewal for another request's scopes does not count against this one.
      if (lacksScope && !credentials.hasAskedFor(renewed, challenge.scopes)) stepUps--;
      held = renewed;
    }
  }

  private mayLogIn({ method, body }: FetchInit): boolean {
    if (!this.established) return true;
    return method === 'POST' && !HOUSEKEEPING.includes(parseObject(body ?? '')?.method as string);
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

  /** The response stays readable only if it is going to be returned. */
  private async renewAfter(response: FetchResponse, need: Need, init: FetchInit): Promise<Held> {
    const { credentials, context } = this;
    // The notification stream opens no login, but it waits for one, so that it is not lost to the connection.
    const isStream = init.method === 'GET' && !init.headers['last-event-id'];
    const mayReturn = !need.mayLogIn && !isStream;
    if (!mayReturn) discardBody(response);
    let renewed: Held | undefined;
    try {
      renewed = await credentials.renew(need, context, init.signal).catch(failAs('rejected'));
    } finally {
      if (mayReturn && renewed !== need.held) discardBody(response);
    }
    if (renewed !== need.held || !isStream) return renewed;
    context.report('auth', 'The notification stream waits until a request leads to a login.');
    return credentials.successorOf(renewed, init.signal);
  }

  private async authorize(url: string, init: FetchInit, { tokens }: Held): Promise<FetchInit> {
    if (!tokens) return init;
    const { accessToken, refreshToken, tokenType, dpopKey } = tokens;
    requireSecure(new URL(url));
    this.context.conceal(accessToken);
    if (refreshToken) this.context.conceal(refreshToken);
    const headers: FetchInit['headers'] = { ...init.headers, authorization: `${tokenType} ${accessToken}` };
    if (tokenType === 'DPoP' && dpopKey) {
      headers.dpop = await this.credentials.prover
        .prove(dpopKey, init.method, url, accessToken)
        .catch(failAs('not-sent'));
    }
    return { ...init, headers };
  }
}

/** One failed renewal ends many requests, and each has its own delivery. */
function failAs(delivery: Delivery) {
  return (cause: unknown): never => {
    if (cause instanceof McpError) throw amend(cause, { delivery });
    throw new McpError('auth', `Authorization failed: ${excerpt(messageOf(cause))}`, { cause, delivery });
  };
}

function scopeRefused(url: string, status: number, { scopes }: Challenge): McpError {
  const message =
    `${label(url)} still demands the scope "${excerpt(scopes.join(' '))}" after authorization was asked for. ` +
    'The account or the client may not be allowed to have it.';
  return new McpError('auth', message, { status, delivery: 'rejected', data: { error: 'insufficient_scope', scopes } });
}
