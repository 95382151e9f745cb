import { concat, defer, filter, ignoreElements, merge, Subscription, tap, type Observable } from 'rxjs';
import { McpAsyncClient } from '../../client/async-client.js';
import type { CallToolOptions } from '../../client/options.js';
import type { BufferOptions } from '../../client/to-async-iterable.js';
import { fromAwaitable } from '../../support/awaitable.js';
import type { Call, Outcome, Setup, ToWorker } from '../messages.js';
import { outcomeOf, packError, unpack } from '../packing.js';
import { Assembler } from './assembler.js';
import { Callers, type Caller } from './callers.js';
import { Invoker, type Line } from './invoker.js';
import { StreamBuffer } from './stream-buffer.js';
import { startSubject, type Subject } from './subjects.js';

/** The async client does not connect for these, and a blocked thread could not ask it to. */
const NEED_CONNECTION = ['notifications$', 'logs$'];

/** Runs the async client or hub on behalf of the calling thread. */
export class Host {
  private readonly callers = new Callers((caller) => this.line.post({ type: 'forget', caller }));
  private readonly invoker: Invoker;
  private readonly assembler: Assembler;
  private readonly work = new Map<number, Subscription>();
  private readonly controllers = new Map<number, AbortController>();
  private readonly buffers = new Map<number, StreamBuffer>();
  private subject!: Subject;

  constructor(private readonly line: Line) {
    this.invoker = new Invoker(line, this.callers);
    this.assembler = new Assembler(this.invoker);
  }

  accept(message: ToWorker): void {
    const { id } = message;
    const reply = (outcome: Outcome) => this.line.post({ type: 'reply', id, outcome });
    switch (message.type) {
      case 'start':
        return this.replyOnce(id, () => this.start(message.setup), reply);
      case 'call':
        return this.callers.runAs(message.call.caller, (caller) =>
          this.replyOnce(id, () => this.use(id, message.call, caller), reply),
        );
      case 'find':
        return this.replyOnce(id, () => this.subject.hasClient(message.server), reply);
      case 'close':
        return this.replyOnce(id, () => this.subject.close(message.options, message.server), reply);
      case 'open':
        this.callers.runAs(message.call.caller, (caller) => this.open(id, message.call, message.buffering, caller));
        return acknowledge(reply);
      case 'read':
        return this.read(message.stream, message.timeout, reply);
      case 'abort':
        return this.controllers.get(id)?.abort();
      case 'leave':
        return this.work.get(id)?.unsubscribe();
      case 'answer':
        return this.invoker.settle(id, message.outcome);
    }
  }

  private async start(setup: Setup): Promise<void> {
    this.subject = await startSubject(setup, this.assembler);
  }

  private replyOnce(id: number, produce: () => unknown, reply: (outcome: Outcome) => void): void {
    const work = this.track(id);
    let result: unknown;
    const finish = (outcome: Outcome) => {
      if (outcome.error ?? outcome.value) reply(outcome);
      else acknowledge(reply);
      work.unsubscribe();
    };
    work.add(
      fromAwaitable(produce).subscribe({
        next: (value) => {
          result = value;
        },
        complete: () => finish(outcomeOf(() => result)),
        error: (error) => finish({ error: packError(error) }),
      }),
    );
  }

  private open(id: number, call: Call, buffering: Required<BufferOptions>, caller?: Caller): void {
    const work = this.track(id);
    const buffer = new StreamBuffer(buffering);
    this.buffers.set(id, buffer);
    work.add(() => {
      this.buffers.delete(id);
      buffer.complete();
    });
    work.add(defer(() => this.use(id, call, caller) as Observable<unknown>).subscribe(buffer));
  }

  private read(stream: number, timeout: number, reply: (outcome: Outcome) => void): void {
    const buffer = this.buffers.get(stream);
    if (buffer) buffer.read(timeout, reply);
    else reply({ gap: 'end' });
  }

  private track(id: number): Subscription {
    const work = new Subscription(() => {
      this.work.delete(id);
      this.controllers.delete(id);
    });
    this.work.set(id, work);
    return work;
  }

  private use(id: number, call: Call, caller?: Caller): unknown {
    const { server, method, args, part } = call;
    const target = this.subject.target(server);
    const member: unknown = Reflect.get(target, method);
    if (typeof member === 'function') {
      const last = part ? this.assembler.assemble(part) : this.optionsOf(id, call, caller);
      return member.call(target, ...args.map(unpack), last);
    }
    const needsConnection = target instanceof McpAsyncClient && NEED_CONNECTION.includes(method);
    return needsConnection ? whileConnected(target, member as Observable<unknown>) : member;
  }

  private optionsOf(id: number, { options, signal, validator, hasContext }: Call, caller?: Caller): object | undefined {
    if (!options) return undefined;
    // A call's own handlers end with it, so they are not kept with the others.
    const all = new Assembler(this.invoker).assemble<CallToolOptions>(options);
    if (signal) {
      const controller = new AbortController();
      if (signal === 'aborted') controller.abort();
      this.controllers.set(id, controller);
      all.signal = controller.signal;
    }
    if (validator) all.outputSchema = this.invoker.schema(validator);
    if (hasContext) all.context = caller;
    return all;
  }
}

/**
 * For what may have begun to start a server. A script that ended on the spot would stop the worker after the process
 * was spawned and before it was guarded, so the reply waits until this turn of the event loop is over.
 */
function acknowledge(reply: (outcome: Outcome) => void): void {
  setImmediate(reply, {});
}

function whileConnected(client: McpAsyncClient, source$: Observable<unknown>): Observable<unknown> {
  const givenUp$ = client.status$.pipe(
    filter(({ state }) => state === 'error'),
    tap(({ cause }) => {
      throw cause;
    }),
  );
  return merge(source$, concat(client.initialize(), givenUp$).pipe(ignoreElements()));
}
