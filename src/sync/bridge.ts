import { checkValue, OBJECT } from '../protocol/check-options.js';
import { McpError, unsent } from '../protocol/errors.js';
import { messageOf } from '../support/objects.js';
import { Callbacks } from './callbacks.js';
import { Crossing } from './crossing.js';
import type { Kind } from './kinds.js';
import type { Outcome, Question, Setup, ToCaller, ToWorker } from './messages.js';
import { unpackError } from './packing.js';
import { Thread } from './thread.js';

/** Only a thread that never gets to run takes this long: any other failure is announced at once. */
const START_PATIENCE = 30_000;
/** How long a handler's call may get no reply before the handlers that are held back get their turn. */
const HOLD_PATIENCE = 1000;

interface Reply {
  outcome: Outcome;
  /** The invocations with a lower id came first, and run before the call returns. */
  before: number;
}

/** Puts questions to the worker, and runs the application's callbacks while it waits for the replies. */
export class Bridge {
  readonly callbacks = new Callbacks((id, outcome) => this.tell({ type: 'answer', id, outcome }));
  readonly crossing = new Crossing((callback, about) => this.callbacks.register(callback, about));
  /** Several questions are open at once when a callback calls the client. */
  private readonly replies = new Map<number, Reply | undefined>();
  private readonly thread: Thread;
  private lastId = 0;
  private lastInvocation = 0;
  private started = false;
  /** Once the worker is gone: makes the error for a question that was or was not put to it. */
  private failure: ((delivery: 'not-sent' | 'unknown') => McpError) | undefined;

  constructor(
    readonly kind: Kind,
    servers: unknown,
    options: unknown,
  ) {
    checkValue('the options', options, OBJECT);
    const setup: Setup = {
      kind: kind.noun,
      servers: this.crossing.part(servers, kind.shapes.servers),
      options: this.crossing.part(options, kind.shapes.options),
    };
    this.thread = this.startThread();
    try {
      this.ask({ type: 'start', setup }, this.nextId(), performance.now() + START_PATIENCE);
    } catch (error) {
      this.thread.kill();
      throw error;
    }
    this.started = true;
  }

  get isOpen(): boolean {
    return !this.failure;
  }

  /** False for a worker that died. */
  get isClosed(): boolean {
    return this.failure === this.kind.closed;
  }

  nextId(): number {
    return ++this.lastId;
  }

  tell(message: ToWorker): void {
    if (!this.failure) this.thread.post(message);
  }

  /** Blocks until the reply is in, and throws it if it is an error. */
  ask(question: Question, id = this.nextId(), deadline = Infinity): Outcome {
    if (this.failure) throw this.failure('not-sent');
    this.callbacks.assertNoLookup();
    this.thread.post({ ...question, id });
    this.replies.set(id, undefined);
    try {
      const outcome = this.awaitReply(id, deadline);
      if (!outcome.error) return outcome;
      const error = unpackError(outcome.error);
      throw error instanceof McpError ? error : new McpError('config', error.message, { cause: error });
    } finally {
      this.replies.delete(id);
      // What came after the reply has left the port, so no event would bring it.
      if (this.replies.size === 0 && this.callbacks.hasWaiting) queueMicrotask(() => this.catchUp());
    }
  }

  /** For after the worker has closed its client or hub. */
  release(): void {
    this.failure ??= this.kind.closed;
    this.thread.release();
  }

  private startThread(): Thread {
    try {
      return new Thread((message) => {
        this.acceptBurst(message);
        this.catchUp();
      });
    } catch (error) {
      throw this.cannotStart(messageOf(error));
    }
  }

  private awaitReply(id: number, deadline: number): Outcome {
    const { handlers } = this.callbacks;
    let heldUntil: number | undefined;
    for (;;) {
      const reply = this.replies.get(id);
      if (this.callbacks.runNext(reply?.before)) continue;
      if (reply) return reply.outcome;
      if (this.failure) throw this.failure('unknown');
      heldUntil = handlers.isEmpty ? undefined : (heldUntil ?? performance.now() + HOLD_PATIENCE);
      const message = this.thread.receive(heldUntil ?? deadline);
      switch (message.type) {
        case 'interrupted':
          this.tell({ type: 'leave', id });
          throw new McpError('closed', 'the call was interrupted by SIGINT', { delivery: 'unknown' });
        case 'ended':
          this.mourn(message.reason);
          break;
        case 'silent':
          if (heldUntil) handlers.unblock();
          else this.mourn('it did not answer in time');
          break;
        default:
          this.acceptBurst(message);
      }
    }
  }

  /** Before a handler runs, takes in all that has come, which can then be told from what its own calls cause. */
  private acceptBurst(first: ToCaller): void {
    this.accept(first);
    if (this.callbacks.handlers.isEmpty) return;
    for (let message = this.thread.poll(); message; message = this.thread.poll()) this.accept(message);
  }

  private accept(message: ToCaller): void {
    switch (message.type) {
      case 'lookup':
        return this.thread.answerLookup(this.callbacks.lookUp(message));
      case 'forget':
        return this.callbacks.forgetCaller(message.caller);
      case 'withdraw':
        return this.callbacks.withdraw(message.id);
      case 'invoke':
        this.lastInvocation = message.id;
        return this.callbacks.accept(message);
      case 'reply':
        if (this.replies.has(message.id))
          this.replies.set(message.id, { outcome: message.outcome, before: this.lastInvocation + 1 });
    }
  }

  private catchUp(): void {
    while (this.callbacks.runNext());
  }

  private mourn(reason: string): void {
    const { className, noun } = this.kind;
    const message = `the worker thread of ${className} died (${reason}). Create a new ${noun} to go on`;
    this.failure = (delivery) =>
      this.started ? new McpError('closed', message, { delivery }) : this.cannotStart(reason);
    this.thread.kill();
  }

  private cannotStart(reason: string): McpError {
    const advice = 'It needs worker threads and its file sync-worker.js, so a bundler must leave rx-mcp external';
    const message = `the worker thread of ${this.kind.className} could not start (${reason}). ${advice}`;
    return unsent('unsupported', message);
  }
}
