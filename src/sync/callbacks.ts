import { AsyncContext } from '../platform/async-context.js';
import { configError } from '../protocol/errors.js';
import { remembered } from '../support/objects.js';
import { failureOf, nextId, unpack, type Caller, type Invocation, type Outcome } from './messages.js';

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
  readonly registered = new Map<number, Registered>();
  /** Kept until nothing in the worker refers to them: a cancellation or a subscription may outlive its call. */
  readonly callers = new Map<number | undefined, AsyncContext>();
  /** Of the handlers that are running. */
  readonly controllers = new Map<number, AbortController>();
  readonly waiting = { handler: [] as Invocation[], consumer: [] as Invocation[] };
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

  register(id: number, callback: Registered): void {
    this.followsCallers ||= callback.followsCaller;
    this.registered.set(id, callback);
  }

  /** Keeps a call's `context` and the present async context, if a function may need them. */
  keepCaller(context: unknown): Caller | undefined {
    if (context === undefined && !this.followsCallers) return undefined;
    const id = nextId();
    this.callers.set(id, new AsyncContext(context));
    return { id, contextKey: keyOf(context) };
  }

  accept(invocation: Invocation): void {
    this.latest = invocation.id;
    if (invocation.type !== 'lookup') return void this.waiting[invocation.type].push(invocation);
    this.lookup = invocation;
    this.owner.run(() => this.run(invocation));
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
    const handler = this.dueHandler(upTo);
    const [notice] = this.waiting.consumer;
    if (notice && !this.isConsuming && notice.id <= (handler?.id ?? upTo)) {
      this.waiting.consumer.shift();
      this.isConsuming = true;
      this.run(notice);
      this.isConsuming = false;
    } else if (handler) this.handle(handler);
    else return false;
    return true;
  }

  /** For when a handler's call gets no reply: the server may be waiting for an answer that is held back here. */
  unblock(): void {
    const oldest = this.waiting.handler.slice(0, 1);
    const recent = this.begunAfter.length < MOST_NESTED ? [] : this.sinceInnermostBegan();
    for (const invocation of recent.length > 0 ? recent : oldest) this.handle(invocation);
  }

  private dueHandler(upTo: number): Invocation | undefined {
    const depth = this.begunAfter.length;
    if (depth === 0) return this.waiting.handler.find(({ id }) => id <= upTo);
    return upTo === Infinity && depth < MOST_NESTED ? this.sinceInnermostBegan()[0] : undefined;
  }

  private sinceInnermostBegan(): Invocation[] {
    return this.waiting.handler.filter(({ id }) => id > (this.begunAfter.at(-1) ?? 0));
  }

  private handle(invocation: Invocation): void {
    const { id, withdrawn } = invocation;
    const { handler: waiting } = this.waiting;
    waiting.splice(waiting.indexOf(invocation), 1);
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

const contextKeys = new WeakMap<object, number>();

function keyOf(context: unknown): Caller['contextKey'] {
  if (context === Object(context)) return remembered(contextKeys, context as object, nextId);
  return context === undefined ? undefined : `${typeof context} ${String(context)}`;
}
