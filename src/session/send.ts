// A request's life in its partition. `send` repeats it for each round of input, and `withRetries` for each failed try.
// Nothing here checks whether the caller has left: the step that is awaited then just never resumes. See `Caller`.
import { catchError, map, merge, of, ReplaySubject, Subscription, type Observable } from 'rxjs';
import { amend, timeoutError, unsent, type McpError } from '../protocol/errors.js';
import {
  alwaysWantsProgress,
  isNeverHeld,
  mayAskForInput,
  mayGoAhead,
  takesArguments,
  type Capability,
} from '../protocol/methods.js';
import type { McpNotification } from '../protocol/types.js';
import { STATELESS_VERSION } from '../protocol/versions.js';
import { fromAwaitable } from '../support/awaitable.js';
import { fieldsOf, isObject, merged, messageOf, raise, type JsonObject } from '../support/objects.js';
import type { Credentials } from '../transport/transport.js';
import type { Call, Caller } from './call.js';
import type { Connection } from './connection/connection.js';
import type { Era } from './eras/era.js';
import { InputRounds, isResumed, pausesAt } from './input-rounds.js';
import type { Opening } from './negotiation/opening.js';
import type { Partition } from './partition.js';
import { progressIn, tokenFor } from './progress-tokens.js';
import { awaitRetryAfter, nextTryOrFail } from './retries.js';
import type { Channel } from './rpc/channel.js';
import type { Expectation } from './rpc/pending-request.js';

/** What the client knows of a request, and the session does not. */
export interface Plan extends Pick<Expectation, 'notify' | 'isStream' | 'onLateResult'> {
  /** What the server must offer. */
  capability?: Capability;
  /** Whether running it twice does no more than running it once. By default its method tells. */
  mayRepeat?(): boolean | Promise<boolean>;
  /** For a request that starts a task: its progress goes on to `notify` for this long. */
  lifetime?: Subscription;
}

/** Resolves to the result as it came. */
export async function send(call: Call, plan: Plan, partition: Partition): Promise<unknown> {
  const request = new Request(call, call.options.onProgress ? withProgress(plan, call) : plan, partition);
  let result = await withRetries(call, plan, partition, request);
  while (request.requiresInput(result)) {
    if (pausesAt(result, call.caller)) return withoutCacheHint(result);
    await request.answer(result as JsonObject);
    result = withoutCacheHint(await withRetries(call, plan, partition, request));
  }
  return isResumed(call) ? withoutCacheHint(result) : result;
}

function withProgress(plan: Plan, { options, caller }: Call): Plan {
  const error = (thrown: unknown) => caller.reporter?.report('handler', `onProgress failed: ${messageOf(thrown)}`);
  const notify = (notification: McpNotification) => {
    const step = progressIn(notification);
    if (step) caller.context.run(() => fromAwaitable(() => options.onProgress?.(step)).subscribe({ error }));
    plan.notify?.(notification);
  };
  return { ...plan, notify };
}

/** Waits for a connection to a server that has the capability. */
export function connectionFor(call: Call, partition: Partition, capability?: Capability): Promise<Connection> {
  return withRetries(call, { capability, mayRepeat: () => true }, partition, { tryOn: (connection) => connection });
}

/** For work that is no single request, and whose messages, if any, depend on the era. It must be safe to run again. */
export function perform(
  call: Call,
  partition: Partition,
  work: (connection: Connection) => Observable<unknown> | undefined,
  capability?: Capability,
): Promise<unknown> {
  const tryOn = (connection: Connection) => {
    const lost$ = connection.channel.ended$.pipe(map((cause) => raise(amend(cause, { transient: true }))));
    call.caller.transit = { delivery: 'unknown' };
    return call.caller.wait(merge(work(connection) ?? of(undefined), lost$), timeoutOf(call, partition));
  };
  return withRetries(call, { capability, mayRepeat: () => true }, partition, { tryOn });
}

export function timeoutOf({ options, caller }: Call, { parts: { settings } }: Partition): number {
  return options.timeout ?? settings.chosenTimeout ?? caller.defaultTimeout ?? settings.requestTimeout;
}

async function withRetries<Result>(
  call: Call,
  plan: Plan,
  partition: Partition,
  work: { tryOn(connection: Connection, tries: number): Result | Promise<Result>; hasInput?: boolean },
): Promise<Result> {
  const { caller } = call;
  const { capability } = plan;
  for (let tries = 1; ;) {
    while (partition.throttle?.heldFor && !isNeverHeld(call.method))
      await awaitRetryAfter(call, partition.throttle, partition.parts, work.hasInput);
    let connection = partition.current;
    try {
      while (!connection || connection.channel.endedBy) connection = await nextConnection(call, partition);
      if (capability && connection.lacks(capability)) await caller.wait(connection.require(capability, caller.context));
      const result = await work.tryOn(connection, tries);
      partition.throttle?.endTry(call, 'succeeded');
      return result;
    } catch (thrown) {
      tries = await nextTryOrFail(thrown, { call, plan, partition, connection, tries });
    }
  }
}

/** A first start has a deadline of its own. */
function nextConnection(call: Call, partition: Partition): Promise<Connection> {
  const { caller } = call;
  const { reporter } = partition.parts;
  const timeout = partition.isRecovering ? timeoutOf(call, partition) : Infinity;
  const late = () =>
    timeoutError(timeout, 'not-sent', partition.cause && reporter.explain(partition.cause, 'Connecting'));
  return caller.wait(merge(partition.connection$, caller.clock.expiry(timeout, late)));
}

/** The tries of one request. Each says the params, the responses of the last round of input, and the `_meta`. */
class Request {
  #era: Era | undefined;
  #rounds: InputRounds | undefined;
  #claimedToken: unknown;
  /** Each round of input counts its tries from 1. */
  #lastTry = 1;
  /** They are for a first try that need not wait. Any other has them resolved anew, as they may have expired. */
  #credentials: Credentials | undefined;
  /** The reply to the copy that has gone along with the probe. */
  #ahead: ((connection: Connection) => Promise<unknown> | undefined) | undefined;

  constructor(
    private readonly call: Call,
    private readonly plan: Plan,
    private readonly partition: Partition,
  ) {
    if (partition.current) this.#credentials = partition.throttle?.heldFor ? undefined : call.credentials;
    else if (mayGoAhead(call.method))
      this.#ahead = goAhead(call, partition, (opening, caller) => this.#sendOn(opening.channel, opening, caller));
  }

  get hasInput(): boolean {
    return this.#rounds !== undefined;
  }

  tryOn(connection: Connection, tries: number): Promise<unknown> {
    const { channel, era } = connection;
    const { method, caller } = this.call;
    // It would take the request for a new one, and run it from the start.
    if (!era.requiresInput && isResumed(this.call))
      throw unsent('unsupported', `the server speaks ${era.server.protocolVersion}, which cannot resume a call`);
    if (caller.tally) caller.tally.attempts = (caller.tally.attempts || 1) + Math.max(0, tries - this.#lastTry);
    this.#lastTry = tries;
    const early = this.#ahead?.(connection);
    this.#ahead = undefined;
    this.#era = era;
    const listening = era.inputStream$ && mayAskForInput(method) && caller.hold(era.inputStream$);
    const send = () => this.#sendOn(channel, era, caller, timeoutOf(this.call, this.partition));
    if (early) return early.then((reply) => reply ?? send());
    return listening ? listening.then(send) : send();
  }

  requiresInput(result: unknown): boolean | undefined {
    this.call.caller.endTry();
    this.partition.parts.state.noteTry(this.call.method);
    try {
      return this.#era?.requiresInput?.(result, this.call.method);
    } catch (error) {
      throw this.partition.parts.reporter.explain(error, this.call);
    }
  }

  answer(required: JsonObject): Promise<void> {
    this.#rounds ??= new InputRounds(this.call, this.partition.parts);
    return this.#rounds.answer(required);
  }

  /** Each try has an id of its own. */
  #sendOn(channel: Channel, era: Pick<Era, 'frame'>, caller: Caller, timeout?: number): Promise<unknown> {
    const { method, options } = this.call;
    const { notify, isStream, onLateResult } = this.plan;
    const credentials = this.#credentials;
    this.#credentials = undefined;
    const id = channel.nextId();
    const { headers, inputSchema } = options;
    const { handlers, pausesFor } = caller;
    const frame = era.frame({ method, params: this.#paramsFor(id), headers, inputSchema, handlers, pausesFor });
    return channel.request(frame, caller, { timeout, credentials, notify, isStream, onLateResult }, id);
  }

  #paramsFor(id: number): JsonObject | undefined {
    const { method, params: given, options } = this.call;
    const meta = given?._meta || options.meta ? merged(fieldsOf(given?._meta), options.meta) : undefined;
    const progressToken = this.#progressToken(meta?.progressToken, id);
    const _meta = progressToken === undefined ? meta : merged(meta, { progressToken });
    const responses = this.#rounds?.responses;
    const lacksArguments = given?.arguments == null && takesArguments(method);
    if (!_meta && !responses && !lacksArguments) return given;
    const params: JsonObject = merged(responses ? withoutResponses(given) : given, responses);
    if (lacksArguments) params.arguments = {};
    if (_meta) params._meta = _meta;
    return params;
  }

  #progressToken(chosen: unknown, id: number): unknown {
    const { method, caller } = this.call;
    const { notify, lifetime } = this.plan;
    const { progress, watchers } = this.partition.parts.state;
    if (chosen == null && !lifetime)
      return alwaysWantsProgress(method) || notify || watchers.progress > 0 ? tokenFor(id) : undefined;
    const hear = (notification: McpNotification) => {
      caller.transit?.extendTimeout?.();
      notify?.(notification);
    };
    this.#claimedToken ??= progress.claim({ chosen, notify: hear }, id, lifetime ?? caller);
    return this.#claimedToken;
  }
}

/**
 * Sends a harmless request along with the probe, which saves a round trip if the server turns out to be modern.
 * Returns the way to get its reply, if that holds on the connection which was opened.
 */
function goAhead(call: Call, partition: Partition, send: (opening: Opening, caller: Caller) => Promise<unknown>) {
  const { caller } = call;
  let sent: { channel: Channel; reply$: Observable<unknown> } | undefined;
  const sending = new Subscription();
  const sendAlong = (opening: Opening) => {
    const reply$ = new ReplaySubject(1);
    sent = { channel: opening.channel, reply$ };
    // It is no try of the call's own, unless its reply is used.
    sending.add(partition.parts.owner.background((own) => send(opening, own), caller.context).subscribe(reply$));
  };
  sending.add(partition.probes$.subscribe(sendAlong));
  caller.add(sending);
  return ({ channel, era }: Connection) => {
    if (sent?.channel !== channel || era.server.protocolVersion !== STATELESS_VERSION)
      return void sending.unsubscribe();
    // It may have been refused at a time when it could not lead to a login.
    const reply$ = sent.reply$.pipe(catchError((error: McpError) => (error.kind === 'auth' ? of(null) : raise(error))));
    caller.transit = { delivery: 'unknown' };
    return caller.wait(reply$, timeoutOf(call, partition)).finally(() => sending.unsubscribe());
  };
}

function withoutResponses({ inputResponses, requestState, ...params }: JsonObject = {}): JsonObject {
  return params;
}

/** What depends on input is no answer to the request alone, and must not be cached as one. */
function withoutCacheHint(result: unknown): unknown {
  return isObject(result) && 'ttlMs' in result ? { ...result, ttlMs: 0 } : result;
}
