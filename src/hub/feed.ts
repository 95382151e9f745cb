import { catchError, defaultIfEmpty, EMPTY, map, ReplaySubject, Subscription, timer, type Observable } from 'rxjs';
import { ErrorCode, type McpError } from '../protocol/errors.js';
import { backoffDelay } from '../support/backoff.js';
import { LONGEST_DELAY } from '../support/timers.js';

const REFETCH = { initialDelay: 500, maxDelay: 30_000 };

export interface FeedSource<Item> {
  live$: Observable<Item[]>;
  /** Asks the server once. */
  fresh$: Observable<Item[]>;
  /** The list has changed, or could not be had. */
  changed(error?: McpError): void;
}

/** One list of one client: its tools, resources or prompts. */
export class Feed<Item> {
  /** As last listed; undefined until then. */
  items: Item[] | undefined;
  /** No first answer yet, good or bad. */
  pending = true;
  /** Emits once it is no longer pending. */
  readonly settled$ = new ReplaySubject<void>(1);

  private json: string | undefined;
  private following = Subscription.EMPTY;
  private retry = Subscription.EMPTY;
  private failures = 0;
  private stopped = false;

  constructor(private readonly source: FeedSource<Item>) {}

  get isFollowing(): boolean {
    return !this.following.closed;
  }

  /** Call it whenever the client has connected. */
  follow(): void {
    if (this.isFollowing || this.stopped) return;
    this.retry.unsubscribe();
    const following = (this.following = new Subscription());
    following.add(
      this.source.live$.subscribe({
        next: (items) => this.take(items),
        error: (error: McpError) => (following.unsubscribe(), this.failed(error)),
      }),
    );
  }

  /** Lists again, and emits when that is over, whatever came of it. */
  refresh(): Observable<void> {
    return this.source.fresh$.pipe(
      map((items) => this.take(items)),
      catchError(() => EMPTY),
      defaultIfEmpty(undefined),
    );
  }

  /** The server cannot be reached, so there is nothing to wait for. Connecting again is not the feed's business. */
  giveUp(): void {
    this.retry.unsubscribe();
    if (!this.items) this.following.unsubscribe();
    this.settle();
  }

  stop(): void {
    this.stopped = true;
    this.following.unsubscribe();
    this.giveUp();
  }

  private take(items: Item[]): void {
    const json = JSON.stringify(items);
    if (json === this.json || this.stopped) return;
    [this.items, this.json, this.pending, this.failures] = [items, json, false, 0];
    this.source.changed();
    this.settle();
  }

  private failed(error: McpError): void {
    if (error.kind === 'unsupported' || error.code === ErrorCode.methodNotFound) return this.take([]);
    if (error.kind !== 'auth' || error.transient) {
      const delay = Math.max(error.retryAfter ?? 0, backoffDelay(REFETCH, ++this.failures));
      this.retry = timer(Math.min(delay, LONGEST_DELAY)).subscribe(() => this.follow());
    }
    this.pending = false;
    this.source.changed(error);
    this.settle();
  }

  private settle(): void {
    this.pending = false;
    this.settled$.next();
    this.settled$.complete();
  }
}
