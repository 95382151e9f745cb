import { setBackgroundTimeout, type Timer } from '../support/timers.js';

/** Time that stands still while a user's handler runs or a person logs in. It also stops when its parent does. */
export class Clock {
  private pauses = 0;
  private pausedAt = 0;
  private lost = 0;

  constructor(private readonly parent?: Clock) {}

  now(): number {
    return (this.pauses > 0 ? this.pausedAt : this.source()) - this.lost;
  }

  /** Returns the way to resume, to be called once. */
  pause(): () => void {
    if (this.pauses++ === 0) this.pausedAt = this.source();
    return () => {
      if (--this.pauses === 0) this.lost += this.source() - this.pausedAt;
    };
  }

  private source(): number {
    return this.parent ? this.parent.now() : performance.now();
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
    readonly duration: number,
    private readonly onExpiry: () => void,
  ) {}

  /** Starts the full duration, or starts it again. */
  start(): this {
    if (this.duration === Infinity) return this;
    this.due = this.clock.now() + this.duration;
    this.timer ??= setBackgroundTimeout(() => this.check(), this.duration);
    return this;
  }

  stop(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
  }

  private check(mayLookAgain = true): void {
    const remaining = this.due - this.clock.now();
    if (remaining < -SECOND_LOOK && mayLookAgain) {
      this.timer = setBackgroundTimeout(() => this.check(false), SECOND_LOOK);
      return;
    }
    this.timer =
      remaining > 0 ? setBackgroundTimeout(() => this.check(), Math.max(remaining, SHORTEST_RECHECK)) : undefined;
    if (remaining <= 0) this.onExpiry();
  }
}
