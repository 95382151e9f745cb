import { Subject, type Observable, type Subscription } from 'rxjs';

/** Lets a limited number of calls run at once, in the order in which they came. */
export class ConcurrencyLimit {
  #limit = Infinity;
  #running = 0;
  readonly #waiting = new Set<Subject<void>>();

  /** Takes a place until the call ends. If the call has to wait for it, this returns what emits its turn. */
  enter(caller: Subscription): Observable<void> | undefined {
    const turn$ = this.#waiting.size > 0 || this.#running + 1 > this.#limit ? new Subject<void>() : undefined;
    if (turn$) this.#waiting.add(turn$);
    else this.#running++;
    caller.add(() => {
      if (turn$ && this.#waiting.delete(turn$)) return;
      this.#running--;
      this.#advance();
    });
    return turn$;
  }

  setLimit(limit = Infinity): void {
    this.#limit = limit;
    this.#advance();
  }

  #advance(): void {
    for (const turn$ of this.#waiting) {
      if (this.#running + 1 > this.#limit) return;
      this.#waiting.delete(turn$);
      this.#running++;
      turn$.next();
    }
  }
}
