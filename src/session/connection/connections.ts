import { catchError, concatMap, defer, map, Subscription, type Observable } from 'rxjs';
import type { AsyncContext } from '../../platform/async-context.js';
import { carriedOn, inInvocationOf } from '../../platform/invocations.js';
import { after } from '../../platform/timers.js';
import { amend, closedError, passingFault, shows, type McpError } from '../../protocol/errors.js';
import { LIMITS } from '../../protocol/limits.js';
import { Broadcast } from '../../support/broadcast.js';
import { namesCaller } from '../caller.js';
import type { Negotiator } from '../negotiation/negotiate.js';
import type { Opening } from '../negotiation/opening.js';
import type { SessionParts } from '../parts.js';
import type { Findings } from '../saved-state.js';
import type { McpStatus } from '../status.js';
import { Connection } from './connection.js';
import type { Logins } from './logins.js';
import { isRefusal, keepConnected, type Pause } from './reconnect.js';

const SHORTEST_REST = 1000;
const QUEUE_IS_FULL = `over the limit of ${LIMITS.queuedRequests} requests that wait for a connection`;

export interface QueuedRequest {
  context: AsyncContext;
  admit(connection: Connection): void;
  fail(error: McpError): void;
}

/** A caller in whose name a connection is opened. One who has lent it before, and no longer waits, has no `fail`. */
type Lender = Pick<QueuedRequest, 'context'> & Partial<Pick<QueuedRequest, 'fail'>>;

interface Parts extends SessionParts {
  negotiator: Negotiator;
  logins: Logins;
  mayCredentialsDiffer: boolean;
  /** What the saved state says, or why it is not used. */
  saved: { findings?: Findings; fault?: string };
}

/**
 * Gets a connection when one is wanted, keeps it, and queues requests while there is none.
 *
 *     idle ──request──▶ starting ──▶ connected ──lost──▶ recovering ──▶ connected
 *       ▲───────gives up────┴───── is suspended ─────────────┘        any ──▶ closed
 */
export class Connections {
  readonly status = new Broadcast<McpStatus>({ state: 'disconnected' });
  /** Each connection, and `null` while there is none. */
  readonly changes = new Broadcast<Connection | null>(null);
  /** Whether a request is waiting for one. */
  readonly isWanted = new Broadcast(false);
  phase: 'idle' | 'starting' | 'connected' | 'recovering' | 'closed' = 'idle';
  /** The last one that there was. */
  latest: Connection | undefined;
  /** While recovering: why there is none. */
  cause: McpError | undefined;
  /** While idle: the pause after which it tries again for those who watch. */
  rest = Subscription.EMPTY;

  readonly #queue = new Set<QueuedRequest>();
  #running = Subscription.EMPTY;
  #shown: McpStatus = { state: 'disconnected' };
  /** The caller in whose name the last connection was opened, if it took one. */
  #lender: Lender | undefined;

  #isPausing = false;
  /** Settles once the connection that was suspended is gone. Its process may hold a port or a lock until then. */
  private released: Promise<unknown> | undefined;

  constructor(private readonly parts: Parts) {}

  get probes$(): Observable<Opening | null> {
    return this.parts.negotiator.probes.latest$;
  }

  get wasOpenedForCaller(): boolean {
    return this.#lender !== undefined;
  }

  /** The connection to send on now. There is none for a newcomer while others are still queued. */
  get current(): Connection | undefined {
    return this.phase === 'connected' && this.#queue.size === 0 ? this.latest : undefined;
  }

  /** Returns the way to leave the queue. */
  enqueue(request: QueuedRequest): () => void {
    if (this.phase === 'closed') request.fail(closedError('not-sent'));
    else if (this.#queue.size >= LIMITS.queuedRequests) request.fail(passingFault(QUEUE_IS_FULL, 'not-sent'));
    else {
      this.#queue.add(request);
      this.isWanted.next(true);
      if (this.phase === 'idle') this.#start();
    }
    return () => this.#dequeue(request);
  }

  /** Resolves once every connection is closed. */
  close(): Promise<unknown> {
    this.phase = 'closed';
    this.#running.unsubscribe();
    this.rest.unsubscribe();
    return this.parts.negotiator.close(closedError('unknown'));
  }

  /** Gives up the connection until a request wants one again. */
  suspend(): void {
    if (this.phase !== 'connected') return;
    if (this.latest?.isShared) this.latest.channel.transport.session?.keep();
    this.#running.unsubscribe();
    this.released = this.parts.negotiator.close(closedError('unknown'));
    this.#leave('idle');
    this.show({ state: 'disconnected' });
  }

  /** Ends a pause between two tries, and starts their count anew. */
  hurry(): void {
    if (!this.#isPausing || this.phase === 'closed') return;
    this.#running.unsubscribe();
    this.#start(this.phase);
  }

  completeStreams(): void {
    this.show({ state: 'disconnected' });
    this.changes.complete();
    this.status.complete();
  }

  /** Without an argument it shows the same again, for a login that has begun or ended. */
  show(status = this.#shown): void {
    this.#shown = status;
    this.status.next(
      this.parts.logins.areOpen && this.phase !== 'closed' ? { ...status, awaitingLogin: true } : status,
    );
  }

  #start(phase: Connections['phase'] = 'starting'): void {
    const { settings, clientContext } = this.parts;
    this.phase = phase;
    this.#isPausing = false;
    this.cause = undefined;
    this.rest.unsubscribe();
    const open = (patience: number) =>
      carriedOn(
        clientContext,
        defer(() => this.#tryOnce(patience)),
      );
    const events$ = keepConnected(open, this.isWanted.latest$, settings);
    this.#running = clientContext.run(() =>
      events$.subscribe({
        next: (event) => ('connection' in event ? this.#connected(event.connection) : this.#pausing(event.pause)),
        error: (error: McpError) => this.#giveUp(error),
      }),
    );
    this.show({ state: 'connecting', attempt: 1, delay: 0 });
  }

  #tryOnce(patience: number): Observable<Connection> {
    const { saved, reporter } = this.parts;
    const { released } = this;
    const isFirst = this.latest === undefined;
    this.#isPausing = false;
    this.released = undefined;
    if (isFirst && saved.fault) reporter.report('negotiation', `the saved state ${saved.fault}`);
    const opened$ = defer(() =>
      this.#open(patience, isFirst && saved.findings?.needsCaller ? this.#nextLender() : undefined),
    );
    return released ? defer(() => released).pipe(concatMap(() => opened$)) : opened$;
  }

  #nextLender(): QueuedRequest | undefined {
    return [...this.#queue].find(({ context }) => namesCaller(context));
  }

  /** A connection belongs to no caller. Only if the server will not have it so is it opened in the name of one who waits. */
  #open(patience: number, lender?: Lender): Observable<Connection> {
    const { negotiator, logins, settings, clientContext, mayCredentialsDiffer } = this.parts;
    const loginsBefore = logins.begun;
    const owner = lender?.context ?? clientContext;
    return inInvocationOf(owner, carriedOn(clientContext, negotiator.negotiate(owner, patience))).pipe(
      map((agreement) => {
        this.#lender = lender && { context: lender.context };
        return new Connection(agreement, settings);
      }),
      catchError((error: McpError) => {
        const isPersonal = error.kind === 'auth' || shows(error, 'wrong-credentials') || isUnwritable(error);
        if (!isPersonal || !mayCredentialsDiffer || logins.begun > loginsBefore) throw error;
        if (lender && (error.transient || !lender.fail)) throw error;
        // One caller's bad credentials fail that caller alone.
        lender?.fail?.(amend(error, { delivery: 'not-sent' }));
        const next = this.#nextLender() ?? (lender ? undefined : this.#lender);
        if (!next) throw error;
        return this.#open(patience, next);
      }),
    );
  }

  #connected(connection: Connection): void {
    this.phase = 'connected';
    this.latest = connection;
    this.cause = undefined;
    this.parts.state.forgetServer();
    // Subscriptions first, so that they are in place for what the waiting requests set off.
    this.changes.next(connection);
    const { channel, dialect } = connection;
    if (connection.isUsable)
      this.show({
        state: 'connected',
        transport: channel.transport.kind,
        protocolVersion: dialect.server.protocolVersion,
      });
    for (const request of this.#queue) {
      if (!connection.isUsable) break;
      this.#dequeue(request);
      request.admit(connection);
    }
  }

  #pausing({ attempt, delay, soonest, cause, wasConnected, startsOver }: Pause): void {
    this.cause = cause;
    this.#isPausing = true;
    if (wasConnected) this.#leave(startsOver ? 'starting' : 'recovering');
    const explained = this.parts.reporter.explain(cause, wasConnected ? 'The connection' : 'Connecting');
    this.show({ state: 'connecting', attempt, delay: this.#queue.size > 0 ? soonest : delay, cause: explained });
  }

  #giveUp(error: McpError): void {
    const { reconnect } = this.parts.settings;
    const waiting = [...this.#queue];
    const what = this.phase === 'connected' ? 'The connection' : 'Connecting';
    for (const request of waiting) this.#dequeue(request);
    if (this.latest && reconnect.goesOnWhileWatched && this.changes.observed && !isRefusal(error))
      this.rest = after(Math.max(reconnect.maxDelay, SHORTEST_REST)).subscribe(
        () => this.changes.observed && this.#start(),
      );
    this.#leave('idle');
    if (this.phase === 'idle') this.show({ state: 'error', cause: this.parts.reporter.explain(error, what) });
    for (const request of waiting) request.fail(amend(error, { delivery: 'not-sent' }));
  }

  #leave(next: 'starting' | 'recovering' | 'idle'): void {
    const wasConnected = this.phase === 'connected';
    this.phase = next;
    if (wasConnected) this.changes.next(null);
  }

  #dequeue(request: QueuedRequest): void {
    if (this.#queue.delete(request) && this.#queue.size === 0) this.isWanted.next(false);
  }
}

/** Credentials may be all that is missing. */
function isUnwritable({ kind, delivery }: McpError): boolean {
  return kind === 'config' && delivery !== 'rejected';
}
