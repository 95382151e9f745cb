import { catchError, concatMap, EMPTY, filter, map, type Observable } from 'rxjs';
import { READ_RESOURCE } from '../protocol/methods.js';
import type * as T from '../protocol/types/index.js';
import { badOption } from '../session/options.js';
import { fromAwaitable } from '../support/awaitable.js';
import { messageOf } from '../support/objects.js';
import type { Consumer, ConsumerOptions } from './options.js';
import type { Requester } from './requester.js';
import { liveList, logs, notificationsOf, progress } from './streams.js';

export interface Lists {
  tools(): Observable<T.Tool[]>;
  resources(): Observable<T.Resource[]>;
  prompts(): Observable<T.Prompt[]>;
}

/** Feeds the callbacks of the options from the streams. One that throws is reported, and called again next time. */
export function attachConsumers(options: ConsumerOptions, requester: Requester, lists: Lists): void {
  const { session } = requester;
  const { report } = session.scope;

  function feed<Value>(name: keyof ConsumerOptions, source: () => Observable<Value>): void {
    const consumers = [options[name] ?? []].flat() as Consumer<Value>[];
    if (consumers.length === 0) return;
    if (consumers.some((each) => typeof each !== 'function')) throw badOption(name, 'a function');
    const complain = { error: (error: unknown) => report('handler', `${name} failed: ${messageOf(error)}`) };
    source().subscribe({
      ...complain,
      next: (value) => consumers.forEach((consume) => fromAwaitable(() => consume(value)).subscribe(complain)),
    });
  }

  const paramsOf = (wanted: string) =>
    notificationsOf(session, [], ({ method, params }) => (method === wanted ? params : undefined));
  const contentsOf = (uri: unknown) =>
    requester.request(READ_RESOURCE, { uri }, { fresh: true }).pipe(
      map(({ contents }) => contents),
      catchError((error) => (report('background', messageOf(error)), EMPTY)),
    );

  feed('toolsChangeConsumer', () => liveList(session, 'tools', lists.tools, true));
  feed('resourcesChangeConsumer', () => liveList(session, 'resources', lists.resources, true));
  feed('promptsChangeConsumer', () => liveList(session, 'prompts', lists.prompts, true));
  feed('loggingConsumer', () => logs(session));
  feed('progressConsumer', () => progress(session));
  feed('elicitationCompleteConsumer', () => paramsOf('notifications/elicitation/complete'));
  feed('resourcesUpdateConsumer', () => {
    // An update of a resource whose read is still waiting its turn adds nothing.
    const waiting = new Set<unknown>();
    return paramsOf('notifications/resources/updated').pipe(
      filter(({ uri }) => !waiting.has(uri) && Boolean(waiting.add(uri))),
      concatMap(({ uri }) => (waiting.delete(uri), contentsOf(uri))),
    );
  });
}
