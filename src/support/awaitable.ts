import { defer, first, isObservable, Observable, of, tap } from 'rxjs';
import { remembered } from './objects.js';

/** What a user's handler may return. */
export type Awaitable<T> = T | PromiseLike<T> | Observable<T>;

/** Runs `produce` on subscription. Unlike `from`, it takes an array or a string as one value. */
export function fromAwaitable<T>(produce: () => Awaitable<T>): Observable<T> {
  return defer(() => {
    const value = produce();
    if (isObservable(value)) return value as Observable<T>;
    const isPromise = typeof (value as PromiseLike<T> | undefined)?.then === 'function';
    return isPromise ? (value as PromiseLike<T>) : of(value as T);
  });
}

/** A handler's first value, or `undefined` if it gives none. Its signal aborts if the subscriber leaves before that. */
export function runHandler<T>(handler: (signal: AbortSignal) => Awaitable<T>): Observable<T | undefined> {
  return new Observable((subscriber) => {
    const controller = new AbortController();
    let isSettled = false;
    const settle = () => {
      isSettled = true;
    };
    subscriber.add(() => isSettled || controller.abort());
    return fromAwaitable(() => handler(controller.signal))
      .pipe(first(null, undefined), tap({ next: settle, error: settle }))
      .subscribe(subscriber);
  });
}

interface Audience {
  listeners: Set<() => void>;
  dispatch(): void;
}

const audiences = new WeakMap<AbortSignal, Audience>();

/**
 * Calls `listener` when `signal` aborts, and returns the way to stop listening.
 * All callers share one real listener, because Node prints a warning from the eleventh on.
 */
export function onAbort(signal: AbortSignal, listener: () => void): () => void {
  const { listeners, dispatch } = remembered(audiences, signal, newAudience);
  listeners.add(listener);
  signal.addEventListener('abort', dispatch);
  return () => {
    listeners.delete(listener);
    if (listeners.size === 0) signal.removeEventListener('abort', dispatch);
  };
}

/** Each signal has a `dispatch` of its own, because workerd does not call a listener with the signal as `this`. */
function newAudience(): Audience {
  const listeners = new Set<() => void>();
  return { listeners, dispatch: () => [...listeners].forEach((listener) => listener()) };
}
