// What to do about a challenge. It does no I/O.
import { covers, type Challenge } from './challenge.js';
import { hasPassed, type Held } from './held-tokens.js';

/** For this long a token is too young to have expired, and one that was forbidden something when new stays so. */
const A_WHILE = 60_000;

/** The ways that are open, of which the first that works is taken. Where no person is needed, a login is a new grant. */
export interface Remedy {
  mayRefresh: boolean;
  mayLogIn: boolean;
  /** The token is good, but not for this. */
  isStepUp?: boolean;
}

export interface Refusal {
  challenge: Challenge;
  held: Held;
  /** Its status says that the token is bad. */
  isUnauthorized: boolean;
  /** The tokens were got for this very request. */
  wasJustGot: boolean;
  /** They were, and have been good for nothing else either. */
  isStillborn: boolean;
}

interface Means {
  /** A refresh, or a grant that takes no person. */
  canRenewAlone: boolean;
  /** Asking for the challenge's scopes again would go round in circles. */
  wasAskedFor: boolean;
}

const RENEWAL = { mayRefresh: true, mayLogIn: true };
const LOGIN = { mayRefresh: false, mayLogIn: true };
const STEP_UP = { ...LOGIN, isStepUp: true };

/**
 * Gateways pick statuses and codes freely, so a challenge is judged by what it names: scopes that the token lacks are
 * asked for, and whatever else may mean an expired token costs one renewal. `undefined`: the refusal stands.
 */
export function remedyFor(refusal: Refusal, { canRenewAlone, wasAskedFor }: Means): Remedy | undefined {
  const { challenge, held, isStillborn } = refusal;
  if (!held.tokens) return LOGIN;
  const lacksScopes = !covers(held.tokens.scopes, challenge.scopes);
  if (blamesToken(refusal)) {
    if (!isStillborn) return RENEWAL;
    if (lacksScopes) return STEP_UP;
    return held.source === 'grant' ? undefined : LOGIN;
  }
  if (lacksScopes) return STEP_UP;
  if (!isRecent(held.forbiddenAt) && (canRenewAlone || mayHaveExpired(refusal))) return RENEWAL;
  // They were asked for at an earlier login, and may be granted by now.
  return challenge.error === 'insufficient_scope' && challenge.scopes.length > 0 && !wasAskedFor ? STEP_UP : undefined;
}

/** Whether a challenge says that the token is of no use for anything. */
export function blamesToken({ challenge: { error }, isUnauthorized }: Refusal): boolean {
  return error === 'invalid_token' || (isUnauthorized && error !== 'insufficient_scope');
}

/** It takes a person to find out, so there has to be a reason to think so. */
function mayHaveExpired({ challenge, held }: Refusal): boolean {
  const { expiresAt, obtainedAt } = held.tokens ?? {};
  if (hasPassed(expiresAt)) return true;
  if (isRecent(obtainedAt) && held.verdict !== 'accepted') return false;
  return challenge.error !== 'insufficient_scope' || (expiresAt === undefined && challenge.scopes.length === 0);
}

export function isRecent(time: number | undefined): boolean {
  return time !== undefined && Date.now() - time < A_WHILE;
}
