// A request's life in its partition. `send` repeats it for each round of input, and `withRetries` for each failed try.
import { catchError, finalize, map, merge, of, ReplaySubject, Subscription, type Observable } from 'rxjs';
import { amend, timeoutError, type McpError } from '../protocol/errors.js';
import {
  alwaysWantsProgress,
  mayAskForInput,
  mayGoAhead,
  takesArguments,
  type Capability,
} from '../protocol/methods.js';
import type { McpNotification } from '../protocol/types.js';
import { fieldsOf, isObject, raise, type JsonObject } from '../support/objects.js';
import type { Call } from './call.js';
import type { Connection } from './connection/connection.js';
import type { Era } from './eras/era.js';
import { InputRounds } from './input-rounds.js';
import type { Opening } from './negotiation/opening.js';
import type { Partition } from './partition.js';
import { tokenFor } from './progress-tokens.js';
import { pauseOrFail } from './retries.js';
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
  const { method, caller } = call;
  const request = new Request(call, plan, partition);
  let ahead = mayGoAhead(method) && !partition.current ? goAhead(request, partition) : undefined;
  let rounds: InputRounds | undefined;
  for (;;) {
    let requiresInput: boolean | undefined;
    const result = await withRetries(call, plan, partition, async (connection) => {
      const { channel, era } = connection;
      const early = ahead?.(connection);
      ahead = undefined;
      if (era.inputStream$ && mayAskForInput(method)) await caller.hold(era.inputStream$);
      const reply = (early && (await early)) ?? (await request.sendOn(channel, era, rounds?.responses));
      requiresInput = era.requiresInput?.(reply, method);
      return reply;
    });
    caller.mayHaveRun = true;
    if (!requiresInput) return rounds ? withoutCacheHint(result) : result;
    rounds ??= new InputRounds(call, partition.parts);
    await rounds.answer(result as JsonObject);
  }
}

/** Waits for a connection to a server that has the capability. */
export function connectionFor(call: Call, partition: Partition, capability?: Capability): Promise<Connection> {
  return withRetries(call, { capability, mayRepeat: () => true }, partition, (connection) => connection);
}

/** For work that is no single request, and whose messages, if any, depend on the era. It must be safe to run again. */
export function perform(
  call: Call,
  partition: Partition,
  work: (connection: Connection) => Observable<unknown> | undefined,
  capability?: Capability,
): Promise<unknown> {
  return withRetries(call, { capability, mayRepeat: () => true }, partition, (connection) => {
    const lost$ = connection.channel.ended$.pipe(map((cause) => raise(amend(cause, { transient: true }))));
    call.caller.transit = { delivery: 'unknown' };
    return call.caller.wait(merge(work(connection) ?? of(undefined), lost$), timeoutOf(call, partition));
  });
}

export function timeoutOf({ options }: Call, { parts }: Partition): number {
  return options.timeout ?? parts.settings.requestTimeout;
}

async function withRetries<Result>(
  call: Call,
  plan: Plan,
  partition: Partition,
  attempt: (connection: Connection) => Result | Promise<Result>,
): Promise<Result> {
  const { caller } = call;
  const { capability } = plan;
  for (let tries = 1; ;) {
    let connection = partition.current;
    try {
      while (!connection || connection.channel.endedBy) connection = await nextConnection(call, partition);
      if (capability && connection.lacks(capability)) await caller.wait(connection.require(capability, caller.context));
      return await attempt(connection);
    } catch (thrown) {
      const counts = await pauseOrFail(thrown, { call, plan, parts: partition.parts, connection, tries });
      if (counts) tries++;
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
  call.credentials = undefined;
  return caller.wait(merge(partition.connection$, caller.clock.expiry(timeout, late)));
}

/** What each try of a request says: its params, the responses of the last round, and its `_meta`. */
class Request {
  #claimedToken: unknown;

  constructor(
    readonly call: Call,
    private readonly plan: Plan,
    private readonly partition: Partition,
  ) {}

  /** Each try has an id of its own. */
  sendOn(channel: Channel, era: Pick<Era, 'frame'>, responses?: JsonObject, caller = this.call.caller) {
    const { call, plan, partition } = this;
    const { method, options } = call;
    const id = channel.nextId();
    const params: JsonObject = { ...call.params, ...responses };
    if (takesArguments(method)) params.arguments ??= {};
    if (options.meta) params._meta = { ...fieldsOf(params._meta), ...options.meta };
    const progressToken = this.#progressToken(fieldsOf(params._meta).progressToken, id);
    if (progressToken !== undefined) params._meta = { ...fieldsOf(params._meta), progressToken };
    const frame = era.frame({
      method,
      params: (call.params ?? responses ?? params._meta ?? params.arguments) ? params : undefined,
      headers: options.headers,
      inputSchema: options.inputSchema,
      handlers: caller.handlers,
    });
    // One that has gone ahead is timed from when there is a connection.
    const timeout = caller === call.caller ? timeoutOf(call, partition) : Infinity;
    const { notify, isStream, onLateResult } = plan;
    const { credentials } = call;
    call.credentials &&= undefined;
    return channel.request(frame, caller, { timeout, credentials, notify, isStream, onLateResult }, id);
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
function goAhead(request: Request, partition: Partition) {
  const { call } = request;
  const { caller } = call;
  let sent: { channel: Channel; reply$: Observable<unknown> } | undefined;
  const sending = new Subscription();
  const sendAlong = (opening: Opening) => {
    const { channel } = opening;
    const reply$ = new ReplaySubject(1);
    sent = { channel, reply$ };
    const asked$ = caller.fork((part) => request.sendOn(channel, opening, undefined, part));
    // It is no try of the request's own, unless its reply is used.
    sending.add(asked$.pipe(finalize(() => (caller.mayHaveRun = false))).subscribe(reply$));
  };
  sending.add(partition.probes$.subscribe(sendAlong));
  caller.add(sending);
  return ({ channel, era }: Connection) => {
    if (sent?.channel !== channel || !era.mirrorsArguments) return void sending.unsubscribe();
    // It may have been refused at a time when it could not lead to a login.
    const reply$ = sent.reply$.pipe(catchError((error: McpError) => (error.kind === 'auth' ? of(null) : raise(error))));
    caller.transit = { delivery: 'unknown' };
    return caller.wait(reply$, timeoutOf(call, partition)).finally(() => sending.unsubscribe());
  };
}

/** What depends on input is no answer to the request alone, and must not be cached as one. */
function withoutCacheHint(result: unknown): unknown {
  return isObject(result) && 'ttlMs' in result ? { ...result, ttlMs: 0 } : result;
}
