import {
  concatMap,
  defer,
  exhaustMap,
  filter,
  finalize,
  ignoreElements,
  map,
  merge,
  of,
  take,
  tap,
  type Observable,
} from 'rxjs';
import { inSubscriberContext, subscribedIn } from '../platform/streams.js';
import { ConcurrencyLimit } from './concurrency-limit.js';
import type { HostedServer, HubLists, Named } from './hosted-server.js';
import type { KeptClient } from './kept-client.js';
import { RelistLimit } from './relist-limit.js';
import type { ServerList } from './server-list.js';

/** Callers' own lists are no use to each other, and one whose credentials are slow to come must not stop the rest. */
const OWN_LISTS_AT_ONCE = 4;

/** Finds a tool or prompt of one client by its name in the hub, also during an outage. */
export class LookUp<K extends Named> {
  private readonly list: ServerList<K>;
  private readonly limit = new RelistLimit();
  /** Searches take turns, so that each profits from those before it. */
  private readonly searches = new ConcurrencyLimit();
  /** The original names that were missing from the hub's list, and in a caller's own. */
  private readonly ofCallers = new Set<string>();

  /** With `needsDefinition`, something is decided by the item's definition, so it must be the caller's own. */
  constructor(
    private readonly server: HostedServer,
    private readonly kept: KeptClient,
    private readonly kind: K,
    private readonly needsDefinition: boolean,
  ) {
    this.list = kept.list(kind);
    this.searches.setLimit(kept.client.credentialsFollowCaller ? OWN_LISTS_AT_ONCE : 1);
    // This ends with the client.
    subscribedIn(kept.hubContext, kept.client.overheard$).subscribe(({ method }) => {
      if (method === `notifications/${kind}/list_changed`) this.limit.lift();
    });
  }

  /** Emits in the subscriber's context: the item, or `undefined` if the client has none of that name. */
  find(name: string, context: unknown): Observable<HubLists[K] | undefined> {
    const { login } = this.kept;
    const found$ = this.findListed(name, context);
    return login.isWaiting ? inSubscriberContext(login.catchUp$).pipe(concatMap(() => found$)) : found$;
  }

  private findListed(name: string, context: unknown): Observable<HubLists[K] | undefined> {
    return defer(() => {
      const { isPending, isDated, catchUp$ } = this.list;
      const look = (wasListed: () => boolean) => this.known(name, context) ?? this.search(name, context, wasListed);
      if (!isPending && !(isDated && this.needsDefinition)) return look(this.list.watchForRefresh());
      return inSubscriberContext(isPending ? this.firstList() : catchUp$).pipe(
        // If the hub's list could not be had, the call is not judged by an old one.
        concatMap(() => (this.list.isDated && this.needsDefinition ? this.inOwnList(name, context) : look(() => true))),
      );
    });
  }

  /** The live list waits for its stream of changes, which over HTTP would cost the call a round trip. So it asks ahead. */
  private firstList(): Observable<unknown> {
    const { client } = this.kept;
    const { settled$, catchUp$ } = this.list;
    const connected$ = client.status$.pipe(filter(({ transport }) => transport === 'http'));
    const askedAhead$ = merge(client.getSession().probing$, connected$).pipe(
      exhaustMap(() => catchUp$),
      ignoreElements(),
    );
    this.kept.wake();
    return merge(settled$, askedAhead$).pipe(take(1));
  }

  /** For a name that is in the hub's list, or has been in a caller's. Such a name is under no limit. */
  private known(name: string, context: unknown): Observable<HubLists[K] | undefined> | undefined {
    const common = this.inCommonList(name);
    if (common) return this.needsFreshCheck ? this.inOwnList(name, context) : of(common);
    const names = this.server.names[this.kind];
    const originalName = names.originalName(name);
    if (originalName === undefined || !(this.list.isPersonal || this.ofCallers.has(originalName))) return undefined;
    if (this.needsDefinition) return this.inOwnList(name, context);
    // The name is enough, and the server decides whether this caller may use it.
    return of({ name: names.safeName(originalName), server: this.server.name, originalName } as HubLists[K]);
  }

  private get needsFreshCheck(): boolean {
    return this.kind === 'tools' && this.list.isInDoubt && this.server.isPinned;
  }

  /** The name may be newer than the hub's list, or be listed only for this caller. */
  private search(
    name: string,
    context: unknown,
    wasListedSinceCall: () => boolean,
  ): Observable<HubLists[K] | undefined> {
    return inSubscriberContext(this.searches.turn$).pipe(
      concatMap(() => {
        const known$ = this.known(name, context);
        if (known$) return known$;
        const asksForHub = !this.list.isPersonal && !wasListedSinceCall();
        const asksForCaller = this.kept.client.credentialsFollowCaller;
        if (!(asksForHub || asksForCaller) || !this.isWorthAsking(name)) return of(undefined);
        const found$ = inSubscriberContext(asksForHub ? this.list.refresh() : of(undefined)).pipe(
          concatMap(() => this.known(name, context) ?? (asksForCaller ? this.inOwnList(name, context) : of(undefined))),
        );
        return this.countingMiss(name, found$);
      }),
      take(1),
    );
  }

  private isWorthAsking(name: string): boolean {
    if (!this.limit.allows(name)) return false;
    if (this.kept.isAtHand || (this.list.isDated && this.kept.isAvailable)) return true;
    if (this.list.isPersonal) return this.kept.mayServeCallers;
    // A server that the hub has given up on is tried again only for a name that it once had.
    return !this.list.items && this.server.names[this.kind].originalName(name) !== undefined;
  }

  /** A caller who leaves early has cost a list too. One whom the server refuses must not hold up the others. */
  private countingMiss<Item>(name: string, found$: Observable<Item | undefined>): Observable<Item | undefined> {
    let isMiss = true;
    const settle = (missed: boolean) => {
      isMiss = missed;
    };
    return found$.pipe(
      tap({ next: (item) => settle(item === undefined), error: () => settle(false) }),
      finalize(() => isMiss && this.limit.miss(name)),
    );
  }

  private inCommonList(name: string): HubLists[K] | undefined {
    const { items, isPersonal } = this.list;
    return items && !isPersonal ? this.server.find(this.kind, name, items) : undefined;
  }

  private inOwnList(name: string, context: unknown): Observable<HubLists[K] | undefined> {
    return this.list.fetchForCaller(context).pipe(
      map((items) => {
        const item = this.server.find(this.kind, name, items);
        if (item) this.ofCallers.add(item.originalName);
        return item;
      }),
    );
  }
}
