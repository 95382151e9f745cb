import { itemSchema } from '../protocol/subschemas.js';
import type { JsonSchema } from '../protocol/types.js';
import { isLongInteger, parseJson } from '../support/json.js';
import { attempt, isContainer, isObject, someChild, type JsonObject } from '../support/objects.js';
import { admits, either, propertiesOf, requiredOf, SchemaForms, type Form } from './schema-parts.js';

const DEEPEST = 64;
/** How generators write the pattern of a record's keys. */
const ANY_NAME = /^\^?(\.\*|\(\.\*\))\$?$/;
/** To parse a text that is not JSON costs an exception, which is slower than all the rest of a call. */
export const MAY_BE_JSON = /^\s*([[{"]|(true|false|null|-?\d+(\.\d+)?(e[+-]?\d+)?)\s*$)/i;

/**
 * The arguments as they were meant: JSON text gets its type, and `null` for an optional value is left out. A value
 * changes only where the schema refuses it as it came. Whatever else is wrong is left for the server to name.
 */
export function fitArguments(schema: unknown, args: JsonObject): JsonObject {
  if (!isObject(schema) || !mayChange(args, 0)) return args;
  const forms = new SchemaForms(schema);

  function fit(given: unknown, choices: Form[], depth: number): unknown {
    const value = typeof given === 'string' && !anyAdmits(choices, given) ? reading(given, choices) : given;
    if (!isContainer(value) || !mayChange(value, depth)) return value;
    const open = choices.filter((form) => admits(form, value));
    if (open.length === 0 || open.some((form) => form.length === 0)) return value;
    if (!Array.isArray(value)) return fitObject(value, open, depth);
    return value.map((item, index) => fit(item, within(open, itemSchema, index), depth + 1));
  }

  function fitObject(object: JsonObject, choices: Form[], depth: number): JsonObject {
    const likely = choices.length > 1 ? choices.filter((form) => mayBe(form, object)) : [];
    const open = likely.length > 0 ? likely : choices;
    const required = new Set(open.flat().flatMap(requiredOf));
    const entries = Object.entries(object).flatMap(([name, value]) => {
      const own = within(open, propertySchema, name);
      return !required.has(name) && meansNothing(value, own) ? [] : [[name, fit(value, own, depth + 1)]];
    });
    return Object.fromEntries(entries);
  }

  /** Whether a branch of a union can be the one meant: what it requires is there, and each value fits or can be fitted. */
  function mayBe(form: Form, object: JsonObject): boolean {
    const required = form.flatMap(requiredOf);
    if (!required.every((name) => Object.hasOwn(object, name))) return false;
    return Object.entries(object).every(([name, value]) => {
      const own = within([form], propertySchema, name);
      if (anyAdmits(own, value) || (typeof value === 'string' && reading(value, own) !== value)) return true;
      return !required.includes(name) && meansNothing(value, own);
    });
  }

  function within<Key>(choices: Form[], schemaOf: (parent: JsonSchema, key: Key) => unknown, key: Key): Form[] {
    return either(choices.map((form) => forms.ofAll(form.map((parent) => schemaOf(parent, key)))));
  }

  return fit(args, forms.ofAll([schema]), 0) as JsonObject;
}

/** Only a null or a text that spells JSON is ever changed, so other values need no look at their schema. */
function mayChange(value: unknown, depth: number): boolean {
  if (typeof value === 'string') return MAY_BE_JSON.test(value);
  if (!isContainer(value)) return value === null;
  return depth <= DEEPEST && someChild(value, mayChange, depth + 1);
}

function anyAdmits(choices: Form[], value: unknown): boolean {
  return choices.some((form) => admits(form, value));
}

/** A null that the schema has no place for. */
function meansNothing(value: unknown, choices: Form[]): boolean {
  return (value === null || value === 'null') && !anyAdmits(choices, value) && !anyAdmits(choices, null);
}

/** The value that the text spells, if the schema admits it. Otherwise the text. */
function reading(text: string, choices: Form[]): unknown {
  if (isLongInteger(text)) return anyAdmits(choices, Number(text)) ? BigInt(text) : text;
  const value = jsonIn(/^(true|false)$/i.test(text) ? text.toLowerCase() : text);
  return value !== undefined && typeof value !== 'string' && anyAdmits(choices, value) ? value : text;
}

/** The value of a JSON text, or `undefined` if it is none. */
export function jsonIn(text: string): unknown {
  return MAY_BE_JSON.test(text) ? attempt(() => parseJson(text)) : undefined;
}

function propertySchema(parent: JsonSchema, name: string): unknown {
  const properties = propertiesOf(parent);
  if (Object.hasOwn(properties, name)) return properties[name];
  if (!isObject(parent.patternProperties)) return parent.additionalProperties;
  // A server's pattern is never run here, as it could take any time.
  return Object.entries(parent.patternProperties).find(([pattern]) => ANY_NAME.test(pattern))?.[1];
}
