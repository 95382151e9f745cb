import type { Observer } from 'rxjs';
import { fellBehind, type BufferOptions } from '../../client/to-async-iterable.js';
import { setBackgroundTimeout, type Timer } from '../../platform/timers.js';
import type { Outcome } from '../messages.js';
import { outcomeOf, packError } from '../packing.js';

/** A few large values fill a buffer as surely as many small ones. */
const MOST_CHARACTERS = 64 * 2 ** 20;

interface Reader {
  reply(outcome: Outcome): void;
  timer?: Timer;
}

/** Holds a stream's values until the calling thread reads them. */
export class StreamBuffer implements Observer<unknown> {
  private readonly values: Outcome[] = [];
  /** More than one, if a callback reads the iterator that its thread is blocked on. */
  private readonly readers = new Set<Reader>();
  private characters = 0;
  private dropped = 0;
  private ending: Outcome | undefined;

  constructor(private readonly buffering: Required<BufferOptions>) {}

  next(value: unknown): void {
    if (this.ending) return;
    while (this.values.length >= this.buffering.bufferSize || this.characters > MOST_CHARACTERS) {
      if (this.buffering.overflow === 'error') return this.error(fellBehind(this.values.length));
      this.take();
      this.dropped++;
    }
    const outcome = outcomeOf(() => value);
    this.values.push(outcome);
    this.characters += outcome.value?.length ?? 0;
    this.serve();
  }

  error(error: unknown): void {
    this.ending ??= { error: packError(error) };
    this.serve();
  }

  complete(): void {
    this.ending ??= { gap: 'end' };
    this.serve();
  }

  read(timeout: number, reply: Reader['reply']): void {
    const reader: Reader = { reply };
    this.readers.add(reader);
    this.serve();
    if (!this.readers.has(reader) || timeout === Infinity) return;
    reader.timer = setBackgroundTimeout(() => this.answer(reader, { gap: 'timeout' }), timeout);
  }

  private serve(): void {
    for (const reader of this.readers) {
      const outcome = this.take() ?? this.ending;
      if (outcome) this.answer(reader, outcome);
    }
  }

  private take(): Outcome | undefined {
    const outcome = this.values.shift();
    this.characters -= outcome?.value?.length ?? 0;
    return outcome;
  }

  private answer(reader: Reader, outcome: Outcome): void {
    clearTimeout(reader.timer);
    this.readers.delete(reader);
    reader.reply({ ...outcome, dropped: this.dropped });
  }
}
