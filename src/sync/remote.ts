import type { CallToolOptions } from '../client/options.js';
import { TOOL_RULES } from '../client/rules.js';
import { BUFFER_RULES, bufferingOf } from '../client/to-async-iterable.js';
import type { StandardSchema } from '../client/tools/standard-schema.js';
import { atLeast, checkOptions, checkValue, OBJECT, type Rules } from '../protocol/check-options.js';
import { amend, configError, McpError } from '../protocol/errors.js';
import { sendable } from '../protocol/json-rpc.js';
import { onAbort } from '../support/awaitable.js';
import { messageOf } from '../support/objects.js';
import type { Bridge } from './bridge.js';
import { Crossing, settled } from './crossing.js';
import { nextId, pack, resultIn, valueOf, type Call, type Packed, type Question } from './messages.js';
import type { BlockingIterator, IteratorOptions } from './options.js';

export const ITERATOR_RULES: Rules = { timeout: atLeast(0), ...BUFFER_RULES };

/** The async client or hub in the worker. With `server`, that server's client in the hub. */
export interface Remote {
  readonly bridge: Bridge;
  readonly server?: string;
  /** What it knew when it was closed. */
  facts?: Packed;
}

/** One call in the worker, with the parts of its options that have to stay on this thread. */
export class RemoteCall {
  readonly id = nextId();
  readonly bridge: Bridge;
  private readonly call: Call;
  private readonly context: unknown;
  private readonly signal?: AbortSignal;
  private readonly stopListening?: () => void;
  /** What `outputSchema` made of the result. That may be a Date or any instance, so it never leaves this thread. */
  private parsed?: { structuredContent: unknown };

  /** `args` are data for the server, and `options` follow them. */
  constructor({ bridge, server }: Remote, method: string, args: unknown[], options?: CallToolOptions) {
    const call: Call = { type: 'call', id: this.id, method, args: args.map((each) => pack(sendable(each, 'params'))) };
    this.bridge = bridge;
    this.call = call;
    if (server !== undefined) call.server = server;
    if (options === undefined) return;
    checkValue('the options', options, OBJECT);
    const { signal, outputSchema, context, ...rest } = options;
    // The worker checks the rest.
    checkOptions({ signal, outputSchema }, TOOL_RULES);
    const validator = outputSchema && {
      outputSchema: { '~standard': { validate: (value: unknown) => this.validate(outputSchema, value) } },
    };
    call.parcel = new Crossing(bridge.callbacks).parcel([{ ...rest, ...validator }]);
    this.context = context;
    if (!signal) return;
    this.signal = signal;
    call.isAborted = signal.aborted;
    this.stopListening = onAbort(signal, () => bridge.tell({ type: 'abort', id: call.id }));
  }

  /** Makes the call, and blocks until it has ended. */
  result<Result>(): Result {
    try {
      return this.start().value as Result;
    } finally {
      this.dispose();
    }
  }

  /** With `buffering` it returns at once, and the values wait to be read. */
  start(buffering?: Call['buffering']) {
    const caller = this.bridge.callbacks.keepCaller(this.context);
    return this.ask(caller || buffering ? { ...this.call, caller, buffering } : this.call);
  }

  ask(question: Question) {
    try {
      const outcome = this.bridge.ask(question);
      const value = valueOf(outcome);
      if (this.parsed && isResult(value)) Object.assign(resultIn(value), this.parsed);
      return { outcome, value };
    } catch (thrown) {
      let error = thrown instanceof McpError ? thrown : configError(messageOf(thrown), thrown);
      if (this.signal?.aborted && error.kind === 'closed') error = amend(error, { cause: this.signal.reason });
      // The frames below would crowd out the application's own.
      Error.captureStackTrace(error, this.ask);
      throw error;
    }
  }

  dispose(): void {
    this.stopListening?.();
    for (const { id } of this.call.parcel?.slots ?? []) this.bridge.callbacks.registered.delete(id);
  }

  private validate(schema: StandardSchema, value: unknown): object {
    const checked = settled('outputSchema', schema['~standard'].validate(value));
    if (!checked.issues) {
      this.parsed = { structuredContent: checked.value };
      return {};
    }
    const keyOf = (step: PropertyKey | { key: PropertyKey }) => String(typeof step === 'object' ? step.key : step);
    return { issues: Array.from(checked.issues, ({ message, path }) => ({ message, path: path?.map(keyOf) })) };
  }
}

/** Progress may still wait to be read when the result has been parsed. */
const isResult = (value: unknown) => value && 'content' in resultIn(value);

export class RemoteStream<Value> implements BlockingIterator<Value> {
  dropped = 0;
  readonly #call: RemoteCall;
  readonly #listening?: IteratorOptions;
  #isClosed = false;

  /** `listening` is given for a stream that awaits no result. Otherwise unread progress must not cost a call its result. */
  constructor(call: RemoteCall, listening?: IteratorOptions) {
    this.#call = call;
    this.#listening = listening;
    this.#closingOnError(() => call.start(bufferingOf(listening ?? { bufferSize: Infinity })));
  }

  next(): IteratorResult<Value, undefined> {
    const value = this.poll(this.#listening?.timeout ?? Infinity);
    return value === undefined ? this.return() : { done: false, value };
  }

  poll(timeout = 0): Value | undefined {
    checkOptions({ timeout }, ITERATOR_RULES);
    const call = this.#call;
    // Closing the client completes a stream that only listens, and fails one that awaits a result.
    if (this.#isClosed || (call.bridge.isClosed && this.#listening)) return undefined;
    const read = { type: 'read', id: nextId(), stream: call.id, timeout } as const;
    const { outcome, value } = this.#closingOnError(() => call.ask(read));
    this.dropped = outcome.dropped ?? this.dropped;
    if (outcome.isEnd) this.close();
    return value as Value | undefined;
  }

  return(): IteratorResult<Value, undefined> {
    this.close();
    return { done: true, value: undefined };
  }

  close(): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    this.#call.dispose();
    this.#call.bridge.tell({ type: 'leave', id: this.#call.id });
  }

  [Symbol.iterator](): this {
    return this;
  }

  [Symbol.dispose](): void {
    this.close();
  }

  #closingOnError<Result>(work: () => Result): Result {
    try {
      return work();
    } catch (error) {
      this.close();
      throw error;
    }
  }
}
