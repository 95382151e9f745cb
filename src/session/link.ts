import { defer, Observable, Subscription, type Observer } from 'rxjs';
import { amend, McpError } from '../protocol/errors.js';
import { isRequest, isResponse, remoteError } from '../protocol/json-rpc.js';
import type { JsonRpcMessage, JsonRpcNotification, JsonRpcResponse } from '../protocol/json-rpc.js';
import { Meta } from '../protocol/versions.js';
import { Broadcast } from '../support/broadcast.js';
import type { JsonObject } from '../support/objects.js';
import { after } from '../support/timers.js';
import type { McpConnection, SendOptions } from '../transport/transport.js';
import { Clock, Deadline } from './clock.js';
import type { Dialect, Framed } from './dialects/dialect.js';
import { Exchange, type Waiter } from './exchange.js';
import type { Heartbeat } from './heartbeat.js';
import { IdTable } from './id-table.js';
import { asMcpError, timeoutError, type Scope } from './scope.js';
import { ServerRequests } from './server-requests.js';
import type { Traffic } from './status.js';

/** On a shared channel that is lost, how long a write in progress has to tell whether the server took it. */
const LAST_WRITES = 300;

/** One connection in use: it correlates ids, routes what arrives, and settles every request when the connection goes. */
export class Link implements Observer<JsonRpcMessage> {
  /** Set once the revision is agreed. */
  dialect!: Dialect;
  /** Ends when the link is no longer usable. */
  readonly lifetime = new Subscription();
  /** Why no answer can come on the shared channel any more. */
  lostBy: McpError | undefined;
  /** Counts all that arrives, as a sign of life. */
  received = 0;
  heartbeat: Heartbeat | undefined;
  /** Told why the link stopped being usable, before anyone else. */
  onEnded: ((cause: McpError) => void) | undefined;
  readonly serverRequests = new ServerRequests(this);

  private readonly pending = new IdTable<Exchange>();
  /** Only for tokens that callers chose: the client's own is the request's id. */
  private byProgressToken: Map<unknown, Exchange> | undefined;
  private readonly ending = new Broadcast<McpError>();
  private endedBy: McpError | undefined;
  private closing = false;

  /** Unsubscribing from `resources` releases the connection. */
  constructor(
    readonly scope: Scope,
    readonly connection: McpConnection,
    private readonly resources: Subscription,
  ) {
    resources.add(connection.incoming$.subscribe(this));
  }

  next(message: JsonRpcMessage): void {
    this.receive(message);
  }

  error(thrown: unknown): void {
    this.lose(asMcpError(thrown));
  }

  complete(): void {
    this.lose(new McpError('transport', 'the server closed the connection', { transient: true }));
  }

  /** Emits why the link stopped being usable, at once if it already has. */
  get ended$(): Observable<McpError> {
    return defer(() => (this.endedBy ? [this.endedBy] : this.ending.stream$));
  }

  get isReleased(): boolean {
    return this.resources.closed;
  }

  /** Resolves once the connection has been closed and released. */
  released(): Promise<void> {
    return new Promise((resolve) => this.resources.add(() => resolve()));
  }

  /** Asks for a check that the server is still there. */
  verify(): void {
    void this.heartbeat?.verify();
  }

  /** Whether new requests may start here. */
  get usable(): boolean {
    return !this.lifetime.closed;
  }

  get canSend(): boolean {
    return !this.closing && !this.lostBy;
  }

  /** The requests that a single-threaded server may be busy with. */
  get work(): Exchange[] {
    return this.pending.values().filter(({ waiter }) => !waiter.longLived);
  }

  get clocks(): Clock[] {
    return this.pending.values().flatMap(({ waiter }) => waiter.clock ?? []);
  }

  start(id: number, framed: Framed, waiter: Waiter): Exchange {
    const exchange = new Exchange(this, id, framed, waiter);
    if (this.closing) {
      exchange.fail(amend(this.lostBy as McpError, { delivery: 'not-sent' }));
      return exchange;
    }
    const { method, params, options } = framed;
    const token = progressTokenOf(params);
    this.pending.add(id, exchange);
    if (token !== undefined && token !== id) (this.byProgressToken ??= new Map()).set(token, exchange);
    const message = params
      ? ({ jsonrpc: '2.0', id, method, params } as const)
      : ({ jsonrpc: '2.0', id, method } as const);
    try {
      exchange.sending = this.transmit(message, options).subscribe(exchange);
    } catch (error) {
      exchange.error(error);
    }
    if (exchange.settled) exchange.sending?.unsubscribe();
    return exchange;
  }

  /** A request of the session's own: no queue, no retry. */
  ask(framed: Framed, timeout = this.scope.settings.requestTimeout): Observable<unknown> {
    return new Observable((subscriber) => {
      const clock = new Clock(this.scope.clock);
      const deadline = new Deadline(clock, timeout, () => subscriber.error(timeoutError(timeout))).start();
      const exchange = this.start(this.scope.nextId(), framed, {
        clock,
        resolve: (result) => (subscriber.next(result), subscriber.complete()),
        reject: (error) => subscriber.error(error),
      });
      return () => (deadline.stop(), exchange.cancel());
    });
  }

  /** Sends a notification or a response, and emits once it is written. */
  tell(message: JsonRpcMessage, options?: SendOptions): Observable<void> {
    return new Observable((subscriber) => {
      const { requestTimeout } = this.scope.settings;
      const deadline = new Deadline(this.scope.clock, requestTimeout, () =>
        subscriber.error(timeoutError(requestTimeout)),
      ).start();
      subscriber.add(() => deadline.stop());
      this.resources.add(subscriber);
      return this.transmit(message, options).subscribe({
        next: (reply) => this.receive(reply),
        error: (error) => subscriber.error(asMcpError(error)),
        complete: () => (subscriber.next(), subscriber.complete()),
      });
    });
  }

  receive(message: JsonRpcMessage, during?: Exchange): void {
    this.received++;
    this.record('received', message);
    if (isResponse(message)) this.receiveResponse(message);
    else if (isRequest(message)) this.serverRequests.answer(message, during);
    else this.receiveNotification(message, during);
  }

  forget(exchange: Exchange): void {
    this.pending.delete(exchange.id);
    this.serverRequests.cancelAll(exchange);
    if (!this.byProgressToken) return;
    const token = progressTokenOf(exchange.framed.params);
    if (this.byProgressToken.get(token) === exchange) this.byProgressToken.delete(token);
  }

  /** Gives up on opening requests that went unanswered. They would hold a socket, and keep a retired link from closing. */
  endOpening(): void {
    for (const exchange of this.pending.values()) if (exchange.waiter.opening) exchange.cancel();
  }

  /** Takes no new requests, and closes once those under way are settled. */
  retire(cause: McpError): void {
    if (!this.usable) return;
    this.lifetime.unsubscribe();
    this.heartbeat?.stop();
    this.endedBy = cause;
    this.onEnded?.(cause);
    this.ending.next(cause);
    this.ending.complete();
    this.closeIfDrained();
  }

  /** Fails all that is under way, and closes. */
  abort(cause: McpError): void {
    this.lostBy ??= amend(cause, { delivery: 'unknown' });
    this.retire(cause);
    this.failAll(amend(cause, { delivery: 'unknown' }));
    this.closeIfDrained();
  }

  closeIfDrained(): void {
    if (this.usable || this.closing || this.pending.size > 0) return;
    this.closing = true;
    this.lostBy ??= new McpError('transport', 'the connection was replaced', { delivery: 'unknown', transient: true });
    this.serverRequests.cancelAll();
    const release = () => this.resources.unsubscribe();
    defer(() => this.connection.close(this.dialect?.sendOptions)).subscribe({ error: release, complete: release });
  }

  /** The connection is gone. A request that is still being sent learns its fate from the transport. */
  lose(cause: McpError): void {
    if (this.lostBy) return;
    const lostBy = (this.lostBy = amend(cause, { delivery: 'unknown' }));
    this.retire(cause);
    for (const exchange of this.pending.values()) if (exchange.written) exchange.fail(lostBy);
    if (this.pending.size === 0 || this.connection.streamPerRequest) return;
    this.resources.add(after(LAST_WRITES).subscribe(() => this.failAll(lostBy)));
  }

  private failAll(error: McpError): void {
    for (const exchange of this.pending.values()) exchange.fail(error);
  }

  private transmit(message: JsonRpcMessage, options?: SendOptions): Observable<JsonRpcMessage> {
    this.record('sent', message);
    return this.connection.send(message, options);
  }

  private record(direction: Traffic['direction'], message: JsonRpcMessage): void {
    const { traffic, secrets } = this.scope;
    if (traffic.observed) traffic.next({ direction, message: secrets.redactData(message) });
  }

  private find(id: unknown): Exchange | undefined {
    return this.pending.get(typeof id === 'string' && String(Number(id)) === id ? Number(id) : id);
  }

  private receiveResponse({ id, result, error }: JsonRpcResponse): void {
    const exchange = this.find(id) ?? this.refusedOpening(id, error);
    if (!exchange) {
      const what = error ? `an error (${remoteError(error).message})` : 'a result';
      return this.scope.report('stray', `ignored ${what} for id ${JSON.stringify(id)}, which no request waits for`);
    }
    if (id !== exchange.id) this.scope.report('malformed', `the id ${exchange.id} came back as ${JSON.stringify(id)}`);
    if (error) exchange.fail(remoteError(error));
    else exchange.succeed(result);
  }

  /** Before a revision is agreed nothing but the opening request has been sent, so an error without an id is its own. */
  private refusedOpening(id: unknown, error: unknown): Exchange | undefined {
    return error && id == null && !this.dialect ? this.pending.values()[0] : undefined;
  }

  private receiveNotification(notification: JsonRpcNotification, during?: Exchange): void {
    const { method, params } = notification;
    const subscriptionId = (params?._meta as JsonObject | undefined)?.[Meta.subscriptionId];
    let owner = during;
    if (method === 'notifications/progress')
      owner = this.byProgressToken?.get(params?.progressToken) ?? this.find(params?.progressToken);
    else if (method === 'notifications/cancelled') return this.receiveCancellation(params?.requestId);
    else if (subscriptionId != null) {
      owner = this.find(subscriptionId) ?? during;
      // Its subscription has been replaced, and the new one brings the same.
      if (!owner || owner.settled) return;
    }
    if (owner && !owner.settled) owner.waiter.notify?.(notification);
    if (method !== 'notifications/subscriptions/acknowledged') this.scope.announce(notification);
  }

  private receiveCancellation(id: unknown): void {
    if (this.serverRequests.cancel(id)) return;
    const stream = this.find(id);
    if (!stream?.waiter.longLived) return;
    stream.fail(
      new McpError('transport', 'the server ended the subscription', { delivery: 'unknown', transient: true }),
    );
  }
}

function progressTokenOf(params: JsonObject | undefined): unknown {
  return (params?._meta as JsonObject | undefined)?.progressToken;
}
