import type { Subscription } from 'rxjs';
import type { McpNotification, Progress } from '../protocol/types.js';
import { Recent } from '../support/collections.js';

/** The client's own tokens are request ids moved up here: clear of the numbers that people pick, and within 32 bits. */
const OWN = 2 ** 30;
/** The ids in a resumed session: far above those of the process that opened it, and within 14 digits. */
export const SHARED_IDS = { first: 2 ** 44, count: 2 ** 45 };
/** Progress may still come for a request that was given up, so its token does not go on the wire again soon. */
const RESTING = 1000;

interface Claim {
  /** The caller's token, under which its progress is shown. */
  chosen: unknown;
  notify(notification: McpNotification): void;
}

/** Keeps the progress of calls apart, whatever tokens their callers choose. */
export class ProgressTokens {
  /** By the token as text, since some servers echo a number so. */
  #claims: Map<string, Claim> | undefined;
  #resting: Recent<string, true> | undefined;

  /** For a token that is chosen, or outlasts its request. It goes out as chosen unless it could be mistaken. */
  claim(claim: Claim, requestId: number, lifetime: Subscription): unknown {
    const claims = this.#claims ?? new Map();
    const resting = this.#resting ?? new Recent(RESTING);
    this.#claims = claims;
    this.#resting = resting;
    const { chosen } = claim;
    const isUsable = typeof chosen === 'string' || typeof chosen === 'number';
    const isFree = isUsable && !claims.has(String(chosen)) && !resting.has(String(chosen));
    const token = isFree && requestIdOf(chosen) === undefined ? chosen : tokenFor(requestId);
    const key = String(token);
    claims.set(key, claim);
    lifetime.add(() => {
      claims.delete(key);
      resting.set(key, true);
    });
    return token;
  }

  find(token: unknown): Claim | undefined {
    return typeof token === 'object' ? undefined : this.#claims?.get(String(token));
  }
}

export function tokenFor(requestId: number): number {
  return OWN + requestId;
}

export function requestIdOf(token: unknown): number | undefined {
  const id = typeof token === 'object' ? NaN : Number(token) - OWN;
  const isShared = id > SHARED_IDS.first && id < SHARED_IDS.first + SHARED_IDS.count + 2 * OWN;
  return (id > 0 && id < 2 * OWN) || isShared ? id : undefined;
}

export function progressIn({ method, params }: McpNotification): Progress | undefined {
  if (method !== 'notifications/progress' || !params) return undefined;
  const step: Progress = { progress: Number(params.progress) || 0 };
  if (params.total != null && Number.isFinite(Number(params.total))) step.total = Number(params.total);
  if (typeof params.message === 'string') step.message = params.message;
  return step;
}
