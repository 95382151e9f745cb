// workerd ties timers, I/O and promises to the invocation (the incoming request) that made them, and drops them without
// a word when it ends. These mark the places where that matters. Only their `.workerd.ts` twins have anything to do.
import { EMPTY, type Observable } from 'rxjs';
import { AsyncContext, NOBODY } from './async-context.js';

/** The context of a client or a hub that is being made, which holds no user. The clients of a hub have the hub as their owner. */
export function ownerContext(): AsyncContext {
  return NOBODY.run(() => new AsyncContext());
}

/** How work ends that cannot start over when workerd has ended the invocation that ran it. */
export const CUT_OFF$: Observable<never> = EMPTY;

/** A call is attended by its subscriber, emits in that one's invocation, and is never started over. */
export function asCallOf<T>(_owner: AsyncContext, call$: Observable<T>): Observable<T> {
  return call$;
}

/** For work in a caller's name that others may wait for, so that it must not end with the caller's invocation. */
export function outlasting(context: AsyncContext): AsyncContext {
  return context;
}

/** Emits in the subscriber's invocation, and is unsubscribed when that has ended. */
export function inOwnInvocation<T>(source: Observable<T>): Observable<T> {
  return source;
}

/** Subscribes in the caller's invocation, whichever one has led here. */
export function inInvocationOf<T>(_caller: AsyncContext, source: Observable<T>): Observable<T> {
  return source;
}

/** While it is subscribed to, the subscriber's invocation takes over the owner's work that has been cut off. */
export function attending<T>(_owner: AsyncContext, source: Observable<T>): Observable<T> {
  return source;
}

/** If the invocation that runs `source` ends, it goes on with `sequel` once the owner is attended. By default it starts over. */
export function carriedOn<T>(_owner: AsyncContext, source: Observable<T>, _sequel?: Observable<T>): Observable<T> {
  return source;
}

/** `work.finally(onEnd)`, for a promise that others wait for. If its invocation ends first, `onEnd` runs and it resolves. */
export function finallyOrCutOff(work: Promise<unknown>, onEnd: () => void): Promise<void> {
  return work.finally(onEnd) as Promise<void>;
}
