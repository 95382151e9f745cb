// Reads resources, and follows them by stream or by explicit subscription. Both kinds outlive a reconnect.
import {
  defer,
  EMPTY,
  filter,
  finalize,
  merge,
  Observable,
  share,
  switchMap,
  takeUntil,
  tap,
  type Subscriber,
} from 'rxjs';
import type { AsyncContext } from '../platform/async-context.js';
import { shareLatest, subscribedIn } from '../platform/streams.js';
import { checkOptions, checkValue, TEXT } from '../protocol/check-options.js';
import { ErrorCode } from '../protocol/errors.js';
import { READ_RESOURCE } from '../protocol/methods.js';
import type { ReadResourceResult } from '../protocol/types.js';
import type { Call } from '../session/call.js';
import { Clock } from '../session/clock.js';
import type { Partition } from '../session/partition.js';
import type { User } from '../session/parts.js';
import { perform } from '../session/send.js';
import { filterFields, raise, remembered, type JsonObject } from '../support/objects.js';
import { refetch, reportFailure, valuesOf } from './follow.js';
import { hold, release } from './holds.js';
import type { ReadOptions, WatchOptions } from './options.js';
import type { Requester, Route } from './requester.js';
import { RESOURCE_REQUEST, WATCH_RULES } from './rules.js';

const NOT_FOUND: unknown[] = [-32002, ErrorCode.invalidParams];
const READ_PARAMS = ['uri', 'inputResponses', 'requestState'];

/** By normalized URI, so that an update costs the same among any number of them. */
type Watchers = Map<string, Set<Subscriber<void>>>;

const watchers = new WeakMap<Partition, Watchers>();
/** The streams that all callers of a user share. */
const sharedWatches = new WeakMap<Partition, Map<string, Observable<ReadResourceResult>>>();

export function readResource(call: Call<ReadOptions>, requester: Requester, route?: Route) {
  checkValue('the request', call.params, RESOURCE_REQUEST);
  const given = call.params as JsonObject;
  // The `_meta` of a list entry is the server's own, and is not sent back.
  const params = filterFields(given, (value, key) =>
    key === '_meta' ? value && given.name === undefined : READ_PARAMS.includes(key),
  );
  return requester.request(READ_RESOURCE, { ...call, params }, route);
}

/** Reads for a stream or a consumer, in the name of the partition's user unless there is a `reader`. */
export function reread(uri: unknown, requester: Requester, partition: Partition, reader?: User) {
  const read = (call: Call) =>
    readResource({ ...call, params: { uri }, options: { ...call.options, fresh: true } }, requester, { partition });
  return partition.background(READ_RESOURCE.name, read, reader);
}

export function subscribeResource(call: Call, requester: Requester): Promise<void> {
  return dispatchForUri(call, requester, (uri, sent, partition) => {
    const watch$ = partition.watch({ uri });
    const report = ({ message }: Error) =>
      requester.port.reporter.report('background', `the subscription to ${uri} could not be restored: ${message}`);
    // Held before this request's own watch ends, so that the server sees no break.
    const inPlace$ = watch$.pipe(
      filter(Boolean),
      tap(() => hold(partition, uri, merge(partition.use$, watch$), report)),
    );
    return perform(sent, partition, () => inPlace$);
  });
}

export function unsubscribeResource(call: Call, requester: Requester): Promise<void> {
  return dispatchForUri(call, requester, async (uri, sent, partition) => {
    release(partition, uri);
    if (partition.current) await perform(sent, partition, ({ era }) => era.unwatched(uri));
  });
}

async function dispatchForUri(
  call: Call,
  requester: Requester,
  work: (uri: string, sent: Call, partition: Partition) => Promise<unknown>,
) {
  checkValue('uri', call.params?.uri, TEXT);
  await requester.dispatch(call, (sent, partition) => work(String(sent.params?.uri), sent, partition));
}

export function watchResource(uri: string, options: WatchOptions, requester: Requester) {
  function follow(partition: Partition, reader?: User): Observable<ReadResourceResult> {
    const { owner, settings } = partition.parts;
    const flowing$ = partition.watch({ uri }).pipe(share());
    const changes$ = updatesOf(normalized(uri), partition);
    const outcomes$ = refetch(reread(uri, requester, partition, reader), { flowing$, changes$ }).pipe(
      tap(({ error }) => error?.kind === 'remote' && NOT_FOUND.includes(error.code) && raise(error)),
      reportFailure('watchResource', partition),
    );
    // A list goes ahead without its notifications. A resource waits for a connected server to take up the first watch.
    const patience$ = partition.status$.pipe(
      switchMap(({ state }) =>
        state === 'connected' ? new Clock(owner.logins).expiry(settings.requestTimeout) : EMPTY,
      ),
      takeUntil(flowing$.pipe(filter(Boolean))),
    );
    return valuesOf(merge(patience$, outcomes$, partition.use$), partition);
  }

  function followOrJoin(partition: Partition, context: AsyncContext): Observable<ReadResourceResult> {
    if (context.given !== undefined || partition.mayHideUsers) return follow(partition, { context });
    const shared = remembered(sharedWatches, partition, () => new Map());
    return remembered(shared, uri, () =>
      subscribedIn(partition.parts.owner.context, follow(partition)).pipe(
        finalize(() => shared.delete(uri)),
        shareLatest(),
      ),
    );
  }

  return defer(() => {
    checkValue('uri', uri, TEXT);
    checkOptions(options, WATCH_RULES);
    return requester.stream('watchResource', followOrJoin, options.context);
  });
}

function updatesOf(uri: string, partition: Partition): Observable<void> {
  const byUri = remembered(watchers, partition, () => listenForUpdates(partition));
  return new Observable((subscriber) => {
    const own = remembered(byUri, uri, () => new Set()).add(subscriber);
    return () => own.delete(subscriber) && own.size === 0 && byUri.delete(uri);
  });
}

function listenForUpdates({ notifications }: Partition): Watchers {
  const byUri: Watchers = new Map();
  notifications.stream$.subscribe(({ method, params }) => {
    if (method !== 'notifications/resources/updated' || typeof params?.uri !== 'string') return;
    // A server may name a part of the resource that is watched.
    const updated = normalized(params.uri);
    for (const { index } of updated.matchAll(/[/#?]|$/g))
      byUri.get(updated.slice(0, index))?.forEach((watcher) => watcher.next());
  });
  return byUri;
}

/** A server may spell a URI in the normal form. */
function normalized(uri: string): string {
  return (URL.canParse(uri) ? new URL(uri).href : uri).replace(/\/$/, '');
}
