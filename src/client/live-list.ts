import {
  concatMap,
  defer,
  distinctUntilChanged,
  EMPTY,
  filter,
  first,
  ignoreElements,
  map,
  merge,
  of,
  onErrorResumeNextWith,
  ReplaySubject,
  share,
  skip,
  takeUntil,
  tap,
  type Observable,
} from 'rxjs';
import type { AsyncContext } from '../platform/async-context.js';
import { subscribedIn } from '../platform/streams.js';
import { amend, McpError } from '../protocol/errors.js';
import { LIST_PROMPTS, LIST_RESOURCES, LIST_TOOLS, type ListMethod } from '../protocol/methods.js';
import type { PaginatedResult, Prompt, Resource, Tool } from '../protocol/types.js';
import type { Call } from '../session/call.js';
import type { ListKind } from '../session/eras/era.js';
import type { Partition } from '../session/partition.js';
import type { Change, User } from '../session/parts.js';
import { timeoutOf } from '../session/send.js';
import { Broadcast } from '../support/broadcast.js';
import { Recent } from '../support/collections.js';
import { isSameJson, remembered, snapshot } from '../support/objects.js';
import { freshFor, refetch, reportFailure, valuesOf, type Outcome, type Signals } from './follow.js';
import type { ListOptions, ReadOptions } from './options.js';
import type { Requester, Route } from './requester.js';

/** Most servers hint that a list is stale at once, and a list before each call would double the requests. */
const SHORTEST_LIFE = 60_000;
/** After a list has failed, calls go ahead without it for this long. */
const LIFE_OF_FAILURE = 30_000;
/**
 * Each list that a doubt sets off is paid back with `cost` ms, and only so many may be unpaid. A name that was doubted
 * before gets fewer, so that a caller who insists on one does not hide a tool that is really new.
 */
const DOUBTS = { cost: 2500, ofNewNames: 5, ofOldNames: 2, mostNames: 64 };
/** How many different lists a new one is compared with. Users come in few roles. */
const MOST_ROLES = 32;
const METHODS = { tools: LIST_TOOLS, resources: LIST_RESOURCES, prompts: LIST_PROMPTS };

export interface Items {
  tools: Tool;
  resources: Resource;
  prompts: Prompt;
}

/** The tools, the resources or the prompts of a client: one `LiveList` for each user. */
export class Lists<Item extends { name: string }> {
  /** The list that was fetched last, whoever's it is. */
  lastFetched: LiveList<Item> | undefined;
  readonly change: Change;
  readonly #byPartition = new WeakMap<Partition, LiveList<Item>>();
  #roles: Recent<unknown, readonly Item[]> | undefined;

  constructor(
    readonly kind: ListKind,
    readonly requester: Requester,
  ) {
    this.change = `notifications/${kind}/list_changed`;
  }

  /** The one of the partition's user, or nobody's. */
  of(partition = this.requester.port.partitions.nobody): LiveList<Item> {
    return remembered(this.#byPartition, partition, () => new LiveList(this, partition));
  }

  /** The one that holds for a caller. Where the client cannot tell users apart, each has a new one. */
  for(partition: Partition, context: AsyncContext, headers?: User['headers']): LiveList<Item> {
    return partition.mayHideUsers ? new LiveList(this, partition, { context, headers }) : this.of(partition);
  }

  /** The subscriber's list: now, and whenever it differs. */
  stream(): Observable<Item[]> {
    const follow = (partition: Partition, context: AsyncContext) =>
      valuesOf(this.for(partition, context).outcomes$, partition).pipe(distinctUntilChanged());
    return this.requester.stream(`${this.kind}$`, follow) as Observable<Item[]>;
  }

  /** A caller's own `listTools`. What it brings is kept too. */
  async list(call: Call<ListOptions>): Promise<PaginatedResult> {
    const { cursor, meta, headers } = call.options;
    const { announced } = this.of();
    const route: Route = {};
    const result = await this.request(call, route);
    // One page is not the list, and `meta` may have asked for another view of it.
    if (route.partition && cursor === undefined && !meta)
      this.for(route.partition, call.caller.context, headers).take(result, announced, snapshot);
    return result;
  }

  request(call: Call<ListOptions>, route: Route): Promise<PaginatedResult> {
    return this.requester.list(METHODS[this.kind] as ListMethod<PaginatedResult, never>, call, route);
  }

  /** An equal list that another user has, or else `items`. */
  share(list: LiveList<Item>, items: readonly Item[]): readonly Item[] {
    this.#roles ??= new Recent(MOST_ROLES);
    const equal = [...this.#roles.values()].find((each) => isSameJson(each, items));
    if (!equal) this.#roles.set(list, items);
    return equal ?? items;
  }

  /** See `Partition.watch` for `delay`. */
  signalsOf(partition: Partition, delay?: number): Signals {
    const changes$ = partition.notifications.stream$.pipe(filter(({ method }) => method === this.change));
    return { changes$, flowing$: partition.watch(this.kind, delay) };
  }
}

const indexes = new WeakMap<object, Map<string, unknown>>();

/**
 * The only keeper of a list: one user's tools, resources or prompts. Until it is current, its items are a hint.
 * **A hint may let a call go on; only a current list may repeat, fail, refuse or approve it.**
 */
export class LiveList<Item extends { name: string }> {
  /** The array stays the same until the list differs. Copy what goes to a user. */
  items: readonly Item[] | undefined;
  /** Why the last fetch failed, if it did. */
  fault: McpError | undefined;
  /** It is the same for every user: the server says so, or it is a saved state's. */
  isPublic = false;
  /** Emits after each fetch, whoever wanted it. */
  readonly fetches = new Broadcast<Outcome<readonly Item[]>>();
  /** The items are the server's own word, and not a saved state's or left from before a failure. */
  #isConfirmed = false;
  #isFresh: (() => boolean) | undefined;
  #load: { announced: number; isDoubt: boolean; items$: Observable<readonly Item[]> } | undefined;
  /** Fetches are numbered as they begin, since a later one may overtake an earlier. */
  #lastBegun = 0;
  #lastEnded = 0;
  #following$: Observable<never> | undefined;
  /** It is `live` from the first fetch that ends while it is followed. */
  #following: 'starting' | 'live' | undefined;
  #doubted: Recent<string, true> | undefined;
  #doubtsPaidAt = 0;

  /** With `caller` it is that one caller's alone, since the partition's calls may be those of several users. */
  constructor(
    private readonly lists: Lists<Item>,
    readonly partition: Partition,
    private readonly caller?: User,
  ) {}

  /** How many changes the server has announced. */
  get announced(): number {
    return this.partition.parts.state.changes[this.lists.change];
  }

  /** Whether a call may go on with what there is, and need not have the list fetched. */
  get isFresh(): boolean {
    return this.#isFresh?.() ?? false;
  }

  get isCurrent(): boolean {
    return this.#isConfirmed && this.isFresh;
  }

  /** Follows the list, and emits the outcome of each fetch. If it is live already, that begins with the last one. */
  get outcomes$(): Observable<Outcome<readonly Item[]>> {
    const last$ = defer(() => {
      if (this.#following !== 'live') return EMPTY;
      return this.fault ? this.load().pipe(ignoreElements(), onErrorResumeNextWith()) : of({ value: this.items });
    });
    return merge(this.fetches.stream$, last$, this.follow());
  }

  find(name: string | undefined): Item | undefined {
    const items = this.items ?? [];
    const index = remembered(indexes, items, () => new Map(items.map((item) => [item.name, item])));
    return index.get(name as string) as Item | undefined;
  }

  /** Resolves to a current list. Those who ask meanwhile share one fetch. */
  async confirm(call: Call): Promise<readonly Item[]> {
    return this.isCurrent ? (this.items as Item[]) : this.#await(call, this.load());
  }

  /** Like `confirm`, for one who must not miss a change: a list that nobody follows is fetched again. */
  upToDate(call: Call<ReadOptions>): Promise<readonly Item[]> {
    if (call.options.fresh) return this.#await(call, this.fetch$);
    return this.#following ? this.confirm(call) : this.#await(call, this.load());
  }

  /** Fetches it again, since the item `name` is missing or looks wrong. If that has lately been in vain, the last list stands. */
  async doubt(call: Call, name: string): Promise<readonly Item[] | undefined> {
    if (this.isFresh && !this.#load?.isDoubt) {
      if (!this.#mayDoubt(name)) return this.isCurrent ? this.items : undefined;
      this.#load = undefined;
    }
    return this.#await(call, this.load(true));
  }

  /** The fetch that callers share: the one under way, unless a change has been announced since. Subscribe to it at once. */
  load(isDoubt = false): Observable<readonly Item[]> {
    const { announced } = this;
    if (this.#load?.announced === announced) return this.#load.items$;
    const end = () => {
      if (this.#load?.items$ === items$) this.#load = undefined;
    };
    const items$: Observable<readonly Item[]> = this.fetch$.pipe(
      tap({ next: end, error: end, unsubscribe: end }),
      share(),
    );
    this.#load = { announced, isDoubt, items$ };
    return items$;
  }

  /** Each subscription asks the server. */
  get fetch$(): Observable<readonly Item[]> {
    const { lists, partition } = this;
    const request = (call: Call) =>
      lists.request({ ...call, options: { ...call.options, fresh: true } }, { partition });
    return defer(() => {
      const { announced } = this;
      const number = ++this.#lastBegun;
      const isNewest = () => {
        this.#lastEnded = Math.max(this.#lastEnded, number);
        return this.#lastEnded === number;
      };
      return partition.background(`${lists.kind}/list`, request, this.caller).pipe(
        tap({
          next: (result) => (isNewest() || !this.items) && this.take(result, announced),
          error: (error: McpError) => isNewest() && this.#fail(error, announced),
        }),
        map(() => this.items as Item[]),
      );
    });
  }

  /** `announced` is from when the list was asked for. `copy` is for a result that others have too. */
  take(result: PaginatedResult, announced: number, copy = (items: Item[]) => items): void {
    const { ttlMs, cacheScope } = result;
    const items = result[this.lists.kind] as Item[];
    if (!isSameJson(items, this.items)) {
      this.items = this.lists.share(this, copy(items));
      this.#doubtsPaidAt = 0;
    }
    this.isPublic = cacheScope === 'public';
    this.lists.lastFetched = this;
    // A server that gives a cache hint reports no changes unasked, so its lists age.
    this.#keep(typeof ttlMs === 'number' ? Math.max(ttlMs, SHORTEST_LIFE) : Infinity, announced, true);
    this.#announce(undefined);
  }

  /** A saved state without `items` still says that calls need no list. */
  takeSaved(items: Item[] | undefined): void {
    this.items = items;
    this.isPublic = true;
    this.#keep(SHORTEST_LIFE, this.announced);
  }

  /** Keeps it current while subscribed to, but does not connect. See `Partition.watch` for `delay`. */
  follow(delay?: number): Observable<never> {
    this.#following$ ??= subscribedIn(this.partition.parts.owner.context, this.refetches({ delay })).pipe(
      tap({ subscribe: () => (this.#following = 'starting'), finalize: () => (this.#following = undefined) }),
      ignoreElements(),
      share(),
    );
    return this.#following$;
  }

  /** Each subscription has it fetched after each change and each gap, and at the start unless it wants `changesOnly`. */
  refetches({ delay, changesOnly }: { delay?: number; changesOnly?: boolean }): Observable<Outcome<readonly Item[]>> {
    const { partition, lists } = this;
    return refetch(this.fetch$, { ...lists.signalsOf(partition, delay), changesOnly }).pipe(
      takeUntil(partition.closed$),
      reportFailure(`${lists.kind}$`, partition),
    );
  }

  /** Emits when the list may no longer be what it is now. It holds nothing of a caller, so it can outlive one. */
  changesFromNow(): Observable<unknown> {
    const { items, partition } = this;
    if (this.caller) {
      const { changes$, flowing$ } = this.lists.signalsOf(partition);
      return merge(changes$, flowing$.pipe(filter(Boolean), skip(1)));
    }
    return merge(of(null), this.fetches.stream$, this.follow()).pipe(
      filter(() => this.items !== items),
      takeUntil(partition.closed$),
    );
  }

  /** The fetch goes on for others when this caller leaves. Whatever became of it, the caller's own request has not left. */
  #await(call: Call, items$: Observable<readonly Item[]>): Promise<readonly Item[]> {
    const { partition } = this;
    const timeout = timeoutOf(call, partition);
    // A first start has a deadline of its own.
    const started$ = partition.status$.pipe(
      first(({ state }) => state !== 'connecting' || partition.isRecovering, null),
    );
    const late$ = started$.pipe(concatMap(() => call.caller.clock.expiry(timeout)));
    const listed$ = new ReplaySubject<readonly Item[]>(1);
    items$.subscribe(listed$);
    return call.caller.wait(merge(listed$, late$)).catch((error: unknown) => {
      if (!(error instanceof McpError)) throw error;
      throw partition.parts.reporter.explain(amend(error, { delivery: 'not-sent' }), `${this.lists.kind}/list`);
    });
  }

  #mayDoubt(name: string): boolean {
    const now = performance.now();
    const unpaid = Math.max(this.#doubtsPaidAt - now, 0);
    this.#doubted ??= new Recent(DOUBTS.mostNames);
    if (unpaid > DOUBTS.cost * (this.#doubted.has(name) ? DOUBTS.ofOldNames : DOUBTS.ofNewNames)) return false;
    this.#doubted.set(name, true);
    this.#doubtsPaidAt = now + unpaid + DOUBTS.cost;
    return true;
  }

  #fail(error: McpError, announced: number): void {
    // A call meets whatever kept the list from being sent, and reports that itself.
    if (error?.delivery !== 'not-sent' && !this.isCurrent) {
      this.#keep(LIFE_OF_FAILURE, announced);
      if (!this.lists.lastFetched?.isFresh) this.lists.lastFetched = this;
    }
    this.#announce(error);
  }

  #keep(life: number, announced: number, isConfirmed = false): void {
    this.#isConfirmed = isConfirmed;
    this.#isFresh = freshFor(life, this.partition, this.lists.change, announced);
  }

  #announce(error: McpError | undefined): void {
    this.fault = error;
    this.#following &&= 'live';
    this.fetches.next({ value: this.items, error });
  }
}
