import { runningTime } from '../platform/running-time.js';
import { setBackgroundTimeout, type Timer } from '../platform/timers.js';

/** A caller's time. It stands still while the caller waits for a person: to answer a question, or to log in. */
export class Clock {
  private pauses = 0;
  private requestsAtServer = 0;
  private elapsed = 0;
  private since = 0;

  /** `logins` is a clock that stands still during any login. */
  constructor(private readonly logins?: Clock) {}

  now(): number {
    return this.elapsed + (this.pauses > 0 ? 0 : this.source() - this.since);
  }

  /** Returns the way to resume, to be called once. */
  pause(): () => void {
    this.count('pauses', 1);
    return () => this.count('pauses', -1);
  }

  /** For a request that the server has: it waits for nobody's login. Returns the way to undo this, to be called once. */
  ignoreLogins(): () => void {
    this.count('requestsAtServer', 1);
    return () => this.count('requestsAtServer', -1);
  }

  private count(what: 'pauses' | 'requestsAtServer', change: number): void {
    this.elapsed = this.now();
    this[what] += change;
    this.since = this.source();
  }

  private source(): number {
    return this.logins && this.requestsAtServer === 0 ? this.logins.now() : runningTime();
  }
}

/** How often a deadline that is almost due looks whether its clock runs again. */
const SHORTEST_RECHECK = 5;
/** After the process was suspended or blocked, timers fire before waiting input is read. */
export const SECOND_LOOK = 50;

/** A timeout on a `Clock`. Its timer only checks and re-arms, so pausing and extending cost nothing. */
export class Deadline {
  private due = 0;
  private timer: Timer | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly duration: number,
    private readonly onExpiry: () => void,
  ) {}

  start(): this {
    if (this.duration === Infinity) return this;
    this.due = this.clock.now() + this.duration;
    this.timer ??= setBackgroundTimeout(() => this.check(), this.duration);
    return this;
  }

  /** Starts the full duration again, unless it has been stopped. */
  extend(): void {
    if (this.timer !== undefined) this.start();
  }

  /** Stops it. A `Subscription` can do that too. */
  unsubscribe(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
  }

  private check(mayLookAgain = true): void {
    const remaining = this.due - this.clock.now();
    this.timer = undefined;
    if (remaining > 0) this.timer = setBackgroundTimeout(() => this.check(), Math.max(remaining, SHORTEST_RECHECK));
    else if (remaining < -SECOND_LOOK && mayLookAgain)
      this.timer = setBackgroundTimeout(() => this.check(false), SECOND_LOOK);
    else this.onExpiry();
  }
}
