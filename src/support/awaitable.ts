import { defer, first, isObservable, Observable, of, tap } from 'rxjs';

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
