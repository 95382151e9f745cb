export const HAS_ASYNC_CONTEXT: boolean = false;

/** A browser has no async context. */
export class AsyncContext {
  run<T>(work: () => T): T {
    return work();
  }

  lend<T>(work: () => T): T {
    return work();
  }

  resumed(): AsyncContext {
    return this;
  }
}
