import type * as z from 'zod/mini';
import { checkOptions } from '../../protocol/check-options.js';
import { configError, McpError } from '../../protocol/errors.js';
import { excerpt, messageOf, parseObject } from '../../support/objects.js';
import { withRecipe } from '../portable.js';
import { abandoned, inTurn } from '../waiting.js';

/** Where tokens and registrations are kept. Values are JSON data, and secret. One store serves one user. */
export interface AuthStore {
  /** `undefined` or `null` where there is no entry. */
  get(key: string): unknown;
  set(key: string, value: object): unknown;
  delete(key: string): unknown;
  /**
   * Runs `work` while no other process runs any under the same key; `work` calls the other methods. Without it,
   * processes that share the store may refresh at the same time. `signal` aborts when waiting is of no more use.
   */
  lock?<T>(key: string, work: () => Promise<T>, signal: AbortSignal): Promise<T>;
}

/** Keeps credentials until the process ends. Providers that are given the same one share their logins. */
export function memoryStore(): AuthStore;
// These stores have no options. Ignoring a `prefix`, as the database stores take it, would mix users' logins.
export function memoryStore(options = {}): AuthStore {
  checkOptions(options, {});
  const entries = new Map<string, object>();
  const store: AuthStore = {
    get: (key) => entries.get(key),
    set: (key, value) => void entries.set(key, value),
    delete: (key) => void entries.delete(key),
  };
  return withRecipe(store, { factory: 'memoryStore' });
}

const PREFIX = 'rx-mcp.v1 ';

interface WebStorage {
  getItem(key: string): string | null;
  setItem(key: string, value: string): void;
  removeItem(key: string): void;
}

/** Keeps credentials in `localStorage` or `sessionStorage`. Tabs take turns through the Web Locks API. */
export function webStore(storage: WebStorage): AuthStore;
export function webStore(storage: WebStorage, options = {}): AuthStore {
  checkOptions(options, {});
  if (typeof storage?.getItem !== 'function') {
    throw configError('webStore() takes localStorage, sessionStorage or an object like them.');
  }
  const locks = (globalThis.navigator as Navigator | undefined)?.locks;
  return {
    get(key) {
      const text = storage.getItem(PREFIX + key);
      // As a string, it is reported as a damaged entry.
      return text === null ? undefined : (parseObject(text) ?? text);
    },
    set: (key, value) => storage.setItem(PREFIX + key, JSON.stringify(value)),
    delete: (key) => storage.removeItem(PREFIX + key),
    lock: async (key, work, signal) => (locks ? await locks.request(PREFIX + key, { signal }, work) : work()),
  };
}

/** One key of a store: checked when read, and with clear errors. */
export class Entry<T extends object> {
  constructor(
    private readonly store: AuthStore,
    private readonly key: string,
    private readonly schema: z.ZodMiniType<T>,
  ) {}

  async read(): Promise<T | undefined> {
    const value = await explained(() => this.store.get(this.key));
    if (value == null) return undefined;
    const { data } = this.schema.safeParse(value);
    if (data) return data;
    const name = this.key.replace(/\?.*/s, '');
    throw configError(`The entry "${name}" of the auth store is damaged. Repair or remove it.`);
  }

  /** Without a value, it removes the entry. */
  async write(value?: T): Promise<void> {
    const { store, key } = this;
    // The copy has no undefined fields, which some databases refuse.
    await explained(() => (value ? store.set(key, JSON.parse(JSON.stringify(value))) : store.delete(key)));
  }

  /** Runs `work` alone: in this process always, and among processes where the store has a lock. */
  exclusively<R>(work: () => Promise<R>, signal = new AbortController().signal): Promise<R> {
    const { store, key } = this;
    const locked = () => (store.lock ? store.lock(key, work, signal) : work());
    return inTurn(store, key, () => explained(locked, signal), signal);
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
