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

interface Arrived {
  outcome: Outcome;
  /** The invocations up to this id came first, and run before the call returns. */
  after: number;
}

/** Puts questions to the worker, and runs the application's callbacks while it waits for the replies. */
export class Bridge {
  readonly callbacks = new Callbacks((id, outcome) => this.tell({ type: 'reply', id, ...outcome }));
  readonly crossing = new Crossing(this.callbacks);
  /** False for a worker that died. */
  isClosed = false;
  /** Several questions are open at once when a callback calls the client. */
  private readonly replies = new Map<number, Arrived | undefined>();
  private readonly thread: Thread;
  /** Why the worker has died. */
  private death?: string;

  /** `args` are those of the constructor of the async client or hub. */
  constructor(
    private readonly noun: 'client' | 'hub',
    args: unknown[],
  ) {
    const parcel = this.crossing.parcel(args);
    try {
      this.thread = new Thread((message) => {
        this.acceptBurst(message);
        this.catchUp();
      });
    } catch (error) {
      throw this.cannotStart(messageOf(error));
    }
    try {
      valueOf(this.ask({ type: 'call', id: nextId(), method: noun, parcel }, performance.now() + START_PATIENCE));
    } catch (error) {
      this.thread.kill();
      throw this.death ? this.cannotStart(this.death) : error;
    }
  }

  /** Calls a method whose arguments describe servers, and may hold functions. */
  configure(method: string, args: unknown[], path?: string): void {
    valueOf(this.ask({ type: 'call', id: nextId(), method, parcel: this.crossing.parcel(args, path) }));
  }

  tell(message: ToWorker): void {
    if (!this.isClosed && !this.death) this.thread.post(message);
  }

  /** Blocks until the reply is in. */
  ask(question: Question, deadline = Infinity): Outcome {
    this.assertAlive('not-sent');
    this.callbacks.assertNoLookup();
    const { id } = question;
    this.thread.post(question);
    this.replies.set(id, undefined);
    try {
      return this.awaitReply(id, deadline);
    } finally {
      this.replies.delete(id);
      // What came after the reply has left the port, so no event would bring it.
      if (this.replies.size === 0 && this.callbacks.areWaiting) queueMicrotask(() => this.catchUp());
    }
  }

  /** For after the worker has closed its client or hub. */
  release(): void {
    if (this.isClosed || this.death) return;
    this.isClosed = true;
    this.thread.release();
  }

  private awaitReply(id: number, deadline: number): Outcome {
    const { callbacks } = this;
    let heldUntil: number | undefined;
    for (;;) {
      const reply = this.replies.get(id);
      if (callbacks.runNext(reply?.after)) continue;
      if (reply) return reply.outcome;
      this.assertAlive('unknown');
      heldUntil = callbacks.hasHandlers ? (heldUntil ?? performance.now() + HOLD_PATIENCE) : undefined;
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
    const { callbacks, replies } = this;
    while (message) {
      if (message.type !== 'reply') callbacks.accept(message);
      else if (replies.has(message.id)) replies.set(message.id, { outcome: message, after: callbacks.latest });
      message = callbacks.hasHandlers ? this.thread.poll() : undefined;
    }
  }

  private catchUp(): void {
    while (this.callbacks.runNext());
  }

  private mourn(reason: string): void {
    // An `AggregateError`, for one, may have no message.
    this.death = reason || 'an error without a message';
    this.thread.kill();
  }

  private assertAlive(delivery: Delivery): void {
    const { noun, death } = this;
    if (this.isClosed) throw new McpError('closed', `the ${noun} is closed`, { delivery });
    if (death)
      throw new McpError('closed', `the worker thread died (${death}). Create a new ${noun} to go on`, { delivery });
  }

  private cannotStart(reason: string): McpError {
    const advice = 'It needs worker threads and its file sync-worker.js, so a bundler must leave rx-mcp external';
    return unsent(
      'unsupported',
      `the worker thread of the blocking ${this.noun} could not start (${reason}). ${advice}`,
    );
  }
}
