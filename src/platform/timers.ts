import { Observable, timer as timerOn } from 'rxjs';
import { onAbort } from '../support/awaitable.js';
import { noop } from '../support/objects.js';
import { scheduler } from './scheduler.js';

export type Timer = ReturnType<typeof setTimeout>;

/** A longer delay overflows, and the timer fires at once. */
export const LONGEST_DELAY = 2 ** 31 - 1;

/** Node's timers are objects with these methods; a browser's are numbers. */
interface Referable {
  ref?(): unknown;
  unref?(): unknown;
}

/** Keeps a timer, process or pipe from holding the process alive. One that cannot, such as Bun's stdin, lacks the method. */
export function unref(handle: unknown): void {
  (handle as Referable | undefined)?.unref?.();
}

/** A timer that does not keep the process alive. */
export function setBackgroundTimeout(callback: () => void, delay: number): Timer {
  const timer = setTimeout(callback, Math.min(delay, LONGEST_DELAY));
  unref(timer);
  return timer;
}

/** rxjs's `timer`, on the scheduler that suits the runtime. */
export function timer(delay: number): Observable<0> {
  return timerOn(delay, scheduler);
}

/** Like `timer`, but it does not keep the process alive. */
export function after(delay: number): Observable<void> {
  return new Observable((subscriber) => {
    const finish = () => {
      subscriber.next();
      subscriber.complete();
    };
    const action = scheduler.schedule(finish, Math.min(delay, LONGEST_DELAY));
    unref((action as { id?: unknown }).id);
    return action;
  });
}

/** Resolves after `delay`, or as soon as `signal` aborts. */
export function pause(delay: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal.aborted || delay === 0) return resolve();
    const finish = () => {
      clearTimeout(timer);
      stopListening();
      resolve();
    };
    const stopListening = onAbort(signal, finish);
    const timer = setBackgroundTimeout(finish, delay);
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
    if (--this.holders === 0) unref(this.timer);
  }

  dispose(): void {
    this.disposed = true;
    clearInterval(this.timer);
    this.timer = undefined;
  }
}

const LEAST_PATIENCE = 20;
/** A look at pending input costs time in proportion to its size, so a large one is waited for longer. */
const BYTES_PER_MS = 10_000;

/** Notices that input has stopped short of its terminator, which some servers never send. */
export class StallWatch {
  private timer: Timer | undefined;

  constructor(private readonly onStall: () => void) {}

  start(pendingBytes: number): void {
    this.stop();
    this.timer = setBackgroundTimeout(this.onStall, LEAST_PATIENCE + pendingBytes / BYTES_PER_MS);
  }

  stop(): void {
    if (this.timer !== undefined) clearTimeout(this.timer);
    this.timer = undefined;
  }
}

let leftOut = 0;

/** Like `performance.now()`, without the time for which this thread was made to stand still. */
export function runningTime(): number {
  return performance.now() - leftOut;
}

/** For work that blocks the thread through no fault of a server's, so that no deadline passes meanwhile. */
export function standingStill<Result>(work: () => Result): Result {
  const began = performance.now();
  try {
    return work();
  } finally {
    leftOut += performance.now() - began;
  }
}
