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
  /** At most one of these two has entries. */
  const buffer: T[] = [];
  const readers: ((result: IteratorResult<T> | Promise<IteratorResult<T>>) => void)[] = [];
  const stop = new Subject<void>();
  /** Once it has ended: the error, if there is one that no reader has had. */
  let errors: unknown[] | undefined;

  const next = () =>
    new Promise<IteratorResult<T>>((resolve, reject) => {
      if (buffer.length > 0) resolve({ done: false, value: buffer.shift() as T });
      else if (!errors) readers.push(resolve);
      else if (errors.length > 0) reject(errors.pop());
      else resolve({ done: true, value: undefined });
    });

  function end(...thrown: unknown[]): void {
    errors = thrown;
    stop.next();
    for (const reader of readers.splice(0)) reader(next());
  }

  source.pipe(takeUntil(stop)).subscribe({
    next(value) {
      const reader = readers.shift();
      if (reader) reader({ done: false, value });
      else if (buffer.length >= bufferSize && overflow === 'error') end(fellBehind(bufferSize));
      else if (buffer.push(value) > bufferSize) buffer.shift();
    },
    error: end,
    complete: () => errors ?? end(),
  });

  return {
    next,
    return() {
      buffer.length = 0;
      end();
      return next();
    },
  };
}
