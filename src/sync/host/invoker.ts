import { firstValueFrom, Observable, type Subscriber } from 'rxjs';
import type { McpClientOptions } from '../../client/options.js';
import type { StandardSchema } from '../../client/tools/standard-schema.js';
import type { HandlerContext } from '../../session/options.js';
import type { Json, Outcome, Setup, ToCaller } from '../messages.js';
import { HANDLERS } from '../options.js';
import { pack, unpack, unpackError } from '../packing.js';

/** The most that may wait for a thread that is busy elsewhere, in characters. Each notice counts for some more. */
const MOST_BACKLOG = 32 * 2 ** 20;
const NOTICE_OVERHEAD = 1000;

interface Notice {
  value: Json;
  subscriber: Subscriber<unknown>;
}

/** Stands in, in the worker, for the functions that stay on the calling thread. */
export class Invoker {
  private readonly pending = new Map<number, (outcome: Outcome) => void>();
  /** While the backlog is full: the latest notice for each consumer. */
  private readonly held = new Map<number, Notice>();
  private backlog = 0;
  private lastId = 0;

  constructor(private readonly post: (message: ToCaller) => void) {}

  standIns(callbacks: Setup['callbacks']): McpClientOptions {
    const entries = Object.entries(callbacks).map(([name, callback]) => {
      const isHandler = (HANDLERS as readonly string[]).includes(name);
      const handler = (value: unknown, { signal, ...about }: HandlerContext) => this.ask(callback, value, about);
      return [name, isHandler ? handler : (value: unknown) => this.notify(callback, value)];
    });
    return Object.fromEntries(entries) as McpClientOptions;
  }

  schema(callback: number): StandardSchema {
    return { '~standard': { validate: (value) => firstValueFrom(this.ask<{ value: unknown }>(callback, value)) } };
  }

  settle(id: number, outcome: Outcome): void {
    const settle = this.pending.get(id);
    this.pending.delete(id);
    settle?.(outcome);
  }

  private ask<Answer>(callback: number, value: unknown, about?: object): Observable<Answer> {
    return new Observable((subscriber) => {
      const id = ++this.lastId;
      const withdrawn = new Int32Array(new SharedArrayBuffer(4));
      this.post({ type: 'invoke', id, callback, value: pack(value), withdrawn, about: pack(about) });
      this.pending.set(id, (outcome) => deliver(outcome, subscriber));
      return () => {
        if (!this.pending.delete(id)) return;
        Atomics.store(withdrawn, 0, 1);
        this.post({ type: 'withdraw', id });
      };
    });
  }

  /** Its failure, like that of any consumer, becomes a diagnostic. */
  private notify(callback: number, value: unknown): Observable<unknown> {
    return new Observable((subscriber) => {
      const notice = { value: pack(value), subscriber };
      if (this.backlog < MOST_BACKLOG) return this.send(callback, notice);
      this.held.get(callback)?.subscriber.error(new Error('the calling thread fell behind, so a value was dropped'));
      this.held.set(callback, notice);
    });
  }

  private send(callback: number, { value, subscriber }: Notice): void {
    const id = ++this.lastId;
    const weight = (value?.length ?? 0) + NOTICE_OVERHEAD;
    this.backlog += weight;
    this.post({ type: 'invoke', id, callback, value });
    this.pending.set(id, (outcome) => {
      this.backlog -= weight;
      deliver(outcome, subscriber);
      if (this.backlog >= MOST_BACKLOG) return;
      this.held.forEach((notice, consumer) => this.send(consumer, notice));
      this.held.clear();
    });
  }
}

function deliver<Value>({ value, error }: Outcome, subscriber: Subscriber<Value>): void {
  if (error) return subscriber.error(unpackError(error));
  subscriber.next(unpack(value));
  subscriber.complete();
}
