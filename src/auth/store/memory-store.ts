import { refuseOptions } from '../no-options.js';
import { withRecipe } from '../portable.js';
import type { AuthStore } from './store.js';

/** Keeps credentials until the process ends. Providers that are given the same one share their logins. */
export function memoryStore(): AuthStore;
export function memoryStore(options?: unknown): AuthStore {
  refuseOptions('memoryStore()', options);
  const entries = new Map<string, object>();
  const store: AuthStore = {
    get: (key) => entries.get(key),
    set: (key, value) => void entries.set(key, value),
    delete: (key) => void entries.delete(key),
  };
  return withRecipe(store, { factory: 'memoryStore' });
}
