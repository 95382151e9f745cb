import type { HandlerContext } from '../session/options.js';
import { settled, type Callback } from './crossing.js';
import { HandlerQueue, MOST_NESTED } from './handler-queue.js';
import type { HandlerInvocation, Invocation, Outcome } from './messages.js';
import { outcomeOf, packError, unpack } from './packing.js';

/** The application's functions, which run on the calling thread when the worker asks. */
export class Callbacks {
  readonly handlers = new HandlerQueue(
    (invocation) => this.handle(invocation),
    ({ id }) =>
      this.answer(id, { error: packError(new Error(`${MOST_NESTED} handlers already wait inside each other`)) }),
  );
  private readonly registered = new Map<number, Callback>();
  private readonly running = new Map<number, AbortController>();
  private readonly notices: Invocation[] = [];
  private lastId = 0;
  private consuming = false;

  constructor(private readonly answer: (id: number, outcome: Outcome) => void) {}

  get hasWaiting(): boolean {
    return this.notices.length > 0 || !this.handlers.isEmpty;
  }

  register(callback: Callback): number {
    this.registered.set(++this.lastId, callback);
    return this.lastId;
  }

  forget(id: number): void {
    this.registered.delete(id);
  }

  accept(invocation: Invocation): void {
    const { withdrawn } = invocation;
    if (withdrawn) this.handlers.add({ ...invocation, withdrawn });
    else this.notices.push(invocation);
  }

  /** Runs the consumer or handler whose turn it is, if any came before the invocation `before`. */
  runNext(before?: number): boolean {
    const handler = this.handlers.due(before);
    if (this.consumeOne(handler?.id ?? before)) return true;
    if (handler) this.handlers.run(handler);
    return handler !== undefined;
  }

  withdraw(id: number): void {
    this.running.get(id)?.abort();
  }

  /**
   * Runs the oldest notice, if it came before the invocation `before`. Consumers do not nest: one that calls the client
   * would otherwise see later notices first, and a burst of them would overflow the stack.
   */
  private consumeOne(before = Infinity): boolean {
    const [notice] = this.notices;
    if (this.consuming || !notice || notice.id >= before) return false;
    this.notices.shift();
    this.consuming = true;
    const outcome = outcomeOf(() => void this.registered.get(notice.callback)?.(unpack(notice.value)));
    this.consuming = false;
    this.answer(notice.id, outcome);
    return true;
  }

  private handle({ id, callback, value, withdrawn, about }: HandlerInvocation): void {
    const isWithdrawn = () => Atomics.load(withdrawn, 0) === 1;
    if (isWithdrawn()) return;
    const controller = new AbortController();
    // No event reaches a handler that is busy, but it can look.
    const signal = Object.defineProperty(controller.signal, 'aborted', { get: isWithdrawn });
    this.running.set(id, controller);
    const told = unpack<(HandlerContext & { context: number }) | undefined>(about);
    const second = told && { ...told, signal, context: this.registered.get(told.context)?.(undefined) };
    const outcome = outcomeOf(() => settled('it', this.registered.get(callback)?.(unpack(value), second)));
    this.running.delete(id);
    this.answer(id, outcome);
  }
}
