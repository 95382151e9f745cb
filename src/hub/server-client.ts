import {
  catchError,
  combineLatest,
  distinctUntilChanged,
  filter,
  firstValueFrom,
  map,
  merge,
  of,
  onErrorResumeNextWith,
  startWith,
  Subscription,
  switchMap,
  tap,
  toArray,
  type Observable,
} from 'rxjs';
import { McpAsyncClient } from '../client/async-client.js';
import { isNotOffered } from '../client/follow.js';
import type { Items, LiveList } from '../client/live-list.js';
import type { ClientSource } from '../client/source.js';
import type { AsyncContext } from '../platform/async-context.js';
import { after } from '../platform/timers.js';
import type { McpError } from '../protocol/errors.js';
import type { Call } from '../session/call.js';
import { FIRST_CALL_FIRST, lacks, type ListKind } from '../session/eras/era.js';
import type { CloseOptions } from '../session/options.js';
import type { Partition } from '../session/partition.js';
import type { HubRole } from '../session/session.js';
import { messageOf } from '../support/objects.js';
import type { Definition } from './definition.js';
import { LoginWatch } from './login-watch.js';
import type { HubOptions } from './types.js';

/** A restart that is over within this time does not show in the lists. */
const OUTAGE_GRACE = 5000;
/** A server that goes down this often before its first list is no longer waited for. The list may be what kills it. */
const MOST_LOSSES = 3;
const NONE: readonly never[] = [];

/** One client of a hub's server, and what the hub may show of it. The client itself reconnects and keeps the lists. */
export class ServerClient {
  readonly client: McpAsyncClient;
  readonly source: ClientSource;
  readonly login: LoginWatch;
  /** False once it has failed or been away for a while, until it is back. */
  isUp = true;
  hasServedCaller = false;
  isFailing = false;

  /** The partition of what belongs to no user. The hub's own lists come from it. */
  readonly #nobody: Partition;
  /** The lists that the hub follows, each with the number of connections that had been lost before. */
  readonly #followed = new Map<ListKind, number>();
  readonly #work = new Subscription();
  /** The server takes no connection in nobody's name. */
  #refusesHub: boolean;

  constructor(
    { server, options }: Definition['client'],
    role: HubRole,
    private readonly changed: (error?: McpError) => void,
  ) {
    this.client = new McpAsyncClient(server, options, role);
    this.source = this.client.getSource();
    const { partitions, known } = this.source.port;
    this.#nobody = partitions.nobody;
    this.#refusesHub = known.saved?.needsCaller === true && !known.saved.tools;
    const news = () => options.auth?.loginsOf?.(String(known.transports[0]?.identity?.().address));
    this.login = new LoginWatch(news, () => this.tryNow());
  }

  get isAsleep(): boolean {
    return this.#nobody.status.state === 'disconnected';
  }

  get hasEverConnected(): boolean {
    return this.source.server !== undefined;
  }

  open({ lazy, idleTimeout }: HubOptions): void {
    const { owner, partitions, state, reporter } = this.source.port;
    const nobody = this.#nobody;
    this.list('tools');
    this.#work.add(
      isUp$(nobody).subscribe((isUp) => {
        this.isUp = isUp;
        if (nobody.latest || nobody.cause) this.#refusesHub = nobody.wasRefused();
        if (!isUp) this.#note(nobody.status.cause);
      }),
    );
    this.#work.add(this.client.status$.subscribe(({ cause }) => this.#note(cause)));
    this.#work.add(
      state.failing.stream$.subscribe((fault) => {
        this.isFailing = fault !== null;
        this.changed(fault ? reporter.explain(fault, 'One request after another') : undefined);
      }),
    );
    if (!lazy && !this.isPerUser('tools')) nobody.tryNow();
    if (idleTimeout === undefined) return;
    const idle$ = merge(owner.released$, this.client.status$).pipe(
      switchMap(() => after(idleTimeout)),
      filter(() => owner.isIdle && ![...this.#followed.keys()].some((kind) => this.isPending(kind))),
    );
    this.#work.add(idle$.subscribe(() => partitions.all.forEach((partition) => partition.suspend())));
  }

  /** The list in nobody's name. It is followed from when it is first asked for. */
  list<Kind extends ListKind>(kind: Kind): LiveList<Items[Kind]> {
    const list = this.source.lists(kind).of();
    if (this.#followed.has(kind)) return list;
    this.#followed.set(kind, this.#nobody.losses);
    this.#work.add(list.fetches.stream$.subscribe(({ error }) => this.#note(isNotOffered(error) ? undefined : error)));
    this.#work.add(list.follow(list.items ? FIRST_CALL_FIRST : 0).subscribe());
    return list;
  }

  /** What it lists for the hub, if that is known. */
  itemsOf<Kind extends ListKind>(kind: Kind): readonly Items[Kind][] | undefined {
    const { items, fault } = this.list(kind);
    if (this.isPerUser(kind)) return undefined;
    return isNotOffered(fault) || (!items && this.isAsleep && !this.mayOffer(kind)) ? NONE : items;
  }

  /** Whether its first answer is still to be expected. */
  isPending(kind: ListKind): boolean {
    const isAnswered = this.itemsOf(kind) ?? this.list(kind).fault ?? this.isPerUser(kind);
    return !isAnswered && this.isUp && this.#nobody.losses - Number(this.#followed.get(kind)) < MOST_LOSSES;
  }

  /** Whether the server lists nothing for the hub, which is no user. Each caller then has a list of their own. */
  isPerUser(kind: ListKind): boolean {
    if (!this.source.port.partitions.followsCaller) return false;
    const { fault } = this.list(kind);
    return this.#refusesHub || (!isNotOffered(fault) && this.#nobody.wasRefused(fault));
  }

  /** False only if the server is known not to have this kind of thing. */
  mayOffer(kind: ListKind): boolean {
    return !lacks(this.source.server ?? this.source.port.known.saved ?? {}, kind);
  }

  /** Whether it answers a request without a wait for a retry. */
  isAtHand(kind: ListKind): boolean {
    return this.#nobody.current !== undefined || this.isAsleep || this.isPerUser(kind);
  }

  /** Starts a lazy server. */
  wake(): void {
    if (this.isAsleep) this.#nobody.tryNow();
  }

  /** Tries the server and its failed lists at once, and emits when that is over. */
  tryNow(): Observable<unknown> {
    this.#nobody.hasAskedToLogIn = false;
    this.#nobody.tryNow();
    const failed = [...this.#followed.keys()].map((kind) => this.list(kind)).filter((list) => !list.isCurrent);
    return merge(...failed.map((list) => list.load().pipe(onErrorResumeNextWith()))).pipe(toArray());
  }

  /** Does `work` on the caller's own list. */
  withOwnList<Kind extends ListKind, Result>(
    kind: Kind,
    call: Call,
    work: (list: LiveList<Items[Kind]>) => Promise<Result>,
  ): Promise<Result> {
    return this.source.port.partitions.use(call, async ({ caller, options }, partition) => {
      const list = this.source.lists(kind).for(partition, caller.context, options.headers);
      const result = await work(list);
      if (list.items) this.#noteServed();
      return result;
    });
  }

  /** A subscriber's own list, live. It is empty while it cannot be had. */
  followOwnList<Kind extends ListKind>(kind: Kind, context: AsyncContext): Observable<readonly Items[Kind][]> {
    const follow = (partition: Partition) => {
      const list = this.source.lists(kind).for(partition, context);
      const outcomes$ = merge(list.outcomes$, partition.want$).pipe(startWith(undefined));
      return combineLatest([outcomes$, isUp$(partition)]).pipe(
        filter(([outcome, isUp]) => outcome !== undefined || !isUp),
        map(([, isUp]) => (isUp && list.items) || NONE),
        tap((items) => items !== NONE && this.#noteServed()),
      );
    };
    return this.source.requester.partitionOf(context).pipe(
      switchMap(follow),
      catchError((error: unknown) => of(this.reportFailure(kind, error) ?? NONE)),
    );
  }

  /** One server's trouble does not fail a caller's whole list. */
  reportFailure(kind: ListKind, error: unknown): undefined {
    if (!isNotOffered(error as McpError))
      this.source.port.reporter.report('background', `a caller's ${kind} could not be listed: ${messageOf(error)}`);
  }

  /** Resolves once the client is closed. From now on the hub hears nothing of it. */
  close(options?: CloseOptions): Promise<void> {
    this.login.close();
    const closed = firstValueFrom(this.client.closeGracefully(options));
    this.#work.unsubscribe();
    return closed;
  }

  #noteServed(): void {
    if (this.hasServedCaller) return;
    this.hasServedCaller = true;
    this.changed();
  }

  #note(error: McpError | undefined): void {
    this.login.note(error);
    this.changed(error);
  }
}

function isUp$({ status$ }: Partition): Observable<boolean> {
  return status$.pipe(
    filter(({ state, cause }) => state !== 'connecting' || cause !== undefined),
    distinctUntilChanged((one, other) => one.state === 'connecting' && other.state === 'connecting'),
    switchMap(({ state }) =>
      state === 'connecting' ? after(OUTAGE_GRACE).pipe(map(() => false)) : of(state !== 'error'),
    ),
    startWith(true),
  );
}
