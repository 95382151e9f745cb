import { makeRound, watchInvocation } from './vigil.js';

/**
 * A client or a hub. Its work that was cut off rests until somebody uses it, so one that nobody uses is let go.
 * The work goes to the invocation that has attended longest: on a busy Worker, short ones would drop it again and again.
 */
export class Owner {
  readonly #attendants = new Set<unknown>();
  readonly #resting = new Set<() => void>();

  /** Offers the present invocation for the resting work. Returns the way to leave. */
  attend(): () => void {
    const leave = () => {
      this.#attendants.delete(leave);
      stopWatching();
    };
    const workIfEldest = () => {
      const [eldest] = this.#attendants;
      if (eldest === leave) for (const work of [...this.#resting]) if (this.#resting.delete(work)) work();
    };
    const stopWatching = watchInvocation(leave, workIfEldest);
    this.#attendants.add(leave);
    // An invocation may be over before its first beat.
    queueMicrotask(() => {
      makeRound();
      workIfEldest();
    });
    return leave;
  }

  /** Returns the way to take `work` back. */
  onceAttended(work: () => void): () => void {
    this.#resting.add(work);
    return () => this.#resting.delete(work);
  }
}
