import { map, Subscription, timer, type Observable } from 'rxjs';
import { McpAsyncClient } from '../client/async-client.js';
import type { McpClientOptions } from '../client/options.js';
import type { McpError } from '../protocol/errors.js';
import type * as T from '../protocol/types/index.js';
import type { McpStatus } from '../session/status.js';
import { backoffDelay } from '../support/backoff.js';
import { IGNORE } from '../support/objects.js';
import { LONGEST_DELAY } from '../support/timers.js';
import type { McpServer } from '../transport/server.js';
import { Feed } from './feed.js';

export interface Lists {
  tools: T.Tool;
  resources: T.Resource;
  prompts: T.Prompt;
}
export type Kind = keyof Lists;

/** A restart that is over within this time does not show in the lists. */
const OUTAGE_GRACE = 5000;
/** Unless transient, these come back on each try, and `auth` would ask a person to log in over and over. */
const HOPELESS = ['auth', 'config', 'unsupported'];

/** One client, kept connected for as long as the hub wants it, and its lists. */
export class Connection {
  readonly client: McpAsyncClient;
  status: McpStatus = { state: 'connecting' };
  /** Whether its lists belong in the catalogue. */
  available = false;

  private readonly feeds = new Map<Kind, Feed<unknown>>();
  private readonly work = new Subscription();
  private rejoining = Subscription.EMPTY;
  private outage = Subscription.EMPTY;
  private rejoins = 0;

  constructor(
    server: McpServer,
    private readonly options: McpClientOptions,
    private readonly changed: (error?: McpError) => void,
  ) {
    this.client = new McpAsyncClient(server, options);
  }

  /** Connects once `ready` has settled. */
  open(ready: Promise<unknown>): void {
    this.work.add(this.client.status$.subscribe((status) => status.state !== 'disconnected' && this.track(status)));
    void ready.then(() => this.work.closed || this.connect());
  }

  /** A list is followed from when it is first asked for. */
  feed<K extends Kind>(kind: K): Feed<Lists[K]> {
    let feed = this.feeds.get(kind);
    if (!feed) {
      feed = new Feed({
        live$: this.client[`${kind}$`] as Observable<unknown[]>,
        fresh$: this.list(kind).pipe(map((result) => result[kind] as unknown[])),
        changed: (error) => this.changed(error),
      });
      this.feeds.set(kind, feed);
      if (this.status.state === 'connected') feed.follow();
      else if (this.status.state === 'error' || this.rejoins > 0) feed.giveUp();
    }
    return feed as Feed<Lists[K]>;
  }

  close(): Observable<void> {
    for (const subscription of [this.work, this.rejoining, this.outage]) subscription.unsubscribe();
    this.client.close();
    for (const feed of this.feeds.values()) feed.stop();
    return this.client.closeGracefully();
  }

  private list(kind: Kind): Observable<T.Result> {
    const options = { fresh: true };
    if (kind === 'tools') return this.client.listTools(options);
    return kind === 'resources' ? this.client.listResources(options) : this.client.listPrompts(options);
  }

  private connect(): void {
    // The outcome shows in the status.
    this.client.initialize({ timeout: Infinity }).subscribe(IGNORE);
  }

  private track(status: McpStatus): void {
    this.status = status;
    this.rejoining.unsubscribe();
    if (status.state === 'connected') {
      this.outage.unsubscribe();
      [this.available, this.rejoins] = [true, 0];
      for (const feed of this.feeds.values()) feed.follow();
    } else if (status.state === 'error') {
      this.available = false;
      this.rejoinLater(status.cause);
      for (const feed of this.feeds.values()) feed.giveUp();
    } else if (this.available && this.outage.closed) {
      this.outage = timer(OUTAGE_GRACE).subscribe(() => ((this.available = false), this.changed()));
    }
    this.changed(status.cause);
  }

  /** The client gives up on a server that stays away; the hub only when `reconnect` tells it to. */
  private rejoinLater(cause: McpError | undefined): void {
    const { reconnect = {} } = this.options;
    if (!reconnect || (cause && HOPELESS.includes(cause.kind) && !cause.transient)) return;
    const { initialDelay = 500, maxDelay = 30_000, maxAttempts = Infinity } = reconnect;
    const hasUsedItsAttempts = maxAttempts < Infinity && this.client.getServerCapabilities() !== undefined;
    if (hasUsedItsAttempts || ++this.rejoins > maxAttempts) return;
    const delay = Math.max(cause?.retryAfter ?? 0, backoffDelay({ initialDelay, maxDelay }, this.rejoins));
    this.rejoining = timer(Math.min(delay, LONGEST_DELAY)).subscribe(() => this.connect());
  }
}
