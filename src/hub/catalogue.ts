import {
  catchError,
  combineLatest,
  concatMap,
  defaultIfEmpty,
  defer,
  distinctUntilChanged,
  EMPTY,
  endWith,
  forkJoin,
  ignoreElements,
  map,
  merge,
  of,
  switchMap,
  take,
  takeWhile,
  type Observable,
} from 'rxjs';
import type { McpAsyncClient } from '../client/async-client.js';
import type { ReadOptions } from '../client/options.js';
import { AsyncContext } from '../platform/async-context.js';
import { inSubscriberContext } from '../platform/streams.js';
import { LONGEST_DELAY, timer } from '../platform/timers.js';
import { copier, hasEqualItems, hasSameItems } from './copies.js';
import type { HubLists } from './hosted-server.js';
import type { KeptClient } from './kept-client.js';
import type { Kind, Lists, ServerList } from './server-list.js';
import type { Servers } from './servers.js';

/** One caller's lists from the servers that list nothing for the hub. */
type OwnLists<K extends Kind> = Map<KeptClient | undefined, Lists[K][]>;

/** The tools, resources or prompts of all servers as one list. */
export class Catalogue<K extends Kind> {
  /** Slow servers that a list has gone ahead without. No later list waits for them. */
  private readonly overdue = new WeakSet<ServerList<K>>();

  constructor(
    private readonly kind: K,
    private readonly servers: Servers,
    private readonly startupWait: number,
  ) {}

  /** The subscriber's list, once it is ready. The items are the hub's own: copy what goes to a user. */
  current({ fresh, context }: Pick<ReadOptions, 'fresh' | 'context'>): Observable<HubLists[K][]> {
    const ready$ = fresh ? this.ready().pipe(concatMap(() => this.refresh())) : this.ready();
    return inSubscriberContext(ready$).pipe(
      concatMap(() => ownLists<K>(this.personalClients(), (kept) => kept.list(this.kind).fetchForCaller(context))),
      take(1),
      map((own) => joined(this.shares(own))),
    );
  }

  /** Copies of the subscriber's list: once it is ready, then whenever it differs. */
  live(): Observable<HubLists[K][]> {
    const live$ = defer(() => {
      const copy = copier();
      return this.liveShares(this.followOwnLists()).pipe(
        distinctUntilChanged(hasEqualItems),
        map((shares) => joined(shares.map(copy))),
      );
    });
    return inSubscriberContext(live$);
  }

  /**
   * The list that all callers share, not copied: once it is ready, then after each change. While some server lists for
   * each caller apart there is no such list, and it emits `undefined` whenever a caller's may have changed.
   */
  common(changesOf: (client: McpAsyncClient) => Observable<unknown>): Observable<HubLists[K][] | undefined> {
    const common$ = this.livePersonalClients().pipe(
      switchMap((personal) => {
        const shares$ = this.liveShares(of(new Map()));
        if (personal.length === 0) return shares$.pipe(map(joined));
        return merge(shares$, ...personal.map(({ client }) => changesOf(client))).pipe(map(() => undefined));
      }),
    );
    return inSubscriberContext(common$);
  }

  /** Emits once every server has answered or failed, or some have answered and the rest are slow. */
  private ready(): Observable<unknown> {
    return defer(() => {
      const waiting = this.clients().filter(({ login }) => login.isWaiting);
      const caughtUp$ = waiting.length > 0 ? forkJoin(waiting.map(({ login }) => login.catchUp$)) : of(undefined);
      const late$ = this.startupWait > LONGEST_DELAY ? EMPTY : timer(this.startupWait);
      return merge(caughtUp$, late$).pipe(
        take(1),
        concatMap(() => this.answered()),
      );
    });
  }

  private answered(): Observable<unknown> {
    return this.watch(() => this.progress()).pipe(
      distinctUntilChanged((one, other) => one.awaited === other.awaited && one.answered === other.answered),
      switchMap(({ awaited, answered }) => {
        if (awaited === 0) return of(undefined);
        if (!answered || this.startupWait > LONGEST_DELAY) return EMPTY;
        return timer(this.startupWait).pipe(map(() => this.markOverdue()));
      }),
      take(1),
    );
  }

  /** For one who wants the list: it starts each lazy server whose share is not known. */
  private watch<Value>(read: () => Value): Observable<Value> {
    return this.servers.watch(() => {
      for (const kept of this.clients()) if (kept.list(this.kind).isPending) kept.wake();
      return read();
    });
  }

  /** Asks each server that works again. One that fails keeps its last list. */
  refresh(): Observable<undefined> {
    const lists = this.clients()
      .filter((kept) => kept.isAtHand || (kept.isAvailable && kept.list(this.kind).isDated))
      .map((kept) => kept.list(this.kind))
      .filter((list) => !list.isPersonal);
    return merge(...lists.map((list) => list.refresh())).pipe(ignoreElements(), endWith(undefined));
  }

  private liveShares(own$: Observable<OwnLists<K>>): Observable<HubLists[K][][]> {
    return this.ready().pipe(
      concatMap(() => own$),
      switchMap((own) => this.watch(() => this.shares(own))),
      // Closing empties the list, which is no news for a subscriber.
      takeWhile(() => !this.servers.isClosed),
      distinctUntilChanged(hasSameItems),
    );
  }

  /** Call it in the subscriber's context. */
  private followOwnLists(): Observable<OwnLists<K>> {
    const subscriber = new AsyncContext();
    return this.livePersonalClients().pipe(
      switchMap((clients) => ownLists<K>(clients, (kept) => kept.list(this.kind).followForCaller(subscriber))),
    );
  }

  /** A server's share is made when its own list changes. Here the shares are only gathered. */
  private shares(own: OwnLists<K>): HubLists[K][][] {
    return this.servers.all
      .map((server) => server.listed(this.kind, own.get(server.kept)))
      .filter((share) => share !== undefined);
  }

  private progress(): { awaited: number; answered: boolean } {
    const lists = this.clients().map((kept) => kept.list(this.kind));
    return {
      awaited: lists.filter((list) => list.isPending && !this.overdue.has(list)).length,
      answered: lists.some((list) => list.items !== undefined || list.isPersonal),
    };
  }

  private markOverdue(): void {
    for (const kept of this.clients()) if (kept.list(this.kind).isPending) this.overdue.add(kept.list(this.kind));
  }

  private livePersonalClients(): Observable<KeptClient[]> {
    return this.servers.watch(() => this.personalClients()).pipe(distinctUntilChanged(hasSameItems));
  }

  /** Those to ask in each caller's name. One that is down is left to the hub, which keeps to `reconnect`. */
  private personalClients(): KeptClient[] {
    return this.clients().filter((kept) => kept.list(this.kind).isPersonal && kept.mayServeCallers);
  }

  private clients(): KeptClient[] {
    return this.servers.all.map(({ kept }) => kept).filter((kept) => kept !== undefined);
  }
}

/** With `flat`, one server's change in a hub of 100 takes twice as long: 8.8 ms, not 4.4. */
function joined<Item>(shares: Item[][]): Item[] {
  return ([] as Item[]).concat(...shares);
}

/** A server that refuses this caller too, or fails, adds nothing. */
function ownLists<K extends Kind>(
  clients: KeptClient[],
  listOf: (kept: KeptClient) => Observable<Lists[K][]>,
): Observable<OwnLists<K>> {
  const entries = clients.map((kept) =>
    listOf(kept).pipe(
      catchError(() => of([])),
      map((items) => [kept, items] as const),
    ),
  );
  return combineLatest(entries).pipe(
    defaultIfEmpty([]),
    map((all) => new Map(all)),
  );
}
