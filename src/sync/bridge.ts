import { McpError, unsent, type Delivery } from '../protocol/errors.js';
import { messageOf } from '../support/objects.js';
import { Callbacks } from './callbacks.js';
import { Crossing } from './crossing.js';
import { nextId, valueOf, type Outcome, type Question, type ToCaller, type ToWorker } from './messages.js';
import { Thread } from './thread.js';

/** Only a thread that never gets to run takes this long: any other failure is announced at once. */
const START_PATIENCE = 30_000;
/** How long a handler's call may get no reply before the handlers that are held back get their turn. */
const HOLD_PATIENCE = 1000;

interface Reply {
  outcome: Outcome;
  /** The invocations up to this id came first, and run before the call returns. */
  after: number;
}

/** Puts questions to the worker, and runs the application's callbacks while it waits for the replies. */
export class Bridge {
  readonly callbacks = new Callbacks((id, outcome) => this.tell({ type: 'answer', id, outcome }));
  readonly crossing = new Crossing(this.callbacks);
  /** False for a worker that died. */
  isClosed = false;
  /** Several questions are open at once when a callback calls the client. */
  private readonly replies = new Map<number, Reply | undefined>();
  private readonly thread: Thread;
  private hasStarted = false;
  /** Once the worker is gone: makes the error for a question that was or was not put to it. */
  private failure?: (delivery: Delivery) => McpError;

  /** `args` are those of the constructor of the async client or hub. */
  constructor(
    private readonly noun: 'client' | 'hub',
    args: unknown[],
  ) {
    const call = { method: noun, parcel: this.crossing.parcel(args) };
    try {
      this.thread = new Thread((message) => {
        this.acceptBurst(message);
        this.catchUp();
      });
    } catch (error) {
      throw this.cannotStart(messageOf(error));
    }
    try {
      valueOf(this.ask({ type: 'call', id: nextId(), call }, performance.now() + START_PATIENCE));
    } catch (error) {
      this.thread.kill();
      throw error;
    }
    this.hasStarted = true;
  }

  /** Calls a method whose arguments describe servers, and may hold functions. */
  configure(method: string, args: unknown[], path?: string): void {
    valueOf(this.ask({ type: 'call', id: nextId(), call: { method, parcel: this.crossing.parcel(args, path) } }));
  }

  tell(message: ToWorker): void {
    if (!this.failure) this.thread.post(message);
  }

  /** Blocks until the reply is in. */
  ask(question: Question, deadline = Infinity): Outcome {
    if (this.failure) throw this.failure('not-sent');
    this.callbacks.assertNoLookup();
    const { id } = question;
    const { handler, consumer } = this.callbacks.waiting;
    this.thread.post(question);
    this.replies.set(id, undefined);
    try {
      return this.awaitReply(id, deadline);
    } finally {
      this.replies.delete(id);
      // What came after the reply has left the port, so no event would bring it.
      if (this.replies.size === 0 && handler.length + consumer.length > 0) queueMicrotask(() => this.catchUp());
    }
  }

  /** For after the worker has closed its client or hub. */
  release(): void {
    if (this.failure) return;
    this.isClosed = true;
    this.failure = (delivery) => new McpError('closed', `the ${this.noun} is closed`, { delivery });
    this.thread.release();
  }

  private awaitReply(id: number, deadline: number): Outcome {
    const { callbacks } = this;
    let heldUntil: number | undefined;
    for (;;) {
      const reply = this.replies.get(id);
      if (callbacks.runNext(reply?.after)) continue;
      if (reply) return reply.outcome;
      if (this.failure) throw this.failure('unknown');
      heldUntil = callbacks.waiting.handler.length > 0 ? (heldUntil ?? performance.now() + HOLD_PATIENCE) : undefined;
      const message = this.thread.receive(heldUntil ?? deadline);
      if (message === 'interrupted') {
        this.tell({ type: 'leave', id });
        throw new McpError('closed', 'the call was interrupted by SIGINT', { delivery: 'unknown' });
      }
      if (message === 'silent' && heldUntil) callbacks.unblock();
      else if (message === 'silent') this.mourn('it did not answer in time');
      else if (message.type === 'died') this.mourn(message.reason);
      else this.acceptBurst(message);
    }
  }

  /** Before a handler runs, takes in all that has come, which can then be told from what its own calls cause. */
  private acceptBurst(message: ToCaller | undefined): void {
    while (message) {
      this.accept(message);
      message = this.callbacks.waiting.handler.length > 0 ? this.thread.poll() : undefined;
    }
  }

  private accept(message: ToCaller): void {
    const { callbacks, replies } = this;
    const { id } = message;
    switch (message.type) {
      case 'reply':
        if (replies.has(id)) replies.set(id, { outcome: message.outcome, after: callbacks.latest });
        return;
      case 'forget':
        return void callbacks.callers.delete(id);
      case 'withdraw':
        return callbacks.controllers.get(id)?.abort();
      default:
        callbacks.accept(message);
    }
  }

  private catchUp(): void {
    while (this.callbacks.runNext());
  }

  private mourn(reason: string): void {
    const message = `the worker thread died (${reason}). Create a new ${this.noun} to go on`;
    this.failure = (delivery) =>
      this.hasStarted ? new McpError('closed', message, { delivery }) : this.cannotStart(reason);
    this.thread.kill();
  }

  private cannotStart(reason: string): McpError {
    const advice = 'It needs worker threads and its file sync-worker.js, so a bundler must leave rx-mcp external';
    return unsent(
      'unsupported',
      `the worker thread of the blocking ${this.noun} could not start (${reason}). ${advice}`,
    );
  }
}
