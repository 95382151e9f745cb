import { firstValueFrom, Observable, type Subscriber } from 'rxjs';
import type { StandardSchema } from '../../client/tools/standard-schema.js';
import { standingStill } from '../../platform/running-time.js';
import { closedError } from '../../protocol/errors.js';
import type { LookedUp, Outcome, Packed, ToCaller } from '../messages.js';
import { pack, unpack, unpackError } from '../packing.js';
import type { Callers } from './callers.js';

/** The way to the calling thread. */
export interface Line {
  post(message: ToCaller): void;
  /** Blocks until a lookup is answered. There is no answer once the calling thread has let the worker go. */
  awaitLookup(): LookedUp | undefined;
}

/** The most that may wait for a thread that is busy elsewhere, in characters. Each notice counts for some more. */
const MOST_BACKLOG = 32 * 2 ** 20;
const NOTICE_OVERHEAD = 1000;

interface Notice {
  value: Packed;
  subscriber: Subscriber<unknown>;
}

/** Stands in, in the worker, for the functions that stay on the calling thread. */
export class Invoker {
  private readonly pending = new Map<number, (outcome: Outcome) => void>();
  /** While the backlog is full: the latest notice for each consumer. */
  private readonly held = new Map<number, Notice>();
  private backlog = 0;
  private lastId = 0;

  constructor(
    private readonly line: Line,
    private readonly callers: Callers,
  ) {}

  /**
   * Blocks the worker until the function has run, which takes as long as the calling thread is busy elsewhere. That is
   * how a hub's filters can be synchronous, and it keeps a ping or a reconnect from timing out before it has left.
   */
  lookUp(callback: number, value: unknown, context?: unknown): unknown {
    this.line.post({ type: 'lookup', callback, value: pack(value), ...this.callers.onBehalf(context) });
    const outcome = standingStill(() => this.line.awaitLookup());
    if (!outcome) throw closedError('not-sent');
    if ('error' in outcome) throw unpackError(outcome.error);
    return outcome.answer;
  }

  schema(callback: number): StandardSchema {
    return { '~standard': { validate: (value) => firstValueFrom(this.ask<{ value: unknown }>(callback, value)) } };
  }

  settle(id: number, outcome: Outcome): void {
    const settle = this.pending.get(id);
    this.pending.delete(id);
    settle?.(outcome);
  }

  ask<Answer>(callback: number, value: unknown, about?: { context?: unknown }): Observable<Answer> {
    const onBehalf = this.callers.onBehalf(about?.context);
    const told = pack(about && { ...about, context: undefined });
    return new Observable((subscriber) => {
      const id = ++this.lastId;
      const withdrawn = new Int32Array(new SharedArrayBuffer(4));
      this.line.post({ type: 'invoke', id, callback, value: pack(value), withdrawn, about: told, ...onBehalf });
      this.pending.set(id, (outcome) => deliver(outcome, subscriber));
      return () => {
        if (!this.pending.delete(id)) return;
        Atomics.store(withdrawn, 0, 1);
        this.line.post({ type: 'withdraw', id });
      };
    });
  }

  /** Its failure, like that of any consumer, becomes a diagnostic. */
  notify(callback: number, value: unknown): Observable<unknown> {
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
    this.line.post({ type: 'invoke', id, callback, value });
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
