import { firstValueFrom, map, merge, Observable, type ObservableInput } from 'rxjs';
import { finallyOrCutOff } from '../platform/invocations.js';
import { timer } from '../platform/timers.js';
import { McpError, unsent, type McpErrorDetails } from '../protocol/errors.js';
import { fromAwaitable, onAbort, type Awaitable } from '../support/awaitable.js';
import { excerpt, messageOf, noop, raise, remembered } from '../support/objects.js';

export function authError(message: string, details?: McpErrorDetails): McpError {
  return new McpError('auth', message, details);
}

export function abandoned(): McpError {
  return unsent('closed', 'Authorization was given up, because the request or the client was closed.');
}

/** The outcome of a promise, or the first value of a stream. It stops waiting when `signal` aborts; a promise's work goes on. */
export function unlessAborted<T>(work: ObservableInput<T>, signal?: AbortSignal): Promise<T> {
  const aborted$ = new Observable<never>((subscriber) => {
    const leave = () => subscriber.error(abandoned());
    if (signal?.aborted) leave();
    return signal && onAbort(signal, leave);
  });
  return firstValueFrom(merge(work, aborted$));
}

export function failAfter(delay: number, error: () => Error): Observable<never> {
  return timer(delay).pipe(map(() => raise(error())));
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
    throw authError(`The ${name} function failed: ${excerpt(messageOf(cause))}`, {
      cause,
      delivery: 'not-sent',
      transient: cause instanceof McpError && cause.transient,
    });
  }
}
