import { eachSubschema, pointerOf, valueAtPointer } from '../protocol/subschemas.js';
import type { JsonSchema } from '../protocol/types/index.js';
import { isObject } from '../support/objects.js';

/** The subschema that a `$ref` points at, if `root` has it. */
export function resolveRef(root: JsonSchema, ref: string): JsonSchema | undefined {
  const pointer = pointerOf(ref);
  if (!pointer) return findAnchor(root, ref);
  const node = valueAtPointer(root, pointer);
  return isObject(node) ? node : undefined;
}

function findAnchor(schema: JsonSchema, ref: string): JsonSchema | undefined {
  if (schema.$id === ref || (typeof schema.$anchor === 'string' && `#${schema.$anchor}` === ref)) return schema;
  let found: JsonSchema | undefined;
  eachSubschema(schema, (subschema) => {
    found ??= findAnchor(subschema, ref);
  });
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
