import { AsyncContext } from '../platform/async-context.js';
import { configError } from '../protocol/errors.js';
import { HandlerQueue, MOST_NESTED } from './handler-queue.js';
import type { HandlerInvocation, Invocation, LookedUp, Lookup, OnBehalf, Outcome, Role } from './messages.js';
import { outcomeOf, packError, unpack } from './packing.js';
import type { Callback } from './synchronous.js';

/** These may look in an `AsyncLocalStorage` for whose request they serve. */
const SERVE_A_CALLER: readonly Role[] = ['headers', 'token', 'allowUrl', 'approve'];

interface Registered {
  callback: Callback;
  name: string;
  role: Role;
}

/** The application's functions, which run on the calling thread when the worker asks. */
export class Callbacks {
  readonly handlers = new HandlerQueue(
    (invocation) => this.handle(invocation),
    ({ id }) =>
      this.answer(id, { error: packError(new Error(`${MOST_NESTED} handlers already wait inside each other`)) }),
  );
  private readonly registered = new Map<number, Registered>();
  private readonly callers = new Map<number, AsyncContext>();
  /** Where the client or hub was made. */
  private readonly owner = new AsyncContext();
  private readonly running = new Map<number, AbortController>();
  private readonly notices: Invocation[] = [];
  private lastId = 0;
  private consuming = false;
  private followsCallers = false;
  /** The function that the worker is standing still for. */
  private lookingUp: string | undefined;

  constructor(private readonly answer: (id: number, outcome: Outcome) => void) {}

  get hasWaiting(): boolean {
    return this.notices.length > 0 || !this.handlers.isEmpty;
  }

  register(callback: Callback, { name, role }: Omit<Registered, 'callback'>): number {
    this.followsCallers ||= SERVE_A_CALLER.includes(role);
    this.registered.set(++this.lastId, { callback, name, role });
    return this.lastId;
  }

  /** Keeps a call's `context` and the present async context, if a function may need them, until the worker is done with them. */
  keepCaller(context: unknown): number | undefined {
    if (context === undefined && !this.followsCallers) return undefined;
    this.callers.set(++this.lastId, new AsyncContext(context));
    return this.lastId;
  }

  forgetCaller(id: number): void {
    this.callers.delete(id);
  }

  forget(id: number): void {
    this.registered.delete(id);
  }

  accept(invocation: Invocation): void {
    const { withdrawn } = invocation;
    if (withdrawn) this.handlers.add({ ...invocation, withdrawn });
    else this.notices.push(invocation);
  }

  lookUp(lookup: Lookup): LookedUp {
    const { callback, name, role } = this.registered.get(lookup.callback) as Registered;
    this.lookingUp = name;
    try {
      const argument = argumentFor(role, unpack(lookup.value), this.contextFor(lookup));
      return { answer: this.runFor(lookup, () => callback(argument)) };
    } catch (error) {
      return { error: packError(error) };
    } finally {
      this.lookingUp = undefined;
    }
  }

  /** The worker could not reply, since it waits for the function that is asking. */
  assertNoLookup(): void {
    if (this.lookingUp === undefined) return;
    const message = `the ${this.lookingUp} function cannot use the client or hub that is waiting for it. Use another one`;
    throw configError(message);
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
    const outcome = outcomeOf(() => void this.registered.get(notice.callback)?.callback(unpack(notice.value)));
    this.consuming = false;
    this.answer(notice.id, outcome);
    return true;
  }

  private handle(invocation: HandlerInvocation): void {
    const { id, callback, value, withdrawn, about } = invocation;
    const isWithdrawn = () => Atomics.load(withdrawn, 0) === 1;
    if (isWithdrawn()) return;
    const controller = new AbortController();
    // No event reaches a handler that is busy, but it can look.
    const signal = Object.defineProperty(controller.signal, 'aborted', { get: isWithdrawn });
    this.running.set(id, controller);
    const second = about && { ...unpack<object>(about), signal, context: this.contextFor(invocation) };
    const run = () => this.registered.get(callback)?.callback(unpack(value), second);
    const outcome = outcomeOf(() => (invocation.caller === undefined ? run() : this.runFor(invocation, run)));
    this.running.delete(id);
    this.answer(id, outcome);
  }

  private contextFor({ contextOf }: OnBehalf): unknown {
    return contextOf === undefined ? undefined : this.callers.get(contextOf)?.given;
  }

  private runFor({ caller }: OnBehalf, work: () => unknown): unknown {
    return ((caller !== undefined && this.callers.get(caller)) || this.owner).run(work);
  }
}

/** What the async client would have passed, from what is left of it as JSON. */
function argumentFor(role: Role, value: unknown, context: unknown): unknown {
  if (role === 'allowUrl') return new URL(value as string);
  return role === 'headers' || role === 'token' ? { ...(value as object), context } : value;
}
