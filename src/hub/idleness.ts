import { combineLatest, distinctUntilChanged, EMPTY, filter, repeat, switchMap, take, type Observable } from 'rxjs';
import type { McpAsyncClient } from '../client/async-client.js';
import { after } from '../platform/timers.js';

/** Emits each time that a connected client has had nothing to do for `timeout` ms, and is not `isNeeded` otherwise. */
export function idleFor(client: McpAsyncClient, timeout: number, isNeeded: () => boolean): Observable<void> {
  const due$ = after(timeout).pipe(
    repeat(),
    filter(() => !isNeeded()),
    take(1),
  );
  const { hasNoCalls$, state: kept } = client.getSession();
  return combineLatest(
    [client.status$, hasNoCalls$, kept.uses.isZero$, kept.errands.isZero$],
    ({ state }, ...areIdle) => state === 'connected' && areIdle.every(Boolean),
  ).pipe(
    distinctUntilChanged(),
    switchMap((isIdle) => (isIdle ? due$ : EMPTY)),
  );
}
