// What a client gets from a provider that keeps tokens: those for each request, and the judgement of each challenge.
import { filter, firstValueFrom, merge, of } from 'rxjs';
import { amend, McpError, shows, withSigns } from '../protocol/errors.js';
import { excerpt, fieldsOf, messageOf, remembered } from '../support/objects.js';
import type {
  AuthClient,
  Authorization,
  AuthProvider,
  AuthRequest,
  LateChallenge,
} from '../transport/http/auth-provider.js';
import { FOR_OAUTH } from '../transport/http/fetch.js';
import { failingAs } from '../transport/http/http-client.js';
import { covers, parseChallenge, type Challenge } from './challenge.js';
import { textsOf } from './encoding.js';
import { hasPassed, type Held } from './held-tokens.js';
import type { Settings } from './options.js';
import { TokenKeeper, type Grant, type Need } from './token-keeper.js';
import { proveDpop } from './token/proofs.js';
import { addressOf, label, requireSecure } from './urls.js';
import { authError, unlessAborted } from './waiting.js';

/** Limits for one request. */
const MAX_STEP_UPS = 3;
const MAX_NONCES = 2;
/** Tokens that have lain unused for longer may have expired. */
const NEW_FOR = 5000;
/** For this long a token is too young to have expired, and one that was forbidden something when new stays so. */
const A_WHILE = 60_000;

const isRecent = (time = -Infinity) => Date.now() - time < A_WHILE;

/** `keeperOf` gives all that the provider holds for a server. */
export function keepingTokens(settings: Settings, grant: Grant) {
  const keepers = new Map<string, TokenKeeper>();

  function keeperOf(serverUrl: string | URL): TokenKeeper {
    const server = new URL(serverUrl);
    return remembered(keepers, addressOf(server), () => new TokenKeeper(server, settings, grant));
  }

  const { flow, options } = settings;
  const { clientId, account } = options;
  const provider: AuthProvider = {
    madeBy: flow,
    identity: () => `${flow} ${clientId}${account ? ` ${account}` : ''}`,
    authorizerFor({ serverUrl }) {
      const keeper = keeperOf(serverUrl);
      const { tokens } = keeper;
      return {
        key: () => failingAs('not-sent', () => tokens.current().then(() => tokens.login)),
        authorize: (request) => authorize(keeper, request),
        meetChallenge: (challenge, client) => meetChallenge(keeper, challenge, client),
      };
    },
  };
  return { provider, keeperOf };
}

/** Gives a request its tokens, and renews them first if they are about to expire. */
async function authorize(keeper: TokenKeeper, request: AuthRequest): Promise<Authorization> {
  const { client, method, purpose, signal } = request;
  const initial = await keeper.tokens.current(signal);
  let held = initial;
  try {
    if (purpose !== 'closing' && keeper.isDue(held))
      held = await keeper.renew({ held, remedy: 'refresh' }, client, signal);
  } catch (error) {
    if (hasPassed(held.tokens?.expiresAt) || signal.aborted) throw error;
    client.report('auth', `The token could not be renewed ahead of its expiry. ${messageOf(error)}`);
  }
  // An opening may take several requests, and the first may have found the new tokens refused.
  const isUntried = purpose === 'opening' ? held.verdict !== 'accepted' : held.verdict === undefined;
  let isNew = held !== initial || (isUntried && Date.now() - held.since < NEW_FOR);
  let nonces = 0;
  let stepUps = 0;

  return {
    login: () => held.tokens?.login,

    async headersFor(url): Promise<Record<string, string>> {
      if (!held.tokens) return {};
      const { accessToken, refreshToken = '', tokenType, dpopKey } = held.tokens;
      requireSecure(keeper.server);
      [accessToken, refreshToken].forEach(client.conceal);
      const authorization = `${tokenType} ${accessToken}`;
      if (tokenType !== 'DPoP' || !dpopKey) return { authorization };
      return { authorization, dpop: await proveDpop(dpopKey, method, url, keeper.nonce, accessToken) };
    },

    accepted({ headers }) {
      keeper.nonce = headers.get('dpop-nonce') || keeper.nonce;
      held.verdict = 'accepted';
    },

    async renew(header, { status, headers }, doubtsSession) {
      if (purpose === 'closing') return false;
      const challenge = parseChallenge(header);
      const { error, scopes } = challenge;
      const nonce = headers.get('dpop-nonce');
      keeper.nonce = nonce || keeper.nonce;
      if (challenge.demandsNonce && nonce && held.tokens?.tokenType === 'DPoP') return ++nonces <= MAX_NONCES;

      held.verdict ??= 'refused';
      const wasJustGot = isNew && held.source !== 'store';
      const isStillborn = wasJustGot && held.verdict === 'refused';
      const remedy = remedyFor(keeper, held, challenge, { status, wasJustGot, isStillborn });
      if (!remedy || (remedy === 'step-up' && ++stepUps > MAX_STEP_UPS)) {
        // The response stands, unless there is more to say than it does.
        if (error !== 'insufficient_scope' || scopes.length === 0) return false;
        const message =
          `${label(keeper.server)} still demands the scope "${excerpt(scopes.join(' '))}" after authorization ` +
          'was asked for. The account or the client may not be allowed to have it.';
        throw authError(message, { status, data: { error, scopes } });
      }
      // A new session costs less than a login, and leads to one if it has to.
      if (doubtsSession && isNew) return false;

      const need = { held, challenge, remedy };
      held = await renewFor(keeper, need, doubtsSession ? { ...request, purpose: 'upkeep' } : request);
      isNew = true;
      // A renewal for another request's scopes does not count against this one.
      if (remedy === 'step-up' && !keeper.hasAskedFor(held, scopes)) stepUps--;
      return held !== need.held;
    },
  };
}

interface Refusal {
  status?: number;
  /** The tokens were got for this very request. */
  wasJustGot: boolean;
  /** They were, and have been good for nothing else either. */
  isStillborn: boolean;
}

/**
 * Gateways pick statuses and codes freely, so a challenge is judged by what it names: scopes that the token lacks are
 * asked for, and whatever else may mean an expired token costs one renewal. `undefined`: the refusal stands.
 */
function remedyFor(
  keeper: TokenKeeper,
  held: Held,
  { error, scopes }: Challenge,
  { status, wasJustGot, isStillborn }: Refusal,
): Need['remedy'] | undefined {
  if (!held.tokens) return 'login';
  const { obtainedAt, expiresAt } = held.tokens;
  const lacksScopes = !covers(held.tokens.scopes, scopes);
  const blamesScope = error === 'insufficient_scope';
  if (error === 'invalid_token' || (status === 401 && !blamesScope)) {
    if (!isStillborn) return 'refresh';
    if (lacksScopes) return 'step-up';
    return held.source === 'grant' ? undefined : 'login';
  }
  // The age is in the store, so this holds for a provider that is made for one request, and on every replica.
  const isUnprovenAndYoung = held.verdict !== 'accepted' && isRecent(obtainedAt) && !hasPassed(expiresAt);
  if (wasJustGot || isUnprovenAndYoung) held.forbiddenAt = Date.now();
  if (lacksScopes) return 'step-up';
  // Where it takes a person to find out, there has to be a reason to think so.
  const mayHaveExpired = hasPassed(expiresAt) || !blamesScope || (!expiresAt && scopes.length === 0);
  if (!isRecent(held.forbiddenAt) && (keeper.canRenewAlone(held) || mayHaveExpired)) return 'refresh';
  // They were asked for at an earlier login, and may be granted by now.
  return blamesScope && !keeper.hasAskedFor(held, scopes) ? 'step-up' : undefined;
}

/** A login page opens only for a request that someone waits for, and that has no other way. */
async function renewFor(keeper: TokenKeeper, need: Need, request: AuthRequest): Promise<Held> {
  const { client, purpose, isTentative, signal } = request;
  const renew = (mayLogIn: boolean) => keeper.renew({ ...need, mayLogIn }, client, signal);
  const { isAwaited$ = of(true) } = client;
  const isStream = purpose === 'stream';
  const isUnasked = purpose === 'opening' && keeper.opensLogins && !(await firstValueFrom(isAwaited$));
  if (!isStream && !isTentative && !isUnasked) return renew(purpose !== 'upkeep');

  const renewed = await renew(false);
  if (renewed !== need.held) return renewed;
  if (isTentative && keeper.opensLogins)
    throw withSigns(authError('A login is needed.', { reason: 'login-required' }), ['login-withheld']);
  if (isTentative) return renewed;
  client.report(
    'auth',
    `The ${isStream ? 'notification stream' : 'connection'} waits until a request leads to a login.`,
  );
  const { held, changes$ } = keeper.tokens;
  if (held !== renewed) return held!;
  if (isStream) return unlessAborted(changes$, signal);
  await unlessAborted(merge(changes$, isAwaited$.pipe(filter(Boolean))), signal);
  return renew(true);
}

/** Gets the tokens that a failed tool asks for in its result. It fails only where the application has to begin a login. */
async function meetChallenge(keeper: TokenKeeper, late: LateChallenge, client: AuthClient): Promise<void> {
  const { result, calledAt, isRepeated, signal } = late;
  const texts = textsOf([result._meta?.['mcp/www_authenticate']].flat())!;
  // Some servers put each in single quotes.
  const header = texts.map((text) => text.replace(/^'(.*)'$/s, '$1')).join(', ');
  if (!FOR_OAUTH.test(header)) return;
  const challenge = parseChallenge(header);
  try {
    const held = await keeper.tokens.current(signal);
    // Another call may have met the same challenge meanwhile.
    if (held.since > calledAt && held.source !== 'store' && covers(held.tokens?.scopes, challenge.scopes)) return;
    const wasJustGot = isRepeated && held === keeper.gotForTool && isRecent(held.since);
    const remedy = remedyFor(keeper, held, challenge, { wasJustGot, isStillborn: wasJustGot });
    if (remedy) keeper.gotForTool = await keeper.renew({ held, challenge, remedy, mayLogIn: true }, client, signal);
  } catch (error) {
    if (error instanceof McpError && shows(error, 'needs-login'))
      throw amend(error, { data: { ...fieldsOf(error.data), result } });
    client.report('auth', `The tool asks for another token, which could not be had. ${messageOf(error)}`);
  }
}
