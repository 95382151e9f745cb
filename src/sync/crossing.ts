import { toPortable } from '../auth/portable.js';
import { badOption } from '../protocol/check-options.js';
import { amend, McpError } from '../protocol/errors.js';
import { sendable } from '../protocol/sendable.js';
import { isObject, type JsonObject } from '../support/objects.js';
import type { AuthProvider } from '../transport/http/auth-provider.js';
import { copyHeaders, HEADERS, type HeaderValues } from '../transport/http/headers.js';
import { isAuthProvider } from '../transport/http/auth-provider.js';
import type { Part, Role } from './messages.js';
import { pathTo, plainData, refuseTransport } from './plain-data.js';
import { CLIENT_OPTIONS, type Shape } from './shapes.js';
import { settled, synchronous, type Callback } from './synchronous.js';

type Register = (callback: Callback, about: { name: string; role: Role }) => number;

/**
 * Takes options apart into data for the worker and functions that stay here, and refuses what is neither.
 * A function or provider keeps its number, since a hub tells by identity whether a server has changed.
 */
export class Crossing {
  private readonly functions = new WeakMap<object, Partial<Record<string, Part>>>();
  private readonly providers = new WeakMap<object, Part>();
  private lastProvider = 0;

  constructor(private readonly register: Register) {}

  /** A value of the wrong type crosses as data, for the worker to judge. */
  part(value: unknown, shape: Shape, path = '', holder?: object): Part {
    if (typeof shape === 'object') {
      if (isObject(value)) return this.objectPart(value, shape, path);
    } else if (shape === 'auth') {
      if (isAuthProvider(value)) return this.providerPart(value, path);
    } else if (shape === 'consumer' && Array.isArray(value)) {
      return { items: value.map((item) => this.part(item, shape, path)) };
    } else if (shape !== 'data' && typeof value === 'function') {
      return this.functionPart(synchronous(path, value), shape, path, holder);
    }
    return { data: plainData(value, path) };
  }

  private objectPart(given: JsonObject, shape: Extract<Shape, object>, path: string): Part {
    refuseTransport(given, path);
    // A function in a place that takes none crosses too, for the worker to say what is wrong with it.
    const [known, other] = 'each' in shape ? [{}, shape.each] : [shape.fields, 'handler' as const];
    const shapes = new Map<string, Shape>(Object.keys(given).map((name) => [name, other]));
    for (const [name, each] of Object.entries(known)) if (given[name] !== undefined) shapes.set(name, each);
    return {
      fields: Array.from(shapes, ([name, each]) => [name, this.part(given[name], each, pathTo(path, name), given)]),
    };
  }

  private providerPart(provider: object, path: string): Part {
    const known = this.providers.get(provider);
    if (known) return known;
    const recipe = portableAt(path, provider as AuthProvider);
    const source = recipe.factory === 'bearer' && typeof recipe.value === 'function' ? recipe.value : undefined;
    const token = source && this.part(source, 'token', `the bearer function of ${path}`);
    const part = { provider: ++this.lastProvider, recipe: token ? { factory: 'bearer' as const } : recipe, token };
    this.providers.set(provider, part);
    return part;
  }

  private functionPart(given: Callback, role: Role, path: string, holder: object | undefined): Part {
    const name = role === 'token' ? 'bearer' : (path.split('.').at(-1) as string);
    // The instances of a class share its methods, and may each answer differently.
    const identity = holder && !Object.hasOwn(holder, name) ? holder : given;
    const parts = this.functions.get(identity) ?? {};
    this.functions.set(identity, parts);
    const callback: Callback = (...args) => this.answerOf(role, name, given.apply(holder, args));
    parts[name] ??= { role, callback: this.register(callback, { name, role }) };
    return parts[name];
  }

  /** What a function has returned, in a form that means the same once it has crossed. */
  private answerOf(role: Role, name: string, returned: unknown): unknown {
    if (role === 'consumer') return undefined;
    const answer = settled(role === 'handler' ? 'it' : name, returned);
    switch (role) {
      case 'handler':
        return sendable(answer, 'result');
      case 'approve':
      case 'allowUrl':
        return answer === true;
      case 'filter':
        return Boolean(answer);
      case 'token':
        return answer === undefined || typeof answer === 'string' ? answer : Boolean(answer);
      case 'headers':
        return headerTexts(answer);
      case 'clientOptions':
        return this.part(answer, CLIENT_OPTIONS, 'clientOptions()');
    }
  }
}

function portableAt(path: string, provider: AuthProvider) {
  try {
    return toPortable(provider);
  } catch (error) {
    throw error instanceof McpError && path !== 'auth' ? amend(error, { message: `${path}: ${error.message}` }) : error;
  }
}

function headerTexts(given: unknown): HeaderValues {
  if (given != null && !HEADERS.holds(given)) throw badOption('headers', HEADERS.expected);
  const entries = Object.entries(copyHeaders(given as HeaderValues | undefined) ?? {});
  return Object.fromEntries(entries.filter(([, value]) => value != null).map(([name, value]) => [name, String(value)]));
}
