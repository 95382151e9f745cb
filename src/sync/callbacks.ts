import type { HandlerContext } from '../session/options.js';
import { settled } from './crossing.js';
import type { Invocation, Outcome } from './messages.js';
import { outcomeOf, unpack } from './packing.js';

export type Callback = (value: unknown, context?: HandlerContext) => unknown;

/** The application's functions, which run on the calling thread when the worker asks. */
export class Callbacks {
  private readonly registered = new Map<number, Callback>();
  private readonly running = new Map<number, AbortController>();
  private readonly notices: Invocation[] = [];
  private lastId = 0;
  private consuming = false;

  constructor(private readonly answer: (id: number, outcome: Outcome) => void) {}

  register(callback: Callback): number {
    this.registered.set(++this.lastId, callback);
    return this.lastId;
  }

  forget(id: number): void {
    this.registered.delete(id);
  }

  /** A handler runs at once, as a call may be waiting on it. A notice for a consumer waits for `consumeOne`. */
  accept(invocation: Invocation): void {
    if (invocation.withdrawn) this.handle(invocation, invocation.withdrawn);
    else this.notices.push(invocation);
  }

  /**
   * Runs the oldest notice, if it came before the invocation `before`. Consumers do not nest: one that calls the client
   * would otherwise see later notices first, and a burst of them would overflow the stack.
   */
  consumeOne(before = Infinity): boolean {
    const [notice] = this.notices;
    if (this.consuming || !notice || notice.id >= before) return false;
    this.notices.shift();
    this.consuming = true;
    const outcome = outcomeOf(() => void this.registered.get(notice.callback)?.(unpack(notice.value)));
    this.consuming = false;
    this.answer(notice.id, outcome);
    return true;
  }

  withdraw(id: number): void {
    this.running.get(id)?.abort();
  }

  private handle({ id, callback, value }: Invocation, withdrawn: Int32Array): void {
    const isWithdrawn = () => Atomics.load(withdrawn, 0) === 1;
    if (isWithdrawn()) return;
    const controller = new AbortController();
    // No event reaches a handler that is busy, but it can look.
    const signal = Object.defineProperty(controller.signal, 'aborted', { get: isWithdrawn });
    this.running.set(id, controller);
    const outcome = outcomeOf(() => settled('it', this.registered.get(callback)?.(unpack(value), { signal })));
    this.running.delete(id);
    this.answer(id, outcome);
  }
}
