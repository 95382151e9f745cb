import {
  asyncScheduler,
  catchError,
  concat,
  defer,
  first,
  ignoreElements,
  map,
  of,
  race,
  repeat,
  switchMap,
  type Observable,
} from 'rxjs';
import { backoffDelay } from '../../platform/backoff.js';
import { after } from '../../platform/timers.js';
import { isDenied, isQuickFault, shows, type McpError } from '../../protocol/errors.js';
import { raise } from '../../support/objects.js';
import type { Settings } from '../settings.js';

/** A connection that lasted this long clears the count of attempts; a flapping one does not. */
const STABLE_AFTER = 10_000;
/** How long a first connection keeps knocking at a server that is not there yet. */
const STARTING_PATIENCE = 1500;
const STARTING_RETRY_AFTERS = 3;
/** While a request waits, the server is tried at least this often. */
const PAUSE_WHILE_WANTED = 1000;
/** A reconnect gets a request's time, or a few times what the last one took. It doubles after each that stays silent. */
const PATIENCE = { atFirst: 10_000, timesTheLast: 3 };

type Rules = Pick<Settings, 'reconnect' | 'requestTimeout' | 'initializationTimeout'>;

/** The pause before the next try. It is cut short to `soonest` if a request waits. */
export interface Pause {
  attempt: number;
  delay: number;
  soonest: number;
  cause: McpError;
  /** Whether `cause` ended a connection, rather than a try at one. */
  wasConnected: boolean;
  /** The connection was only taken from a saved state, so the next try is the first. */
  startsOver?: boolean;
}

/** Emits each connection that `open` gives, and each pause between tries. It fails when the client gives up. */
export function keepConnected<Opened extends { ended$: Observable<McpError>; isUnconfirmed?: boolean }>(
  open: (patience: number) => Observable<Opened>,
  isWanted$: Observable<boolean>,
  rules: Rules,
): Observable<{ connection: Opened } | { pause: Pause }> {
  const sitOut = ({ delay, soonest }: Pause) =>
    race(
      after(delay),
      after(soonest).pipe(
        switchMap(() => isWanted$),
        first(Boolean),
      ),
    ).pipe(ignoreElements());

  return defer(() => {
    let attempts = new Attempts(rules);
    let latest: Opened | undefined;
    return defer(() => open(attempts.begin())).pipe(
      switchMap((connection) => {
        latest = connection;
        attempts.succeed();
        return concat(of({ connection }), connection.ended$.pipe(map(raise)));
      }),
      catchError((cause: McpError) => {
        const startsOver = latest?.isUnconfirmed;
        latest = undefined;
        if (startsOver) attempts = new Attempts(rules);
        const pause = startsOver
          ? { attempt: 1, delay: 0, soonest: 0, cause, wasConnected: true, startsOver }
          : attempts.pauseAfter(cause);
        if (!pause) throw cause;
        return concat(of({ pause }), sitOut(pause));
      }),
      repeat(),
    );
  });
}

/** Whether trying again cannot help. */
export function isRefusal(error: McpError): boolean {
  return isDenied(error) || error.kind === 'unsupported';
}

/** Counts the tries, and decides whether and when there is another. */
class Attempts {
  #phase: 'starting' | 'connected' | 'recovering' = 'starting';
  #count = 1;
  #phaseBegan = asyncScheduler.now();
  #tryBegan = 0;
  #patience: number;

  constructor(private readonly rules: Rules) {
    this.#patience = rules.initializationTimeout;
  }

  /** Returns how long this try may take. */
  begin(): number {
    this.#tryBegan = asyncScheduler.now();
    return Math.min(this.#patience, this.rules.initializationTimeout);
  }

  succeed(): void {
    if (this.#phase === 'starting') this.#count = 0;
    this.#phase = 'connected';
    this.#phaseBegan = asyncScheduler.now();
    const took = this.#phaseBegan - this.#tryBegan;
    this.#patience = Math.max(Math.min(this.rules.requestTimeout, PATIENCE.atFirst), took * PATIENCE.timesTheLast);
  }

  pauseAfter(cause: McpError): Pause | undefined {
    const { reconnect } = this.rules;
    const elapsed = asyncScheduler.now() - this.#phaseBegan;
    const wasConnected = this.#phase === 'connected';
    if (wasConnected) {
      if (elapsed >= STABLE_AFTER) this.#count = 0;
      this.#phase = 'recovering';
    } else if (this.#phase === 'starting' ? !this.#mayStartYet(cause, elapsed) : isRefusal(cause)) return undefined;
    if (this.#count >= reconnect.maxAttempts) return undefined;
    if (cause.kind === 'timeout') this.#patience *= 2;

    const least = cause.retryAfter ?? 0;
    // A server that only dropped the session is there, and need not be waited for.
    const isThere = wasConnected && cause.delivery === 'rejected' && this.#count === 0;
    const delay = isThere
      ? least
      : backoffDelay(reconnect, this.#phase === 'starting' ? this.#count : this.#count + 1, cause);
    const soonest = Math.max(least, Math.min(delay, PAUSE_WHILE_WANTED));
    return { attempt: ++this.#count, delay, soonest, cause, wasConnected };
  }

  /** A first connection is tried again only for a server that is not listening yet, or says that it is busy. */
  #mayStartYet(cause: McpError, elapsed: number): boolean {
    const { reconnect, initializationTimeout } = this.rules;
    const { retryAfter } = cause;
    if (!isQuickFault(cause) || shows(cause, 'exited') || reconnect.mayKnockAgain?.() === false) return false;
    if (this.#count === 1 && shows(cause, 'stale-socket')) return true;
    if (retryAfter === undefined) return elapsed + backoffDelay(reconnect, this.#count) / 2 < STARTING_PATIENCE;
    return this.#count <= STARTING_RETRY_AFTERS && elapsed + retryAfter < initializationTimeout;
  }
}
