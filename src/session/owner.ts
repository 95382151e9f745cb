import { filter, firstValueFrom, map, merge, Observable, takeUntil } from 'rxjs';
import { AsyncContext } from '../platform/async-context.js';
import { asCallOf, carriedOn, outlasting, ownerContext } from '../platform/invocations.js';
import { inSubscriberContext } from '../platform/streams.js';
import { KeepAlive, LONGEST_DELAY, timer } from '../platform/timers.js';
import type { Rules } from '../protocol/check-options.js';
import { sendable } from '../protocol/json-rpc.js';
import { onAbort } from '../support/awaitable.js';
import { Broadcast } from '../support/broadcast.js';
import { IdTable } from '../support/collections.js';
import type { JsonObject } from '../support/objects.js';
import { nameIn, Tally, type CallRecord } from './call-records.js';
import { Caller, type Call } from './call.js';
import { Clock, Deadline } from './clock.js';
import { handlersIn } from './handlers.js';
import type { AllowInputRequired, RequestOptions } from './options.js';
import type { Reporter } from './reporter.js';
import { ownOptions } from './settings.js';

/** How long the last cancellations get to reach the server, at the end of a drain or of a connection. */
export const LAST_MESSAGES = 1000;

/**
 * - `calls`: a drain waits for them
 * - `background`: shared lists, cancellations and answers. A drain gives them a moment.
 * - `uses`: watched resources and tasks. They only keep a server from counting as idle.
 */
type Work = 'calls' | 'background' | 'uses';

/** All that a client or a hub has running. Every call starts here, and so does all work that callers share. */
export class Owner {
  /** What belongs to no caller runs in it. */
  readonly context = ownerContext();
  /** Stands still during any login. */
  readonly logins = new Clock();
  readonly keepAlive = new KeepAlive();
  isClosed = false;
  readonly #isEnding = new Broadcast(false);
  readonly #released = new Broadcast(null);
  readonly #counts = { calls: 0, background: 0, uses: 0 };
  readonly #callers = new IdTable<Caller>();
  #records: Broadcast<CallRecord> | undefined;
  #lastKey = 0;
  #takesCalls = true;

  constructor(
    private readonly name: 'client' | 'hub',
    private readonly reporter?: Reporter,
  ) {}

  get hasCalls(): boolean {
    return this.#counts.calls > 0;
  }

  get isIdle(): boolean {
    return Object.values(this.#counts).every((count) => count === 0);
  }

  /** Emits now, and whenever some work has ended. */
  get released$(): Observable<unknown> {
    return this.#released.latest$;
  }

  /** One record for each call that starts here while it has a subscriber. */
  get calls$(): Observable<CallRecord> {
    this.#records ??= new Broadcast();
    if (this.isClosed) this.#records.complete();
    return inSubscriberContext(this.#records.stream$.pipe(map((record) => ({ ...record }))));
  }

  /** Counts as a use while it is subscribed to. It completes when the owner begins to close. */
  get use$(): Observable<never> {
    return new Observable<never>(() => this.hold('uses')).pipe(takeUntil(this.#isEnding.latest$.pipe(filter(Boolean))));
  }

  /**
   * The edge between a caller and the library. Each subscription checks and copies the request, takes the caller's
   * async context, and puts `signal` and `maxTotalTimeout` around all that `work` does.
   */
  start<Options extends RequestOptions, Result>(
    method: string,
    params: object | undefined,
    given: Options | undefined,
    rules: Rules,
    work: (call: Call<Options>) => Result | Promise<Result>,
  ): Observable<Result> {
    const call$ = new Observable<Result>((subscriber) => {
      const context = given?.context;
      const caller = new Caller(new AsyncContext(context), new Clock(this.logins), subscriber);
      if (this.#records?.observed) {
        const subject = { server: this.reporter?.name, method, name: nameIn(params), context };
        caller.tally = new Tally(subject, (record) => this.#records?.next(record));
        subscriber.add(() => caller.tally?.end());
      }
      try {
        const options = ownOptions(given, rules);
        const own = sendable(params, 'params') as JsonObject | undefined;
        const call = { method, params: own, options, caller, credentials: undefined };
        this.admit(call);
        applyOptions(options, caller);
        caller.run(() => work(call));
      } catch (error) {
        caller.fail(error);
      }
    });
    // Like all of `platform/invocations.ts`, this does something only on workerd.
    return asCallOf(this.context, call$);
  }

  /** Takes a call on: one of its own, or a hub's that has come to this client. */
  admit({ method, params, caller }: Call): void {
    caller.request = { method, params };
    caller.reporter = this.reporter;
    caller.clock.follow(this.logins);
    this.#enrol(caller, 'calls');
    if (!this.#takesCalls) caller.interrupt('closed', `the ${this.name} is closing, and takes no new calls`);
  }

  /** Work that no one caller's leaving ends, in nobody's name by default. It must be safe to start over. */
  background<Result>(
    work: (caller: Caller) => Result | Promise<Result>,
    context = this.context,
    kind: Work = 'background',
  ): Observable<Result> {
    const work$ = new Observable<Result>((subscriber) => {
      const caller = new Caller(outlasting(context), new Clock(this.logins), subscriber);
      this.#enrol(caller, kind);
      caller.run(work);
    });
    return carriedOn(this.context, work$);
  }

  /** Returns the way to tell that the work has ended, to be called once. */
  hold(kind: Work): () => void {
    this.#counts[kind]++;
    return () => {
      this.#counts[kind]--;
      if (this.#released.observed) this.#released.next(null);
    };
  }

  /** Refuses new calls, and lets the others finish. Those that are left after `limit` ms are cancelled on the server. */
  async drain(limit: number): Promise<void> {
    const untilNo = (kind: Work, patience: number) =>
      firstValueFrom(merge(this.released$.pipe(filter(() => this.#counts[kind] === 0)), timer(patience)));
    this.#takesCalls = false;
    this.#isEnding.next(true);
    await untilNo('calls', Math.min(limit, LONGEST_DELAY));
    for (const caller of this.#callers.values())
      if (caller.request) caller.interrupt('closed', `the ${this.name} was closed before the call had ended`);
    await untilNo('background', LAST_MESSAGES);
  }

  close(): void {
    this.isClosed = true;
    for (const caller of this.#callers.values()) this.#refuse(caller);
    this.#isEnding.next(true);
    this.#released.complete();
    this.#records?.complete();
    this.keepAlive.dispose();
  }

  #enrol(caller: Caller, kind: Work): void {
    if (this.isClosed) return this.#refuse(caller);
    const key = ++this.#lastKey;
    const release = this.hold(kind);
    this.#callers.add(key, caller);
    this.keepAlive.hold();
    caller.add(() => {
      this.#callers.delete(key);
      this.keepAlive.release();
      release();
    });
  }

  #refuse(caller: Caller): void {
    caller.interrupt('closed', `the ${this.name} is closed`);
  }
}

function applyOptions(options: RequestOptions & Partial<AllowInputRequired>, caller: Caller): void {
  const { signal, maxTotalTimeout, allowInputRequired } = options;
  caller.handlers = handlersIn(options);
  if (allowInputRequired) caller.pausesFor = 'any-input';
  if (signal) abortWith(signal, caller);
  if (!maxTotalTimeout) return;
  const advice = 'To wait longer, raise maxTotalTimeout';
  const expire = () => caller.interrupt('timeout', `no result within ${maxTotalTimeout} ms in all`, { advice });
  caller.add(new Deadline(caller.clock, maxTotalTimeout, expire));
}

export function abortWith(signal: AbortSignal, caller: Caller): void {
  const abort = () =>
    caller.interrupt('closed', 'the request was aborted', { reason: 'aborted', cause: signal.reason });
  if (signal.aborted) abort();
  else caller.add(onAbort(signal, abort));
}
