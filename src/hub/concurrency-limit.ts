import { Observable } from 'rxjs';

/** Lets a limited number of calls run at once, in the order in which they came. */
export class ConcurrencyLimit {
  private limit = Infinity;
  private running = 0;
  private readonly waiting = new Set<() => void>();

  /** Emits when it is the subscriber's turn. The place is held until it unsubscribes. */
  readonly turn$ = new Observable<void>((subscriber) => {
    const admit = () => subscriber.next();
    subscriber.add(() => {
      if (this.waiting.delete(admit)) return;
      this.running--;
      // Later, so that the cancellation of this call goes out before the next call does.
      if (this.waiting.size > 0) queueMicrotask(() => this.advance());
    });
    this.waiting.add(admit);
    this.advance();
  });

  setLimit(limit = Infinity): void {
    this.limit = limit;
    this.advance();
  }

  private advance(): void {
    for (const admit of this.waiting) {
      if (this.running + 1 > this.limit) return;
      this.waiting.delete(admit);
      this.running++;
      admit();
    }
  }
}
