import { eachSubschema, jsonTypeOf, pointerOf } from '../protocol/subschemas.js';
import type { JsonSchema } from '../protocol/types.js';
import { fieldsOf, isContainer, isObject, itemsOf, valueAt } from '../support/objects.js';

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
  const types = (Array.isArray(type) ? type : [type]).map(
    (word) => (typeof word === 'string' || word === null) && TYPES.get(String(word).toLowerCase()),
  );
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

// What a schema says of a value's type, through its references and unions. In doubt, it admits the value.

/** One way to satisfy a schema: all of these hold, apart from their own references and unions. */
export type Form = JsonSchema[];

export const ANYTHING: Form[] = [[]];
const MOST_FORMS = 256;
const MOST_PARTS = 32;

export class SchemaForms {
  private readonly known = new Map<JsonSchema, Form[]>();
  private readonly resolve: Resolver;

  constructor(root: JsonSchema) {
    this.resolve = resolverFor(root);
  }

  /** The ways to satisfy all of these schemas. */
  ofAll(schemas: unknown[], depth = 0): Form[] {
    return schemas.map((schema) => this.of(schema, depth)).reduce(both, ANYTHING);
  }

  private of(schema: unknown, depth: number): Form[] {
    if (schema === false || isNever(schema)) return [];
    if (!isObject(schema) || depth > MOST_PARTS) return ANYTHING;
    const known = this.known.get(schema);
    if (known) return known;
    // What a reference back to this schema gets.
    this.known.set(schema, ANYTHING);

    const { $ref, allOf, anyOf, oneOf, nullable } = schema;
    const parts = this.ofAll([this.resolve($ref), ...itemsOf(allOf)], depth + 1);
    const unions = [anyOf, oneOf]
      .map(itemsOf)
      .map((list) => (list.length > 0 ? either(list.map((branch) => this.of(branch, depth + 1))) : ANYTHING));
    const stated = [parts, ...unions].reduce(both, [[schema]]);
    // OpenAPI's way to admit null.
    const forms = nullable === true ? [...stated, [{ type: 'null' }]] : stated;
    this.known.set(schema, forms);
    return forms;
  }
}

/** zod 3 writes an optional value as a union with `{ not: {} }`. */
function isNever(schema: unknown): boolean {
  return isObject(schema) && isObject(schema.not) && Object.keys(schema.not).length === 0;
}

export function either(choices: Form[][]): Form[] {
  if (choices.length === 1) return choices[0] as Form[];
  const count = choices.reduce((sum, { length }) => sum + length, 0);
  return count > MOST_FORMS ? ANYTHING : choices.flat();
}

function both(some: Form[], others: Form[]): Form[] {
  if (some === ANYTHING) return others;
  if (others === ANYTHING || some.length * others.length > MOST_FORMS) return some;
  return some.flatMap((one) => others.map((other) => [...new Set([...one, ...other])].slice(0, MOST_PARTS)));
}

/** It goes by `type`, `enum` and `const`, and does not look into an object or array. */
export function admits(form: Form, value: unknown): boolean {
  return form.every((schema) => {
    const listed = 'const' in schema ? [schema.const] : schema.enum;
    if (Array.isArray(listed) && !listed.some((each) => isAlike(each, value))) return false;
    return typesOf(schema)?.some((type) => hasType(value, type)) ?? true;
  });
}

function isAlike(one: unknown, other: unknown): boolean {
  return one === other || (isContainer(one) && jsonTypeOf(one) === jsonTypeOf(other));
}

function hasType(value: unknown, type: string): boolean {
  if (type === 'integer') return Number.isInteger(value);
  if (type === 'number') return Number.isFinite(value);
  return type === jsonTypeOf(value);
}
