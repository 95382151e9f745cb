import {
  concatMap,
  defer,
  EMPTY,
  filter,
  first,
  identity,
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
import { subscribedIn } from '../platform/streams.js';
import { amend, McpError } from '../protocol/errors.js';
import type { PaginatedResult, Prompt, Resource, Tool } from '../protocol/types.js';
import type { Call } from '../session/call.js';
import type { ListKind } from '../session/eras/era.js';
import type { Partition } from '../session/partition.js';
import type { Change, User } from '../session/parts.js';
import { timeoutOf } from '../session/send.js';
import { Broadcast } from '../support/broadcast.js';
import { Recent } from '../support/collections.js';
import { isSameJson, remembered } from '../support/objects.js';
import { refetch, reportFailure, type Outcome, type Signals } from './follow.js';
import type { ReadOptions } from './options.js';
import type { Route } from './requester.js';

/** Most servers hint that a list is stale at once, and a list before each call would double the requests. */
const SHORTEST_LIFE = 60_000;
/** After a list has failed, calls go ahead without it for this long. */
const LIFE_OF_FAILURE = 30_000;
/**
 * Each list that a doubt sets off is paid back with `cost` ms, and only so many may be unpaid. A name that was doubted
 * before gets fewer, so that a caller who insists on one does not hide a tool that is really new.
 */
const DOUBTS = { cost: 2500, ofNewNames: 5, ofOldNames: 2, mostNames: 64 };

export interface Items {
  tools: Tool;
  resources: Resource;
  prompts: Prompt;
}

/** What the lists of one kind share among the users of a client. */
export interface Shelf<Item extends { name: string }> {
  readonly kind: ListKind;
  /** The list that was fetched last, whoever's it is. */
  lastFetched?: LiveList<Item>;
  fetch(call: Call, route: Route): Promise<PaginatedResult>;
  /** An equal list that another user has, or else this one. */
  share(list: LiveList<Item>, items: Item[], copy: (items: Item[]) => Item[]): readonly Item[];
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
  readonly #change: Change;
  /** The items are the server's own word, and not a saved state's or left from before a failure. */
  #isConfirmed = false;
  #freshFor = { announced: 0, losses: 0, until: 0 };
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
    private readonly shelf: Shelf<Item>,
    readonly partition: Partition,
    private readonly caller?: User,
  ) {
    this.#change = `notifications/${shelf.kind}/list_changed`;
  }

  /** How many changes the server has announced. */
  get announced(): number {
    return this.partition.parts.state.changes[this.#change];
  }

  /** Whether a call may go on with what there is, and need not have the list fetched. */
  get isFresh(): boolean {
    const { announced, losses, until } = this.#freshFor;
    const hasAged = until !== Infinity && performance.now() >= until;
    return !hasAged && announced === this.announced && losses === this.partition.losses;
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
    return defer(() => {
      const { announced, shelf, partition } = this;
      const number = ++this.#lastBegun;
      const isNewest = () => {
        this.#lastEnded = Math.max(this.#lastEnded, number);
        return this.#lastEnded === number;
      };
      return partition
        .background(`${shelf.kind}/list`, (call) => shelf.fetch(call, { partition }), this.caller)
        .pipe(
          tap({
            next: (result) => (isNewest() || !this.items) && this.take(result, announced),
            error: (error: McpError) => isNewest() && this.#fail(error, announced),
          }),
          map(() => this.items as Item[]),
        );
    });
  }

  /** `announced` is from when the list was asked for. */
  take(result: PaginatedResult, announced: number, copy: (items: Item[]) => Item[] = identity): void {
    const { ttlMs, cacheScope } = result;
    const items = result[this.shelf.kind] as Item[];
    if (!isSameJson(items, this.items)) {
      this.items = this.shelf.share(this, items, copy);
      this.#doubtsPaidAt = 0;
    }
    this.isPublic = cacheScope === 'public';
    this.shelf.lastFetched = this;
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
    const { partition, shelf } = this;
    this.#following$ ??= subscribedIn(
      partition.parts.owner.context,
      refetch(this.fetch$, signalsOf(partition, shelf.kind, delay)),
    ).pipe(
      takeUntil(partition.closed$),
      tap({ subscribe: () => (this.#following = 'starting'), finalize: () => (this.#following = undefined) }),
      reportFailure(`${shelf.kind}$`, partition),
      ignoreElements(),
      share(),
    );
    return this.#following$;
  }

  /** Emits when the list may no longer be what it is now. It holds nothing of a caller, so it can outlive one. */
  changesFromNow(): Observable<unknown> {
    const { items, partition, shelf } = this;
    if (this.caller) return announcements(partition, shelf.kind);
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
      throw partition.parts.reporter.explain(amend(error, { delivery: 'not-sent' }), `${this.shelf.kind}/list`);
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
      if (!this.shelf.lastFetched?.isFresh) this.shelf.lastFetched = this;
    }
    this.#announce(error);
  }

  #keep(life: number, announced: number, isConfirmed = false): void {
    this.#isConfirmed = isConfirmed;
    this.#freshFor = { announced, losses: this.partition.losses, until: performance.now() + life };
  }

  #announce(error: McpError | undefined): void {
    this.fault = error;
    this.#following &&= 'live';
    this.fetches.next({ value: this.items, error });
  }
}

export function signalsOf(partition: Partition, kind: ListKind, delay?: number): Signals {
  const change = `notifications/${kind}/list_changed`;
  const changes$ = partition.notifications.stream$.pipe(filter(({ method }) => method === change));
  return { changes$, flowing$: partition.watch(kind, delay) };
}

function announcements(partition: Partition, kind: ListKind): Observable<unknown> {
  const { changes$, flowing$ } = signalsOf(partition, kind);
  return merge(changes$, flowing$.pipe(filter(Boolean), skip(1)));
}
