import { defer, isObservable, type Observable } from 'rxjs';
import { of } from './operators.js';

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
