import {
  AsyncSubject,
  concat,
  defer,
  EMPTY,
  finalize,
  merge,
  noop,
  onErrorResumeNextWith,
  share,
  takeUntil,
  Observable,
  type Observer,
  type Subscriber,
  type Subscription,
} from 'rxjs';
import type { AsyncContext } from '../../platform/async-context.js';
import { retryWithBackoff } from '../../platform/backoff.js';
import { carriedOn, outlasting } from '../../platform/invocations.js';
import { after, timer } from '../../platform/timers.js';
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
import { IdTable } from '../../support/collections.js';
import type { McpConnection, SendOptions } from '../../transport/transport.js';
import { Caller } from '../call.js';
import { Clock, Deadline } from '../clock.js';
import { LAST_MESSAGES } from '../owner.js';
import type { PartitionParts } from '../parts.js';
import { PendingRequest, Transit, type Expectation, type Frame } from './pending-request.js';

export const CANCELLED = 'notifications/cancelled';
/** On a shared channel that is lost, how long a write in progress has to tell whether the server took it. */
const LAST_WRITES = 300;
/** How long the reply to a request that starts a task is waited for after the caller has gone. */
const LATE_REPLY = 60_000;
const RESENDING = { initialDelay: 100, maxDelay: 5000, tries: 6 };

/** Takes what the server says unasked. `during` is the request on whose own stream it came. */
export interface Receiver {
  request(request: JsonRpcRequest, during?: PendingRequest): void;
  notification(notification: JsonRpcNotification, during?: PendingRequest): void;
  /** Unless it `hasEnded`, the server may still be working on it. */
  settled(pending: PendingRequest, hasEnded: boolean): void;
  lateReply(id: unknown): void;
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
  /** Other processes may be using a resumed session too, so each starts its ids at another place. */
  firstId = 0;
  /** Is called when something suggests that the server may be gone. */
  doubt: () => void = noop;
  /** Emits `endedBy`, also to those who come later. */
  readonly ended$ = new AsyncSubject<McpError>();

  readonly #pending = new IdTable<PendingRequest>();
  #receiver!: Receiver;
  /** Why no reply can come on the shared channel any more. */
  #lostBy: McpError | undefined;
  #isClosing = false;
  /** Those on their way, which closing the transport would cut off. Each completes however it ends. */
  #cancellations: Set<Observable<void>> | undefined;

  /** Unsubscribing from `resources` releases the transport. */
  constructor(
    readonly transport: McpConnection,
    readonly resources: Subscription,
    readonly parts: PartitionParts,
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

  get requests(): PendingRequest[] {
    return this.#pending.values();
  }

  nextId(): number {
    return this.firstId + ++this.parts.state.lastId;
  }

  /** Some servers echo an id as a string. */
  find(id: unknown): PendingRequest | undefined {
    return this.#pending.get(typeof id === 'string' && String(Number(id)) === id ? Number(id) : id);
  }

  /** For work on the channel that is no one caller's. See `platform/invocations.ts`. */
  carriedOn<T>(source: Observable<T>, sequel?: Observable<T>): Observable<T> {
    return carriedOn(this.parts.owner.context, source, sequel);
  }

  /** One try on the wire. It is cancelled when its timeout passes, or its caller leaves. */
  request(frame: Frame, caller: Caller, expectation: Expectation, id = this.nextId()): Promise<unknown> {
    return new Promise((resolve, reject) => {
      if (caller.closed) return;
      if (this.#isClosing) throw amend(this.endedBy as McpError, { delivery: 'not-sent' });
      const { method, params, options } = frame;
      const { timeout = Infinity } = expectation;
      const pending = new PendingRequest(id, frame, expectation, resolve, reject, caller, this.parts.reporter.secrets);
      this.#pending.add(id, pending);
      caller.transit = pending;
      caller.add(() => this.cancel(pending));
      pending.deadline = new Deadline(caller.clock, timeout, () => {
        reject(timeoutError(timeout, pending.delivery));
        this.cancel(pending, `No answer within ${timeout} ms`);
      });
      const message: JsonRpcRequest = params ? { jsonrpc: '2.0', id, method, params } : { jsonrpc: '2.0', id, method };
      pending.sending = this.#transmit(message, options, pending, {
        next: (reply) => this.#receive(reply, pending),
        error: (thrown) => this.fail(pending, asMcpError(thrown)),
        complete: () => this.#completeSend(pending),
      });
      if (pending.isSettled) pending.sending?.unsubscribe();
    });
  }

  /** A request of the connection's own: no queue, no retry. */
  ask(frame: Frame, expectation: Expectation, context?: AsyncContext): Observable<unknown> {
    const reply$ = new Observable((subscriber) =>
      this.#newCaller(context, subscriber).run((caller) => this.request(frame, caller, expectation)),
    );
    return this.carriedOn(reply$);
  }

  /** Gives up on the reply, and tells the server if it has the request. Nobody waits for that. */
  cancel(pending: PendingRequest, reason = 'The client no longer waits for the result'): void {
    if (pending.isSettled) return;
    const { id, frame, caller, expectation } = pending;
    const hasLeft = pending.delivery === 'unknown';
    if (hasLeft && expectation.onLateResult) return this.#awaitLateResult(pending, expectation.onLateResult);
    this.#settle(pending);
    if (hasLeft && frame.isCancellable) {
      const message = { jsonrpc: '2.0', method: CANCELLED, params: { requestId: id, reason } } as const;
      const told$: Observable<void> = this.tellWithRetries(message, frame.options, caller.context).pipe(
        onErrorResumeNextWith(),
        finalize(() => this.#cancellations?.delete(told$)),
        share(),
      );
      this.#cancellations ??= new Set();
      this.#cancellations.add(told$);
      told$.subscribe();
    }
    this.#closeIfDone();
  }

  fail(pending: PendingRequest, error: McpError): void {
    if (pending.isSettled) return;
    this.#settle(pending, error.delivery !== 'unknown');
    pending.reject(error);
    this.#closeIfDone();
  }

  /** Sends a notification or a response, and emits once it is written. */
  tell(message: JsonRpcMessage, options = this.sendOptions, context?: AsyncContext): Observable<void> {
    return new Observable((subscriber) => {
      const sender = this.#newTransit(subscriber, context);
      this.resources.add(subscriber);
      sender.caller.clock.expiry(this.parts.settings.requestTimeout).subscribe(subscriber);
      return this.#transmit(message, options, sender, {
        // A response here would bear an id of the server's.
        next: (reply) => isResponse(reply) || this.#receive(reply),
        error: (thrown) => subscriber.error(asMcpError(thrown)),
        complete() {
          subscriber.next();
          subscriber.complete();
        },
      });
    });
  }

  /** Like `tell`, through passing faults, for a message that does no harm if it arrives twice. */
  tellWithRetries(message: JsonRpcMessage, options?: SendOptions, context?: AsyncContext): Observable<void> {
    const told$ = new Observable<void>((subscriber) => {
      this.resources.add(subscriber);
      subscriber.add(this.parts.owner.hold('background'));
      defer(() => (this.#isClosing || this.#lostBy ? [undefined] : this.tell(message, options, context)))
        .pipe(retryWithBackoff(RESENDING, (error: McpError, tries) => isQuickFault(error) && tries < RESENDING.tries))
        .subscribe(subscriber);
    });
    return this.carriedOn(told$);
  }

  /** Opens the transport's stream for what the server says unasked. See `McpConnection.listen`. */
  listen(): Observable<void> {
    return this.#inUsersName((options) => this.transport.listen?.(options) ?? EMPTY);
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

  /** Closes on purpose. A server need not take the end of a connection for a cancellation, so each call gets its own. */
  leave(cause: McpError): void {
    const calls = this.requests.filter(({ caller, expectation }) => caller.request && !expectation.onLateResult);
    for (const call of calls) {
      call.reject(amend(cause, { delivery: call.delivery }));
      this.cancel(call, 'The client is closing');
    }
    this.close(cause);
  }

  /** The connection is gone. A request that is still being sent learns its fate from the transport. */
  lose(cause: McpError): void {
    if (this.#lostBy || this.#isClosing) return;
    this.#lostBy = cause;
    this.closeWhenDone(cause);
    this.#failAll(
      this.requests.filter(({ isSent }) => isSent),
      cause,
    );
    if (this.#pending.size === 0 || this.transport.streamPerRequest) return;
    this.resources.add(after(LAST_WRITES).subscribe(() => this.#failAll(this.requests, cause)));
  }

  #newCaller(context = this.parts.user.context, subscriber?: Subscriber<never>): Caller {
    return new Caller(outlasting(context), new Clock(this.parts.owner.logins), subscriber);
  }

  /** For a message that is no request. */
  #newTransit(subscriber: Subscriber<never>, context?: AsyncContext): Transit {
    return new Transit(this.#newCaller(context, subscriber), this.parts.reporter.secrets);
  }

  #inUsersName<T>(use: (options: SendOptions) => Observable<T>): Observable<T> {
    return new Observable((subscriber) => {
      const sender = this.#newTransit(subscriber);
      const options = { ...this.sendOptions, headers: this.parts.user.headers, sender };
      return sender.caller.context.run(() => use(options).subscribe(subscriber));
    });
  }

  #transmit(message: JsonRpcMessage, given: SendOptions | undefined, sender: Transit, to: Observer<JsonRpcMessage>) {
    const { reporter, user } = this.parts;
    try {
      reporter.record('sent', message);
      const options = { sender, ...given, headers: given?.headers ?? user.headers };
      return sender.caller.context.run(() => this.transport.send(message, options).subscribe(to));
    } catch (thrown) {
      return void to.error(thrown);
    }
  }

  #completeSend(pending: PendingRequest): void {
    pending.isSent = true;
    if (pending.isSettled) return;
    if (this.#lostBy) this.#failAll([pending], this.#lostBy);
    else if (this.transport.streamPerRequest)
      this.fail(pending, passingFault('the response stream ended without a reply', pending.delivery));
  }

  #awaitLateResult(pending: PendingRequest, onLateResult: (result: unknown) => void): void {
    pending.resolve = onLateResult;
    pending.reject = noop;
    pending.deadline?.unsubscribe();
    pending.deadline = new Deadline(new Clock(), LATE_REPLY, () => this.fail(pending, timeoutError(LATE_REPLY)));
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
    const pending = error && id == null ? this.requests.find((each) => each.expectation.isOpening) : this.find(id);
    if (!pending) {
      this.#receiver.lateReply(id);
      const what = error ? `an error (${remoteError(error).message})` : 'a result';
      return report('stray', `ignored ${what} for id ${JSON.stringify(id)}, which no request waits for`);
    }
    if (id !== pending.id) report('malformed', `the id ${pending.id} came back as ${JSON.stringify(id)}`);
    if (error) return this.fail(pending, remoteError(error));
    this.hasSucceeded = true;
    if (pending.isSettled) return;
    this.#settle(pending, true);
    pending.resolve(result);
    this.#closeIfDone();
  }

  #settle(pending: PendingRequest, hasEnded = false): void {
    this.#pending.delete(pending.id);
    pending.settle();
    this.#receiver.settled(pending, hasEnded);
  }

  #failAll(requests: PendingRequest[], cause: McpError): void {
    for (const each of requests) this.fail(each, withSigns(amend(cause, { delivery: each.delivery }), ['bystander']));
  }

  #closeIfDone(): void {
    if (!this.endedBy || this.#isClosing || this.#pending.size > 0) return;
    this.#isClosing = true;
    this.#receiver.closing();
    const release = () => this.resources.unsubscribe();
    const told$ = merge(...(this.#cancellations ?? [])).pipe(takeUntil(timer(LAST_MESSAGES)));
    const closed$ = this.#inUsersName((options) => this.transport.close(options));
    this.carriedOn(concat(told$, closed$), EMPTY).subscribe({ error: release, complete: release });
  }
}
