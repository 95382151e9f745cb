import { AsyncLocalStorage, AsyncResource } from 'node:async_hooks';

export const HAS_ASYNC_CONTEXT: boolean = true;

const lineage = new AsyncLocalStorage<AsyncContext>();

/** Whose work something is: what every `AsyncLocalStorage` holds where this is made, and the `context` that was given. */
export class AsyncContext {
  readonly #resource: AsyncResource;
  readonly #given: unknown;

  constructor(given?: unknown, resource = new AsyncResource('rx-mcp')) {
    this.#resource = resource;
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

/**
 * Holds no store. A resource takes them from where it is made, and this module may first be loaded inside a user's
 * request. Node has no call for an empty context, so the fields in which it keeps them are emptied.
 */
export const NOBODY = new AsyncContext(undefined, withoutStores(new AsyncResource('rx-mcp')));

function withoutStores(resource: AsyncResource): AsyncResource {
  for (const key of Object.getOwnPropertySymbols(resource))
    if (/store|frame/i.test(String(key))) Reflect.set(resource, key, undefined);
  return resource;
}
