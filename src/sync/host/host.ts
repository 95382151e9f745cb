import { concat, defer, filter, firstValueFrom, ignoreElements, merge, Subscription, tap, type Observable } from 'rxjs';
import { McpAsyncClient } from '../../client/async-client.js';
import type { McpClientOptions } from '../../client/options.js';
import { fromAwaitable } from '../../support/awaitable.js';
import type { McpServer } from '../../transport/server.js';
import { FACTS, type Call, type Outcome, type Setup, type ToCaller, type ToWorker } from '../messages.js';
import { outcomeOf, packError, unpack } from '../packing.js';
import { Invoker } from './invoker.js';
import { StreamBuffer } from './stream-buffer.js';

/** The async client does not connect for these, and a blocked thread could not ask it to. */
const NEED_CONNECTION = ['notifications$', 'logs$'];

/** Runs the async client on behalf of the calling thread. */
export class Host {
  private readonly invoker: Invoker;
  private readonly work = new Map<number, Subscription>();
  private readonly controllers = new Map<number, AbortController>();
  private readonly buffers = new Map<number, StreamBuffer>();
  private client!: McpAsyncClient;
  private renewalsEnded: (() => Promise<unknown>) | undefined;

  constructor(private readonly post: (message: ToCaller) => void) {
    this.invoker = new Invoker(post);
  }

  accept(message: ToWorker): void {
    const { id } = message;
    const reply = (outcome: Outcome) => this.post({ type: 'reply', id, outcome });
    switch (message.type) {
      case 'start':
        return this.replyOnce(id, () => this.start(message.setup), reply);
      case 'call':
        return this.replyOnce(id, () => this.use(id, message.call), reply);
      case 'close':
        return this.replyOnce(id, () => this.close(message.options), reply);
      case 'open':
        this.open(id, message.call, message.bufferSize);
        return reply({});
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

  private async start({ server, options, auth, callbacks }: Setup): Promise<void> {
    const all: McpClientOptions = { ...options, ...this.invoker.standIns(callbacks) };
    if (auth) {
      const { fromPortable, renewalsEnded } = await import('../../auth/from-portable.js');
      all.auth = fromPortable(auth);
      this.renewalsEnded = renewalsEnded;
    }
    this.client = new McpAsyncClient(server as McpServer, all);
  }

  private async close(options?: object): Promise<object> {
    await firstValueFrom(this.client.closeGracefully(options));
    await this.renewalsEnded?.();
    return Object.fromEntries(FACTS.map((name) => [name, this.client[name]()]));
  }

  private replyOnce(id: number, produce: () => unknown, reply: (outcome: Outcome) => void): void {
    const work = this.track(id);
    let result: unknown;
    const finish = (outcome: Outcome) => {
      reply(outcome);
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

  private open(id: number, call: Call, bufferSize: number): void {
    const work = this.track(id);
    const buffer = new StreamBuffer(bufferSize);
    this.buffers.set(id, buffer);
    work.add(() => {
      this.buffers.delete(id);
      buffer.complete();
    });
    const source$ = defer(() => this.use(id, call) as Observable<unknown>);
    work.add((NEED_CONNECTION.includes(call.method) ? this.whileConnected(source$) : source$).subscribe(buffer));
  }

  private read(stream: number, timeout: number, reply: (outcome: Outcome) => void): void {
    const buffer = this.buffers.get(stream);
    if (buffer) buffer.read(timeout, reply);
    else reply({ gap: 'end' });
  }

  private whileConnected(source$: Observable<unknown>): Observable<unknown> {
    const { client } = this;
    const givenUp$ = client.status$.pipe(
      filter(({ state }) => state === 'error'),
      tap(({ cause }) => {
        throw cause;
      }),
    );
    return merge(source$, concat(client.initialize(), givenUp$).pipe(ignoreElements()));
  }

  private track(id: number): Subscription {
    const work = new Subscription(() => {
      this.work.delete(id);
      this.controllers.delete(id);
    });
    this.work.set(id, work);
    return work;
  }

  private use(id: number, { method, args, options, signal, validator, handlers }: Call): unknown {
    const member: unknown = Reflect.get(this.client, method);
    if (typeof member !== 'function') return member;
    const given: unknown[] = args.map(unpack);
    if (signal) {
      const controller = new AbortController();
      if (signal === 'aborted') controller.abort();
      this.controllers.set(id, controller);
      options = { ...options, signal: controller.signal };
    }
    if (validator) options = { ...options, outputSchema: this.invoker.schema(validator) };
    if (handlers) options = { ...options, ...this.invoker.standIns(handlers) };
    return member.call(this.client, ...given, options);
  }
}
