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
  type Subscription,
} from 'rxjs';
import type { AsyncContext } from '../platform/async-context.js';
import { shareLatest, subscribedIn } from '../platform/streams.js';
import { checkOptions, checkValue, TEXT } from '../protocol/check-options.js';
import { ErrorCode, type McpError } from '../protocol/errors.js';
import { READ_RESOURCE } from '../protocol/methods.js';
import type { ReadResourceResult } from '../protocol/types.js';
import type { Call } from '../session/call.js';
import { Clock } from '../session/clock.js';
import type { Partition } from '../session/partition.js';
import type { User } from '../session/parts.js';
import { perform } from '../session/send.js';
import { filterFields, raise, remembered, type JsonObject } from '../support/objects.js';
import { refetch, reportFailure, valuesOf } from './follow.js';
import type { ReadOptions, WatchOptions } from './options.js';
import type { Requester, Route } from './requester.js';
import { RESOURCE_REQUEST, WATCH_RULES } from './rules.js';

const NOT_FOUND: unknown[] = [-32002, ErrorCode.invalidParams];
const READ_PARAMS = ['uri', 'inputResponses', 'requestState'];

/** What one user watches. */
interface Watches {
  /** By normalized URI, so that an update costs the same among any number of them. */
  byUri: Map<string, Set<Subscriber<void>>>;
  /** The streams that all callers share. */
  shared: Map<string, Observable<ReadResourceResult>>;
  /** What `subscribeResource` has asked for. */
  held: Map<string, Subscription>;
}

/** Reads resources, and follows them by stream or by explicit subscription. Both kinds outlive a reconnect. */
export class Resources {
  readonly #watches = new WeakMap<Partition, Watches>();

  constructor(private readonly requester: Requester) {}

  read(call: Call<ReadOptions>, route?: Route): Promise<ReadResourceResult> {
    checkValue('the request', call.params, RESOURCE_REQUEST);
    const given = call.params as JsonObject;
    // The `_meta` of a list entry is the server's own, and is not sent back.
    const params = filterFields(given, (value, key) =>
      key === '_meta' ? value && given.name === undefined : READ_PARAMS.includes(key),
    );
    return this.requester.request(READ_RESOURCE, { ...call, params }, route);
  }

  /** Reads for a stream or a consumer, in the name of the partition's user unless there is a `reader`. */
  reread(uri: unknown, partition: Partition, reader?: User): Observable<ReadResourceResult> {
    const read = (call: Call) =>
      this.read({ ...call, params: { uri }, options: { ...call.options, fresh: true } }, { partition });
    return partition.background(READ_RESOURCE.name, read, reader);
  }

  watch(uri: string, options: WatchOptions): Observable<ReadResourceResult> {
    const follow = (partition: Partition, context: AsyncContext) => {
      if (context.given !== undefined || partition.mayHideUsers) return this.#follow(uri, partition, { context });
      const { shared } = this.#watchesOf(partition);
      const follow$ = defer(() => subscribedIn(partition.parts.owner.context, this.#follow(uri, partition)));
      return remembered(shared, uri, () =>
        follow$.pipe(
          finalize(() => shared.delete(uri)),
          shareLatest(),
        ),
      );
    };
    return defer(() => {
      checkValue('uri', uri, TEXT);
      checkOptions(options, WATCH_RULES);
      return this.requester.stream('watchResource', follow, options.context);
    });
  }

  subscribe(call: Call): Promise<void> {
    return this.#dispatch(call, (uri, sent, partition) => {
      // Held before this request's own watch ends, so that the server sees no break.
      const inPlace$ = partition.watch({ uri }).pipe(
        filter(Boolean),
        tap(() => this.#hold(uri, partition)),
      );
      return perform(sent, partition, () => inPlace$);
    });
  }

  unsubscribe(call: Call): Promise<void> {
    return this.#dispatch(call, async (uri, sent, partition) => {
      this.#watchesOf(partition).held.get(uri)?.unsubscribe();
      if (partition.current) await perform(sent, partition, ({ era }) => era.unwatched(uri));
    });
  }

  async #dispatch(call: Call, work: (uri: string, sent: Call, partition: Partition) => Promise<unknown>) {
    checkValue('uri', call.params?.uri, TEXT);
    await this.requester.dispatch(call, (sent, partition) => work(String(sent.params?.uri), sent, partition));
  }

  #hold(uri: string, partition: Partition): void {
    const { held } = this.#watchesOf(partition);
    if (held.has(uri)) return;
    const error = ({ message }: McpError) =>
      partition.parts.reporter.report('background', `the subscription to ${uri} could not be restored: ${message}`);
    const holding = merge(partition.use$, partition.watch({ uri })).subscribe({ error });
    held.set(uri, holding);
    holding.add(() => held.delete(uri));
  }

  #follow(uri: string, partition: Partition, reader?: User): Observable<ReadResourceResult> {
    const { owner, settings } = partition.parts;
    const flowing$ = partition.watch({ uri }).pipe(share());
    const changes$ = this.#updatesOf(normalized(uri), partition);
    const outcomes$ = refetch(this.reread(uri, partition, reader), { flowing$, changes$ }).pipe(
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

  #updatesOf(uri: string, partition: Partition): Observable<void> {
    const { byUri } = this.#watchesOf(partition);
    return new Observable((subscriber) => {
      const watchers = remembered(byUri, uri, () => new Set()).add(subscriber);
      return () => watchers.delete(subscriber) && watchers.size === 0 && byUri.delete(uri);
    });
  }

  #watchesOf(partition: Partition): Watches {
    return remembered(this.#watches, partition, () => {
      const byUri: Watches['byUri'] = new Map();
      partition.notifications.stream$.subscribe(({ method, params }) => {
        if (method !== 'notifications/resources/updated' || typeof params?.uri !== 'string') return;
        // A server may name a part of the resource that is watched.
        const updated = normalized(params.uri);
        for (const { index } of updated.matchAll(/[/#?]|$/g))
          byUri.get(updated.slice(0, index))?.forEach((watcher) => watcher.next());
      });
      return { byUri, shared: new Map(), held: new Map() };
    });
  }
}

/** A server may spell a URI in the normal form. */
function normalized(uri: string): string {
  return (URL.canParse(uri) ? new URL(uri).href : uri).replace(/\/$/, '');
}
