import type { JsonSchema } from '../protocol/types/index.js';
import { isObject, remembered } from '../support/objects.js';
import { propertiesOf, requiredOf, schemasIn, typesOf, type Resolver } from './schema-parts.js';

const DEEPEST = 32;
/** A merge copies what it merges, so schemas that share parts could double at each level. */
const MOST_COPIES = 16;

/** One plain object schema that admits all that the `$ref`, `allOf`, `anyOf` and `oneOf` of `root` admit. */
export function flatten(root: JsonSchema, resolve: Resolver): JsonSchema {
  const done = new Map<JsonSchema, JsonSchema>();
  let allowance = MOST_COPIES * JSON.stringify(root).length;

  function merge(schema: JsonSchema, depth: number): JsonSchema {
    const { $ref, allOf, anyOf, oneOf } = schema;
    const own = ownPart(schema);
    if (!$ref && !allOf && !anyOf && !oneOf) return own;
    const known = done.get(schema);
    if (known) return known;
    // What a reference back to this schema gets.
    done.set(schema, own);

    const mergeAll = (list: unknown) => schemasIn(list).flatMap((part) => affordable(part, depth + 1));
    const unions = [anyOf, oneOf].map((list) => mergeAll(list).filter(admitsObjects)).filter(({ length }) => length);
    const flat = intersect(own, [...mergeAll([resolve($ref)]), ...mergeAll(allOf), ...unions.map(unite)]);
    done.set(schema, flat);
    return flat;
  }

  function affordable(schema: JsonSchema, depth: number): JsonSchema[] {
    if (depth > DEEPEST) allowance = -1;
    if (allowance < 0) return [];
    const flat = merge(schema, depth);
    allowance -= JSON.stringify(flat).length;
    return allowance < 0 ? [] : [flat];
  }

  const flat = merge(root, 0);
  return allowance < 0 ? gather(root, resolve) : flat;
}

/** For a schema that is too costly to merge: each parameter that it mentions, and only what the root requires. */
function gather(root: JsonSchema, resolve: Resolver): JsonSchema {
  // The loop also reaches the parts that it adds.
  const parts = new Set([root]);
  for (const { $ref, allOf, anyOf, oneOf } of parts) {
    for (const part of [[resolve($ref)], allOf, anyOf, oneOf].flatMap(schemasIn)) parts.add(part);
  }
  return { ...ownPart(root), properties: mergeProperties([...parts], 'anyOf') };
}

function ownPart({ $ref, allOf, anyOf, oneOf, $defs, definitions, ...own }: JsonSchema): JsonSchema {
  return own;
}

function admitsObjects(schema: JsonSchema): boolean {
  return typesOf(schema)?.includes('object') ?? true;
}

function intersect(own: JsonSchema, others: JsonSchema[]): JsonSchema {
  const parts = [own, ...others];
  const descriptions = parts.map((part) => part.description).filter((text) => text && typeof text === 'string');
  const description = [...new Set(descriptions)].join(' ');
  return {
    ...Object.fromEntries(others.flatMap(Object.entries)),
    ...own,
    ...(description && { description }),
    properties: mergeProperties(parts, 'allOf'),
    required: [...new Set(parts.flatMap(requiredOf))],
  };
}

function unite(branches: JsonSchema[]): JsonSchema {
  if (branches.length === 1) return branches[0] as JsonSchema;
  const needs = branches.map((branch) => new Set(requiredOf(branch)));
  const required = [...(needs[0] ?? [])].filter((name) => needs.every((names) => names.has(name)));
  const differ = needs.some((names) => names.size > required.length);
  return {
    properties: mergeProperties(branches, 'anyOf'),
    required,
    // The merged schema cannot say which arguments go together, so the model is told in words.
    ...(differ && { description: `Give at least one of these sets: ${branches.map(describeBranch).join(' or ')}.` }),
  };
}

function describeBranch(branch: JsonSchema): string {
  const names = requiredOf(branch).map((name) => {
    const property = propertiesOf(branch)[name];
    return isObject(property) && 'const' in property ? `${name}=${JSON.stringify(property.const)}` : name;
  });
  return `(${names.join(', ')})`;
}

function mergeProperties(parts: JsonSchema[], keyword: 'allOf' | 'anyOf'): JsonSchema {
  const variants = new Map<string, Map<string, unknown>>();
  for (const [name, property] of parts.flatMap((part) => Object.entries(propertiesOf(part)))) {
    remembered(variants, name, () => new Map()).set(JSON.stringify(property), property);
  }
  return Object.fromEntries(
    [...variants].map(([name, forms]) => {
      const distinct = [...forms.values()];
      return [name, distinct.length === 1 ? distinct[0] : { [keyword]: distinct }];
    }),
  );
}
