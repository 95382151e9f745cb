import { EMPTY, filter, merge, Subscription, switchMap, tap, type Observable } from 'rxjs';
import { McpAsyncClient } from '../client/async-client.js';
import type { McpClientOptions } from '../client/options.js';
import { isDenied, shows, type McpError } from '../protocol/errors.js';
import type { ReconnectPolicy } from '../session/options.js';
import type { McpStatus } from '../session/status.js';
import type { AsyncContext } from '../support/async-context.js';
import { backoffDelay } from '../support/backoff.js';
import { IGNORE } from '../support/objects.js';
import { after, KeepAlive } from '../support/timers.js';
import type { McpServer } from '../transport/server.js';
import { ServerList, type Kind, type ListOwner } from './server-list.js';

/** A restart that is over within this time does not show in the lists. */
const OUTAGE_GRACE = 5000;

/** One client, kept connected for as long as the hub wants it, and its lists. Make and open it in the hub's context. */
export class KeptClient implements ListOwner {
  readonly client: McpAsyncClient;
  status: McpStatus = { state: 'connecting' };
  /** Whether its lists belong in the catalogue. */
  isAvailable = false;

  private readonly lists = new Map<Kind, ServerList<Kind>>();
  private readonly policy: Required<ReconnectPolicy>;
  private readonly keepAlive = new KeepAlive();
  private readonly work = new Subscription();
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
    readonly changed: (error?: McpError) => void,
  ) {
    this.client = new McpAsyncClient(server, { ...options, mayKnockAgain: () => this.hasTriesLeft });
    const { reconnect = {} } = options;
    const { initialDelay = 500, maxDelay = 30_000, maxAttempts = Infinity } = reconnect || {};
    this.policy = { initialDelay, maxDelay, maxAttempts: reconnect === false ? 0 : maxAttempts };
  }

  /** Whether the server is up, about to be back, or waiting for a caller whom it accepts. */
  get mayServeCallers(): boolean {
    return this.isAvailable || this.cause === undefined || this.mayHelpToBeCaller(this.cause);
  }

  /** Connects once `ready` has settled. */
  open(ready: Promise<unknown>): void {
    const starts$ = this.client.status$.pipe(
      filter(({ state }) => state !== 'disconnected'),
      tap((status) => this.track(status)),
      switchMap((status) => this.untilNextStart(status)),
    );
    this.work.add(starts$.subscribe(() => this.connect()));
    void ready.then(() => this.work.closed || this.connect());
  }

  /** A list is followed from when it is first asked for. */
  list<K extends Kind>(kind: K): ServerList<K> {
    if (!this.lists.has(kind)) {
      const list = new ServerList<Kind>(kind, this);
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

  close(): Observable<void> {
    this.work.unsubscribe();
    this.outage.unsubscribe();
    this.keepAlive.dispose();
    this.client.close();
    for (const list of this.lists.values()) list.close();
    return this.client.closeGracefully();
  }

  private get isWithdrawn(): boolean {
    return !this.isAvailable && this.hasEverConnected;
  }

  private get hasEverConnected(): boolean {
    return this.client.getServerCapabilities() !== undefined;
  }

  private get hasTriesLeft(): boolean {
    return this.tries <= this.policy.maxAttempts;
  }

  private connect(): void {
    // The outcome shows in the status.
    this.hubContext.run(() => this.client.initialize({ timeout: Infinity }).subscribe(IGNORE));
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
    } else {
      if (isNewTry) this.tries++;
      if (this.isAvailable && this.outage.closed) this.outage = after(OUTAGE_GRACE).subscribe(() => this.withdraw());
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
