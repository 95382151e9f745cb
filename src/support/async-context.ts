import { AsyncResource } from 'node:async_hooks';
import { Observable } from 'rxjs';

/**
 * Emits in the async context of the subscription, as `await` would resume. A value that comes from a shared connection
 * has the context of whoever opened that, and an interceptor that runs next would see another caller's span or user.
 */
export function inSubscriberContext<T>(source: Observable<T>): Observable<T> {
  return new Observable((subscriber) => {
    const caller = new AsyncResource('rx-mcp');
    return source.subscribe({
      next: (value) => caller.runInAsyncScope(() => subscriber.next(value)),
      error: (error: unknown) => caller.runInAsyncScope(() => subscriber.error(error)),
      complete: () => caller.runInAsyncScope(() => subscriber.complete()),
    });
  });
}
