import type { JsonSchema } from '../protocol/types/index.js';
import { isObject } from '../support/objects.js';

const HOLDS_SCHEMAS = new Set([
  ...['allOf', 'anyOf', 'oneOf', 'not', 'if', 'then', 'else'],
  ...['items', 'prefixItems', 'additionalItems', 'unevaluatedItems', 'contains'],
  ...['additionalProperties', 'unevaluatedProperties', 'propertyNames', 'contentSchema'],
]);
const HOLDS_NAMED_SCHEMAS = new Set([
  ...['properties', 'patternProperties', 'dependentSchemas', 'dependencies'],
  ...['$defs', 'definitions'],
]);

export function mapValues(object: JsonSchema, change: (value: unknown, key: string) => unknown): JsonSchema {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value, key)]));
}

/** A copy with `change` applied to each direct subschema. Data, such as `default` or `enum`, is not taken for one. */
export function mapSubschemas(schema: JsonSchema, change: (subschema: JsonSchema) => JsonSchema): JsonSchema {
  const one = (value: unknown) => (isObject(value) ? change(value) : value);
  return mapValues(schema, (value, keyword) => {
    if (HOLDS_SCHEMAS.has(keyword)) return Array.isArray(value) ? value.map(one) : one(value);
    return HOLDS_NAMED_SCHEMAS.has(keyword) && isObject(value) ? mapValues(value, one) : value;
  });
}

/** The steps of a `$ref` that is a pointer into its own schema. */
export function pointerOf(ref: string): string[] | undefined {
  if (ref !== '#' && !ref.startsWith('#/')) return undefined;
  try {
    const steps = decodeURIComponent(ref).split('/').slice(1);
    return steps.map((step) => step.replaceAll('~1', '/').replaceAll('~0', '~'));
  } catch {
    return undefined;
  }
}

/** The subschema that a `$ref` points at, if `root` has it. */
export function resolveRef(root: JsonSchema, ref: string): JsonSchema | undefined {
  const pointer = pointerOf(ref);
  if (!pointer) return findAnchor(root, ref);
  let node: unknown = root;
  for (const step of pointer) {
    node = typeof node === 'object' && node && Object.hasOwn(node, step) ? (node as JsonSchema)[step] : undefined;
  }
  return isObject(node) ? node : undefined;
}

function findAnchor(schema: JsonSchema, ref: string): JsonSchema | undefined {
  if (schema.$id === ref || (typeof schema.$anchor === 'string' && `#${schema.$anchor}` === ref)) return schema;
  let found: JsonSchema | undefined;
  mapSubschemas(schema, (subschema) => (found ??= findAnchor(subschema, ref)) ?? subschema);
  return found;
}

export function schemasIn(list: unknown): JsonSchema[] {
  return Array.isArray(list) ? list.filter(isObject) : [];
}

export function propertiesOf(schema: JsonSchema): JsonSchema {
  return isObject(schema.properties) ? schema.properties : {};
}

export function requiredOf(schema: JsonSchema): string[] {
  return Array.isArray(schema.required) ? schema.required.filter((name) => typeof name === 'string') : [];
}
