import { toPortable } from '../auth/portable.js';
import type { McpClientOptions } from '../client/options.js';
import { McpError } from '../protocol/errors.js';
import { badOption, checkOptions } from '../protocol/check-options.js';
import type { HandlerContext, QuestionHandlers } from '../session/options.js';
import { SESSION_RULES } from '../session/settings.js';
import { isObject, type JsonObject } from '../support/objects.js';
import type { Setup } from './messages.js';
import { CONSUMERS, HANDLERS } from './options.js';
import { pack, unpack } from './packing.js';

export type Callback = (value: unknown, context?: HandlerContext) => unknown;

/** Parts a client's arguments into data for the worker and callbacks for `register`, and refuses what is neither. */
export function setupFrom(server: unknown, given: McpClientOptions, register: (callback: Callback) => number): Setup {
  if (!isObject(server)) throw badOption('the server', '{ command } or { url }');
  if (typeof server.connect === 'function') {
    const plain = "{ command: 'npx', args: ['some-server'] } or { url: 'https://example.com/mcp' }";
    throw cannotCross('a transport instance', `Describe the server as plain data, such as ${plain}`);
  }
  checkOptions(given, {});
  const { auth, ...options } = given as McpClientOptions & JsonObject;
  // The worker checks the rest.
  if (auth) checkOptions({ auth }, SESSION_RULES);
  const callbacks = takeHandlers(options, register);
  for (const name of CONSUMERS) {
    const consumers = [options[name] ?? []].flat().map((each) => synchronous(name, each));
    if (consumers.length > 0) callbacks[name] = register((value) => callEach(consumers, value));
    delete options[name];
  }
  return { server: plainData(server), options: plainData(options), auth: auth && toPortable(auth), callbacks };
}

/** Takes the handlers out of `options`, and gives the number that `register` has for each. */
export function takeHandlers(options: QuestionHandlers, register: (callback: Callback) => number): Setup['callbacks'] {
  const callbacks: Setup['callbacks'] = {};
  for (const name of HANDLERS) {
    if (options[name] !== undefined) callbacks[name] = register(synchronous(name, options[name]));
    delete options[name];
  }
  return callbacks;
}

/** A copy that can be posted. Unlike JSON it keeps `Infinity` and `undefined`, which mean something in options. */
export function plainData(options: object): object {
  return copy(options, '', []) as object;
}

function copy(value: unknown, path: string, parents: unknown[]): unknown {
  if (typeof value === 'function' || typeof value === 'symbol') {
    throw cannotCross(`the option "${path}" holds a ${typeof value}, which`, 'Leave it out or give plain data');
  }
  if (typeof value !== 'object' || value === null) return value;
  if (parents.includes(value)) throw badOption(path, 'free of circular references');
  // A URL becomes its text here.
  if (path === 'meta' || (path && 'toJSON' in value)) return unpack(pack(value));
  const within = [...parents, value];
  if (Array.isArray(value)) return value.map((item) => copy(item, path, within));
  const entries =
    tagOf(value) === 'Headers' || tagOf(value) === 'Map' ? [...(value as Headers)] : Object.entries(value);
  return Object.fromEntries(entries.map(([key, item]) => [key, copy(item, path ? `${path}.${key}` : key, within)]));
}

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

/** One that throws does not keep the value from the others. */
function callEach(consumers: Callback[], value: unknown): void {
  const failures: unknown[] = [];
  for (const consume of consumers) {
    try {
      consume(value);
    } catch (error) {
      failures.push(error);
    }
  }
  if (failures.length > 0) throw failures[0];
}

/** Unlike `instanceof`, this holds across realms. */
function tagOf(value: object): string | undefined {
  return (value as { [Symbol.toStringTag]?: string })[Symbol.toStringTag];
}

function cannotCross(subject: string, advice: string): McpError {
  const message = `${subject} cannot cross to the worker thread of McpSyncClient. ${advice}, or use McpAsyncClient`;
  return new McpError('config', message, { delivery: 'not-sent' });
}

function notSynchronous(fault: string): McpError {
  const message = `${fault}, which cannot finish while McpSyncClient blocks the thread. Make it synchronous, or use McpAsyncClient`;
  return new McpError('config', message);
}
