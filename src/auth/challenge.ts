// What a challenge says, and what to do about it. It does no I/O.
import { hasPassed, type Held } from './held-tokens.js';

/** What a `WWW-Authenticate` header asks of an OAuth client. */
export interface Challenge {
  error?: string;
  scopes: string[];
  resourceMetadata?: string;
  /** The server offers DPoP and no Bearer. */
  demandsDpop: boolean;
  /** The server wants the DPoP proof again, with its nonce. */
  demandsNonce: boolean;
}

/** A scheme, or a parameter. Servers leave URLs unquoted and commas out, so this is looser than the grammar. */
const PART = /([^\s,="]+)(?:\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*)))?/g;

export function parseChallenge(header = ''): Challenge {
  const schemes = new Set<string>();
  const params = new Map<string, string>();
  let scheme = 'bearer';
  let demandsNonce = false;
  for (const [, word = '', quoted, bare] of header.matchAll(PART)) {
    const name = word.toLowerCase();
    const value = quoted?.replace(/\\(.)/g, '$1') ?? bare;
    if (value === undefined) {
      scheme = name;
      schemes.add(name);
    } else if (name === 'error' && value === 'use_dpop_nonce') demandsNonce = true;
    else if ((scheme === 'bearer' || scheme === 'dpop' || name === 'resource_metadata') && !params.has(name))
      params.set(name, value);
  }
  return {
    error: params.get('error'),
    scopes: splitScopes(params.get('scope')),
    resourceMetadata: params.get('resource_metadata'),
    demandsDpop: schemes.has('dpop') && !schemes.has('bearer'),
    demandsNonce,
  };
}

export function splitScopes(scope: string | undefined): string[] {
  return scope?.split(/\s+/).filter(Boolean) ?? [];
}

export function unite(...lists: (string[] | undefined)[]): string[] {
  return [...new Set(lists.flatMap((list) => list ?? []))];
}

export function covers(held: string[] | undefined, wanted: string[]): boolean {
  return wanted.every((scope) => held?.includes(scope));
}

/** For this long a token is too young to have expired, and one that was forbidden something when new stays so. */
const A_WHILE = 60_000;

/** A refresh if it may, and else a login. Where no person is needed, a login is a new grant. */
export interface Remedy {
  mayRefresh?: boolean;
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

const RENEWAL = { mayRefresh: true };
const LOGIN = {};
const STEP_UP = { isStepUp: true };

/**
 * Gateways pick statuses and codes freely, so a challenge is judged by what it names: scopes that the token lacks are
 * asked for, and whatever else may mean an expired token costs one renewal. `undefined`: the refusal stands.
 */
export function remedyFor(refusal: Refusal, { canRenewAlone, wasAskedFor }: Means): Remedy | undefined {
  const { challenge, held, wasJustGot, isStillborn } = refusal;
  if (!held.tokens) return LOGIN;
  const lacksScopes = !covers(held.tokens.scopes, challenge.scopes);
  const { error } = challenge;
  const blamesToken = error === 'invalid_token' || (refusal.isUnauthorized && error !== 'insufficient_scope');
  if (blamesToken) {
    if (!isStillborn) return RENEWAL;
    if (lacksScopes) return STEP_UP;
    return held.source === 'grant' ? undefined : LOGIN;
  }
  if (wasJustGot || isUnprovenAndYoung(held)) held.forbiddenAt = Date.now();
  if (lacksScopes) return STEP_UP;
  if (!isRecent(held.forbiddenAt) && (canRenewAlone || mayHaveExpired(refusal))) return RENEWAL;
  // They were asked for at an earlier login, and may be granted by now.
  return error === 'insufficient_scope' && challenge.scopes.length > 0 && !wasAskedFor ? STEP_UP : undefined;
}

/** The age is in the store, so this holds for a provider that is made for one request, and on every replica. */
function isUnprovenAndYoung({ tokens, verdict }: Held): boolean {
  return verdict !== 'accepted' && isRecent(tokens?.obtainedAt) && !hasPassed(tokens?.expiresAt);
}

/** It takes a person to find out, so there has to be a reason to think so. */
function mayHaveExpired({ challenge, held }: Refusal): boolean {
  const { expiresAt } = held.tokens ?? {};
  if (hasPassed(expiresAt)) return true;
  return challenge.error !== 'insufficient_scope' || (expiresAt === undefined && challenge.scopes.length === 0);
}

export function isRecent(time: number | undefined): boolean {
  return time !== undefined && Date.now() - time < A_WHILE;
}
