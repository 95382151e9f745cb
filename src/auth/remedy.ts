// What to do about a challenge. Pure: no I/O and no memory.
import { covers, type Challenge } from './challenge.js';
import type { Held } from './held-tokens.js';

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
  /** The request has another way to go, so only plain words count against the token. */
  isTentative?: boolean;
  /** The tokens are brand new, so more of the same would be no better. */
  isNew: boolean;
  /** A refresh can be tried, or the tokens have expired. */
  mayBeStale: boolean;
  /** The challenge's scopes have been asked for in this process. */
  wasAskedFor: boolean;
}

/** Whether a challenge says that the token is of no use for anything. */
export function blamesToken({ error }: Challenge, isUnauthorized: boolean, isTentative = false): boolean {
  return error === 'invalid_token' || (error !== 'insufficient_scope' && isUnauthorized && !isTentative);
}

/**
 * Gateways pick statuses and codes freely, so a challenge is judged by what it names: scopes that the token lacks are
 * asked for, and whatever else may mean an expired token costs one renewal. `undefined`: the refusal stands.
 */
export function remedyFor(refusal: Refusal): Remedy | undefined {
  const { challenge, held, isUnauthorized, isTentative, isNew, mayBeStale, wasAskedFor } = refusal;
  if (!held.tokens) return { mayRefresh: false, mayLogIn: true };
  const isBlamed = blamesToken(challenge, isUnauthorized, isTentative);
  const stepUp = { mayRefresh: false, mayLogIn: true, isStepUp: true };
  if (!covers(held.tokens.scopes, challenge.scopes) && (isNew || !isBlamed)) return stepUp;
  if (isBlamed && isNew) return held.source === 'grant' ? undefined : { mayRefresh: false, mayLogIn: true };

  const isAboutScope = challenge.error === 'insufficient_scope';
  const isWorthRenewing = mayBeStale || !(isAboutScope || isTentative);
  if (isBlamed || (!isNew && isWorthRenewing)) return { mayRefresh: true, mayLogIn: true };
  // They were asked for at an earlier login, and may be granted by now.
  return isAboutScope && challenge.scopes.length > 0 && !wasAskedFor ? stepUp : undefined;
}
