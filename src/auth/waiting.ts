import { firstValueFrom, Subject, takeUntil, type Observable } from 'rxjs';
import { finallyOrCutOff } from '../platform/invocations.js';
import { McpError } from '../protocol/errors.js';
import { fromAwaitable, onAbort, type Awaitable } from '../support/awaitable.js';
import { excerpt, messageOf, noop, remembered } from '../support/objects.js';

export function abandoned(): McpError {
  return new McpError('closed', 'Authorization was given up, because the request or the client was closed.', {
    delivery: 'not-sent',
  });
}

/** Stops waiting when `signal` aborts. The work itself goes on. */
export function unlessAborted<T>(work: Promise<T>, signal?: AbortSignal): Promise<T> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    const leave = () => reject(abandoned());
    if (signal.aborted) leave();
    void work.then(resolve, reject).finally(signal.aborted ? noop : onAbort(signal, leave));
  });
}

/** The first value of a stream. It stops listening when `signal` aborts. */
export function firstUnlessAborted<T>(source$: Observable<T>, signal: AbortSignal): Promise<T> {
  const over$ = new Subject<void>();
  return unlessAborted(firstValueFrom(source$.pipe(takeUntil(over$))), signal).finally(() => over$.next());
}

/** The end of the queue for each key of each scope. */
const queues = new WeakMap<object, Map<string, Promise<unknown>>>();

/** Runs `work` once all that came before it with the same scope and key has ended. */
export function inTurn<T>(scope: object, key: string, work: () => Promise<T>, signal?: AbortSignal): Promise<T> {
  const queue = remembered(queues, scope, () => new Map<string, Promise<unknown>>());
  const before = queue.get(key) ?? Promise.resolve();
  const result = unlessAborted(before, signal).then(work);
  const over = before.then(() => result).catch(noop);
  const turn: Promise<unknown> = finallyOrCutOff(over, () => queue.get(key) === turn && queue.delete(key));
  queue.set(key, turn);
  return result;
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
