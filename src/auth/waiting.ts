import { firstValueFrom, Subject, takeUntil, type Observable } from 'rxjs';
import { McpError } from '../protocol/errors.js';
import { onAbort } from '../support/abort.js';
import { fromAwaitable, type Awaitable } from '../support/awaitable.js';
import { excerpt, messageOf, noop } from '../support/objects.js';

export function abandoned(): McpError {
  return new McpError('closed', 'Authorization was given up, because the request or the client was closed.', {
    delivery: 'not-sent',
  });
}

/** Stops waiting when `signal` aborts. The work itself goes on. */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    const leave = () => reject(abandoned());
    if (signal.aborted) leave();
    void work.then(resolve, reject).finally(signal.aborted ? noop : onAbort(signal, leave));
  });
}

/** The first value of a stream. It stops listening when `signal` aborts. */
export function firstUnlessAborted<T>(source$: Observable<T>, signal: AbortSignal | undefined): Promise<T> {
  const over$ = new Subject<void>();
  const first = new Promise<T>((resolve) => source$.pipe(takeUntil(over$)).subscribe(resolve));
  return unlessAborted(first, signal).finally(() => over$.next());
}

/** Calls a function of the application, and names it if it fails. */
export async function callOption<T>(name: string, call: () => Awaitable<T>): Promise<T> {
  try {
    return await firstValueFrom(fromAwaitable(call));
  } catch (cause) {
    throw new McpError('auth', `The ${name} function failed: ${excerpt(messageOf(cause))}`, {
      cause,
      delivery: 'not-sent',
      transient: cause instanceof McpError && cause.transient,
    });
  }
}
