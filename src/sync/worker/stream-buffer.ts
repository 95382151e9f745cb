import { first, map, NEVER, race, startWith, Subject, type Observable } from 'rxjs';
import { fellBehind, type BufferOptions } from '../../client/to-async-iterable.js';
import { after } from '../../platform/timers.js';
import { failureOf, outcomeOf, type Outcome } from '../messages.js';

/** A few large values fill a buffer as surely as many small ones. */
const MOST_CHARACTERS = 64 * 2 ** 20;

/** Observes a stream, and holds its values until the calling thread reads them. */
export class StreamBuffer {
  private readonly values: Outcome[] = [];
  private readonly changes = new Subject<void>();
  private characters = 0;
  private dropped = 0;
  private ending?: Outcome;

  constructor(private readonly buffering: Required<BufferOptions>) {}

  next(value: unknown): void {
    if (this.ending) return;
    while (this.values.length >= this.buffering.bufferSize || this.characters > MOST_CHARACTERS) {
      if (this.buffering.overflow === 'error') return this.error(fellBehind(this.values.length));
      this.take();
      this.dropped++;
    }
    const outcome = outcomeOf(value);
    this.values.push(outcome);
    this.characters += outcome.value?.length ?? 0;
    this.changes.next();
  }

  error(error: unknown): void {
    this.complete(failureOf(error));
  }

  complete(ending: Outcome = { isEnd: true }): void {
    this.ending ??= ending;
    this.changes.next();
  }

  /** Emits the next value or the ending, or an empty outcome after `timeout`. */
  read(timeout: number): Observable<Outcome> {
    const next$ = this.changes.pipe(
      startWith(undefined),
      map(() => this.take() ?? this.ending),
      first(Boolean),
    );
    return race(next$, timeout === Infinity ? NEVER : after(timeout)).pipe(
      map((outcome) => ({ ...outcome, dropped: this.dropped })),
    );
  }

  private take(): Outcome | undefined {
    const outcome = this.values.shift();
    this.characters -= outcome?.value?.length ?? 0;
    return outcome;
  }
}
