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
import { FOR_OAUTH, type FetchResponse } from '../transport/http/fetch.js';
import { failingAs } from '../transport/http/http-client.js';
import { parseChallenge, type Challenge } from './challenge.js';
import { textsOf } from './encoding.js';
import { hasPassed, type Held } from './held-tokens.js';
import type { FlowName, OAuthOptions } from './options.js';
import { authError } from './renewal.js';
import { holderOf, Tokens } from './store/records.js';
import { Entry, type AuthStore } from './store/store.js';
import { TokenKeeper, type Flow, type Need } from './token-keeper.js';
import { addressOf, canonical, label, requireSecure } from './urls.js';
import { firstUnlessAborted } from './waiting.js';

/** Limits for one request. */
const MAX_STEP_UPS = 3;
const MAX_NONCES = 2;
/** Tokens that have lain unused for longer may have expired. */
const NEW_FOR = 5000;

/** `keeperOf` gives all that the provider holds for a server. */
export function keepingTokens(name: FlowName, flow: Flow, options: OAuthOptions, store: AuthStore) {
  const keepers = new Map<string, TokenKeeper>();

  function keeperOf(serverUrl: string | URL): TokenKeeper {
    const server = new URL(serverUrl);
    const address = addressOf(server);
    return remembered(keepers, address, () => {
      const entry = new Entry(store, `tokens ${name} ${holderOf(options)} ${address}`, Tokens);
      const override = Object.entries(options.overrides ?? {}).find(
        ([url]) => canonical(new URL(url)) === canonical(server),
      );
      return new TokenKeeper(server, entry, flow, options, override?.[1] ?? {});
    });
  }

  const { clientId, account } = options;
  const provider: AuthProvider = {
    madeBy: name,
    identity: () => `${name} ${clientId}${account ? ` ${account}` : ''}`,
    authorizerFor({ serverUrl }) {
      const keeper = keeperOf(serverUrl);
      return {
        key: () => failingAs('not-sent', () => keeper.tokens.loginId()),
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
  const { prover } = keeper;
  const initial = await keeper.tokens.current(signal);
  let held = initial;
  try {
    if (purpose !== 'closing' && keeper.isDue(held))
      held = await keeper.renew({ held, mayRefresh: true }, client, signal);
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
      return { authorization, dpop: await prover.prove(dpopKey, method, url, accessToken) };
    },

    accepted(response) {
      prover.note(response);
      held.verdict = 'accepted';
    },

    async renew(header, response, doubtsSession) {
      if (purpose === 'closing') return false;
      const challenge = parseChallenge(header);
      const hasNonce = prover.note(response) && held.tokens?.tokenType === 'DPoP';
      if (challenge.demandsNonce && hasNonce) return ++nonces <= MAX_NONCES;

      held.verdict ??= 'refused';
      const wasJustGot = isNew && held.source !== 'store';
      const isStillborn = wasJustGot && held.verdict === 'refused';
      const need = keeper.needAfter({
        challenge,
        held,
        isUnauthorized: response.status === 401,
        wasJustGot,
        isStillborn,
      });
      if (!need || (need.isStepUp && ++stepUps > MAX_STEP_UPS)) return giveUp(keeper, challenge, response);
      // A new session costs less than a login, and leads to one if it has to.
      if (doubtsSession && isNew) return false;

      held = await renewFor(keeper, need, doubtsSession ? { ...request, purpose: 'upkeep' } : request);
      isNew = true;
      // A renewal for another request's scopes does not count against this one.
      if (need.isStepUp && !keeper.hasAskedFor(held, challenge.scopes)) stepUps--;
      return held !== need.held;
    },
  };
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
  if (isStream) return firstUnlessAborted(changes$, signal);
  await firstUnlessAborted(merge(changes$, isAwaited$.pipe(filter(Boolean))), signal);
  return renew(true);
}

/** The response stands, unless there is more to say than it does. */
function giveUp({ server }: TokenKeeper, { error, scopes }: Challenge, { status }: FetchResponse): false {
  if (error !== 'insufficient_scope' || scopes.length === 0) return false;
  const message =
    `${label(server)} still demands the scope "${excerpt(scopes.join(' '))}" after authorization ` +
    'was asked for. The account or the client may not be allowed to have it.';
  throw authError(message, { status, data: { error, scopes } });
}

/** Gets the tokens that a failed tool asks for in its result. It fails only where the application has to begin a login. */
async function meetChallenge(keeper: TokenKeeper, late: LateChallenge, client: AuthClient): Promise<void> {
  const { result } = late;
  const texts = textsOf([result._meta?.['mcp/www_authenticate']].flat())!;
  // Some servers put each in single quotes.
  const header = texts.map((text) => text.replace(/^'(.*)'$/s, '$1')).join(', ');
  if (!FOR_OAUTH.test(header)) return;
  try {
    await keeper.renewForTool(parseChallenge(header), late, client);
  } catch (error) {
    if (error instanceof McpError && shows(error, 'needs-login'))
      throw amend(error, { data: { ...fieldsOf(error.data), result } });
    client.report('auth', `The tool asks for another token, which could not be had. ${messageOf(error)}`);
  }
}
