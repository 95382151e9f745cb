import { defer, EMPTY, Observable, ReplaySubject, Subject, type Subscription } from 'rxjs';
import type { AsyncContext } from '../../platform/async-context.js';
import { retryWithBackoff } from '../../platform/backoff.js';
import { carriedOn } from '../../platform/invocations.js';
import { after } from '../../platform/timers.js';
import {
  amend,
  asMcpError,
  isQuickFault,
  passingFault,
  timeoutError,
  withSigns,
  type McpError,
} from '../../protocol/errors.js';
import {
  isRequest,
  isResponse,
  remoteError,
  type JsonRpcMessage,
  type JsonRpcNotification,
  type JsonRpcRequest,
  type JsonRpcResponse,
} from '../../protocol/json-rpc.js';
import { IdTable } from '../../support/id-table.js';
import { IGNORE } from '../../support/objects.js';
import type { McpConnection, SendOptions } from '../../transport/transport.js';
import type { Caller } from '../caller.js';
import { Clock, Deadline } from '../clock.js';
import type { SessionParts } from '../parts.js';
import type { Frame, PendingRequest, ReplyHandler } from './pending-request.js';
import { Transit } from './transit.js';

/** On a shared channel that is lost, how long a write in progress has to tell whether the server took it. */
const LAST_WRITES = 300;
const RESENDING = { initialDelay: 100, maxDelay: 5000, tries: 6 };

/** Takes what the server says unasked. `during` is the request on whose own stream it came. */
export interface Receiver {
  request(request: JsonRpcRequest, during?: PendingRequest): void;
  notification(notification: JsonRpcNotification, during?: PendingRequest): void;
  settled(pending: PendingRequest): void;
  closing(): void;
}

/** JSON-RPC over one connection of a transport: it matches replies to requests, and settles each when the connection goes. */
export class Channel {
  /** Counts all that arrives, as a sign of life. */
  received = 0;
  /** Whether any request has got a result. */
  hasSucceeded = false;
  /** Why it takes no new requests. */
  endedBy: McpError | undefined;
  /** For what belongs to no request, such as the transport's farewell. */
  sendOptions: SendOptions | undefined;
  /** Emits `endedBy`, also to those who come later. */
  readonly ended$ = new ReplaySubject<McpError>(1);
  /** Emits when something suggests that the server may be gone. */
  readonly doubts$ = new Subject<void>();

  readonly #pending = new IdTable<PendingRequest>();
  #receiver!: Receiver;
  /** Why no answer can come on the shared channel any more. */
  #lostBy: McpError | undefined;
  #isClosing = false;

  /** Unsubscribing from `resources` releases the transport. What belongs to no caller is sent in the context of `owner`. */
  constructor(
    readonly transport: McpConnection,
    readonly resources: Subscription,
    private readonly owner: AsyncContext,
    private readonly parts: SessionParts,
  ) {}

  open(receiver: Receiver): void {
    this.#receiver = receiver;
    const incoming = this.transport.incoming$.subscribe({
      next: (message) => this.#receive(message),
      error: (thrown) => this.lose(asMcpError(thrown)),
      complete: () => this.lose(passingFault('the server closed the connection')),
    });
    this.resources.add(incoming);
  }

  get isUsable(): boolean {
    return !this.endedBy;
  }

  get requests(): PendingRequest[] {
    return this.#pending.values();
  }

  /** Some servers echo an id as a string. */
  find(id: unknown): PendingRequest | undefined {
    return this.#pending.get(typeof id === 'string' && String(Number(id)) === id ? Number(id) : id);
  }

  /** A caller for work of the connection's own, or for a follow-up in `context` that has a time limit of its own. */
  newCaller(context = this.owner): Caller {
    return { context, clock: new Clock(this.parts.loginClock) };
  }

  /** For work on the channel that is no one caller's. See `support/invocations.ts`. */
  carriedOn<T>(source: Observable<T>, sequel?: Observable<T>): Observable<T> {
    return carriedOn(this.parts.clientContext, source, sequel);
  }

  start(frame: Frame, caller: Caller, handler: ReplyHandler, id = this.parts.state.nextId()): PendingRequest {
    const { method, params, options } = frame;
    const transit = new Transit(caller, this.parts.reporter.secrets, handler.onCredentials);
    const pending: PendingRequest = {
      id,
      frame,
      caller,
      handler,
      transit,
      sending: undefined,
      sendCompleted: false,
      isSettled: false,
    };
    this.#pending.add(id, pending);
    try {
      if (this.#isClosing) throw amend(this.endedBy as McpError, { delivery: 'not-sent' });
      const message: JsonRpcRequest = params ? { jsonrpc: '2.0', id, method, params } : { jsonrpc: '2.0', id, method };
      pending.sending = caller.context.run(() =>
        this.#transmit(message, options, transit).subscribe({
          next: (reply) => this.#receive(reply, pending),
          error: (thrown) => this.fail(pending, asMcpError(thrown)),
          complete: () => this.#completeSend(pending),
        }),
      );
    } catch (thrown) {
      this.fail(pending, asMcpError(thrown));
    }
    if (pending.isSettled) pending.sending?.unsubscribe();
    return pending;
  }

  /** Gives up on the answer, and tells the server if it has the request. Nobody waits for that. */
  cancel(pending: PendingRequest, reason = 'The client no longer waits for the result'): void {
    const { id, frame, caller } = pending;
    const method = pending.transit.isUnsent ? undefined : frame.cancelledBy;
    if (!this.#settle(pending)) return;
    if (method)
      this.tellWithRetries(
        { jsonrpc: '2.0', method, params: { requestId: id, reason } },
        frame.options,
        caller.context,
      ).subscribe(IGNORE);
    this.#closeIfDone();
  }

  fail(pending: PendingRequest, error: McpError): void {
    if (this.#settle(pending)) pending.handler.reject(error);
    this.#closeIfDone();
  }

  /** Sends a notification or a response, and emits once it is written. */
  tell(message: JsonRpcMessage, options = this.sendOptions, caller: Caller): Observable<void> {
    return new Observable((subscriber) => {
      const { requestTimeout } = this.parts.settings;
      const transit = this.#newTransit(subscriber, caller);
      subscriber.add(
        new Deadline(caller.clock, requestTimeout, () => subscriber.error(timeoutError(requestTimeout))).start(),
      );
      this.resources.add(subscriber);
      return caller.context.run(() =>
        this.#transmit(message, options, transit).subscribe({
          // A response here would bear an id of the server's.
          next: (reply) => isResponse(reply) || this.#receive(reply),
          error: (thrown) => subscriber.error(asMcpError(thrown)),
          complete() {
            subscriber.next();
            subscriber.complete();
          },
        }),
      );
    });
  }

  /** Like `tell`, through passing faults, for a message that does no harm if it arrives twice. */
  tellWithRetries(message: JsonRpcMessage, options?: SendOptions, context?: AsyncContext): Observable<void> {
    const isWorthResending = (error: McpError, attempt: number) => isQuickFault(error) && attempt < RESENDING.tries;
    const told$ = new Observable<void>((subscriber) => {
      this.resources.add(subscriber);
      subscriber.add(this.parts.state.errands.hold$.subscribe());
      const canSend = () => !this.#isClosing && !this.#lostBy;
      return defer(() => (canSend() ? this.tell(message, options, this.newCaller(context)) : [undefined]))
        .pipe(retryWithBackoff(RESENDING, isWorthResending))
        .subscribe(subscriber);
    });
    return this.carriedOn(told$);
  }

  /** Opens the transport's stream for what the server says unasked. See `McpConnection.listen`. */
  listen(): Observable<void> {
    return new Observable((subscriber) => {
      const sender = this.#newTransit(subscriber);
      return this.owner.run(() => this.transport.listen?.({ ...this.sendOptions, sender }).subscribe(subscriber));
    });
  }

  /** Takes no new requests, and closes once those under way are settled. */
  closeWhenDone(cause: McpError): void {
    if (!this.endedBy) {
      this.endedBy = cause;
      this.ended$.next(cause);
      this.ended$.complete();
    }
    this.#closeIfDone();
  }

  /** Fails all that is under way, and closes. */
  close(cause: McpError): void {
    this.#lostBy ??= cause;
    this.closeWhenDone(cause);
    this.#failAll(this.requests, cause);
  }

  /** The connection is gone. A request that is still being sent learns its fate from the transport. */
  lose(cause: McpError): void {
    if (this.#lostBy || this.#isClosing) return;
    this.#lostBy = cause;
    this.closeWhenDone(cause);
    this.#failAll(
      this.requests.filter(({ sendCompleted }) => sendCompleted),
      cause,
    );
    if (this.#pending.size === 0 || this.transport.streamPerRequest) return;
    this.resources.add(after(LAST_WRITES).subscribe(() => this.#failAll(this.requests, cause)));
  }

  /** For a message that is no request. */
  #newTransit(lifetime: Subscription, caller = this.newCaller()): Transit {
    const transit = new Transit(caller, this.parts.reporter.secrets);
    lifetime.add(() => transit.end());
    return transit;
  }

  #transmit(message: JsonRpcMessage, options: SendOptions | undefined, sender: Transit) {
    this.parts.reporter.record('sent', message);
    return this.transport.send(message, { sender, ...options });
  }

  #completeSend(pending: PendingRequest): void {
    pending.sendCompleted = true;
    if (pending.isSettled) return;
    if (this.#lostBy) return this.#failAll([pending], this.#lostBy);
    if (!this.transport.streamPerRequest) return;
    const { delivery } = pending.transit;
    this.fail(pending, passingFault('the response stream ended without a reply', delivery));
  }

  #receive(message: JsonRpcMessage, during?: PendingRequest): void {
    this.received++;
    this.parts.reporter.record('received', message);
    if (isResponse(message)) this.#receiveResponse(message);
    else if (isRequest(message)) this.#receiver.request(message, during);
    else this.#receiver.notification(message, during);
  }

  #receiveResponse({ id, result, error }: JsonRpcResponse): void {
    const { report } = this.parts.reporter;
    const pending = error && id == null ? this.requests.find(({ handler }) => handler.opening) : this.find(id);
    if (!pending) {
      const what = error ? `an error (${remoteError(error).message})` : 'a result';
      return report('stray', `ignored ${what} for id ${JSON.stringify(id)}, which no request waits for`);
    }
    if (id !== pending.id) report('malformed', `the id ${pending.id} came back as ${JSON.stringify(id)}`);
    if (error) return this.fail(pending, remoteError(error));
    this.hasSucceeded = true;
    if (this.#settle(pending)) pending.handler.resolve(result);
    this.#closeIfDone();
  }

  /** Comes before the handler hears, so that its teardown finds nothing left to cancel. */
  #settle(pending: PendingRequest): boolean {
    if (pending.isSettled) return false;
    pending.isSettled = true;
    this.#pending.delete(pending.id);
    pending.transit.end();
    pending.sending?.unsubscribe();
    this.#receiver.settled(pending);
    return true;
  }

  #failAll(requests: PendingRequest[], cause: McpError): void {
    for (const each of requests)
      this.fail(each, withSigns(amend(cause, { delivery: each.transit.delivery }), ['bystander']));
  }

  #closeIfDone(): void {
    if (this.isUsable || this.#isClosing || this.#pending.size > 0) return;
    this.#isClosing = true;
    this.#receiver.closing();
    const release = () => this.resources.unsubscribe();
    const sender = this.#newTransit(this.resources);
    const closed$ = defer(() => this.transport.close({ ...this.sendOptions, sender }));
    this.owner.run(() => this.carriedOn(closed$, EMPTY).subscribe({ error: release, complete: release }));
  }
}
