import { backoffDelay } from '../../platform/backoff.js';
import { isDenied, isQuickFault, shows, type McpError } from '../../protocol/errors.js';
import type { Settings } from '../settings.js';

/** A connection that lasted this long clears the count of attempts; a flapping one does not. */
const STABLE_AFTER = 10_000;
/** Without `maxAttempts`, the client gives up after so many, and then rests. */
const USUAL_ATTEMPTS = 30;
/** How long a first connection keeps knocking at a server that is not there yet. */
const STARTING_PATIENCE = 1500;
const STARTING_RETRY_AFTERS = 3;
/** While a request waits, the server is tried at least this often. */
const PAUSE_WHILE_WANTED = 1000;
const SHORTEST_REST = 1000;
/** A reconnect gets a request's time, or a few times what the last one took. It doubles after each that stays silent. */
const PATIENCE = { atFirst: 10_000, timesTheLast: 3 };

/** The pause before the next try. It is cut short to `soonest` if a request waits. */
export interface Pause {
  attempt: number;
  delay: number;
  soonest: number;
}

/**
 * Decides whether and when a server is tried again. Tries come in rounds, with short pauses, for which requests wait.
 * When a round has failed, the client has given up; after a rest it may begin another for those who watch.
 */
export class Attempts {
  /** A connection was lost, so the server is known to be able to work. */
  isRecovering = false;
  /** The further tries since the last stable connection, which `maxAttempts` limits. */
  #count = 0;
  #inRound = 0;
  #failedRounds = 0;
  #since = 0;
  #tryBegan = 0;
  #patience = Infinity;

  constructor(private readonly settings: Settings) {}

  /** A round that follows a rest goes on counting towards a limit that the user has set. */
  beginRound(followsRest = false): void {
    if (!followsRest) this.#failedRounds = 0;
    if (!followsRest || this.settings.reconnect.maxAttempts === undefined) this.#count = 0;
    this.isRecovering = false;
    this.#inRound = 0;
    this.#since = Date.now();
    this.#patience = Infinity;
  }

  /** Returns how long this try may take. */
  beginTry(): number {
    this.#tryBegan = Date.now();
    return Math.min(this.#patience, this.settings.initializationTimeout);
  }

  succeed(): void {
    if (!this.isRecovering) this.#count = 0;
    this.isRecovering = true;
    this.#failedRounds = 0;
    this.#since = Date.now();
    const took = this.#since - this.#tryBegan;
    this.#patience = Math.max(Math.min(this.settings.requestTimeout, PATIENCE.atFirst), took * PATIENCE.timesTheLast);
  }

  /** `undefined` ends the round. `wasConnected` says that `cause` ended a connection, and not a try at one. */
  pauseAfter(cause: McpError, wasConnected: boolean): Pause | undefined {
    const { reconnect } = this.settings;
    const elapsed = Date.now() - this.#since;
    if (wasConnected && elapsed >= STABLE_AFTER) this.#count = 0;
    const mayHelp = this.isRecovering ? wasConnected || !isRefusal(cause) : this.#mayStartYet(cause, elapsed);
    if (!mayHelp || this.#count >= (reconnect.maxAttempts ?? USUAL_ATTEMPTS)) return undefined;
    if (cause.kind === 'timeout') this.#patience *= 2;

    const least = cause.retryAfter ?? 0;
    // A server that only dropped the session is there, and need not be waited for.
    const isThere = wasConnected && cause.delivery === 'rejected' && this.#count === 0;
    this.#count++;
    const pauses = this.isRecovering ? this.#count : ++this.#inRound;
    const delay = isThere ? least : backoffDelay(reconnect, pauses, cause);
    const soonest = Math.max(least, Math.min(delay, PAUSE_WHILE_WANTED));
    return { attempt: this.isRecovering ? pauses : pauses + 1, delay, soonest };
  }

  /** How long to rest after a failed round, if another can help. A hub goes on even with a server that never worked. */
  restAfter(cause: McpError, hasEverConnected: boolean): number | undefined {
    const { maxAttempts, maxDelay, firstRest } = this.settings.reconnect;
    if (isRefusal(cause) || (cause.kind === 'config' && !cause.transient)) return undefined;
    if (firstRest === undefined)
      return hasEverConnected && maxAttempts === undefined ? Math.max(maxDelay, SHORTEST_REST) : undefined;
    if (this.#count++ >= (maxAttempts ?? Infinity)) return undefined;
    return backoffDelay({ initialDelay: firstRest, maxDelay }, ++this.#failedRounds, cause);
  }

  /** A first connection is tried again only for a server that is not listening yet, or says that it is busy. */
  #mayStartYet(cause: McpError, elapsed: number): boolean {
    const { reconnect, initializationTimeout } = this.settings;
    const { retryAfter } = cause;
    if (!isQuickFault(cause) || shows(cause, 'exited')) return false;
    if (this.#inRound === 0 && shows(cause, 'stale-socket')) return true;
    if (retryAfter === undefined) return elapsed + backoffDelay(reconnect, this.#inRound + 1) / 2 < STARTING_PATIENCE;
    return this.#inRound < STARTING_RETRY_AFTERS && elapsed + retryAfter < initializationTimeout;
  }
}

/** Whether trying again cannot help. */
function isRefusal(error: McpError): boolean {
  return isDenied(error) || error.kind === 'unsupported';
}
