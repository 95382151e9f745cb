// What the server says unasked, to any user: as streams, and to the callbacks of the options.
import { concatMap, filter, ignoreElements, map, merge, onErrorResumeNextWith, tap, type Observable } from 'rxjs';
import { forEachSubscriber, inSubscriberContext, subscribedIn } from '../platform/streams.js';
import type { LoggingMessageNotification, McpNotification, ProgressNotification } from '../protocol/types.js';
import type { Topic } from '../session/eras/era.js';
import type { SessionState } from '../session/parts.js';
import { progressIn } from '../session/progress-tokens.js';
import type { SessionPort } from '../session/session.js';
import { fromAwaitable } from '../support/awaitable.js';
import { filterFields, messageOf, snapshot } from '../support/objects.js';
import type { Consumer, ConsumerOptions } from './options.js';
import { reread } from './resources.js';
import type { ClientSource } from './source.js';

/** The notifications that `pick` makes something of. While subscribed, nobody's connection asks for `topics`. */
export function notificationsOf<Value>(
  { state, partitions }: SessionPort,
  topics: Topic[],
  pick: (notification: McpNotification) => Value | undefined,
  counted?: keyof SessionState['watchers'],
): Observable<Value> {
  const count = (change: number) => () => {
    if (counted) state.watchers[counted] += change;
  };
  const picked$ = state.notifications.stream$.pipe(
    map(pick),
    filter((value) => value !== undefined),
    tap({ subscribe: count(1), finalize: count(-1) }),
  );
  const watches$ = topics.map((topic) =>
    partitions.nobody.watch(topic).pipe(ignoreElements(), onErrorResumeNextWith()),
  );
  return forEachSubscriber(merge(picked$, ...watches$));
}

export function logs(port: SessionPort): Observable<LoggingMessageNotification> {
  const logIn = ({ method, params }: McpNotification) => {
    if (method !== 'notifications/message' || !params) return undefined;
    const log = params.logger === null ? filterFields(params, (_value, key) => key !== 'logger') : params;
    return (typeof log.level === 'string' ? log : { ...log, level: 'info' }) as unknown as LoggingMessageNotification;
  };
  return notificationsOf(port, ['logs'], logIn, 'logs');
}

export function progress(port: SessionPort): Observable<ProgressNotification> {
  const wholeIn = (notification: McpNotification) => {
    const step = progressIn(notification);
    const { total, message, ...rest } = notification.params ?? {};
    return step && ({ ...rest, ...step } as ProgressNotification);
  };
  return notificationsOf(port, [], wholeIn, 'progress');
}

/** Feeds the callbacks of the options, in nobody's name. One that throws is reported, and called again next time. */
export function attachConsumers(options: ConsumerOptions, source: ClientSource): void {
  const { port } = source;
  const { report } = port.reporter;

  function feed<Value>(name: keyof ConsumerOptions, values: () => Observable<Value>): void {
    const consumers = [options[name] ?? []].flat() as Consumer<Value>[];
    if (consumers.length === 0) return;
    const error = (thrown: unknown) => report('handler', `${name} failed: ${messageOf(thrown)}`);
    const next = (value: Value) =>
      consumers.forEach((consume) => fromAwaitable(() => consume(snapshot(value))).subscribe({ error }));
    subscribedIn(port.owner.context, inSubscriberContext(values())).subscribe({ next, error });
  }
  const paramsOf = (wanted: string) =>
    notificationsOf(port, [], ({ method, params }) => (method === wanted ? params : undefined));

  for (const kind of ['tools', 'resources', 'prompts'] as const)
    feed(`${kind}ChangeConsumer`, () =>
      source
        .lists(kind)
        .of()
        .refetches({ changesOnly: true })
        .pipe(concatMap(({ value }) => (value ? [value] : []))),
    );
  feed('loggingConsumer', () => logs(port));
  feed('progressConsumer', () => progress(port));
  feed('elicitationCompleteConsumer', () =>
    // The specification has a client ignore an id that is unknown or already complete.
    paramsOf('notifications/elicitation/complete').pipe(
      filter(({ elicitationId }) => port.handlers.openLinks?.delete(elicitationId) === true),
    ),
  );
  feed('resourcesUpdateConsumer', () => {
    // An update of a resource whose read is still waiting its turn adds nothing.
    const waiting = new Set<unknown>();
    const error = (thrown: unknown) => report('background', messageOf(thrown));
    return paramsOf('notifications/resources/updated').pipe(
      filter(({ uri }) => !waiting.has(uri) && Boolean(waiting.add(uri))),
      concatMap(({ uri }) => {
        waiting.delete(uri);
        return reread(uri, source.requester, port.partitions.nobody).pipe(tap({ error }), onErrorResumeNextWith());
      }),
      map(({ contents }) => contents),
    );
  });
}
