import { combineLatest, distinctUntilChanged, EMPTY, filter, repeat, switchMap, take, type Observable } from 'rxjs';
import type { McpAsyncClient } from '../client/async-client.js';
import { after } from '../support/timers.js';

/** Emits each time that a connected client has had nothing to do for `timeout` ms, and is not `isNeeded` otherwise. */
export function idleFor(client: McpAsyncClient, timeout: number, isNeeded: () => boolean): Observable<void> {
  const due$ = after(timeout).pipe(
    repeat(),
    filter(() => !isNeeded()),
    take(1),
  );
  return combineLatest(
    [client.status$, client.session.isIdle$],
    ({ state }, isIdle) => state === 'connected' && isIdle,
  ).pipe(
    distinctUntilChanged(),
    switchMap((isIdle) => (isIdle ? due$ : EMPTY)),
  );
}
