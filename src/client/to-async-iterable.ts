import { Subject, takeUntil, type Observable } from 'rxjs';
import { atLeast, checkOptions, oneOf } from '../protocol/check-options.js';
import { McpError } from '../protocol/errors.js';

export interface BufferOptions {
  /** How many values may wait for the loop. Default 10,000. */
  bufferSize?: number;
  /** With a full buffer: end the loop with an error after the buffered values (the default), or drop the oldest. */
  overflow?: 'error' | 'drop-oldest';
}

export const BUFFER_RULES = { bufferSize: atLeast(1), overflow: oneOf('error', 'drop-oldest') };

export function bufferingOf({ bufferSize = 10_000, overflow = 'error' }: BufferOptions): Required<BufferOptions> {
  return { bufferSize, overflow };
}

export function fellBehind(values: number): McpError {
  const message = `the loop fell more than ${values} values behind. Raise bufferSize, or set overflow: 'drop-oldest'`;
  return new McpError('config', message);
}

/** Makes any stream fit for `for await`. Each loop subscribes when it starts, and unsubscribes when it ends. */
export function toAsyncIterable<T>(source: Observable<T>, options: BufferOptions = {}): AsyncIterable<T> {
  checkOptions(options, BUFFER_RULES);
  const buffering = bufferingOf(options);
  return { [Symbol.asyncIterator]: () => iterate(source, buffering) };
}

function iterate<T>(source: Observable<T>, { bufferSize, overflow }: Required<BufferOptions>): AsyncIterator<T> {
  const buffer: T[] = [];
  const readers: { resolve(result: IteratorResult<T>): void; reject(error: unknown): void }[] = [];
  const stop = new Subject<void>();
  let ending: { error?: unknown } | undefined;

  function serve(): void {
    while (readers.length > 0 && (buffer.length > 0 || ending)) {
      const reader = readers.shift() as (typeof readers)[number];
      if (buffer.length > 0) reader.resolve({ done: false, value: buffer.shift() as T });
      else if (ending && 'error' in ending) {
        reader.reject(ending.error);
        ending = {};
      } else reader.resolve({ done: true, value: undefined });
    }
  }

  function end(how: NonNullable<typeof ending>): void {
    ending ??= how;
    stop.next();
    serve();
  }

  source.pipe(takeUntil(stop)).subscribe({
    next(value) {
      if (buffer.length >= bufferSize && overflow === 'error') return end({ error: fellBehind(bufferSize) });
      if (buffer.push(value) > bufferSize) buffer.shift();
      serve();
    },
    error: (error: unknown) => end({ error }),
    complete: () => end({}),
  });

  return {
    next: () =>
      new Promise((resolve, reject) => {
        readers.push({ resolve, reject });
        serve();
      }),
    return() {
      buffer.length = 0;
      ending = {};
      end(ending);
      return Promise.resolve({ done: true, value: undefined });
    },
  };
}
