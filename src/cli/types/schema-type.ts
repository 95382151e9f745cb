import type { JsonSchema } from '../../index.js';
import { propertiesOf, requiredOf, resolverFor, typesOf } from '../../providers/schema-parts.js';
import { isObject, itemsOf } from '../../support/objects.js';
import type { Aliases } from './aliases.js';
import { breadthsIn } from './breadth.js';
import { comment, literal, propertyName } from './source-text.js';
import { ANY_OBJECT, block, intersection, listOf, operand, plain, union, UNKNOWN, type Type } from './type-text.js';

/** What lies beyond one of these is `unknown`. `schemas` counts for one input or output schema with its aliases. */
const LIMITS = { depth: 24, schemas: 5000, unionMembers: 2000 };

/** The TypeScript type of a JSON Schema. What a type cannot say, such as a pattern or `not`, is left to the server. */
export function schemaType(root: JsonSchema, owner: string, aliases: Aliases): string {
  const nameOf = aliases.namer(root, owner);
  const resolve = resolverFor(root);
  const breadthOf = breadthsIn(resolve);
  let budget = LIMITS.schemas;

  function typeOf(schema: unknown, depth: number): Type {
    if (schema === false) return plain('never');
    if (!isObject(schema) || depth > LIMITS.depth || budget-- <= 0) return UNKNOWN;
    if (breadthOf(schema) > LIMITS.unionMembers) return UNKNOWN;
    const each = (list: unknown) => itemsOf(list).map((part) => typeOf(part, depth + 1));
    const anyOf = (list: unknown) => (Array.isArray(list) && list.length > 0 ? union(each(list)) : UNKNOWN);
    const parts = [ownType(schema, depth), aliasFor(schema.$ref), anyOf(schema.anyOf), anyOf(schema.oneOf)];
    const type = intersection([...parts, ...each(schema.allOf)]);
    return schema.nullable === true ? union([type, plain('null')]) : type;
  }

  function ownType(schema: JsonSchema, depth: number): Type {
    const values = 'const' in schema ? [schema.const] : schema.enum;
    if (Array.isArray(values)) return union(values.map(typeOfValue));
    const names = typesOf(schema) ?? [impliedType(schema)];
    return union(
      names.map((name) => {
        if (name === 'object') return objectType(schema, depth + 1);
        if (name === 'array') return arrayType(schema, depth + 1);
        return plain(name === 'integer' ? 'number' : name);
      }),
    );
  }

  function aliasFor(ref: unknown): Type {
    const target = resolve(ref);
    if (!target) return UNKNOWN;
    return plain(nameOf(String(ref), (name) => `${commentOn(target)}export type ${name} = ${typeOf(target, 0).text};`));
  }

  /** An object that lists properties gets no others unless it says so. The compiler can then tell a mistyped one. */
  function objectType(schema: JsonSchema, depth: number): Type {
    const required = new Set(requiredOf(schema));
    const properties = new Map(Object.entries(propertiesOf(schema)));
    for (const name of required) if (!properties.has(name)) properties.set(name, true);
    if (properties.size > budget) return ANY_OBJECT;
    const members = [...properties].map(
      ([name, property]) =>
        `${commentOn(property)}${propertyName(name)}${required.has(name) ? '' : '?'}: ${typeOf(property, depth).text};`,
    );
    const { additionalProperties: others, patternProperties: patterns } = schema;
    // An index signature has to admit the listed properties too.
    if (members.length > 0) return plain(block(others || patterns ? [...members, '[key: string]: unknown;'] : members));
    return patterns ? ANY_OBJECT : plain(block([`[key: string]: ${typeOf(others, depth).text};`]));
  }

  function arrayType(schema: JsonSchema, depth: number): Type {
    const { items, prefixItems, additionalItems, minItems, maxItems } = schema;
    const [first, rest] = Array.isArray(items) ? [items, additionalItems] : [prefixItems, items];
    const others = typeOf(rest, depth);
    if (!Array.isArray(first) || first.length === 0) return listOf(others);
    if (first.length > LIMITS.unionMembers) return listOf(UNKNOWN);
    const leading = first.map((item) => typeOf(item, depth));
    // The compiler refuses an alias that comes back to itself through a list inside a tuple.
    const mayBeCircular =
      [...leading, others].some(({ text }) => text.includes('[')) && JSON.stringify(schema).includes('"$ref"');
    if (mayBeCircular) return listOf(union([...leading, others]));
    const needed = typeof minItems === 'number' ? minItems : 0;
    const elements = leading.map((type, at) => operand(type) + (at < needed ? '' : '?'));
    const isClosed = rest === false || (typeof maxItems === 'number' && maxItems <= first.length);
    return plain(`[${[...elements, ...(isClosed ? [] : [`...${listOf(others).text}`])].join(', ')}]`);
  }

  return typeOf(root, 0).text;
}

function impliedType(schema: JsonSchema): string {
  if (schema.properties || schema.additionalProperties || Array.isArray(schema.required)) return 'object';
  return schema.items || schema.prefixItems ? 'array' : 'unknown';
}

function typeOfValue(value: unknown): Type {
  if (typeof value === 'string') return plain(literal(value));
  if (typeof value === 'number') return plain(Number.isFinite(value) ? String(value) : 'number');
  if (typeof value === 'boolean' || value === null) return plain(String(value));
  return Array.isArray(value) ? listOf(UNKNOWN) : ANY_OBJECT;
}

function commentOn(schema: unknown): string {
  if (!isObject(schema)) return '';
  const fallback = schema.default === undefined ? undefined : `Default: ${JSON.stringify(schema.default)}`;
  return comment([schema.description, fallback].filter((text) => typeof text === 'string').join('\n'));
}
