import {
  concatMap,
  defer,
  endWith,
  filter,
  ignoreElements,
  merge,
  NEVER,
  Observable,
  of,
  Subscription,
  switchMap,
  type Subscriber,
} from 'rxjs';
import { carriedOn } from '../../platform/invocations.js';
import { subscribedIn } from '../../platform/streams.js';
import { after } from '../../platform/timers.js';
import { amend, closedError, passingFault, type McpError } from '../../protocol/errors.js';
import { LIMITS } from '../../protocol/limits.js';
import { Broadcast } from '../../support/broadcast.js';
import type { Negotiator } from '../negotiation/negotiate.js';
import type { Negotiated } from '../negotiation/opening.js';
import type { PartitionParts } from '../parts.js';
import type { McpStatus } from '../status.js';
import { Attempts } from './attempts.js';
import { Connection } from './connection.js';

export const DISCONNECTED: McpStatus = { state: 'disconnected' };
const QUEUE_IS_FULL = `over the limit of ${LIMITS.queuedRequests} requests that wait for a connection`;

/**
 * Gets a connection when one is wanted, keeps it, and queues requests while there is none. This is the only loop that
 * tries a server again; `Attempts` is its policy.
 *
 *     disconnected ──request──▶ connecting ◀──lost── connected ──suspended──▶ disconnected
 *                     error ◀──gives up──┘ └──succeeds──▶ ┘
 */
export abstract class Connections {
  status = DISCONNECTED;
  /** The connection to send on now. */
  current: Connection | undefined;
  /** The last one that there was. */
  latest: Connection | undefined;
  /** Why there is none. */
  cause: McpError | undefined;
  /** How many have ended. What was learned on one is only a hint on the next. */
  losses = 0;
  /** It has given up, and tries again by itself later. */
  isResting = false;
  isClosed = false;
  /** Settles once the server's earlier process is gone, which may hold a port or a lock until then. */
  released: Promise<unknown> | undefined;

  protected abstract readonly negotiator: Negotiator;
  protected readonly isAwaited = new Broadcast(false);
  protected watchers = 0;
  readonly #statuses = new Broadcast(DISCONNECTED);
  readonly #queue = new Set<Subscriber<Connection>>();
  readonly #attempts: Attempts;
  /** The try or the pause that is under way. */
  #step = Subscription.EMPTY;
  #isTrying = false;
  #keepsAlive = false;

  constructor(readonly parts: PartitionParts) {
    this.#attempts = new Attempts(parts.settings);
  }

  /** Now, then after each change. It completes when this is closed. */
  get status$(): Observable<McpStatus> {
    return this.#statuses.latest$;
  }

  get closed$(): Observable<unknown> {
    return this.status$.pipe(ignoreElements(), endWith(null));
  }

  get isRecovering(): boolean {
    return this.status.state === 'connecting' && this.#attempts.isRecovering;
  }

  /** Emits the connection, as soon as there is one. It fails if the client gives up. */
  get connection$(): Observable<Connection> {
    return new Observable((subscriber) => {
      if (this.current) return of(this.current).subscribe(subscriber);
      if (this.isClosed) throw closedError('not-sent');
      if (this.#queue.size >= LIMITS.queuedRequests) throw passingFault(QUEUE_IS_FULL, 'not-sent');
      this.#queue.add(subscriber);
      subscriber.add(() => this.#queue.delete(subscriber) && this.#queue.size === 0 && this.isAwaited.next(false));
      if (this.#queue.size === 1) this.isAwaited.next(true);
      if (this.status.state !== 'connecting') this.tryNow();
      return undefined;
    });
  }

  /** Forgets the tries so far and makes one at once, unless it is connected or in the middle of one. */
  tryNow(): void {
    if (!this.current && !this.#isTrying && !this.isClosed) this.#beginRound();
  }

  /** Gives up the connection until a request wants one again. */
  suspend(): void {
    if (!this.current) return;
    if (this.current.isShared) this.current.channel.transport.session?.keep();
    this.released = this.#stop();
    this.#show(DISCONNECTED);
  }

  /** Resolves once every connection is closed. */
  close(): Promise<unknown> {
    this.isClosed = true;
    const closed = Promise.all([this.released, this.#stop()]);
    for (const waiting of this.#queue) waiting.error(closedError('not-sent'));
    this.#show(DISCONNECTED);
    this.#statuses.complete();
    return closed;
  }

  /** Whether a lost connection is worth getting back. */
  protected abstract get isNeeded(): boolean;

  protected abstract changed(): void;

  /** Those who watch keep the process alive, while there is hope of a connection. */
  protected countWatchers(change: number): void {
    const { state } = this.status;
    const { keepAlive } = this.parts.owner;
    this.watchers += change;
    const keepsAlive = this.watchers > 0 && (state === 'connecting' || state === 'connected' || this.isResting);
    if (keepsAlive === this.#keepsAlive) return;
    this.#keepsAlive = keepsAlive;
    if (keepsAlive) keepAlive.hold();
    else keepAlive.release();
  }

  #beginRound(followsRest?: boolean): void {
    this.#attempts.beginRound(followsRest);
    this.cause = undefined;
    this.#try();
    this.#show({ state: 'connecting', attempt: 1, delay: 0 });
  }

  #try(): void {
    const { released, parts } = this;
    const opened$ = defer(() => this.negotiator.negotiate(this.#attempts.beginTry()));
    const try$ = released ? defer(() => released).pipe(concatMap(() => opened$)) : opened$;
    this.released = undefined;
    this.#isTrying = true;
    this.#begin(carriedOn(parts.owner.context, try$), (negotiated) => this.#connected(negotiated));
  }

  /** No step runs in the async context of the caller who happened to set it off. */
  #begin<T>(step$: Observable<T>, next: (value: T) => void): void {
    const step = new Subscription();
    this.#step.unsubscribe();
    this.#step = step;
    this.isResting = false;
    step.add(subscribedIn(this.parts.owner.context, step$).subscribe({ next, error: (cause) => this.#failed(cause) }));
  }

  #connected(negotiated: Negotiated): void {
    const connection = new Connection(negotiated, () => this.isNeeded);
    const { channel, era } = connection;
    this.#attempts.succeed();
    this.#isTrying = false;
    this.current = connection;
    this.latest = connection;
    this.cause = undefined;
    this.#begin(channel.ended$, (cause) => this.#failed(cause));
    if (this.current !== connection) return;
    // Watchers hear first, so that their subscriptions are in place for what the waiting requests set off.
    this.#show({ state: 'connected', transport: channel.transport.kind, protocolVersion: era.server.protocolVersion });
    if (this.current === connection) for (const waiting of [...this.#queue]) of(connection).subscribe(waiting);
  }

  #failed(cause: McpError): void {
    const lost = this.current;
    const explained = this.parts.reporter.explain(cause, lost ? 'The connection' : 'Connecting');
    this.#leave();
    this.cause = cause;
    // What was only taken over has turned out to be stale, so the next try is the first.
    if (lost?.isUnconfirmed) return this.#beginRound();
    const pause = this.#attempts.pauseAfter(cause, Boolean(lost));
    if (!pause) return this.#giveUp(cause, explained);
    const { attempt, delay, soonest } = pause;
    const hurried$ = after(soonest).pipe(switchMap(() => this.isAwaited.latest$.pipe(filter(Boolean))));
    this.#begin(merge(after(delay), hurried$), () => (this.isNeeded ? this.#try() : this.#disconnect()));
    this.#show({ state: 'connecting', attempt, delay: this.#queue.size > 0 ? soonest : delay, cause: explained });
  }

  #giveUp(cause: McpError, explained: McpError): void {
    const waiting = [...this.#queue];
    const rest = this.watchers > 0 ? this.#attempts.restAfter(cause, Boolean(this.latest)) : undefined;
    this.#queue.clear();
    this.isAwaited.next(false);
    this.#begin(rest === undefined ? NEVER : after(rest), () => this.watchers > 0 && this.#beginRound(true));
    this.isResting = rest !== undefined;
    this.#show({ state: 'error', cause: explained });
    for (const each of waiting) each.error(amend(cause, { delivery: 'not-sent' }));
  }

  #disconnect(): void {
    this.#step.unsubscribe();
    this.#show(DISCONNECTED);
  }

  #stop(): Promise<unknown> {
    this.#step.unsubscribe();
    this.isResting = false;
    this.#leave();
    return this.negotiator.close();
  }

  #leave(): void {
    if (this.current) this.losses++;
    this.current = undefined;
    this.#isTrying = false;
  }

  #show(status: McpStatus): void {
    this.status = status;
    this.countWatchers(0);
    this.#statuses.next(status);
    this.changed();
  }
}
