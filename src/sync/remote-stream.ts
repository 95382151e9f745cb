import { BUFFER_RULES, bufferingOf } from '../client/to-async-iterable.js';
import { atLeast, checkOptions, type Rules } from '../protocol/check-options.js';
import type { BlockingIterator } from './blocking-iterator.js';
import type { Bridge } from './bridge.js';
import type { Outcome } from './messages.js';
import type { IteratorOptions } from './options.js';
import { thrownFrom, valueOf } from './packing.js';
import type { RemoteCall } from './remote-call.js';

const ITERATOR_RULES: Rules = { timeout: atLeast(0), ...BUFFER_RULES };
/** Progress that nobody has read yet must not cost a call its result. */
const OF_A_CALL = { timeout: Infinity, bufferSize: Infinity, overflow: 'error' } as const;

export function checkIteratorOptions(options: IteratorOptions): Required<IteratorOptions> {
  checkOptions(options, ITERATOR_RULES);
  return { timeout: options.timeout ?? Infinity, ...bufferingOf(options) };
}

export class RemoteStream<Value> implements BlockingIterator<Value> {
  dropped = 0;
  readonly #bridge: Bridge;
  readonly #remote: RemoteCall;
  readonly #timeout: number;
  readonly #onlyListens: boolean;
  #closed = false;

  /** `listening` is given for a stream that awaits no result. */
  constructor(bridge: Bridge, remote: RemoteCall, listening?: Required<IteratorOptions>) {
    const { timeout, ...buffering } = listening ?? OF_A_CALL;
    this.#onlyListens = listening !== undefined;
    this.#bridge = bridge;
    this.#remote = remote;
    this.#timeout = timeout;
    this.#closingOnError(() => remote.ask({ type: 'open', call: remote.call, buffering }, remote.id));
  }

  next(): IteratorResult<Value, undefined> {
    const value = this.poll(this.#timeout);
    return value === undefined ? this.return() : { done: false, value };
  }

  poll(timeout = 0): Value | undefined {
    checkIteratorOptions({ timeout });
    if (this.#closed) return undefined;
    const outcome = this.#closingOnError(() => this.#read(timeout));
    this.dropped = outcome.dropped ?? this.dropped;
    if (outcome.gap === 'end') this.close();
    const value = valueOf<(Value & { type?: string; result?: unknown }) | undefined>(outcome);
    if (value?.type === 'result') this.#remote.withParsed(value.result);
    return value;
  }

  return(): IteratorResult<Value, undefined> {
    this.close();
    return { done: true, value: undefined };
  }

  close(): void {
    if (this.#closed) return;
    this.#closed = true;
    this.#remote.dispose();
    this.#bridge.tell({ type: 'leave', id: this.#remote.id });
  }

  [Symbol.iterator](): this {
    return this;
  }

  [Symbol.dispose](): void {
    this.close();
  }

  #read(timeout: number): Outcome {
    // Closing the client completes a stream that only listens, and fails one that awaits a result.
    if (this.#bridge.isClosed && this.#onlyListens) return { gap: 'end' };
    return this.#remote.ask({ type: 'read', stream: this.#remote.id, timeout });
  }

  #closingOnError<Result>(work: () => Result): Result {
    try {
      return work();
    } catch (error) {
      this.close();
      throw thrownFrom(this.#closingOnError, error);
    }
  }
}
