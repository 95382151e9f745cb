// The build for workerd puts these in the place of the globals of the same names, which only one invocation may touch.
import { AsyncContext } from '../async-context.workerd.js';
import { isInInvocation, isTakingOver, takingOver, watchTimer } from './vigil.js';

/** It can be set while a module loads and cleared from anywhere, and fires late if its invocation has ended. */
class Timer {
  #isSet = true;
  #native: ReturnType<typeof globalThis.setTimeout> | undefined;
  #stopWatching: (() => void) | undefined;

  static once(callback: () => void, delay = 0): Timer {
    const timer = new Timer();
    const context = new AsyncContext();
    const fire = () => {
      if (!timer.#isSet) return;
      timer.clear();
      callback();
    };
    timer.#stopWatching = watchTimer(delay, () => context.run(fire));
    // One timer leads to the next, as in a heartbeat, and all that follow a takeover are part of it.
    const fireHere = isTakingOver() ? () => takingOver(fire) : fire;
    if (isInInvocation()) timer.#native = globalThis.setTimeout(fireHere, delay);
    return timer;
  }

  /** Nothing takes this kind over, since it would never end. */
  static repeating(callback: () => void, delay: number): Timer {
    const timer = new Timer();
    if (isInInvocation()) timer.#native = globalThis.setInterval(() => timer.#isSet && callback(), delay);
    return timer;
  }

  clear(): void {
    this.#isSet = false;
    this.#stopWatching?.();
    if (this.#native !== undefined) globalThis.clearTimeout(this.#native);
  }
}

export const setTimeout = Timer.once;
export const setInterval = Timer.repeating;
export const clearTimeout = (timer: Timer | undefined): void => timer?.clear();
export const clearInterval = clearTimeout;

/** Its signal is a real one, for `fetch`, but any invocation may read and abort it. */
export class AbortController {
  readonly #native = new globalThis.AbortController();
  readonly signal = Object.defineProperty(this.#native.signal, 'aborted', { get: () => this.#isAborted });
  #isAborted = false;
  #abortAtHome!: () => void;

  constructor() {
    void new Promise<void>((resolve) => (this.#abortAtHome = resolve)).then(() => this.#native.abort());
  }

  abort(): void {
    if (this.#isAborted) return;
    this.#isAborted = true;
    try {
      this.#native.abort();
    } catch {
      // Its own invocation may have ended, so the listeners are told from here.
      this.signal.dispatchEvent(new Event('abort'));
      // What is given up in a takeover has no invocation left, and workerd would log a warning.
      if (!isTakingOver()) this.#abortAtHome();
    }
  }
}
