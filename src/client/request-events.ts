import { map, Observable } from 'rxjs';
import { customMethod } from '../protocol/methods.js';
import type { McpNotification } from '../protocol/types/index.js';
import type { RequestOptions } from '../session/options.js';
import { READ_RULES } from '../session/settings.js';
import { snapshot } from '../support/snapshot.js';
import type { RequestEvent } from './options.js';
import type { Requester } from './requester.js';

/** All that `work` emits on its way, and then its result. */
export function eventsThenResult<Event, Result>(
  work: (emit: (event: Event) => void) => Observable<Result>,
): Observable<Event | { type: 'result'; result: Result }> {
  return new Observable((subscriber) =>
    work((event) => subscriber.next(event))
      .pipe(map((result) => ({ type: 'result', result }) as const))
      .subscribe(subscriber),
  );
}

export function requestEvents<Result>(
  requester: Requester,
  method: string,
  params: object | undefined,
  options: RequestOptions,
): Observable<RequestEvent<Result>> {
  return requester.session.forCaller(method, params, options, READ_RULES, (call) =>
    eventsThenResult<RequestEvent<Result>, Result>((emit) => {
      const onNotification = (each: McpNotification) =>
        emit({ type: 'notification', method: each.method, params: snapshot(each.params) });
      return requester.step(customMethod<Result>(method), call.params, { ...call, onNotification, longLived: true });
    }),
  );
}
