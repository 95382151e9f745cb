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

  /** What the application's storages hold in it. */
  get stores(): unknown[] {
    return storeFields(this.#resource)
      .flatMap((field): unknown => {
        const held: unknown = Reflect.get(this.#resource, field);
        return /frame/i.test(String(field)) ? [...((held as Map<unknown, unknown>) ?? new Map()).values()] : [held];
      })
      .filter((store) => store !== undefined && !(store instanceof AsyncContext));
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
  for (const field of storeFields(resource)) Reflect.set(resource, field, undefined);
  return resource;
}

/** Up to Node 22 there is one for each storage. Later ones keep all in a frame, which is a Map. */
function storeFields(resource: AsyncResource): symbol[] {
  return Object.getOwnPropertySymbols(resource).filter((field) => /store|frame/i.test(String(field)));
}
