import type * as AsyncHooks from 'node:async_hooks';
import type { Owner } from './workerd/owner.js';
import type { Visit } from './workerd/visit.js';

/** Only with `nodejs_compat`. An import would fail without it. */
const hooks: typeof AsyncHooks | undefined = globalThis.process?.getBuiltinModule?.('node:async_hooks');

export const HAS_ASYNC_CONTEXT: boolean = hooks !== undefined;

const lineage = hooks && new hooks.AsyncLocalStorage<AsyncContext>();

const loading = hooks && new hooks.AsyncResource('rx-mcp');

/** Newer versions of workerd refuse the context of another invocation. The work is then nobody's, never the present user's. */
function runInResource<T>(resource: AsyncHooks.AsyncResource | undefined, work: () => T): T {
  if (!resource || !loading) return work();
  let hasBegun = false;
  try {
    return resource.runInAsyncScope(() => {
      hasBegun = true;
      return work();
    });
  } catch (error) {
    if (hasBegun) throw error;
    return loading.runInAsyncScope(work);
  }
}

/** Whose code is running: a caller's, that of a client or hub, or with neither, work that outlasts its caller. */
interface Scope {
  visit?: Visit;
  owner?: Owner;
}

let present: Scope | undefined;

/** It is known only within `run`, and not after an `await`. */
export function presentScope(): Scope | undefined {
  return present;
}

/** As on Node where there is an `AsyncLocalStorage`, and as in a browser otherwise. It also carries the scope. */
export class AsyncContext {
  readonly #resource = hooks && new hooks.AsyncResource('rx-mcp');
  readonly #given: unknown;
  readonly #scope: Scope;

  constructor(given?: unknown, scope = present ?? {}) {
    this.#given = given;
    this.#scope = scope;
  }

  get given(): unknown {
    return this.#given;
  }

  get scope(): Scope {
    return this.#scope;
  }

  run<T>(work: () => T): T {
    const outer = present;
    present = this.#scope;
    try {
      return runInResource(this.#resource, work);
    } finally {
      present = outer;
    }
  }

  lend<T>(work: () => T): T {
    return this.run(() => (lineage ? lineage.run(this, work) : work()));
  }

  resumed(): AsyncContext {
    return lineage?.getStore() === this ? new AsyncContext(this.given, this.#scope) : this;
  }
}

/** That of the module as it loads, which belongs to no invocation. */
export const NOBODY = new AsyncContext();
