import { AsyncSubject, lastValueFrom, Observable, Subscription, throwError } from 'rxjs';
import { AsyncContext, NOBODY, presentScope } from './async-context.workerd.js';
import { Owner } from './workerd/owner.js';
import { isInInvocation, isTakingOver, watchInvocation } from './workerd/vigil.js';
import { Visit } from './workerd/visit.js';

/** It takes nothing from the invocation that makes the client, since workerd allows no I/O in that context later. */
export function ownerContext(): AsyncContext {
  const owner = presentScope()?.owner ?? new Owner();
  return NOBODY.run(() => new AsyncContext(undefined, { owner }));
}

export const CUT_OFF$ = throwError(() => new Error("the Worker's request that held it has ended"));

export function asCallOf<T>(owner: AsyncContext, call$: Observable<T>): Observable<T> {
  return attending(owner, inOwnInvocation(carriedOn(owner, call$, CUT_OFF$)));
}

export function outlasting(context: AsyncContext): AsyncContext {
  return context.scope.visit ? context.run(() => new AsyncContext(context.given, {})) : context;
}

export function inOwnInvocation<T>(source: Observable<T>): Observable<T> {
  return new Observable((subscriber) => {
    const scope = presentScope();
    // What a client or hub subscribes to for itself belongs to no invocation, nor does what a module does as it loads.
    if ((scope && !scope.visit) || !isInInvocation()) return source.subscribe(subscriber);
    const subscribe = (visit: Visit) => {
      const context = new AsyncContext(undefined, { visit });
      const deliver = (emit: () => void) => visit.post(() => context.run(emit));
      visit.add(subscriber);
      const subscription = context.run(() =>
        source.subscribe({
          next: (value) => deliver(() => subscriber.next(value)),
          error: (error: unknown) => deliver(() => subscriber.error(error)),
          complete: () => deliver(() => subscriber.complete()),
        }),
      );
      subscriber.add(() => subscription.unsubscribe());
    };
    return scope?.visit?.isOpen ? subscribe(scope.visit) : Visit.begin(subscribe);
  });
}

export function inInvocationOf<T>(caller: AsyncContext, source: Observable<T>): Observable<T> {
  return new Observable((subscriber) => {
    const { visit } = caller.scope;
    const subscribe = () => subscriber.closed || caller.run(() => source.subscribe(subscriber));
    if (visit?.isOpen) visit.post(subscribe);
    else subscribe();
  });
}

export function attending<T>({ scope: { owner } }: AsyncContext, source: Observable<T>): Observable<T> {
  return new Observable((subscriber) => {
    if (owner && owner !== presentScope()?.owner && isInInvocation()) subscriber.add(owner.attend());
    return source.subscribe(subscriber);
  });
}

export function carriedOn<T>(
  { scope: { owner } }: AsyncContext,
  source: Observable<T>,
  sequel = source,
): Observable<T> {
  return new Observable((subscriber) => {
    const context = new AsyncContext();
    let step = Subscription.EMPTY;

    function run(work: Observable<T>): void {
      const running = new Subscription(watchInvocation(() => resume(sequel)));
      step = running;
      const observer = {
        next: (value: T) => subscriber.next(value),
        error: (error: unknown) => subscriber.error(error),
        complete: () => subscriber.complete(),
      };
      running.add(context.run(() => work.subscribe(observer)));
    }
    function resume(work: Observable<T>): void {
      context.run(() => step.unsubscribe());
      if (!subscriber.closed) step = new Subscription(owner?.onceAttended(() => run(work)));
    }

    subscriber.add(() => step.unsubscribe());
    // A timer that was taken over must not revive a client that its invocation has left behind unclosed.
    if (isTakingOver() || !isInInvocation()) resume(source);
    else run(source);
  });
}

export function finallyOrCutOff(work: Promise<unknown>, onEnd: () => void): Promise<void> {
  const ended$ = new AsyncSubject<void>();
  const end = (tell: () => void) => {
    stopWatching();
    onEnd();
    tell();
  };
  const succeed = () => end(() => ended$.complete());
  const stopWatching = watchInvocation(succeed);
  work.then(succeed, (error: unknown) => end(() => ended$.error(error)));
  // A real promise would die with this invocation, so each who waits makes their own.
  const own = () => lastValueFrom(ended$, { defaultValue: undefined });
  return {
    then: (onValue, onError) => own().then(onValue, onError),
    catch: (onError) => own().catch(onError),
    finally: (onSettled) => own().finally(onSettled),
    [Symbol.toStringTag]: 'Promise',
  };
}
