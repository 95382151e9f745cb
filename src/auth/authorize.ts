import { filter, firstValueFrom, merge, of } from 'rxjs';
import { McpError, withSigns } from '../protocol/errors.js';
import { excerpt, messageOf } from '../support/objects.js';
import type { Authorization, AuthRequest } from '../transport/http/auth-provider.js';
import type { FetchResponse } from '../transport/http/fetch.js';
import { parseChallenge, type Challenge } from './challenge.js';
import type { Credentials, Need } from './credentials.js';
import { hasPassed, type Held } from './held-tokens.js';
import { label, requireSecure } from './urls.js';
import { firstUnlessAborted } from './waiting.js';

/** Limits for one request. */
const MAX_STEP_UPS = 3;
const MAX_NONCES = 2;
/** Tokens that have lain unused for longer may have expired. */
const NEW_FOR = 5000;

/** Gives a request its tokens, and renews them first if they are about to expire. */
export async function authorize(credentials: Credentials, request: AuthRequest): Promise<Authorization> {
  const { client, purpose, signal } = request;
  const initial = await credentials.tokens.current(signal);
  let held = initial;
  try {
    if (purpose !== 'closing' && credentials.isDue(held))
      held = await credentials.renew({ held, mayRefresh: true, mayLogIn: false }, client, signal);
  } catch (error) {
    if (hasPassed(held.tokens?.expiresAt) || signal.aborted) throw error;
    client.report('auth', `The token could not be renewed ahead of its expiry. ${messageOf(error)}`);
  }
  // An opening may take several requests, and the first may have found the new tokens refused.
  const isUntried = purpose === 'opening' ? held.verdict !== 'accepted' : held.verdict === undefined;
  const isNew = held !== initial || (isUntried && Date.now() - held.since < NEW_FOR);
  return new RequestTokens(credentials, request, held, isNew);
}

class RequestTokens implements Authorization {
  #nonces = 0;
  #stepUps = 0;

  constructor(
    private readonly credentials: Credentials,
    private readonly request: AuthRequest,
    private held: Held,
    private isNew: boolean,
  ) {}

  get login(): string | undefined {
    return this.held.tokens?.login;
  }

  async headersFor(url: string): Promise<Record<string, string>> {
    const { credentials, request, held } = this;
    if (!held.tokens) return {};
    const { accessToken, refreshToken = '', tokenType, dpopKey } = held.tokens;
    requireSecure(credentials.server);
    [accessToken, refreshToken].forEach(request.client.conceal);
    const authorization = `${tokenType} ${accessToken}`;
    if (tokenType !== 'DPoP' || !dpopKey) return { authorization };
    return { authorization, dpop: await credentials.prover.prove(dpopKey, request.method, url, accessToken) };
  }

  accepted(response: FetchResponse): void {
    this.credentials.prover.note(response);
    this.held.verdict = 'accepted';
  }

  async renew(header: string, response: FetchResponse): Promise<boolean> {
    const { credentials, held } = this;
    if (this.request.purpose === 'closing') return false;
    const challenge = parseChallenge(header);
    const hasNonce = credentials.prover.note(response) && held.tokens?.tokenType === 'DPoP';
    if (challenge.demandsNonce && hasNonce) return ++this.#nonces <= MAX_NONCES;

    held.verdict ??= 'refused';
    const wasJustGot = this.isNew && held.source !== 'store';
    const isStillborn = wasJustGot && held.verdict === 'refused';
    const isUnauthorized = response.status === 401;
    const need = credentials.needAfter({ challenge, held, isUnauthorized, wasJustGot, isStillborn });
    if (!need || (need.isStepUp && ++this.#stepUps > MAX_STEP_UPS)) return this.#giveUp(challenge, response);

    this.held = await this.#renewFor(need);
    this.isNew = true;
    // A renewal for another request's scopes does not count against this one.
    if (need.isStepUp && !credentials.hasAskedFor(this.held, challenge.scopes)) this.#stepUps--;
    return this.held !== held;
  }

  /** A login page opens only for a request that someone waits for, and that has no other way. */
  async #renewFor(need: Need): Promise<Held> {
    const { credentials } = this;
    const { client, purpose, isTentative, signal } = this.request;
    const renew = (mayLogIn: boolean) => credentials.renew({ ...need, mayLogIn }, client, signal);
    const { isAwaited$ = of(true) } = client;
    const isStream = purpose === 'stream';
    const isUnasked = purpose === 'opening' && credentials.opensLogins && !(await firstValueFrom(isAwaited$));
    if (!isStream && !isTentative && !isUnasked) return renew(purpose !== 'upkeep');

    const renewed = await renew(false);
    if (renewed !== need.held) return renewed;
    if (isTentative && credentials.opensLogins)
      throw withSigns(new McpError('auth', 'A login is needed.', { reason: 'login-required' }), ['login-withheld']);
    if (isTentative) return renewed;
    client.report(
      'auth',
      `The ${isStream ? 'notification stream' : 'connection'} waits until a request leads to a login.`,
    );
    const successor$ = credentials.tokens.successorOf(renewed);
    if (isStream) return firstUnlessAborted(successor$, signal);
    await firstUnlessAborted(merge(successor$, isAwaited$.pipe(filter(Boolean))), signal);
    return renew(true);
  }

  /** The response stands, unless there is more to say than it does. */
  #giveUp({ error, scopes }: Challenge, { status }: FetchResponse): false {
    if (error !== 'insufficient_scope' || scopes.length === 0) return false;
    const message =
      `${label(this.credentials.server)} still demands the scope "${excerpt(scopes.join(' '))}" after authorization ` +
      'was asked for. The account or the client may not be allowed to have it.';
    throw new McpError('auth', message, { status, data: { error, scopes } });
  }
}
