import { map, merge, Observable, type Subscriber } from 'rxjs';
import { after } from '../platform/timers.js';
import { McpError } from '../protocol/errors.js';
import type { Call } from './call.js';

/** As gRPC's retry throttling: ten tokens, of which each success brings back a tenth. */
const TOKENS = 10;
const EARNED_BY_SUCCESS = 0.1;
/** A client with few calls must not stay without retries after an outage. */
const EARNED_PER_MS = 0.001;
/** After this a call may find out whether a longer `Retry-After` still holds. */
const LONGEST_HOLD = 10 * 60_000;

/**
 * Spares a server that is in trouble, for one user. Each retry takes a token, and gives it back unless it fails too.
 * So a brief fault costs no call, and a lasting one costs the server ten more requests.
 */
export class Throttle {
  #spent = 0;
  #countedAt = performance.now();
  readonly #retrying = new Set<Call>();
  readonly #waiting = new Map<Subscriber<boolean>, { call: Call; tokens: number }>();
  #heldUntil = 0;
  #status: number | undefined;

  /** What is left of the last `Retry-After`, in ms. */
  get heldFor(): number {
    return Math.max(0, Math.ceil(this.#heldUntil - performance.now()));
  }

  hold({ retryAfter = 0, status }: McpError): void {
    if (retryAfter <= this.heldFor) return;
    this.#heldUntil = performance.now() + Math.min(retryAfter, LONGEST_HOLD);
    this.#status = status;
  }

  /** Resolves once a new request may go. Rejects if that is more than `patience` away. */
  async awaitRelease({ caller }: Call, patience: number): Promise<void> {
    const { heldFor: retryAfter } = this;
    if (retryAfter <= patience) return caller.wait(after(retryAfter));
    const details = { status: this.#status, retryAfter, transient: true, delivery: 'not-sent' } as const;
    throw new McpError('transport', `it was not sent, as the server's Retry-After has ${retryAfter} ms to go`, details);
  }

  /** Without a token it waits, for `patience` at most, to see whether the retries under way give any back. */
  mayRetry(call: Call, mostRetries: number, patience: number): Promise<boolean> {
    const turn$ = new Observable<boolean>((subscriber) => {
      // A call alone always gets the tries that its policy promises.
      this.#waiting.set(subscriber, { call, tokens: Math.max(TOKENS, mostRetries) });
      subscriber.add(() => this.#waiting.delete(subscriber));
      this.#handOut();
    });
    return call.caller.wait(merge(turn$, after(patience).pipe(map(() => false))));
  }

  endTry(call: Call, outcome: 'succeeded' | 'failed' | 'other'): void {
    const isRepaid = this.#retrying.delete(call) && outcome !== 'failed';
    this.#earn(Number(isRepaid) + (outcome === 'succeeded' ? EARNED_BY_SUCCESS : 0));
    this.#handOut();
  }

  #handOut(): void {
    const now = performance.now();
    this.#earn((now - this.#countedAt) * EARNED_PER_MS);
    this.#countedAt = now;
    for (const [subscriber, { call, tokens }] of this.#waiting) {
      const hasToken = this.#spent + 1 <= tokens;
      if (!hasToken && this.#retrying.size > 0) return;
      if (hasToken) this.#lend(call);
      subscriber.next(hasToken);
    }
  }

  #lend(call: Call): void {
    this.#spent++;
    this.#retrying.add(call);
    call.caller.add(() => this.endTry(call, 'other'));
  }

  #earn(tokens: number): void {
    this.#spent = Math.max(0, this.#spent - tokens);
  }
}
