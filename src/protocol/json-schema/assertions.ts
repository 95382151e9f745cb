// The keywords that look at one value and hold no subschema. One whose own value is of the wrong type is ignored.
import { asText, canonicalJson, isContainer, isObject, itemsOf, type JsonObject } from '../../support/objects.js';
import { jsonTypeOf } from '../subschemas.js';

const TYPES = ['null', 'boolean', 'object', 'array', 'number', 'integer', 'string'];
/** How far from a whole number of times a computed float, such as 20 - 19.99, may be. */
const ROUNDING = 1e-9;

/** Why `value` breaks one of these keywords, if it does. `format` is an annotation, which servers do not keep to. */
export function assertionFault(schema: JsonObject, value: unknown): string | undefined {
  const { const: constant, enum: choices } = schema;
  return (
    typeFault(schema, value) ??
    (constant !== undefined && !isSame(constant, value) ? `it must be ${JSON.stringify(constant)}` : undefined) ??
    (Array.isArray(choices) && !choices.some((each) => isSame(each, value)) ? 'it is not in the enum' : undefined) ??
    (typeof value === 'number' ? numberFault(schema, value) : undefined) ??
    (typeof value === 'string' ? stringFault(schema, value) : undefined) ??
    (Array.isArray(value) ? arrayFault(schema, value) : undefined) ??
    (isObject(value) ? (lackFault(schema.required, value) ?? sizeFault(schema, 'Properties', value)) : undefined)
  );
}

export function lackFault(required: unknown, value: JsonObject): string | undefined {
  const lacking = itemsOf(required)
    .map(asText)
    .find((name) => !Object.hasOwn(value, name));
  return lacking === undefined ? undefined : `the property "${lacking}" is missing`;
}

/** Throws for the syntax of other languages, but for their needless escapes, such as `\_`, which mean the same everywhere. */
export function matches(pattern: string, text: string): boolean {
  const source = pattern.replace(/\\([^a-zA-Z\d])/gu, (_, sign: string) => `\\u{${sign.codePointAt(0)?.toString(16)}}`);
  return new RegExp(source, 'u').test(text);
}

function typeFault({ type, nullable }: JsonObject, value: unknown): string | undefined {
  // `nullable` is OpenAPI's, which servers made from such documents keep and their validators honour.
  if (type == null || (value === null && nullable === true)) return undefined;
  const actual = jsonTypeOf(value);
  if (type === actual) return undefined;
  const wanted = [type].flat().map(asText);
  if (wanted.includes(actual) || (wanted.includes('integer') && Number.isInteger(value))) return undefined;
  if (!wanted.every((each) => TYPES.includes(each))) throw new Error(`the type ${wanted.join(', ')} is unknown`);
  return `it must be of type ${wanted.join(' or ')}, not ${actual}`;
}

function numberFault(schema: JsonObject, value: number): string | undefined {
  const { minimum, maximum, exclusiveMinimum, exclusiveMaximum } = schema;
  // In draft 4 and OpenAPI, the exclusive ones are flags on the others.
  const above = limit(exclusiveMinimum === true ? minimum : exclusiveMinimum);
  const below = limit(exclusiveMaximum === true ? maximum : exclusiveMaximum);
  if (value < limit(minimum) || value <= above) return `${value} is too small`;
  if (value > limit(maximum) || value >= below) return `${value} is too large`;
  const times = value / limit(schema.multipleOf);
  const isOff = Math.abs(times - Math.round(times)) > ROUNDING * Math.max(1, Math.abs(times) / 1e6);
  return isOff ? `${value} is no multiple of ${limit(schema.multipleOf)}` : undefined;
}

function stringFault(schema: JsonObject, value: string): string | undefined {
  const { pattern } = schema;
  if (typeof pattern === 'string' && !matches(pattern, value)) return `it does not match ${pattern}`;
  return sizeFault(schema, 'Length', value);
}

function arrayFault(schema: JsonObject, value: unknown[]): string | undefined {
  const hasTwins = schema.uniqueItems === true && new Set(value.map(canonicalJson)).size < value.length;
  return hasTwins ? 'its items must be unique' : sizeFault(schema, 'Items', value);
}

function sizeFault(schema: JsonObject, of: string, value: string | object): string | undefined {
  const [least, most] = [limit(schema[`min${of}`]), limit(schema[`max${of}`])];
  if (!(least >= 0 || most >= 0)) return undefined;
  // A length counts code points.
  const size = (typeof value === 'string' ? value.replace(/[\u{10000}-\u{10ffff}]/gu, ' ') : Object.keys(value)).length;
  if (size < least) return `it is under its min${of} of ${least}`;
  return size > most ? `it is over its max${of} of ${most}` : undefined;
}

/** NaN, which no value breaks, stands in for a limit that is not there. */
export function limit(given: unknown): number {
  return typeof given === 'number' ? given : NaN;
}

function isSame(one: unknown, other: unknown): boolean {
  return one === other || (isContainer(one) && isContainer(other) && canonicalJson(one) === canonicalJson(other));
}
