// One client of a hub's server, and what the hub may show of it. The client itself reconnects and keeps the lists.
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
import type { McpClientOptions } from '../client/options.js';
import type { ClientSource } from '../client/source.js';
import type { AsyncContext } from '../platform/async-context.js';
import { after } from '../platform/timers.js';
import type { McpError } from '../protocol/errors.js';
import type { Call } from '../session/call.js';
import { FIRST_CALL_FIRST, lacks, type ListKind } from '../session/eras/era.js';
import type { CloseOptions } from '../session/options.js';
import type { Partition } from '../session/partition.js';
import { messageOf, noop } from '../support/objects.js';
import type { McpServer } from '../transport/server.js';
import { LoginWatch } from './login-watch.js';
import type { HubItems, Offer } from './offer.js';
import type { HubOptions, ServerStatus } from './types.js';

/** A restart that is over within this time does not show in the lists. */
const OUTAGE_GRACE = 5000;
/** A server that goes down this often before its first list is no longer waited for. The list may be what kills it. */
const MOST_LOSSES = 3;
const NONE: readonly never[] = [];

export class ServerClient {
  readonly client: McpAsyncClient;
  readonly source: ClientSource;
  /** The partition of what belongs to no user. The hub's own lists come from it. */
  readonly nobody: Partition;
  readonly login: LoginWatch;
  /** False once it has failed or been away for a while, until it is back. */
  isUp = true;
  /** The server takes no connection in nobody's name. */
  refusesHub: boolean;
  hasServedCaller = false;
  /** It is set when the client begins to close. */
  closed: Promise<void> | undefined;
  #isFailing = false;
  readonly #lists = new Map<ListKind, ServerList<ListKind>>();
  /** What ends when it begins to close. */
  readonly #work = new Subscription();

  /** It connects only once `released` has settled. */
  constructor(
    server: McpServer,
    options: McpClientOptions,
    released: Promise<unknown>,
    readonly offer: Offer,
    private readonly changed: (error?: McpError) => void,
  ) {
    this.client = new McpAsyncClient(server, options, { name: offer.server, after: released });
    this.source = this.client.getSource();
    const { partitions, known } = this.source.port;
    this.nobody = partitions.nobody;
    this.refusesHub = known.saved?.needsCaller === true && !known.saved.tools;
    const news = () => options.auth?.loginsOf?.(String(known.transports[0]?.identity?.().address));
    this.login = new LoginWatch(news, () => this.tryNow(), this.#work);
  }

  get isAsleep(): boolean {
    return this.nobody.status.state === 'disconnected';
  }

  /** Its part of the server's status. */
  get status(): Omit<ServerStatus, 'toolCount'> {
    const { state, transport, protocolVersion, awaitingLogin } = this.source.port.status;
    const tools = this.list('tools');
    const lacksTools = state === 'connected' && !tools.items && !this.hasServedCaller;
    const shown = lacksTools ? (tools.common.fault ? 'error' : 'connecting') : state;
    return { state: shown, transport, protocolVersion, failing: this.#isFailing || undefined, awaitingLogin };
  }

  open({ lazy, idleTimeout }: HubOptions): void {
    const { nobody, client } = this;
    const { owner, partitions, state, reporter } = this.source.port;
    const tools = this.list('tools');
    isUp$(nobody).subscribe((isUp) => {
      this.isUp = isUp;
      if (nobody.latest || nobody.cause) this.refusesHub = nobody.wasRefused();
      if (!isUp) this.#note(nobody.status.cause);
    });
    this.#work.add(client.status$.subscribe(({ cause }) => this.#note(cause)));
    state.failing.stream$.subscribe((fault) => {
      this.#isFailing = fault !== null;
      this.changed(fault ? reporter.explain(fault, 'One request after another') : undefined);
    });
    if (!lazy && !tools.isPerUser) nobody.tryNow();
    if (idleTimeout === undefined) return;
    const idle$ = merge(owner.released$, client.status$).pipe(
      switchMap(() => after(idleTimeout)),
      filter(() => owner.isIdle && ![...this.#lists.values()].some((list) => list.isPending)),
    );
    this.#work.add(idle$.subscribe(() => partitions.all.forEach((partition) => partition.suspend())));
  }

  /** A list is followed from when it is first asked for. */
  list<Kind extends ListKind>(kind: Kind): ServerList<Kind> {
    const known = this.#lists.get(kind);
    if (known) return known as ServerList<Kind>;
    const list = new ServerList(kind, this);
    const { common } = list;
    this.#lists.set(kind, list);
    common.fetches.stream$.subscribe(({ error }) => this.#note(isNotOffered(error) ? undefined : error));
    this.#work.add(common.follow(common.items ? FIRST_CALL_FIRST : 0).subscribe());
    return list;
  }

  /** Tries the server and its failed lists at once, and emits when that is over. */
  tryNow(): Observable<unknown> {
    this.nobody.hasAskedToLogIn = false;
    this.nobody.tryNow();
    const failed = [...this.#lists.values()].filter(({ common }) => !common.isCurrent);
    return merge(...failed.map(({ common }) => common.load().pipe(onErrorResumeNextWith()))).pipe(toArray());
  }

  noteServed(): void {
    if (this.hasServedCaller) return;
    this.hasServedCaller = true;
    this.changed();
  }

  /** Resolves once the client is closed. */
  close(options?: CloseOptions): Promise<void> {
    this.closed = firstValueFrom(this.client.closeGracefully(options)).catch(noop);
    this.#work.unsubscribe();
    return this.closed;
  }

  #note(error: McpError | undefined): void {
    this.login.note(error);
    this.changed(error);
  }
}

/** The tools, the resources or the prompts of one client. */
export class ServerList<Kind extends ListKind> {
  /** The list in nobody's name, which the hub shows to all. */
  readonly common: LiveList<Items[Kind]>;
  /** It is slow, and a list of the hub's has gone ahead without it. No later one waits for it. */
  isOverdue = false;
  readonly #earlierLosses: number;

  constructor(
    readonly kind: Kind,
    readonly host: ServerClient,
  ) {
    this.common = host.source.lists(kind).of();
    this.#earlierLosses = host.nobody.losses;
  }

  /** What the server lists for the hub, if that is known. */
  get items(): readonly Items[Kind][] | undefined {
    const { items, fault } = this.common;
    if (this.isPerUser) return undefined;
    return isNotOffered(fault) || (!items && this.isKnownEmpty) ? NONE : items;
  }

  /** The server sleeps, and has no such things to be woken for. */
  get isKnownEmpty(): boolean {
    const { isAsleep, source } = this.host;
    return isAsleep && lacks(source.server ?? source.port.known.saved ?? {}, this.kind);
  }

  /** Whether its first answer is still to be expected. */
  get isPending(): boolean {
    const { isUp, nobody } = this.host;
    const isAnswered = this.items ?? this.common.fault ?? this.isPerUser;
    return !isAnswered && isUp && nobody.losses - this.#earlierLosses < MOST_LOSSES;
  }

  /** Whether the server lists nothing for the hub, which is no user. Each caller then has a list of their own. */
  get isPerUser(): boolean {
    const { source, refusesHub, nobody } = this.host;
    const { fault } = this.common;
    return source.port.partitions.followsCaller && (refusesHub || (!isNotOffered(fault) && nobody.wasRefused(fault)));
  }

  /** Whether the server answers a request without a wait for a retry. */
  get isAtHand(): boolean {
    return this.host.nobody.current !== undefined || this.host.isAsleep || this.isPerUser;
  }

  /** Starts a lazy server, if its list is not known. */
  want(): void {
    if (this.host.isAsleep && this.isPending) this.host.nobody.tryNow();
  }

  /** Its share of the catalogue, or of a caller's if that is `listed`. The array stays the same until the share changes. */
  share(listed = this.host.isUp ? this.items : undefined): HubItems[Kind][] {
    return listed ? this.host.offer.view(this.kind, listed).items : [];
  }

  /** Does `work` on the caller's own list. */
  withOwn<Result>(call: Call, work: (own: LiveList<Items[Kind]>) => Promise<Result>): Promise<Result> {
    const { source } = this.host;
    return source.port.partitions.use(call, async ({ caller, options }, partition) => {
      const own = source.lists(this.kind).for(partition, caller.context, options.headers);
      const result = await work(own);
      if (own.items) this.host.noteServed();
      return result;
    });
  }

  /** A subscriber's own list, live. It is empty while it cannot be had. */
  followOwn(context: AsyncContext): Observable<readonly Items[Kind][]> {
    const { source } = this.host;
    const follow = (partition: Partition) => {
      const own = source.lists(this.kind).for(partition, context);
      const outcomes$ = merge(own.outcomes$, partition.want$).pipe(startWith(undefined));
      return combineLatest([outcomes$, isUp$(partition)]).pipe(
        filter(([outcome, isUp]) => outcome !== undefined || !isUp),
        map(([, isUp]) => (isUp && own.items) || NONE),
        tap((items) => items !== NONE && this.host.noteServed()),
      );
    };
    return source.requester.partitionOf(context).pipe(
      switchMap(follow),
      catchError((error: McpError) => of(this.reportFailure(error) ?? NONE)),
    );
  }

  /** One server's trouble does not fail a caller's whole list. */
  reportFailure(error: McpError): undefined {
    const message = `a caller's ${this.kind} could not be listed: ${messageOf(error)}`;
    if (!isNotOffered(error)) this.host.source.port.reporter.report('background', message);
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
