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
