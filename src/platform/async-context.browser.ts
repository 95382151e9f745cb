export const HAS_ASYNC_CONTEXT: boolean = false;

/** A browser has no async context, so only the `context` that was given tells whose work something is. */
export class AsyncContext {
  constructor(readonly given?: unknown) {}

  get stores(): unknown[] {
    return [];
  }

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

export const NOBODY = new AsyncContext();
