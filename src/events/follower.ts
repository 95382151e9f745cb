import { concatMap, defer, of, repeat, retry, takeWhile, tap, type Observable } from 'rxjs';
import type { McpAsyncClient, McpError } from '../index.js';
import { poll, push, type Channel } from './channels.js';
import { findEventType, notDeliveredBy } from './event-types.js';
import { faultOf, refusesCursor } from './faults.js';
import { forwarded } from './forwarded.js';
import { FIRST_TRIES, nextTry } from './next-try.js';
import type { Position } from './position.js';
import type { EventType, WatchEventsOptions, WatchEventsRequest } from './types.js';

/** Delivery that lasted this long clears the count of failures; a flapping one does not. */
const STABLE_AFTER = 2000;
/** Streams that fail before they are confirmed, until polling takes over. */
const PUSH_TRIES = 3;
const PUSH_AGAIN_AFTER = 5 * 60_000;

/** Keeps one subscription going: it picks the way of delivery, and decides what follows each failure. */
export class Follower {
  private readonly began = Date.now();
  private readonly refused = new Set<string>();
  private type: EventType | undefined;
  private heartbeat: number;
  /** The try under way, and since when it has worked. */
  private attempt: { delivery?: 'push' | 'poll'; since?: number } = {};
  private failures = 0;
  private changes = 0;
  private failedPushes = 0;
  private pushAgainAt = 0;

  constructor(
    private readonly client: McpAsyncClient,
    private readonly request: WatchEventsRequest,
    private readonly options: WatchEventsOptions,
    private readonly position: Position,
  ) {
    this.heartbeat = Math.ceil(options.heartbeatInterval ?? 10_000);
  }

  /** Never completes. */
  run(): Observable<unknown> {
    return defer(() => {
      this.attempt = {};
      return this.type ? of(this.type) : this.lookUp();
    }).pipe(
      concatMap((type) => this.deliver(type)),
      retry({ delay: (error: McpError) => this.recover(error) }),
      repeat(),
    );
  }

  private lookUp(): Observable<EventType> {
    return findEventType(this.client, this.request.name, forwarded(this.options)).pipe(
      tap((type) => (this.type = type)),
    );
  }

  private deliver(type: EventType): Observable<unknown> {
    const { client, position, attempt } = this;
    // Every failure has to show here, since it may mean a gap.
    const options = { ...forwarded(this.options), inputSchema: type.inputSchema, retry: false as const };
    const channel: Channel = { client, position, options, params: () => this.params() };
    const ways = this.ways();
    const mayPush = () => ways.includes('push') && (Date.now() >= this.pushAgainAt || !ways.includes('poll'));
    if (ways.length === 0) throw notDeliveredBy(this.options.delivery ?? 'push or poll', type);
    const working = tap(() => {
      attempt.since ??= Date.now();
      this.changes = 0;
    });
    attempt.delivery = mayPush() ? 'push' : 'poll';
    if (attempt.delivery === 'push')
      return push(channel, this.heartbeat, (granted) => (this.heartbeat = granted)).pipe(working);
    // Without a cursor, changing over would lose events.
    return poll(channel).pipe(
      working,
      takeWhile(() => !mayPush() || position.cursor === null),
    );
  }

  private ways(): string[] {
    const wanted = this.options.delivery ? [this.options.delivery] : ['push', 'poll'];
    return wanted.filter((way) => this.type?.delivery.includes(way) && !this.refused.has(way));
  }

  private params(): object {
    const { cursor, maxAge } = this.options;
    // The oldest event wanted is fixed at the start, so that a later outage loses nothing.
    const floor = cursor != null && maxAge !== undefined && { maxAgeMs: Math.ceil(maxAge + Date.now() - this.began) };
    return { name: this.request.name, arguments: this.request.arguments, cursor: this.position.cursor, ...floor };
  }

  /** Emits when the next try is due, or throws if there is to be none. */
  private recover(error: McpError): Observable<unknown> {
    const { delivery, since } = this.attempt;
    if (since !== undefined && Date.now() - since >= STABLE_AFTER) this.failures = 0;
    this.failures++;
    if (!this.adaptTo(error)) throw error;
    if (delivery === 'push') this.judgePush(error, since !== undefined);
    this.position.interrupt(error);
    return nextTry(this.client, this.failures, error);
  }

  /** Whether another try has a chance. */
  private adaptTo(error: McpError): boolean {
    const { delivery } = this.attempt;
    switch (faultOf(error)) {
      case 'refused':
        if (delivery) this.refused.add(delivery);
        return delivery !== undefined && this.ways().length > 0;
      case 'changed':
        this.type = undefined;
        if (++this.changes === 2 && refusesCursor(error)) this.position.restart();
        return this.changes <= 2;
      case 'passing':
        return this.position.started || (delivery !== undefined && this.failures < FIRST_TRIES);
      case 'final':
        return false;
    }
  }

  /** A proxy that holds streams back shows as a request that got there and was never confirmed. */
  private judgePush(error: McpError, wasConfirmed: boolean): void {
    if (wasConfirmed) this.failedPushes = 0;
    else if (error.delivery !== 'not-sent') this.failedPushes += error.kind === 'timeout' ? PUSH_TRIES : 1;
    if (this.failedPushes >= PUSH_TRIES) this.pushAgainAt = Date.now() + PUSH_AGAIN_AFTER;
  }
}
