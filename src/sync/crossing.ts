// Takes options apart into data for the worker and functions that stay here, and refuses what is neither.
import { toPortable } from '../auth/portable.js';
import { CLIENT_RULES } from '../client/rules.js';
import { badOption } from '../protocol/check-options.js';
import { amend, asMcpError, configError } from '../protocol/errors.js';
import { sendable } from '../protocol/json-rpc.js';
import { fieldsOf, isContainer, noop, type JsonObject } from '../support/objects.js';
import { isAuthProvider, type AuthProvider } from '../transport/http/auth-provider.js';
import { isTransport } from '../transport/server.js';
import { keyOf, type Callbacks, type Needs } from './callbacks.js';
import { nextId, outcomeOf, type Parcel, type Slot, type Way } from './messages.js';

type Callback = (...args: unknown[]) => unknown;

/** What one of the application's functions is for. */
interface Role extends Needs {
  way: Way;
  /** Makes its arguments what the async client would pass, from what JSON has left of them. */
  revive?(args: unknown[]): unknown[];
  /** Gives what it has returned a form that means the same once it has crossed. */
  answer?(returned: unknown): unknown;
}

const isTrue = (returned: unknown) => returned === true;

const HANDLER: Role = { way: 'handler', getsContext: true, answer: (result) => sendable(result, 'result') };
const CREDENTIALS: Role = { way: 'lookup', getsContext: true, followsCaller: true };
const FILTER: Role = { way: 'lookup', answer: Boolean };

/** By the name of the option. A function of any other name is a consumer or a plain lookup, and the worker judges its place. */
const ROLES: Record<string, Role | undefined> = {
  sampling: HANDLER,
  elicitation: HANDLER,
  urlElicitation: HANDLER,
  approve: { ...HANDLER, followsCaller: true, answer: isTrue },
  headers: CREDENTIALS,
  bearer: CREDENTIALS,
  user: CREDENTIALS,
  allowUrl: { way: 'lookup', followsCaller: true, revive: ([url]) => [new URL(String(url))], answer: isTrue },
  serverFilter: FILTER,
  toolFilter: FILTER,
  clientOptions: { way: 'lookup' },
};

/** These functions take or give more than data. */
const CANNOT_CROSS = ['fetch', 'interceptors', 'jsonSchemaValidator', 'shouldRetry', 'onProgress'];

/** These are read even where a class provides them, so that no guard is lost on the way. */
const INHERITED = [
  ...Object.keys({ ...CLIENT_RULES, ...ROLES }),
  ...CANNOT_CROSS,
  'stdio',
  'privateAddresses',
  'mcpServers',
  'problems',
];

const USE_ASYNC = 'or use McpAsyncClient or McpHub';

/** Within one of these a function or provider keeps its id, since a hub tells by identity whether a server has changed. */
export class Crossing {
  private readonly scope = nextId();

  constructor(private readonly callbacks: Callbacks) {}

  /** A value of the wrong type crosses too, for the worker to judge. */
  parcel(values: unknown[], path = ''): Parcel {
    const slots: Slot[] = [];
    return { values: this.copy(values, path, slots, []) as unknown[], slots };
  }

  /** Unlike JSON, the copy keeps `Infinity` and `undefined`, which mean something in options. */
  private copy(source: object, path: string, slots: Slot[], parents: object[]): object {
    if (parents.includes(source)) throw badOption(path, 'free of circular references');
    if (isTransport(source)) {
      const advice =
        "Describe the server as { command: 'node', args: ['server.js'] } or { url: 'https://example.com' }";
      throw cannotCross(`a transport instance${path && ` ("${path}")`}`, advice);
    }
    const holder = shallowCopy(source as JsonObject);
    for (const [key, value] of Object.entries(holder)) {
      const at = Array.isArray(source) ? path : `${path && `${path}.`}${key}`;
      if (typeof value === 'function') slots.push(this.functionSlot(holder, key, at, source));
      else if (!isContainer(value)) continue;
      else if (key === 'auth' && isAuthProvider(value)) slots.push(...this.providerSlots(holder, key, at));
      // A URL becomes its text here.
      else if (at === 'meta' || (at && 'toJSON' in value)) holder[key] = sendable(value, at);
      else holder[key] = this.copy(value, at, slots, [...parents, source]);
    }
    return holder;
  }

  private functionSlot(holder: JsonObject, key: string, path: string, owner: object): Slot {
    const name = path.slice(path.lastIndexOf('.') + 1);
    if (CANNOT_CROSS.includes(name)) throw cannotCross(`the option "${path}" holds a function, which`, 'Leave it out');
    const given = synchronous(path, holder[key]);
    holder[key] = undefined;
    const role = ROLES[name] ?? { way: name.endsWith('Consumer') ? 'consumer' : 'lookup' };
    const { way, revive = (args) => args, answer = (returned) => returned } = role;
    // The instances of a class share its methods, and may each answer differently.
    const id = `${this.scope} ${name} ${keyOf(Object.hasOwn(owner, key) ? given : owner)}`;
    const run = (args: unknown[]) => {
      const returned = given.apply(owner, revive(args));
      if (way === 'consumer') return {};
      const value = answer(settled(name, returned));
      return way === 'lookup' ? { parcel: this.parcel([value], `${name}()`) } : outcomeOf(value);
    };
    this.callbacks.register(id, { ...role, name, run });
    return { holder, key, id, way };
  }

  /** A provider crosses as its recipe. That holds no function, but for the one that gives a bearer token. */
  private providerSlots(holder: JsonObject, key: string, path: string): Slot[] {
    const provider = holder[key] as AuthProvider;
    const original = recipeAt(path, provider);
    const recipe: JsonObject = { ...original };
    holder[key] = recipe;
    const slot: Slot = { holder, key, id: keyOf(provider), way: 'provider' };
    return typeof recipe.value === 'function'
      ? [this.functionSlot(recipe, 'value', `${path}.bearer`, original), slot]
      : [slot];
  }
}

function shallowCopy(source: JsonObject): JsonObject {
  if (Array.isArray(source)) return [...source] as never;
  if (['Headers', 'Map'].includes(tagOf(source))) return Object.fromEntries(source as never);
  const copy = { ...source };
  for (const name of INHERITED) if (name in source) copy[name] = source[name];
  return copy;
}

function recipeAt(path: string, provider: AuthProvider) {
  try {
    return toPortable(provider);
  } catch (thrown) {
    const error = asMcpError(thrown);
    throw path === 'auth' ? error : amend(error, { message: `${path}: ${error.message}` });
  }
}

/** Checks that `given` is a function that can finish while its thread is blocked. */
export function synchronous(name: string, given: unknown): Callback {
  if (typeof given !== 'function') throw badOption(name, 'a function');
  if (tagOf(given).startsWith('Async')) throw notSynchronous(`${name} is an async function`);
  return given as Callback;
}

/** Checks that a function has returned its answer, and no promise of one. */
export function settled<Value>(name: string, returned: Value | PromiseLike<Value>): Value {
  const { then, subscribe } = fieldsOf(returned);
  if (typeof subscribe === 'function') throw notSynchronous(`${name} returned an Observable`);
  if (typeof then !== 'function') return returned as Value;
  // Nobody else will see it fail, and that would end the process.
  then.call(returned, undefined, noop);
  throw notSynchronous(`${name} returned a Promise`);
}

/** Unlike `instanceof`, this holds across realms. */
function tagOf(value: object): string {
  return Reflect.get(value, Symbol.toStringTag) ?? '';
}

function notSynchronous(fault: string) {
  return configError(`${fault}, which cannot finish while the thread is blocked. Make it synchronous, ${USE_ASYNC}`);
}

function cannotCross(subject: string, advice: string) {
  return configError(`${subject} cannot cross to the worker thread. ${advice}, ${USE_ASYNC}`);
}
