import { AsyncLocalStorage, AsyncResource } from 'node:async_hooks';

export const HAS_ASYNC_CONTEXT: boolean = true;

const lineage = new AsyncLocalStorage<AsyncContext>();

/** Whose work something is: what every `AsyncLocalStorage` holds where this is made, and the `context` that was given. */
export class AsyncContext {
  readonly #resource = new AsyncResource('rx-mcp');
  readonly #given: unknown;

  constructor(given?: unknown) {
    this.#given = given;
  }

  get given(): unknown {
    return this.#given;
  }

  run<T>(work: () => T): T {
    return this.#resource.runInAsyncScope(work);
  }

  /** Like `run`, for a user's code that calls back later. See `resumed`. */
  lend<T>(work: () => T): T {
    return this.run(() => lineage.run(this, work));
  }

  /** The present context if it stems from `lend`, with what has been added since. Otherwise it is another caller's. */
  resumed(): AsyncContext {
    return lineage.getStore() === this ? new AsyncContext(this.given) : this;
  }
}
