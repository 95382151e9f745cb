import { merge, Observable, Subscription, take, type Subscriber } from 'rxjs';
import type { AsyncContext } from '../platform/async-context.js';
import { inInvocationOf } from '../platform/invocations.js';
import {
  amend,
  didNotRun,
  McpError,
  timeoutError,
  type Delivery,
  type McpErrorDetails,
  type McpErrorKind,
} from '../protocol/errors.js';
import { fieldsOf, type JsonObject } from '../support/objects.js';
import type { Credentials } from '../transport/transport.js';
import type { Tally } from './call-records.js';
import { Deadline, type Clock } from './clock.js';
import type { HandlerContext, QuestionHandlers, RequestOptions } from './options.js';
import type { Reporter } from './reporter.js';

/** A request as it was at subscription. It goes from a hub down to the transport; a step that changes it passes on a copy. */
export interface Call<Options = RequestOptions> {
  method: string;
  params?: JsonObject;
  options: Options;
  caller: Caller;
  /** Those that were resolved to find its partition. A first try that need not wait goes out with them. */
  credentials?: Credentials;
}

/**
 * Whoever waits for a call. It closes when the call ends, for whatever reason, and stops all that was added to it.
 * The step that the call is awaiting then never resumes, so clean-up goes in `add`, and not in a `finally`.
 */
export class Caller extends Subscription {
  /** What was asked for, which errors name and handlers are told. */
  request: HandlerContext['request'];
  /** Those that were given for this call alone. */
  handlers: QuestionHandlers | undefined;
  /** That of the client which has the call. */
  reporter: Reporter | undefined;
  /** Stands in for the session's default, where the application has set no timeout. */
  defaultTimeout: number | undefined;
  /** The try that is under way. */
  transit: { readonly delivery: Delivery; extendTimeout?(): void } | undefined;
  /** Whether an earlier try may have run. */
  mayHaveRun = false;
  /** For the error, should the call be interrupted. */
  data: unknown;
  /** The subscriber also gets what happens before the result. */
  wantsEvents = false;
  /** Which rounds of input it wants as its result, in place of an answer by the handlers. */
  pausesFor: 'any-input' | 'elicitation' | undefined;
  /** Its parts count their tries on it too. */
  tally: Tally | undefined;
  #isSettled = false;
  #isPart = false;

  /** The functions that give credentials, the handlers and the subscriber run in `context`. */
  constructor(
    readonly context: AsyncContext,
    readonly clock: Clock,
    private readonly subscriber?: Subscriber<never>,
  ) {
    super();
    // Behind a function, so that inspecting a user's subscription does not lead into the client.
    subscriber?.add(() => this.unsubscribe());
  }

  get delivery(): Delivery {
    return this.mayHaveRun ? 'unknown' : (this.transit?.delivery ?? 'not-sent');
  }

  /** Gives the outcome of `work` to the subscriber. */
  run(work: (caller: Caller) => unknown): void {
    if (this.closed) return;
    this.context.run(() => {
      try {
        Promise.resolve(work(this)).then(
          (result) => this.#succeed(result),
          (error: unknown) => this.fail(error),
        );
      } catch (error) {
        this.fail(error);
      }
    });
  }

  /** A try has got a result, or `error`. */
  endTry(error?: McpError): void {
    this.mayHaveRun ||= !error || !didNotRun(error);
    this.transit = undefined;
  }

  emit(event: object): void {
    if (!this.closed) this.context.run(() => this.subscriber?.next(event as never));
  }

  /** The last try may not have run although an earlier one has. */
  fail(error: unknown): void {
    const isUncertain = this.mayHaveRun && error instanceof McpError && didNotRun(error);
    if (this.#settle()) this.#reject(isUncertain ? amend(error, { delivery: 'unknown' }) : error);
  }

  /** Ends the call from outside. The error says how far it had got. */
  interrupt(kind: McpErrorKind, message: string, details?: McpErrorDetails): void {
    if (this.closed) return;
    this.unsubscribe();
    const error = new McpError(kind, message, { ...details, data: this.data, delivery: this.delivery });
    this.context.run(() => this.#reject(this.reporter?.explain(error, this.request) ?? error));
  }

  /** The first value of `step$`, within `timeout`. */
  wait<T>(step$: Observable<T>, timeout = Infinity): Promise<T> {
    const late$ = this.clock.expiry(timeout, () => timeoutError(timeout, this.delivery));
    return this.hold(merge(late$, step$).pipe(take(1)));
  }

  /** The same for a promise, which cannot be stopped and so needs no subscription. */
  within<T>(timeout: number, step: () => Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      if (this.closed) return;
      const deadline = new Deadline(this.clock, timeout, () => reject(timeoutError(timeout, this.delivery)));
      this.add(deadline);
      step()
        .finally(() => deadline.unsubscribe())
        .then(
          (value) => this.closed || resolve(value),
          (error: unknown) => this.closed || reject(error),
        );
    });
  }

  /** The first value of `step$`, which stays subscribed to until the call ends. */
  hold<T>(step$: Observable<T>): Promise<T> {
    // It is added before it starts, so that it is unsubscribed before the parts that it forks are interrupted.
    const held$ = new Observable<T>((subscriber) => {
      this.add(subscriber);
      if (!this.closed) step$.subscribe(subscriber);
    });
    return new Promise((next, error) => held$.subscribe({ next, error }));
  }

  /** A part of the call that can be given up by itself, and that ends if the call is given up. */
  fork<T>(work: (caller: Caller) => T | Promise<T>, context = this.context): Observable<T> {
    const part$ = new Observable<T>((subscriber) => {
      const { request, handlers, reporter, defaultTimeout, pausesFor, tally } = this;
      const part = Object.assign(new Caller(context, this.clock, subscriber), {
        request,
        handlers,
        reporter,
        defaultTimeout,
        pausesFor,
        tally,
      });
      part.#isPart = true;
      const tie = new Subscription(() => {
        if (!this.#isSettled) part.interrupt('closed', 'the caller no longer waits');
        this.mayHaveRun ||= part.delivery === 'unknown';
      });
      part.add(tie);
      this.add(tie);
      part.run(work);
    });
    return inInvocationOf(context, part$);
  }

  #succeed(result: unknown): void {
    if (!this.#settle()) return;
    if (!this.#isPart) this.tally?.end({ result: this.wantsEvents ? fieldsOf(result).result : result });
    this.subscriber?.next(result as never);
    this.subscriber?.complete();
  }

  #reject(error: unknown): void {
    if (!this.#isPart) this.tally?.end({ error });
    this.subscriber?.error(error);
  }

  #settle(): boolean {
    if (this.closed) return false;
    this.#isSettled = true;
    this.unsubscribe();
    return true;
  }
}

/** For a method that emits what happens on the way, and then its result. */
export function withEvents<Options, Result>(work: (call: Call<Options>) => Promise<Result>) {
  return async (call: Call<Options>) => {
    call.caller.wantsEvents = true;
    return { type: 'result', result: await work(call) } as const;
  };
}
