import { makeRound, watchInvocation } from './vigil.js';

/** A client or a hub. Its work that was cut off rests until somebody uses it, so one that nobody uses is let go. */
export class Owner {
  readonly #attendants = new Set<unknown>();
  readonly #resting = new Set<() => void>();

  get isAttended(): boolean {
    return this.#attendants.size > 0;
  }

  /** Starts the resting work in the present invocation. Returns the way to leave. */
  attend(): () => void {
    const leave = () => {
      this.#attendants.delete(leave);
      stopWatching();
    };
    const stopWatching = watchInvocation(leave);
    this.#attendants.add(leave);
    for (const work of [...this.#resting]) if (this.#resting.delete(work)) work();
    // An invocation may be over before its first beat.
    queueMicrotask(makeRound);
    return leave;
  }

  /** Returns the way to take `work` back. */
  onceAttended(work: () => void): () => void {
    this.#resting.add(work);
    return () => this.#resting.delete(work);
  }
}
