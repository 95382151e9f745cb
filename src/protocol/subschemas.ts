// The one walk of a JSON Schema. Only these keywords hold schemas: any other holds data, whatever it looks like.
import { attempt, isObject, itemsOf, mapValues, type JsonObject } from '../support/objects.js';

const HOLDS_SCHEMAS = new Set([
  ...['allOf', 'anyOf', 'oneOf', 'not', 'if', 'then', 'else'],
  ...['items', 'prefixItems', 'additionalItems', 'unevaluatedItems', 'contains'],
  ...['additionalProperties', 'unevaluatedProperties', 'propertyNames', 'contentSchema'],
]);
const HOLDS_NAMED_SCHEMAS = new Set([
  ...['properties', 'patternProperties', 'dependentSchemas', 'dependencies'],
  ...['$defs', 'definitions'],
]);

/** `property` is given for the schemas in `properties`. */
type Visitor<Result> = (subschema: JsonObject, property?: string) => Result;

/** A copy with `change` applied to each direct subschema. */
export function mapSubschemas(schema: JsonObject, change: Visitor<JsonObject>): JsonObject {
  const one = (value: unknown, property?: string) => (isObject(value) ? change(value, property) : value);
  return mapValues(schema, (value, keyword) => {
    if (HOLDS_SCHEMAS.has(keyword)) return Array.isArray(value) ? value.map((each) => one(each)) : one(value);
    if (!HOLDS_NAMED_SCHEMAS.has(keyword) || !isObject(value)) return value;
    return mapValues(value, (each, name) => one(each, keyword === 'properties' ? name : undefined));
  });
}

export function eachSubschema(schema: JsonObject, visit: Visitor<void>): void {
  mapSubschemas(schema, (subschema, property) => {
    visit(subschema, property);
    return subschema;
  });
}

/** The steps of a `$ref` that is a pointer into its own schema. */
export function pointerOf(ref: string): string[] | undefined {
  if (ref !== '#' && !ref.startsWith('#/')) return undefined;
  const steps = attempt(() => decodeURIComponent(ref).split('/').slice(1));
  return steps?.map((step) => step.replaceAll('~1', '/').replaceAll('~0', '~'));
}

/** The schema of an array's item, in the form of any draft. */
export function itemSchema({ prefixItems, items, additionalItems }: JsonObject, index: number): unknown {
  return Array.isArray(items) ? (items[index] ?? additionalItems) : (itemsOf(prefixItems)[index] ?? items);
}

/** By JSON Schema's name for it. An integer is a `number`. */
export function jsonTypeOf(value: unknown): string {
  if (value === null) return 'null';
  return Array.isArray(value) ? 'array' : typeof value;
}
