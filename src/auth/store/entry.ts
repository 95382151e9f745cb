import type * as z from 'zod/mini';
import { finallyOrCutOff } from '../../platform/invocations.js';
import { configError, McpError } from '../../protocol/errors.js';
import { excerpt, messageOf, noop } from '../../support/objects.js';
import { abandoned, unlessAborted } from '../waiting.js';
import type { AuthStore } from './store.js';

/** The end of the queue for each key of each store. */
const queues = new WeakMap<AuthStore, Map<string, Promise<unknown>>>();

/** One key of a store: checked when read, and with clear errors. */
export class Entry<T extends object> {
  constructor(
    private readonly store: AuthStore,
    private readonly key: string,
    private readonly schema: z.ZodMiniType<T>,
  ) {}

  async read(): Promise<T | undefined> {
    const value = await explained(() => this.store.get(this.key));
    if (value === undefined || value === null) return undefined;
    const { data } = this.schema.safeParse(value);
    if (data) return data;
    const name = this.key.replace(/\?.*/s, '');
    throw configError(`The entry "${name}" of the auth store is damaged. Repair or remove it.`);
  }

  async write(value: T): Promise<void> {
    // The copy has no undefined fields, which some databases refuse.
    await explained(() => this.store.set(this.key, JSON.parse(JSON.stringify(value))));
  }

  async remove(): Promise<void> {
    await explained(() => this.store.delete(this.key));
  }

  /** Runs `work` alone: in this process always, and among processes where the store has a lock. */
  exclusively<R>(work: () => Promise<R>, signal = new AbortController().signal): Promise<R> {
    const { store, key } = this;
    const queue = queues.get(store) ?? new Map<string, Promise<unknown>>();
    const before = queue.get(key) ?? Promise.resolve();
    const result = unlessAborted(before, signal).then(() =>
      explained(() => (store.lock ? store.lock(key, work, signal) : work()), signal),
    );
    const over = before.then(() => result).catch(noop);
    const turn: Promise<unknown> = finallyOrCutOff(over, () => queue.get(key) === turn && queue.delete(key));
    queues.set(store, queue.set(key, turn));
    return result;
  }
}

async function explained<R>(operation: () => R, signal?: AbortSignal): Promise<Awaited<R>> {
  try {
    return await operation();
  } catch (cause) {
    if (cause instanceof McpError) throw cause;
    if (signal?.aborted) throw abandoned();
    throw configError(`The auth store failed: ${excerpt(messageOf(cause))}`, cause);
  }
}
