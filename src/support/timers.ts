import { Observable } from 'rxjs';
import { noop } from './objects.js';

export type Timer = ReturnType<typeof setTimeout>;

/** A longer delay overflows, and the timer fires at once. */
export const LONGEST_DELAY = 2 ** 31 - 1;

/** Node's timers are objects with these methods; a browser's are numbers. */
interface Referable {
  ref?(): unknown;
  unref?(): unknown;
}

/** A timer that does not keep the process alive. */
export function setBackgroundTimeout(callback: () => void, delay: number): Timer {
  const timer = setTimeout(callback, Math.min(delay, LONGEST_DELAY));
  (timer as Referable).unref?.();
  return timer;
}

/** Emits once after `delay` and completes, without keeping the process alive. */
export function after(delay: number): Observable<void> {
  return new Observable((subscriber) => {
    const timer = setBackgroundTimeout(() => {
      subscriber.next();
      subscriber.complete();
    }, delay);
    return () => clearTimeout(timer);
  });
}

/** Keeps the process alive while anything holds it. */
export class KeepAlive {
  private holders = 0;
  private timer: Timer | undefined;
  private disposed = false;

  hold(): void {
    if (this.holders++ > 0 || this.disposed) return;
    this.timer ??= setInterval(noop, LONGEST_DELAY);
    (this.timer as Referable).ref?.();
  }

  release(): void {
    if (--this.holders === 0) (this.timer as Referable | undefined)?.unref?.();
  }

  dispose(): void {
    this.disposed = true;
    clearInterval(this.timer);
    this.timer = undefined;
  }
}
