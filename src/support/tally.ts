import { filter, Observable, take } from 'rxjs';
import { Broadcast } from './broadcast.js';

/** Counts things that are under way, for those who wait until there are none. */
export class Tally {
  readonly #isZero = new Broadcast(true);
  #count = 0;

  /** Now, then after each change. */
  get isZero$(): Observable<boolean> {
    return this.#isZero.latest$;
  }

  /** Emits as soon as there are none. */
  get emptied$(): Observable<unknown> {
    return this.isZero$.pipe(filter(Boolean), take(1));
  }

  /** Counts for as long as it is subscribed to. */
  get hold$(): Observable<never> {
    return new Observable(() => {
      this.add();
      return () => this.remove();
    });
  }

  add(): void {
    if (this.#count++ === 0) this.#isZero.next(false);
  }

  remove(): void {
    if (--this.#count === 0) this.#isZero.next(true);
  }
}
