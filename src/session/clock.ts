import { Observable } from 'rxjs';
import { runningTime, setBackgroundTimeout, type Timer } from '../platform/timers.js';
import { timeoutError } from '../protocol/errors.js';

/** A caller's time. It stands still while the caller waits for a person: to answer an elicitation, or to log in. */
export class Clock {
  #pauses = 0;
  #requestsAtServer = 0;
  #elapsed = 0;
  #since = 0;

  /** `logins` is a clock that stands still during any login. */
  constructor(private logins?: Clock) {}

  now(): number {
    return this.#elapsed + (this.#pauses > 0 ? 0 : this.#source() - this.#since);
  }

  /** For a hub's call, once its client is known. */
  follow(logins: Clock): void {
    if (logins !== this.logins) this.#change(() => (this.logins = logins));
  }

  /** Returns the way to resume, to be called once. */
  pause(): () => void {
    this.#change(() => this.#pauses++);
    return () => this.#change(() => this.#pauses--);
  }

  /** For a request that the server has: it waits for nobody's login. Returns the way to undo this, to be called once. */
  ignoreLogins(): () => void {
    this.#change(() => this.#requestsAtServer++);
    return () => this.#change(() => this.#requestsAtServer--);
  }

  /** Fails once `duration` has passed on this clock. */
  expiry(duration: number, error = () => timeoutError(duration)): Observable<never> {
    return new Observable((subscriber) => new Deadline(this, duration, () => subscriber.error(error())));
  }

  #change(change: () => void): void {
    this.#elapsed = this.now();
    change();
    this.#since = this.#source();
  }

  #source(): number {
    return this.logins && this.#requestsAtServer === 0 ? this.logins.now() : runningTime();
  }
}

/** How often a deadline that is almost due looks whether its clock runs again. */
const SHORTEST_RECHECK = 5;
/** After the process was suspended or blocked, timers fire before waiting input is read. */
export const SECOND_LOOK = 50;

/** A timeout on a `Clock`. Its timer only checks and re-arms, so pausing and extending cost nothing. */
export class Deadline {
  #due = 0;
  #timer: Timer | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly duration: number,
    private readonly onExpiry: () => void,
  ) {
    if (duration === Infinity) return;
    this.extend();
    this.#checkIn(duration);
  }

  /** Starts the full duration again. */
  extend(): void {
    this.#due = this.clock.now() + this.duration;
  }

  unsubscribe(): void {
    clearTimeout(this.#timer);
  }

  #checkIn(delay: number, mayLookAgain = true): void {
    this.#timer = setBackgroundTimeout(() => {
      const remaining = this.#due - this.clock.now();
      if (remaining > 0) this.#checkIn(Math.max(remaining, SHORTEST_RECHECK));
      else if (remaining < -SECOND_LOOK && mayLookAgain) this.#checkIn(SECOND_LOOK, false);
      else this.onExpiry();
    }, delay);
  }
}
