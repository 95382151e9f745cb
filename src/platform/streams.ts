import { map, Observable, ReplaySubject, share, type MonoTypeOperatorFunction, type Observer } from 'rxjs';
import { snapshot } from '../support/objects.js';
import { AsyncContext } from './async-context.js';
import { inOwnInvocation } from './invocations.js';

/** One subscription upstream while there are any downstream; latecomers get the last value. */
export function shareLatest<T>(): MonoTypeOperatorFunction<T> {
  return share({ connector: () => new ReplaySubject(1) });
}

export function subscribedIn<T>(context: AsyncContext, source: Observable<T>): Observable<T> {
  return new Observable((subscriber) => context.run(() => source.subscribe(subscriber)));
}

export function observerIn<T>(context: AsyncContext, observer: Observer<T>): Observer<T> {
  return {
    next: (value) => context.run(() => observer.next(value)),
    error: (error: unknown) => context.run(() => observer.error(error)),
    complete: () => context.run(() => observer.complete()),
  };
}

/**
 * Emits in the async context of the subscription, as `await` would resume. A value that comes from a shared connection
 * has the context of whoever set that going, and the code that runs next would act as that user.
 */
export function inSubscriberContext<T>(source: Observable<T>): Observable<T> {
  const inContext$ = new Observable<T>((subscriber) => {
    const subscription = source.subscribe(observerIn(new AsyncContext(), subscriber));
    // Behind a function, so that inspecting a user's subscription does not lead into the client.
    return () => subscription.unsubscribe();
  });
  return inOwnInvocation(inContext$);
}

/** A shared stream as users get it: each subscriber has its own copy of each value, in its own async context. */
export function forEachSubscriber<T>(source: Observable<T>): Observable<T> {
  return inSubscriberContext(source.pipe(map(snapshot)));
}
