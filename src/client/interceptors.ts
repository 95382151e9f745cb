import { defer, mergeMap, Observable, ReplaySubject, take, takeUntil, tap, throwIfEmpty } from 'rxjs';
import { McpError } from '../protocol/errors.js';
import { describeCall } from '../session/call.js';
import type { Scope } from '../session/scope.js';
import { fromAwaitable } from '../support/awaitable.js';
import type { Interceptor, McpRequest } from './options.js';

export type Send = (request: McpRequest) => Observable<unknown>;

/** Runs a request through the interceptors, the first outermost, and then through `send`. */
export function throughInterceptors(
  scope: Scope,
  interceptors: readonly Interceptor[],
  request: McpRequest,
  send: Send,
): Observable<unknown> {
  const explain = (error: McpError) => scope.explain(error, describeCall(request));
  return new Observable((subscriber) => {
    // An interceptor that awaits `next` subscribes by itself, so the caller's leaving has to reach it another way.
    const abandoned = new ReplaySubject<never>();
    let settled = false;
    const settle = () => (settled = true);
    const from =
      (position: number): Send =>
      (each) => {
        const interceptor = interceptors[position];
        if (!interceptor) return defer(() => send(each)).pipe(takeUntil(abandoned));
        // An async interceptor resolves to the Observable that it got from `next`.
        return fromAwaitable(() => interceptor(each, from(position + 1))).pipe(
          mergeMap((value) => fromAwaitable(() => value)),
        );
      };
    subscriber.add(scope.closing.stream$.subscribe((error) => subscriber.error(explain(error))));
    from(0)(request)
      .pipe(
        take(1),
        throwIfEmpty(() => explain(new McpError('config', 'an interceptor ended without a result'))),
        tap({ next: settle, error: settle }),
      )
      .subscribe(subscriber);
    return () =>
      settled ||
      abandoned.error(explain(new McpError('closed', 'the caller no longer waits', { delivery: 'unknown' })));
  });
}
