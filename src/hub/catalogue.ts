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
import { hasSameItems, isSameJson } from '../support/objects.js';
import type { HostedServer, HubItems } from './hosted-server.js';
import type { ServerClient } from './server-client.js';
import { copier, type Servers } from './servers.js';

/** One caller's lists from the servers that list nothing for the hub. */
type OwnItems<Kind extends ListKind> = Map<ServerClient | undefined, readonly Items[Kind][] | undefined>;

/** The tools, resources or prompts of all servers as one list. The items are the hub's own: copy what goes to a user. */
export class Catalogue<Kind extends ListKind> {
  /** Slow servers that a list has gone ahead without. No later list waits for them. */
  readonly #overdue = new WeakSet<ServerClient>();

  constructor(
    private readonly kind: Kind,
    private readonly servers: Servers,
  ) {}

  /** The caller's list, once it is ready. */
  async view(call: Call<ReadOptions>, { name, isUpdate }: ToolsNeed = {}) {
    const { kind, servers } = this;
    const only = name === undefined ? undefined : servers.withPrefixOf(name);
    const chosen = () => (name === undefined ? servers.all : only ? [only] : []);
    if (!isUpdate) await call.caller.wait(this.#ready(chosen));

    const own = new Map<ServerClient | undefined, LiveList<Items[Kind]>>();
    const ask = async (client: ServerClient) => {
      if (client.isPerUser(kind))
        return client.withOwnList(kind, call, (list) => {
          own.set(client, list);
          return list.upToDate(call);
        });
      return call.options.fresh && client.isAtHand(kind) && client.list(kind).upToDate(call);
    };
    // One that fails keeps its last list, unless it has refused the caller.
    const excuse = (client: ServerClient, error: McpError) => {
      client.reportFailure(kind, error);
      if (!error?.transient) own.delete(client);
    };
    await Promise.all(clientsOf(chosen()).map((client) => ask(client).catch((error) => excuse(client, error))));

    const common = this.#shares(new Map());
    const ownItems = new Map([...own].map(([client, list]) => [client, list.items]));
    return {
      items: joined(this.#shares(ownItems, chosen())),
      changes$: merge(this.#changesFrom(common), ...[...own.values()].map((list) => list.changesFromNow())),
      listOf(item: string) {
        const client = servers.withPrefixOf(item)?.current;
        return own.get(client) ?? client?.list(kind);
      },
    };
  }

  /** Copies of the subscriber's list: once it is ready, then whenever it differs. */
  live(): Observable<HubItems[Kind][]> {
    const live$ = defer(() => {
      const subscriber = new AsyncContext();
      const copy = copier();
      const followOwn = (client: ServerClient) =>
        client.followOwnList(this.kind, subscriber).pipe(map((items) => [client, items] as const));
      return this.#ready(() => this.servers.all).pipe(
        concatMap(() => this.servers.watch(() => this.#perUser())),
        distinctUntilChanged<ServerClient[]>(hasSameItems),
        switchMap((clients) => combineLatest(clients.map(followOwn)).pipe(defaultIfEmpty([]))),
        switchMap((own) => this.#watch(() => this.#shares(new Map(own)))),
        takeUntil(this.servers.closing$),
        distinctUntilChanged<HubItems[Kind][][]>(isSameJson),
        map((shares) => joined(shares.map(copy))),
      );
    });
    return inSubscriberContext(live$);
  }

  /** Emits once every server has answered or failed, or some have answered and the rest are slow. */
  #ready(chosen: () => HostedServer[]): Observable<unknown> {
    const { kind } = this;
    const { startupWait = 5000 } = this.servers.options;
    const late$ = startupWait > LONGEST_DELAY ? NEVER : timer(startupWait);
    const pending = () => clientsOf(chosen()).filter((client) => client.isPending(kind) && !this.#overdue.has(client));
    const hasAnswer = () => clientsOf(chosen()).some((client) => client.itemsOf(kind) ?? client.isPerUser(kind));
    const answered$ = this.#watch(() => [pending().length, hasAnswer()], chosen).pipe(
      distinctUntilChanged(hasSameItems),
      switchMap(([awaited, isAnswered]) => (awaited === 0 ? of(undefined) : isAnswered ? late$ : EMPTY)),
      tap(() => pending().forEach((client) => this.#overdue.add(client))),
    );
    const logins = clientsOf(chosen()).flatMap(({ login }) => (login.isWaiting ? login.catchUp$ : []));
    const loggedIn$: Observable<unknown> =
      logins.length > 0 ? merge(late$, forkJoin(logins)).pipe(take(1)) : of(undefined);
    return loggedIn$.pipe(
      concatMap(() => answered$),
      take(1),
    );
  }

  /** For one who wants the list: it starts each lazy server whose share is not known. */
  #watch<Value>(read: () => Value, chosen = () => this.servers.all): Observable<Value> {
    return this.servers.watch(() => {
      for (const client of clientsOf(chosen())) if (client.isPending(this.kind)) client.wake();
      return read();
    });
  }

  /** It is made apart from `view`, so that it holds nothing of the caller. */
  #changesFrom(common: unknown[]): Observable<unknown> {
    const perUser = this.#perUser();
    return this.#watch(
      () => hasSameItems(common, this.#shares(new Map())) && hasSameItems(perUser, this.#perUser()),
    ).pipe(
      takeUntil(this.servers.closing$),
      filter((isSame) => !isSame),
    );
  }

  #perUser(): ServerClient[] {
    return clientsOf(this.servers.all).filter((client) => client.isPerUser(this.kind));
  }

  /** A server's share is made when its own list changes. Here the shares are only gathered. */
  #shares(own: OwnItems<Kind>, servers = this.servers.all): HubItems[Kind][][] {
    return servers.map((server) => server.share(this.kind, own.get(server.current))).filter(({ length }) => length > 0);
  }
}

export function clientsOf(servers: HostedServer[]): ServerClient[] {
  return servers.flatMap(({ current }) => current ?? []);
}

/** With `flat`, one server's change in a hub of 100 takes twice as long: 8.8 ms, not 4.4. */
function joined<Item>(shares: Item[][]): Item[] {
  return ([] as Item[]).concat(...shares);
}
