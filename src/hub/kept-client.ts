import { EMPTY, firstValueFrom, forkJoin, merge, skipWhile, Subscription, switchMap, tap, type Observable } from 'rxjs';
import { McpAsyncClient } from '../client/async-client.js';
import type { McpClientOptions } from '../client/options.js';
import type { AsyncContext } from '../platform/async-context.js';
import { backoffDelay } from '../platform/backoff.js';
import { after, KeepAlive } from '../platform/timers.js';
import { isDenied, shows, type McpError } from '../protocol/errors.js';
import { lacks } from '../session/dialects/dialect.js';
import type { CloseOptions, ReconnectPolicy } from '../session/options.js';
import type { ClientState } from '../session/saved-state.js';
import type { McpStatus } from '../session/status.js';
import { IGNORE } from '../support/objects.js';
import { transportsFor, type McpServer } from '../transport/server.js';
import { idleFor } from './idleness.js';
import { LoginWatch } from './login-watch.js';
import { ServerList, type Kind, type ListOwner, type Lists } from './server-list.js';
import type { HubOptions } from './types.js';

/** A restart that is over within this time does not show in the lists. */
const OUTAGE_GRACE = 5000;

/** One client, kept connected for as long as the hub wants it, and its lists. Make and open it in the hub's context. */
export class KeptClient implements ListOwner {
  readonly client: McpAsyncClient;
  status: McpStatus = { state: 'connecting' };
  /** Whether its lists belong in the catalogue. */
  isAvailable: boolean;
  readonly servesOnlyCallers: boolean;
  readonly login: LoginWatch;

  private readonly lists = new Map<Kind, ServerList<Kind>>();
  private readonly policy: Required<ReconnectPolicy>;
  private readonly keepAlive = new KeepAlive();
  private readonly work = new Subscription();
  private ready: Promise<unknown> = Promise.resolve();
  private outage = Subscription.EMPTY;
  /** Since the last connection: the tries of all starts, and the starts that the client has given up. */
  private tries = 0;
  private failedStarts = 0;
  private hasAskedToLogIn = false;
  /** Why there is no connection. Unlike the status, it keeps that while the next start is under way. */
  private cause: McpError | undefined;

  constructor(
    server: McpServer,
    options: McpClientOptions,
    readonly hubContext: AsyncContext,
    private readonly onChange: (error?: McpError) => void,
  ) {
    this.client = new McpAsyncClient(server, { ...options, mayKnockAgain: () => this.hasTriesLeft });
    const { tools, needsCaller = false } = this.client.getSession().savedFindings ?? {};
    this.isAvailable = tools !== undefined;
    this.servesOnlyCallers = needsCaller && !tools && this.client.credentialsFollowCaller;
    this.login = new LoginWatch(
      () => options.auth?.loginsOf?.(String(transportsFor(server)[0].identity?.().address)),
      () => this.listAgain(),
    );
    const { reconnect = {} } = options;
    const { initialDelay = 500, maxDelay = 30_000, maxAttempts = Infinity } = reconnect || {};
    this.policy = { initialDelay, maxDelay, maxAttempts: reconnect === false ? 0 : maxAttempts };
  }

  /** Whether the server is up, about to be back, or waiting for a caller whom it accepts. */
  get mayServeCallers(): boolean {
    return this.isAvailable || this.cause === undefined || this.mayHelpToBeCaller(this.cause);
  }

  /** It has no connection, and gets one with its next request. */
  get isAsleep(): boolean {
    return this.status.state === 'disconnected';
  }

  /** Whether it answers a request without a wait for a retry. */
  get isAtHand(): boolean {
    return this.status.state === 'connected' || this.isAsleep;
  }

  get hasEverConnected(): boolean {
    return this.client.getSession().dialect !== undefined;
  }

  /** It connects only once `ready` has settled. */
  open(ready: Promise<unknown>, { lazy, idleTimeout }: Pick<HubOptions, 'lazy' | 'idleTimeout'>): void {
    const { client } = this;
    this.ready = ready;
    const starts$ = client.status$.pipe(
      skipWhile(({ state }) => state === 'disconnected'),
      tap((status) => this.track(status)),
      switchMap((status) => this.untilNextStart(status)),
    );
    this.work.add(starts$.subscribe(() => this.connect()));
    if (lazy) this.status = { state: 'disconnected' };
    else this.connectWhenReady();
    if (idleTimeout === undefined) return;
    const isListing = () => [...this.lists.values()].some(({ isPending }) => isPending);
    this.work.add(
      idleFor(client, idleTimeout, isListing).subscribe(() => client.getSession().getConnections().suspend()),
    );
  }

  changed(error?: McpError): void {
    this.login.note(error);
    this.onChange(error);
  }

  wake(): void {
    if (this.isAsleep) this.connectWhenReady();
  }

  /** Forgets the tries so far, and makes one at once unless it is connected or in the middle of one. */
  tryNow(): void {
    this.tries = 0;
    this.failedStarts = 0;
    this.hasAskedToLogIn = false;
    if (this.status.state === 'connected') return this.lists.forEach((list) => list.tryAgainIfFailed());
    this.client.getSession().getConnections().hurry();
    this.connectWhenReady();
  }

  saveState(): ClientState {
    const { items, isPersonal } = this.list('tools');
    return this.client.getSession().stateWith(isPersonal ? undefined : items);
  }

  /** False only if the server is known not to have this kind of thing. */
  mayOffer(kind: Kind): boolean {
    const session = this.client.getSession();
    const { capabilities = {}, protocolVersion = '' } = session.dialect?.server ?? session.savedFindings ?? {};
    return !lacks({ capabilities, protocolVersion }, kind);
  }

  /** A list is followed from when it is first asked for. */
  list<K extends Kind>(kind: K): ServerList<K> {
    if (!this.lists.has(kind)) {
      const list = new ServerList<Kind>(kind, this, this.knownItems(kind));
      this.lists.set(kind, list);
      list.track(this.status);
      if (this.failedStarts > 0 || this.isWithdrawn) list.stopWaiting(this.cause);
    }
    return this.lists.get(kind) as ServerList<K>;
  }

  mayHelpToBeCaller(error: McpError): boolean {
    // A person who has refused to log in is not to be asked again by each list.
    if (!this.client.credentialsFollowCaller || this.hasAskedToLogIn) return false;
    return shows(error, 'wrong-credentials') || (!error.transient && error.kind !== 'unsupported');
  }

  close(options?: CloseOptions): Promise<void> {
    this.work.unsubscribe();
    this.outage.unsubscribe();
    this.login.close();
    this.keepAlive.dispose();
    const closed = firstValueFrom(this.client.closeGracefully(options));
    for (const list of this.lists.values()) list.close();
    return closed;
  }

  /** Emits once each list has been fetched, or has failed. */
  private listAgain(): Observable<unknown> {
    this.hubContext.run(() => this.tryNow());
    return forkJoin([...this.lists.values()].map(({ catchUp$ }) => catchUp$));
  }

  /** What can be listed without starting the server. */
  private knownItems(kind: Kind): Lists[Kind][] | undefined {
    if (kind === 'tools') return this.client.getSession().savedFindings?.tools;
    return this.isAsleep && !this.mayOffer(kind) ? [] : undefined;
  }

  private get isWithdrawn(): boolean {
    return !this.isAvailable && this.hasEverConnected;
  }

  private get hasTriesLeft(): boolean {
    return this.tries <= this.policy.maxAttempts;
  }

  private connectWhenReady(): void {
    void this.ready.then(() => this.work.closed || this.connect());
  }

  private connect(): void {
    // The outcome shows in the status.
    this.hubContext.run(() => this.client.getSession().connect().subscribe(IGNORE));
  }

  private track(status: McpStatus): void {
    const isNewTry = this.status.state !== 'connecting' || this.status.attempt !== status.attempt;
    this.status = status;
    this.cause = status.state === 'connected' ? undefined : (status.cause ?? this.cause);
    this.hasAskedToLogIn ||= status.awaitingLogin === true;
    if (status.state === 'connected') {
      this.outage.unsubscribe();
      this.isAvailable = true;
      this.tries = 0;
      this.failedStarts = 0;
    } else if (status.state === 'error') {
      this.isAvailable = false;
      this.failedStarts++;
      // The calls that wait for a list go by the status, so it comes first.
      this.changed(status.cause);
    } else if (status.state === 'connecting') {
      if (isNewTry) this.tries++;
      if (this.isAvailable && status.cause && this.outage.closed)
        this.outage = after(OUTAGE_GRACE).subscribe(() => this.withdraw());
    }
    for (const list of this.lists.values()) list.track(status);
    this.changed(status.cause);
  }

  private withdraw(): void {
    this.isAvailable = false;
    for (const list of this.lists.values()) list.stopWaiting();
    this.changed();
  }

  /** Emits when the client is to be started again, and keeps the process alive unless the hub too has given up. */
  private untilNextStart({ state, cause }: McpStatus): Observable<void> {
    if (state === 'disconnected') return EMPTY;
    if (state !== 'error') return this.keepAlive.hold$;
    if (!this.isWorthStartingAgain(cause)) return EMPTY;
    return merge(this.keepAlive.hold$, after(backoffDelay(this.policy, this.failedStarts, cause)));
  }

  /** The client gives up on a server that stays away; the hub only when `reconnect` tells it to. */
  private isWorthStartingAgain(cause: McpError | undefined): boolean {
    if (cause && isHopeless(cause)) return false;
    // After a lost connection the client has made all the attempts itself.
    const hasUsedItsAttempts = this.policy.maxAttempts < Infinity && this.hasEverConnected;
    return this.hasTriesLeft && !hasUsedItsAttempts;
  }
}

/** Whether each try would end the same way. */
function isHopeless(error: McpError): boolean {
  return isDenied(error) || (!error.transient && (error.kind === 'config' || error.kind === 'unsupported'));
}
