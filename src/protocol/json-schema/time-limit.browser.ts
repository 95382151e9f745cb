/** A browser has no way to interrupt running code. */
export function withTimeLimit<T>(_limit: number, work: () => T): T {
  return work();
}
