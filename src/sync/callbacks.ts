import { AsyncContext } from '../platform/async-context.js';
import { configError } from '../protocol/errors.js';
import { remembered } from '../support/objects.js';
import { failureOf, nextId, unpack, type Caller, type Invocation, type Outcome, type ToCallbacks } from './messages.js';

/** Far below what overflows the stack, which leaves room for the application's own frames. */
const MOST_NESTED = 200;

export interface Needs {
  /** Its last argument has the call's `context`. */
  getsContext?: boolean;
  /** It may look in an `AsyncLocalStorage` for whose request it serves. */
  followsCaller?: boolean;
}

interface Registered extends Needs {
  name: string;
  run(args: unknown[]): Outcome;
}

/**
 * The application's functions, which run on the calling thread when the worker asks. This decides whose turn it is.
 *
 * A handler that calls the client blocks, and others can then only run inside it. So that a burst does not pile up on
 * the stack, what had come before a handler began waits until it has returned. Consumers do not nest at all: one that
 * calls the client would otherwise see later values first.
 */
export class Callbacks {
  readonly registered = new Map<string, Registered>();
  /** Kept until nothing in the worker refers to them: a cancellation or a subscription may outlive its call. */
  private readonly callers = new Map<number | undefined, AsyncContext>();
  /** Of the handlers that are running. */
  private readonly controllers = new Map<number, AbortController>();
  private readonly handlers: Invocation[] = [];
  private readonly notices: Invocation[] = [];
  /** The id of the last invocation that has come. */
  latest = 0;
  /** For each running handler, innermost last: what `latest` was when it began. */
  private readonly begunAfter: number[] = [];
  /** Where the client or hub was made. */
  private readonly owner = new AsyncContext();
  private followsCallers?: boolean;
  private isConsuming = false;
  private lookup?: Invocation;

  constructor(private readonly answer: (id: number, outcome: Outcome) => void) {}

  get hasHandlers(): boolean {
    return this.handlers.length > 0;
  }

  get areWaiting(): boolean {
    return this.hasHandlers || this.notices.length > 0;
  }

  register(id: string, callback: Registered): void {
    this.followsCallers ||= callback.followsCaller;
    this.registered.set(id, callback);
  }

  /** Keeps a call's `context` and the present async context, if a function may need them. */
  keepCaller(context: unknown): Caller | undefined {
    if (context === undefined && !this.followsCallers) return undefined;
    const id = nextId();
    this.callers.set(id, new AsyncContext(context));
    return { id, contextKey: context === undefined ? undefined : keyOf(context) };
  }

  accept(message: ToCallbacks): void {
    if (message.type === 'forget') return void this.callers.delete(message.id);
    if (message.type === 'withdraw') return this.controllers.get(message.id)?.abort();
    this.latest = message.id;
    if (message.type === 'handler') return void this.handlers.push(message);
    if (message.type === 'consumer') return void this.notices.push(message);
    this.lookup = message;
    this.owner.run(() => this.run(message));
    this.lookup = undefined;
  }

  /** The worker could not reply, since it waits for the function that is asking. */
  assertNoLookup(): void {
    if (!this.lookup) return;
    const name = this.registered.get(this.lookup.callback)?.name;
    throw configError(`the ${name} function cannot use the client or hub that is waiting for it. Use another one`);
  }

  /** Runs the consumer or handler whose turn it is, if any. Once the blocked call has its reply, only those `upTo` it. */
  runNext(upTo = Infinity): boolean {
    if (!this.areWaiting) return false;
    const handler = this.dueHandler(upTo);
    const [notice] = this.notices;
    if (notice && !this.isConsuming && notice.id <= (handler?.id ?? upTo)) {
      this.notices.shift();
      this.isConsuming = true;
      this.run(notice);
      this.isConsuming = false;
    } else if (handler) this.handle(handler);
    else return false;
    return true;
  }

  /** For when a handler's call gets no reply: the server may be waiting for an answer that is held back here. */
  unblock(): void {
    // At the limit it can only be refused, and the newest is the one that the innermost call has caused.
    this.handle(this.handlers.at(this.begunAfter.length < MOST_NESTED ? 0 : -1) as Invocation);
  }

  private dueHandler(upTo: number): Invocation | undefined {
    const innermost = this.begunAfter.at(-1);
    if (innermost === undefined) return this.handlers.find(({ id }) => id <= upTo);
    const mayNest = upTo === Infinity && this.begunAfter.length < MOST_NESTED;
    return this.handlers.find(({ id }) => mayNest && id > innermost);
  }

  private handle(invocation: Invocation): void {
    const { id, withdrawn } = invocation;
    this.handlers.splice(this.handlers.indexOf(invocation), 1);
    if (this.begunAfter.length === MOST_NESTED)
      return this.answer(id, failureOf(`${MOST_NESTED} handlers already wait inside each other`));
    const isWithdrawn = () => Atomics.load(withdrawn as Int32Array, 0) === 1;
    if (isWithdrawn()) return;
    const controller = new AbortController();
    // No event reaches a handler that is busy, but it can look.
    const signal = Object.defineProperty(controller.signal, 'aborted', { get: isWithdrawn });
    this.controllers.set(id, controller);
    this.begunAfter.push(this.latest);
    this.run(invocation, { signal });
    this.begunAfter.pop();
    this.controllers.delete(id);
  }

  /** `more` goes beside the `context`. This never throws. */
  private run({ id, callback, args: packed, caller }: Invocation, more?: object): void {
    try {
      // A call's own functions are gone once it has ended, and so is the need for their answers.
      const { run, getsContext } = this.registered.get(callback) as Registered;
      const args = unpack<{ context?: Caller }[]>(packed);
      const last = args[args.length - 1] ?? {};
      if (getsContext) Object.assign(last, more, { context: this.callers.get(last.context?.id)?.given });
      this.answer(id, this.callers.get(caller?.id)?.run(() => run(args)) ?? run(args));
    } catch (error) {
      this.answer(id, failureOf(error));
    }
  }
}

const keys = new WeakMap<object, number>();

/** Stands for a value's identity on the other thread. */
export function keyOf(value: unknown): string {
  return `${typeof value} ${String(value === Object(value) ? remembered(keys, value as object, nextId) : value)}`;
}
