import { defer, finalize, Observable } from 'rxjs';
import type * as T from '../protocol/types/index.js';
import type { ListKind, Topic } from '../session/dialects/dialect.js';
import type { McpClientSession } from '../session/session.js';
import { IGNORE, type JsonObject } from '../support/objects.js';
import { live, type LiveValue } from './live.js';

export function liveList<Item>(
  session: McpClientSession,
  kind: ListKind,
  fetch: LiveValue<Item[]>['fetch'],
  changesOnly?: boolean,
): Observable<Item[]> {
  const change = `notifications/${kind}/list_changed`;
  return live(session, {
    name: `${kind}$`,
    topic: kind,
    isChange: ({ method }) => method === change,
    fetch,
    changesOnly,
  });
}

/** The notifications that `pick` makes something of. While subscribed, the server is asked to report on `topics`. */
export function notificationsOf<Value>(
  session: McpClientSession,
  topics: Topic[],
  pick: (notification: T.McpNotification) => Value | undefined,
): Observable<Value> {
  return new Observable((subscriber) => {
    subscriber.add(
      session.notifications$.subscribe({
        next(notification) {
          const value = pick(notification);
          if (value !== undefined) subscriber.next(value);
        },
        complete: () => subscriber.complete(),
      }),
    );
    for (const topic of topics) subscriber.add(session.watch(topic).subscribe(IGNORE));
  });
}

export function logs(session: McpClientSession): Observable<T.LoggingMessageNotification> {
  return notificationsOf(session, ['logs'], ({ method, params }) => {
    if (method !== 'notifications/message' || !params) return undefined;
    if (params.logger === null) delete params.logger;
    return (typeof params.level === 'string'
      ? params
      : { ...params, level: 'info' }) as unknown as T.LoggingMessageNotification;
  });
}

export function progress(session: McpClientSession): Observable<T.ProgressNotification> {
  const progress$ = notificationsOf(session, [], (notification) => {
    const step = progressIn(notification);
    if (!step) return undefined;
    const { total, message, ...rest } = notification.params as JsonObject;
    return { ...rest, ...step } as T.ProgressNotification;
  });
  return defer(() => {
    session.scope.progressWatchers++;
    return progress$.pipe(finalize(() => session.scope.progressWatchers--));
  });
}

export function progressIn({ method, params }: T.McpNotification): T.Progress | undefined {
  if (method !== 'notifications/progress' || !params) return undefined;
  const step: T.Progress = { progress: Number(params.progress) || 0 };
  if (params.total != null && Number.isFinite(Number(params.total))) step.total = Number(params.total);
  if (typeof params.message === 'string') step.message = params.message;
  return step;
}
