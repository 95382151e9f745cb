// The application's functions run while their thread is blocked, so they have to return their answer.
import { badOption } from '../protocol/check-options.js';
import { configError, type McpError } from '../protocol/errors.js';
import type { JsonObject } from '../support/objects.js';

export type Callback = (...args: unknown[]) => unknown;

export const USE_ASYNC = 'or use McpAsyncClient or McpHub';

/** Checks that `given` is a function that can finish while its thread is blocked. */
export function synchronous(name: string, given: unknown): Callback {
  if (typeof given !== 'function') throw badOption(name, 'a function');
  if (tagOf(given)?.startsWith('Async')) throw notSynchronous(`${name} is an async function`);
  return given as Callback;
}

/** Checks that a function has returned its answer, and no promise of one. */
export function settled<Value>(name: string, returned: Value | PromiseLike<Value>): Value {
  const { then, subscribe } = (returned ?? {}) as JsonObject;
  if (typeof subscribe === 'function') throw notSynchronous(`${name} returned an Observable`);
  if (typeof then !== 'function') return returned as Value;
  // Nobody else will see it fail, and that would end the process.
  then.call(returned, undefined, () => {});
  throw notSynchronous(`${name} returned a Promise`);
}

/** Unlike `instanceof`, this holds across realms. */
export function tagOf(value: object): string | undefined {
  return (value as { [Symbol.toStringTag]?: string })[Symbol.toStringTag];
}

function notSynchronous(fault: string): McpError {
  const message = `${fault}, which cannot finish while the thread is blocked. Make it synchronous, ${USE_ASYNC}`;
  return configError(message);
}
