import type * as T from '../protocol/types/index.js';
import { catchError, concatMap, EMPTY, filter, map, tap, type Observable } from 'rxjs';
import { inSubscriberContext, subscribedIn } from '../platform/streams.js';
import { READ_RESOURCE } from '../protocol/methods.js';
import { fromAwaitable } from '../support/awaitable.js';
import { messageOf } from '../support/objects.js';
import { snapshot } from '../support/snapshot.js';
import type { Consumer, ConsumerOptions } from './options.js';
import type { Requester } from './requester.js';
import { liveList, logs, notificationsOf, progress } from './streams.js';

/** Each fetches its list on subscription. */
export interface Lists {
  tools: Observable<T.Tool[]>;
  resources: Observable<T.Resource[]>;
  prompts: Observable<T.Prompt[]>;
}

/** Feeds the callbacks of the options from the streams, in nobody's name. One that throws is reported, and called again next time. */
export function attachConsumers(options: ConsumerOptions, requester: Requester, lists: Lists): void {
  const { session } = requester;
  const { report } = session.reporter;

  function feed<Value>(name: keyof ConsumerOptions, source: () => Observable<Value>): void {
    const consumers = [options[name] ?? []].flat() as Consumer<Value>[];
    if (consumers.length === 0) return;
    const complain = { error: (error: unknown) => report('handler', `${name} failed: ${messageOf(error)}`) };
    inSubscriberContext(source()).subscribe({
      ...complain,
      next: (value) =>
        consumers.forEach((consume) => fromAwaitable(() => consume(snapshot(value))).subscribe(complain)),
    });
  }

  const changesOf = <Item>(kind: keyof Lists, fetch$: Observable<Item[]>) =>
    liveList(session, kind, subscribedIn(session.newCaller().context, fetch$), true);
  const paramsOf = (wanted: string) =>
    notificationsOf(session, [], ({ method, params }) => (method === wanted ? params : undefined));
  const contentsOf = (uri: unknown) =>
    subscribedIn(session.newCaller().context, requester.request(READ_RESOURCE, { uri }, { fresh: true })).pipe(
      map(({ contents }) => contents),
      catchError((error) => {
        report('background', messageOf(error));
        return EMPTY;
      }),
    );

  feed('toolsChangeConsumer', () => changesOf('tools', lists.tools));
  feed('resourcesChangeConsumer', () => changesOf('resources', lists.resources));
  feed('promptsChangeConsumer', () => changesOf('prompts', lists.prompts));
  feed('loggingConsumer', () => logs(session));
  feed('progressConsumer', () => progress(session));
  feed('elicitationCompleteConsumer', () =>
    // The specification has a client ignore an id that is unknown or already complete.
    paramsOf('notifications/elicitation/complete').pipe(
      filter(({ elicitationId }) => session.handlers.openLinks.delete(elicitationId)),
    ),
  );
  feed('resourcesUpdateConsumer', () => {
    // An update of a resource whose read is still waiting its turn adds nothing.
    const waiting = new Set<unknown>();
    return paramsOf('notifications/resources/updated').pipe(
      filter(({ uri }) => !waiting.has(uri)),
      tap(({ uri }) => waiting.add(uri)),
      concatMap(({ uri }) => {
        waiting.delete(uri);
        return contentsOf(uri);
      }),
    );
  });
}
