import { eachSubschema, pointerOf } from '../protocol/subschemas.js';
import type { JsonSchema } from '../protocol/types/index.js';
import { fieldsOf, isObject, itemsOf, valueAt } from '../support/objects.js';

/** Each type of JSON Schema, with what servers write in its place. */
const SPELLINGS = {
  string: ['str', 'text'],
  integer: ['int', 'int32', 'int64', 'long'],
  number: ['float', 'double', 'decimal'],
  boolean: ['bool'],
  object: ['dict', 'map'],
  array: ['list', 'tuple'],
  null: ['none'],
};
const TYPES = new Map(
  Object.entries(SPELLINGS).flatMap(([type, others]) => [type, ...others].map((word) => [word, type] as const)),
);

/** The types that a schema names, or `undefined` if it names none or one that is unknown. */
export function typesOf({ type }: JsonSchema): string[] | undefined {
  if (type == null) return undefined;
  const types = [type]
    .flat()
    .map((word) => (typeof word === 'string' || word === null) && TYPES.get(String(word).toLowerCase()));
  return types.length > 0 && types.every((each) => typeof each === 'string') ? [...new Set(types)] : undefined;
}

/** Finds the subschema that a `$ref` points at, if `root` has it. */
export type Resolver = (ref: unknown) => JsonSchema | undefined;

export function resolverFor(root: JsonSchema): Resolver {
  let anchors: Map<unknown, JsonSchema> | undefined;
  return (ref) => {
    if (typeof ref !== 'string') return undefined;
    const pointer = pointerOf(ref);
    if (!pointer) anchors ??= anchorsIn(root);
    const node = pointer ? valueAt(root, pointer) : anchors?.get(ref);
    return isObject(node) ? node : undefined;
  };
}

function anchorsIn(root: JsonSchema): Map<unknown, JsonSchema> {
  const anchors = new Map<unknown, JsonSchema>();
  // The loop also reaches the schemas that it adds.
  const schemas = new Set([root]);
  for (const schema of schemas) {
    for (const name of [schema.$id, typeof schema.$anchor === 'string' && `#${schema.$anchor}`]) {
      if (!anchors.has(name)) anchors.set(name, schema);
    }
    eachSubschema(schema, (subschema) => schemas.add(subschema));
  }
  return anchors;
}

export function schemasIn(list: unknown): JsonSchema[] {
  return itemsOf(list).filter(isObject);
}

export function propertiesOf(schema: JsonSchema): JsonSchema {
  return fieldsOf(schema.properties);
}

export function requiredOf(schema: JsonSchema): string[] {
  return itemsOf(schema.required).filter((name) => typeof name === 'string');
}
