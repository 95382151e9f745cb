// The tools, resources or prompts of all servers as one list.
import {
  combineLatest,
  concatMap,
  defaultIfEmpty,
  defer,
  distinctUntilChanged,
  EMPTY,
  filter,
  forkJoin,
  map,
  merge,
  NEVER,
  of,
  race,
  switchMap,
  take,
  takeUntil,
  tap,
  type Observable,
} from 'rxjs';
import type { Items, LiveList } from '../client/live-list.js';
import type { ReadOptions } from '../client/options.js';
import type { ToolsNeed } from '../client/source.js';
import { AsyncContext } from '../platform/async-context.js';
import { inSubscriberContext } from '../platform/streams.js';
import { LONGEST_DELAY, timer } from '../platform/timers.js';
import type { McpError } from '../protocol/errors.js';
import type { Call } from '../session/call.js';
import type { ListKind } from '../session/eras/era.js';
import { hasSameItems, isSameJson, mapValues, remembered, snapshot } from '../support/objects.js';
import type { HubItems } from './offer.js';
import type { ServerList } from './server-client.js';
import type { Servers } from './servers.js';
import type { HubStatus, ServerStatus } from './types.js';

/** The caller's list, once it is ready. The items are the hub's own: copy what goes to a user. */
export async function viewOf<Kind extends ListKind>(
  servers: Servers,
  kind: Kind,
  call: Call<ReadOptions>,
  { name, isUpdate }: ToolsNeed = {},
) {
  if (!isUpdate) await call.caller.wait(ready(servers, kind, name));

  const own = new Map<unknown, LiveList<Items[Kind]>>();
  const update = async (list: ServerList<Kind>) => {
    if (!list.isPerUser) return call.options.fresh && list.isAtHand && list.common.upToDate(call);
    return list.withOwn(call, (callers) => {
      own.set(list, callers);
      return callers.upToDate(call);
    });
  };
  // One that fails keeps its last list, unless it has refused the caller.
  const excuse = (list: ServerList<Kind>, error: McpError) => {
    list.reportFailure(error);
    if (!error?.transient) own.delete(list);
  };
  await Promise.all(listsOf(servers, kind, name).map((list) => update(list).catch((error) => excuse(list, error))));

  return {
    items: joined(listsOf(servers, kind, name).map((list) => list.share(own.get(list)?.items))),
    changes$: merge(changesFromNow(servers, kind), ...[...own.values()].map((list) => list.changesFromNow())),
    listOf(item: string) {
      const [list] = listsOf(servers, kind, item);
      return own.get(list) ?? list?.common;
    },
  };
}

/** Copies of the subscriber's list: once it is ready, then whenever it differs. */
export function liveList<Kind extends ListKind>(servers: Servers, kind: Kind): Observable<HubItems[Kind][]> {
  const live$ = defer(() => {
    const subscriber = new AsyncContext();
    const copy = copier();
    const lists$ = watch(servers, kind);
    return ready(servers, kind).pipe(
      concatMap(() => lists$),
      map((lists) => lists.filter((list) => list.isPerUser)),
      distinctUntilChanged<ServerList<Kind>[]>(hasSameItems),
      switchMap((perUser) =>
        combineLatest(perUser.map((list) => list.followOwn(subscriber))).pipe(
          defaultIfEmpty([]),
          map((own) => new Map(perUser.map((list, index) => [list, own[index]]))),
        ),
      ),
      switchMap((own) => lists$.pipe(map((lists) => lists.map((list) => list.share(own.get(list))).filter(hasAny)))),
      takeUntil(servers.closing$),
      distinctUntilChanged<HubItems[Kind][][]>(isSameJson),
      map((shares) => joined(shares.map(copy))),
    );
  });
  return inSubscriberContext(live$);
}

/** Copies of the status of every server: now, then after each change. */
export function liveStatus(servers: Servers): Observable<HubStatus> {
  const status$ = defer(() => {
    const copy = copier();
    return servers.changes$.pipe(
      map(() => servers.status),
      distinctUntilChanged(),
      map((all) => mapValues(all, (status) => copy(status as ServerStatus))),
    );
  });
  return inSubscriberContext(status$);
}

/** Those of all servers that have a client, or only of the one that would have the item `name`. */
export function listsOf<Kind extends ListKind>(servers: Servers, kind: Kind, name?: string): ServerList<Kind>[] {
  const chosen = name === undefined ? servers.all : [servers.withPrefixOf(name)];
  return chosen.map((server) => server?.current?.list(kind)).filter((list) => list !== undefined);
}

/** The lists now and after each change, for one who wants their items. */
function watch<Kind extends ListKind>(servers: Servers, kind: Kind, name?: string): Observable<ServerList<Kind>[]> {
  return servers.changes$.pipe(
    map(() => listsOf(servers, kind, name)),
    tap((lists) => lists.forEach((list) => list.want())),
  );
}

/** Emits once every server has answered or failed, or some have answered and the rest are slow. */
function ready(servers: Servers, kind: ListKind, name?: string): Observable<unknown> {
  const { startupWait = 5000 } = servers.options;
  const late$ = startupWait > LONGEST_DELAY ? NEVER : timer(startupWait);
  const awaited = () => listsOf(servers, kind, name).filter((list) => list.isPending && !list.isOverdue);
  const logins = listsOf(servers, kind, name).flatMap(({ host: { login } }) => (login.isWaiting ? login.catchUp$ : []));
  return race(forkJoin(logins).pipe(defaultIfEmpty([])), late$).pipe(
    concatMap(() => watch(servers, kind, name)),
    map((lists) => [awaited().length, lists.some((list) => list.items ?? list.isPerUser)]),
    distinctUntilChanged(hasSameItems),
    switchMap(([count, hasAnswer]) => (count === 0 ? of(undefined) : hasAnswer ? late$ : EMPTY)),
    tap(() => awaited().forEach((list) => (list.isOverdue = true))),
    take(1),
  );
}

/** Emits when a share differs, or a server begins or ceases to list for each user. It holds nothing of a caller. */
function changesFromNow(servers: Servers, kind: ListKind): Observable<unknown> {
  const partsOf = (lists: ServerList<ListKind>[]) => [
    ...lists.map((list) => list.share()).filter(hasAny),
    ...lists.filter((list) => list.isPerUser),
  ];
  const before = partsOf(listsOf(servers, kind));
  return watch(servers, kind).pipe(
    takeUntil(servers.closing$),
    filter((lists) => !hasSameItems(partsOf(lists), before)),
  );
}

const hasAny = (share: unknown[]) => share.length > 0;

/** With `flat`, one server's change in a hub of 100 takes twice as long: 8.8 ms, not 4.4. */
function joined<Item>(shares: Item[][]): Item[] {
  return ([] as Item[]).concat(...shares);
}

/** Copies for one subscriber. A value is copied once, so what has not changed costs nothing and keeps its identity. */
function copier() {
  const copies = new WeakMap<object, object>();
  return <Value extends object>(value: Value) => remembered(copies, value, () => snapshot(value)) as Value;
}
