import type { McpNotification } from '../protocol/types/index.js';
import { Recent } from '../support/recent.js';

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
  /** While there are any, every request asks for progress. */
  watchers = 0;
  /** By the token as text, since some servers echo a number so. */
  readonly #claims = new Map<string, Claim>();
  readonly #resting = new Recent<string, true>(RESTING);

  /** For a token that is chosen, or outlasts its request. It goes out as chosen unless it could be mistaken. */
  claim(claim: Claim, freshId: number): { token: unknown; release(): void } {
    const { chosen } = claim;
    const isUsable = typeof chosen === 'string' || typeof chosen === 'number';
    const isFree = isUsable && !this.#claims.has(String(chosen)) && !this.#resting.has(String(chosen));
    const token = isFree && requestIdOf(chosen) === undefined ? chosen : tokenFor(freshId);
    const key = String(token);
    this.#claims.set(key, claim);
    const release = () => {
      this.#claims.delete(key);
      this.#resting.set(key, true);
    };
    return { token, release };
  }

  find(token: unknown): Claim | undefined {
    return typeof token === 'object' ? undefined : this.#claims.get(String(token));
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
