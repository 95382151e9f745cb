import { configError } from '../../protocol/errors.js';
import { parseObject } from '../../support/objects.js';
import { refuseOptions } from '../no-options.js';
import type { AuthStore } from './store.js';

const PREFIX = 'rx-mcp.v1 ';

interface WebStorage {
  getItem(key: string): string | null;
  setItem(key: string, value: string): void;
  removeItem(key: string): void;
}

/** Keeps credentials in `localStorage` or `sessionStorage`. Tabs take turns through the Web Locks API. */
export function webStore(storage: WebStorage): AuthStore;
export function webStore(storage: WebStorage, options?: unknown): AuthStore {
  refuseOptions('webStore()', options);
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
