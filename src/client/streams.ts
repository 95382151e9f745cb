import type * as T from '../protocol/types/index.js';
import { catchError, defer, EMPTY, filter, finalize, ignoreElements, map, merge, type Observable } from 'rxjs';
import { AsyncContext, HAS_ASYNC_CONTEXT } from '../platform/async-context.js';
import { forEachSubscriber, shareLatest, subscribedIn } from '../platform/streams.js';
import type { ListKind, Topic } from '../session/dialects/dialect.js';
import type { McpClientSession } from '../session/session.js';
import type { JsonObject } from '../support/objects.js';
import { live } from './live.js';

export function liveList<Item>(
  session: McpClientSession,
  kind: ListKind,
  fetch$: Observable<Item[]>,
  changesOnly?: boolean,
): Observable<Item[]> {
  const change = `notifications/${kind}/list_changed`;
  return live(session, {
    name: `${kind}$`,
    topic: kind,
    isChange: ({ method }) => method === change,
    fetch$,
    changesOnly,
  });
}

/** Emits after each announced change of the tools, and after each gap in the announcements. */
export function toolChanges(session: McpClientSession): Observable<unknown> {
  const announced$ = session.notifications$.pipe(filter(({ method }) => method === 'notifications/tools/list_changed'));
  return merge(announced$, session.watch('tools').pipe(filter(Boolean)));
}

/**
 * Subscribers share one stream of `follow`, in nobody's name. Where a caller's async context or the `given` one
 * may decide the credentials, each gets a stream of its own instead, in that context.
 */
export function sharedIfAlike<Value>(
  session: McpClientSession,
  follow: (context: AsyncContext, isOwn: boolean) => Observable<Value>,
  given?: unknown,
): Observable<Value> {
  const followIn = (context: AsyncContext, isOwn: boolean) => subscribedIn(context, follow(context, isOwn));
  const shared$ = defer(() => followIn(session.newCaller().context, false)).pipe(shareLatest());
  const areAlike = () => given === undefined && (!HAS_ASYNC_CONTEXT || session.credentialSource === 'fixed');
  const followed$ = defer(() => (areAlike() ? shared$ : followIn(new AsyncContext(given), true)));
  return session.attending(forEachSubscriber(followed$));
}

/** The notifications that `pick` makes something of. While subscribed, the server is asked to report on `topics`. */
export function notificationsOf<Value>(
  session: McpClientSession,
  topics: Topic[],
  pick: (notification: T.McpNotification) => Value | undefined,
): Observable<Value> {
  const picked$ = session.state.notifications.stream$.pipe(
    map(pick),
    filter((value) => value !== undefined),
  );
  const watches$ = topics.map((topic) =>
    session.watch(topic).pipe(
      ignoreElements(),
      catchError(() => EMPTY),
    ),
  );
  return forEachSubscriber(merge(picked$, ...watches$));
}

export function logs(session: McpClientSession): Observable<T.LoggingMessageNotification> {
  return notificationsOf(session, ['logs'], ({ method, params }) => {
    if (method !== 'notifications/message' || !params) return undefined;
    const { logger, ...unnamed } = params;
    const log = logger === null ? unnamed : params;
    return (typeof log.level === 'string' ? log : { ...log, level: 'info' }) as unknown as T.LoggingMessageNotification;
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
    session.state.progress.watchers++;
    return progress$.pipe(finalize(() => session.state.progress.watchers--));
  });
}

export function progressIn({ method, params }: T.McpNotification): T.Progress | undefined {
  if (method !== 'notifications/progress' || !params) return undefined;
  const step: T.Progress = { progress: Number(params.progress) || 0 };
  if (params.total != null && Number.isFinite(Number(params.total))) step.total = Number(params.total);
  if (typeof params.message === 'string') step.message = params.message;
  return step;
}
