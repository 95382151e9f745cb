// The one check of options: a table gives each name its rule. No message shows a text, which could be a secret.
import { nearest } from '../support/matching.js';
import { fieldsOf, filterFields, isObject, type JsonObject } from '../support/objects.js';
import { configError, type McpError } from './errors.js';

export interface Rule {
  expected: string;
  holds(value: unknown): boolean;
  /** For an object: the rules of its own fields. */
  fields?: Rules;
}

export type Rules = Readonly<Record<string, Rule>>;

export const rule = (expected: string, holds: Rule['holds']): Rule => ({ expected, holds });
export const either = (base: Rule, ...values: unknown[]): Rule => ({
  ...base,
  holds: (value) => values.includes(value) || base.holds(value),
});
export const orNull = (base: Rule): Rule => either(base, null);
export const oneOf = (...values: readonly string[]): Rule =>
  rule(values.map((value) => `'${value}'`).join(' or '), (value) => values.includes(value as string));
export const listOf = (expected: string, item: Rule): Rule =>
  rule(expected, (value) => Array.isArray(value) && value.every(item.holds));
export const objectWith = (expected: string, fields: Rules): Rule => ({ expected, holds: isObject, fields });
/** An object that must have a `name`. */
export const named = (expected: string, fields?: Rules): Rule => ({
  expected,
  holds: (value) => typeof fieldsOf(value).name === 'string',
  fields,
});
export const atLeast = (least: number): Rule =>
  rule(`a number, ${least} or more`, (value) => typeof value === 'number' && value >= least);
export const hasMethods = (expected: string, ...names: string[]): Rule =>
  rule(expected, (value) => names.every((name) => typeof (value as JsonObject | null)?.[name] === 'function'));

/** For a name that is real, and whose value is free or is checked elsewhere. */
export const ANYTHING = rule('anything', () => true);
export const TEXT = rule('a string', (value) => typeof value === 'string');
/** Numbers, flags and URLs pass too, as they have one spelling. */
export const WORD = rule(
  'a string',
  (value) =>
    typeof value !== 'function' &&
    (!isObject(value) || (typeof value.toString === 'function' && !String(value).startsWith('[object '))),
);
export const FLAG = rule('true or false', (value) => typeof value === 'boolean');
export const FUNCTION = rule('a function', (value) => typeof value === 'function');
export const OBJECT = rule('an object', isObject);
export const SIGNAL = hasMethods("an AbortSignal, such as a controller's signal", 'addEventListener');
export const LIMIT = rule(
  'a number above 0, or Infinity for no limit',
  (value) => typeof value === 'number' && value > 0,
);

export const only = (rules: Rules, ...names: string[]): Rules =>
  filterFields(rules, (_rule, name) => names.includes(name));

/** Among the rules of an object that is the protocol's or a server's, and may have any other names. */
export const ANY_OTHER: Rules = { '*': ANYTHING };

/** Throws a `config` error that names the first option which has no rule, or breaks it. */
export function checkOptions(options: unknown, rules: Rules, path = ''): void {
  if (!isObject(options)) throw badOption('the options', 'an object');
  for (const name in options) {
    if (options[name] === undefined) continue;
    const own = rules[Object.hasOwn(rules, name) ? name : '*'];
    if (!own) throw unknownOption(name, Object.keys(rules), path);
    checkValue(path + name, options[name], own);
  }
}

export function checkValue(name: string, value: unknown, { expected, holds, fields }: Rule): void {
  if (fields && isObject(value)) checkOptions(value, fields, `${name}.`);
  if (!holds(value)) throw badOption(name, `${expected}; it is ${describe(value)}`);
}

export function badOption(name: string, expected: string): McpError {
  return configError(`${name} must be ${expected}`);
}

function describe(value: unknown): string {
  if (value == null || typeof value === 'number' || typeof value === 'boolean') return String(value);
  if (typeof value !== 'object') return `a ${typeof value}`;
  return Array.isArray(value) ? 'an array' : 'an object of another kind';
}

/** The names that other clients, or other places of this one, have for the same thing. */
const SYNONYMS = new Map([
  ['args', 'arguments'],
  ['authProvider', 'auth'],
  ['requestInit', 'headers'],
  ['timeout', 'requestTimeout'],
  ['requestTimeout', 'timeout'],
]);

/** Where the options that are often misplaced belong. It serves the message alone. */
const PLACES = Object.entries({
  "beside the server's url": /^(headers|allowedOrigins)$/,
  "beside the server's command": /^(args|env|inheritEnv|cwd)$/,
  'in the options of a client or hub':
    /^(policy|(request|initialization)Timeout|protocolVersion|retry|reconnect|roots|sampling|elicitation|interceptors)$/,
  "in a client's options, or in a hub's entry": /^auth$/,
  'in the options of a hub':
    /^(approve|pinnedTools|lazy|idleTimeout|maxConcurrency|\w+Filter|(in|ex)clude(Tools|Servers))$/,
  'in the options of a request': /^(timeout|maxTotalTimeout|signal|context|meta)$/,
});

/** `known` has the names that this place takes, and `path` leads to it. */
export function unknownOption(name: string, known: string[], path = ''): McpError {
  return configError(`"${path}${name}" is not an option here. ${adviceOn(name, known, path)}`.trim());
}

function adviceOn(name: string, known: string[], path: string): string {
  const synonym = SYNONYMS.get(name);
  const meant = nearest(name, known) ?? known.find((each) => each === synonym);
  if (meant) return `Did you mean "${path}${meant}"?`;
  for (const [place, names] of PLACES) {
    if (names.test(name)) return `It belongs ${place}.`;
    if (synonym && names.test(synonym)) return `Give "${synonym}" ${place}.`;
  }
  return '';
}
