import { catchError, distinctUntilChanged, EMPTY, map, Observable, switchMap, takeUntil } from 'rxjs';
import { merge, of } from '../support/operators.js';
import { missing } from './call.js';
import { lacks, type Topic } from './dialects/dialect.js';
import type { Link } from './link.js';
import type { Scope } from './scope.js';
import type { Supervisor } from './supervisor.js';

/** See `McpClientSession.watch`. */
export function watchAcrossLinks(scope: Scope, supervisor: Supervisor, topic: Topic): Observable<boolean> {
  const hold$ = new Observable<never>(() => {
    scope.keepAlive.hold();
    return () => scope.keepAlive.release();
  });
  const holdWhileThereIsHope$ = supervisor.status.latest$.pipe(
    map(({ state }) => state === 'connecting' || state === 'connected'),
    distinctUntilChanged(),
    switchMap((hopeful) => (hopeful ? hold$ : EMPTY)),
  );
  const flowing$ = supervisor.links.latest$.pipe(
    switchMap((link) => (link && supervisor.link ? watchOn(link, topic) : of(false))),
  );
  return merge([holdWhileThereIsHope$, flowing$]).pipe(takeUntil(scope.closing.stream$));
}

function watchOn(link: Link, topic: Topic): Observable<boolean> {
  if (typeof topic !== 'string' && lacks(link.dialect.server, 'resources.subscribe'))
    throw missing('resources.subscribe');
  return link.dialect.watch(topic).pipe(
    map(() => true),
    catchError((error: unknown) => {
      // What fails because the connection is going is asked for again on the next one.
      if (link.usable) throw error;
      return EMPTY;
    }),
  );
}
