import { catchError, distinctUntilChanged, EMPTY, map, merge, of, switchMap, type Observable } from 'rxjs';
import type { KeepAlive } from '../../platform/timers.js';
import { unsent, type McpError } from '../../protocol/errors.js';
import type { Capability } from '../../protocol/methods.js';
import { isResourceTopic, lacks, type Topic } from '../dialects/dialect.js';
import type { Connection } from './connection.js';
import type { Connections } from './connections.js';

/**
 * Has the server report on a topic, across reconnects, and keeps the process alive while there is hope of that. It does
 * not connect. Emits true when notifications flow but earlier ones may have been missed, and false when they stop.
 */
export function watch(topic: Topic, connections: Connections, keepAlive: KeepAlive): Observable<boolean> {
  const holdWhileThereIsHope$ = connections.status.latest$.pipe(
    map(({ state }) => state === 'connecting' || state === 'connected' || !connections.rest.closed),
    distinctUntilChanged(),
    switchMap((isHopeful) => (isHopeful ? keepAlive.hold$ : EMPTY)),
  );
  const flowing$ = connections.changes.latest$.pipe(
    switchMap((connection) => (connection?.isUsable ? watchOn(connection, topic) : of(false))),
  );
  return merge(holdWhileThereIsHope$, flowing$);
}

export function missing(capability: Capability): McpError {
  return unsent('unsupported', `the server does not offer the "${capability}" capability`);
}

function watchOn(connection: Connection, topic: Topic): Observable<boolean> {
  const { channel, dialect } = connection;
  let watching$ = dialect.watch(topic);
  if (connection.isResumed && typeof topic === 'string' && topic !== 'logs') {
    // Whether the server reports changes of this list is not left to a saved state.
    watching$ = dialect.describeFor(channel.newCaller(), undefined, false).pipe(
      catchError(() => of(undefined)),
      switchMap(() => dialect.watch(topic)),
    );
  } else if (isResourceTopic(topic) && connection.lacks('resources.subscribe')) {
    const { context, headers } = topic;
    watching$ = dialect.describeFor(channel.newCaller(context), headers, Boolean(context ?? headers)).pipe(
      switchMap((server) => {
        if (lacks(server, 'resources.subscribe')) throw missing('resources.subscribe');
        return dialect.watch(topic);
      }),
    );
  }
  return watching$.pipe(
    map(() => true),
    catchError((error: unknown) => {
      // What fails because the connection is going is asked for again on the next one.
      if (channel.isUsable) throw error;
      return EMPTY;
    }),
  );
}
