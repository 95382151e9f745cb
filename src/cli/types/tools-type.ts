import type { JsonSchema, Tool } from '../../index.js';
import {
  propertiesOf,
  requiredOf,
  resolverFor,
  schemasIn,
  typesOf,
  type Resolver,
} from '../../providers/schema-parts.js';
import { isContainer, isObject, itemsOf, remembered } from '../../support/objects.js';
import {
  ANY_OBJECT,
  block,
  comment,
  intersection,
  listOf,
  literal,
  operand,
  propertyName,
  sourceOf,
  typeName,
  union,
  UNKNOWN,
  type Type,
} from './source-text.js';

const HEADER = '// Written by `rx-mcp types`. Use it as in `new McpHub<Tools>(…)` or `new McpAsyncClient<Tools>(…)`.';

/** What lies beyond one of these is `unknown`. `schemas` counts for one input or output schema with its aliases. */
const LIMITS = { depth: 24, references: 32, schemas: 5000, unionMembers: 2000 };

/** A TypeScript module that exports the type `Tools`. */
export function toolsType(tools: Tool[]): string {
  const aliases = new Aliases();
  const members = tools.map(
    (tool) => `${comment(tool.description ?? tool.title)}${propertyName(tool.name)}: ${typeOfTool(tool, aliases)};`,
  );
  return [HEADER, `export type Tools = ${block(members)};`, ...aliases.declarations()].join('\n\n');
}

/** One tool's part of it, for a person to read. */
export function describeTool(tool: Tool): string {
  const aliases = new Aliases();
  return [typeOfTool(tool, aliases), ...aliases.declarations()].join('\n\n');
}

function typeOfTool({ name, inputSchema, outputSchema }: Tool, aliases: Aliases): string {
  const members = [
    `arguments: ${schemaType({ type: 'object', ...(inputSchema as JsonSchema) }, `${name} arguments`, aliases)};`,
  ];
  if (outputSchema) members.push(`structuredContent: ${schemaType(outputSchema, `${name} result`, aliases)};`);
  return block(members);
}

/** The TypeScript type of a JSON Schema. What a type cannot say, such as a pattern or `not`, is left to the server. */
function schemaType(root: JsonSchema, owner: string, aliases: Aliases): string {
  const nameOf = aliases.namer(root, owner);
  const resolve = resolverFor(root);
  const breadthOf = breadthsIn(resolve);
  let budget = LIMITS.schemas;

  function typeOf(schema: unknown, depth: number): Type {
    if (schema === false) return [];
    if (!isObject(schema) || depth > LIMITS.depth || budget-- <= 0) return UNKNOWN;
    if (breadthOf(schema) > LIMITS.unionMembers) return UNKNOWN;
    const each = (list: unknown) => itemsOf(list).map((part) => typeOf(part, depth + 1));
    const anyOf = (list: unknown) => (Array.isArray(list) && list.length > 0 ? union(each(list)) : UNKNOWN);
    const parts = [ownType(schema, depth), aliasFor(schema.$ref), anyOf(schema.anyOf), anyOf(schema.oneOf)];
    const type = intersection([...parts, ...each(schema.allOf)]);
    return schema.nullable === true ? union([type, ['null']]) : type;
  }

  function ownType(schema: JsonSchema, depth: number): Type {
    const values = 'const' in schema ? [schema.const] : schema.enum;
    if (Array.isArray(values)) return union(values.map(typeOfValue));
    const names = typesOf(schema) ?? [impliedType(schema)];
    return union(
      names.map((name) => {
        if (name === 'object') return objectType(schema, depth + 1);
        if (name === 'array') return arrayType(schema, depth + 1);
        return [name === 'integer' ? 'number' : name];
      }),
    );
  }

  function aliasFor(ref: unknown): Type {
    const target = resolve(ref);
    if (!target) return UNKNOWN;
    return [nameOf(String(ref), (name) => `${commentOn(target)}export type ${name} = ${sourceOf(typeOf(target, 0))};`)];
  }

  /** An object that lists properties gets no others unless it says so. The compiler can then tell a mistyped one. */
  function objectType(schema: JsonSchema, depth: number): Type {
    const required = new Set(requiredOf(schema));
    const properties = new Map(Object.entries(propertiesOf(schema)));
    for (const name of required) if (!properties.has(name)) properties.set(name, true);
    if (properties.size > budget) return ANY_OBJECT;
    const members = [...properties].map(
      ([name, property]) =>
        `${commentOn(property)}${propertyName(name)}${required.has(name) ? '' : '?'}: ${sourceOf(typeOf(property, depth))};`,
    );
    const { additionalProperties: others, patternProperties: patterns } = schema;
    // An index signature has to admit the listed properties too.
    if (members.length > 0) return [block(others || patterns ? [...members, '[key: string]: unknown;'] : members)];
    return patterns ? ANY_OBJECT : [block([`[key: string]: ${sourceOf(typeOf(others, depth))};`])];
  }

  function arrayType(schema: JsonSchema, depth: number): Type {
    const { items, prefixItems, additionalItems, minItems, maxItems } = schema;
    const [first, rest] = Array.isArray(items) ? [items, additionalItems] : [prefixItems, items];
    const others = typeOf(rest, depth);
    if (!Array.isArray(first) || first.length === 0) return listOf(others);
    if (first.length > LIMITS.unionMembers) return listOf(UNKNOWN);
    const leading = first.map((item) => typeOf(item, depth));
    // The compiler refuses an alias that comes back to itself through a list inside a tuple.
    const mayBeCircular = [leading, others].join().includes('[') && JSON.stringify(schema).includes('"$ref"');
    if (mayBeCircular) return listOf(union([...leading, others]));
    const needed = typeof minItems === 'number' ? minItems : 0;
    const elements = leading.map((type, at) => operand(type) + (at < needed ? '' : '?'));
    const isClosed = rest === false || (typeof maxItems === 'number' && maxItems <= first.length);
    return [`[${[...elements, ...(isClosed ? [] : [`...${sourceOf(listOf(others))}`])].join(', ')}]`];
  }

  return sourceOf(typeOf(root, 0));
}

function impliedType(schema: JsonSchema): string {
  if (schema.properties || schema.additionalProperties || Array.isArray(schema.required)) return 'object';
  return schema.items || schema.prefixItems ? 'array' : 'unknown';
}

function typeOfValue(value: unknown): Type {
  if (typeof value === 'string') return [literal(value)];
  if (value === Infinity || value === -Infinity) return ['number'];
  if (!isContainer(value)) return [String(value)];
  return Array.isArray(value) ? listOf(UNKNOWN) : ANY_OBJECT;
}

function commentOn(schema: unknown): string {
  if (!isObject(schema)) return '';
  const fallback = schema.default === undefined ? undefined : `Default: ${JSON.stringify(schema.default)}`;
  return comment([schema.description, fallback].filter((text) => typeof text === 'string').join('\n'));
}

/**
 * Estimates how many members a schema's union has once the compiler has multiplied out its intersections. It is infinite
 * for a schema that leads back to itself through no object or array, which the compiler refuses as circular.
 */
function breadthsIn(resolve: Resolver): (schema: JsonSchema) => number {
  const known = new Map<JsonSchema, number>();

  function breadthOf(schema: JsonSchema, depth: number): number {
    const earlier = known.get(schema);
    if (earlier !== undefined || depth > LIMITS.references) return earlier ?? Infinity;
    known.set(schema, Infinity);
    const each = (list: unknown) => schemasIn(list).map((part) => breadthOf(part, depth + 1));
    const union = (list: unknown) => [list].flat().length + each(list).reduce((sum, part) => sum + part - 1, 0);
    // One more, since to the compiler `boolean` is two members.
    const own = [schema.enum ?? schema.type].flat().length + (typesOf(schema)?.includes('boolean') ? 1 : 0);
    const factors = [
      own,
      union(schema.anyOf),
      union(schema.oneOf),
      ...each(schema.allOf),
      ...each([resolve(schema.$ref)]),
    ];
    const breadth = factors.reduce(
      (product, factor) => product * Math.max(1, factor),
      schema.nullable === true ? 2 : 1,
    );
    known.set(schema, breadth);
    return breadth;
  }

  return (schema) => breadthOf(schema, 0);
}

const DEFINITION = /^#\/(\$defs|definitions)\/[^/]+$/;
const LEAVES_DEFINITIONS = /"\$ref":"(?!#\/(\$defs|definitions)\/)/;

/** The named types that the `$ref`s of all schemas have become. */
class Aliases {
  /** By the JSON that gives a `$ref` its meaning, the name of each. */
  readonly #byContext = new Map<string, Map<string, string>>();
  readonly #uses = new Map<string, number>([['Tools', 1]]);
  readonly #undeclared: (() => string)[] = [];

  /**
   * Gives the function that names the `$ref`s of one schema. Servers often repeat their definitions in every tool, and
   * such tools share their aliases. `owner` goes into the names of what is no definition.
   */
  namer(root: JsonSchema, owner: string): (ref: string, declare: (name: string) => string) => string {
    const definitions = JSON.stringify([root.$defs, root.definitions]);
    const namesIn = (context: string) => remembered(this.#byContext, context, () => new Map());
    const ofRoot = namesIn(JSON.stringify(root));
    const ofDefinitions = LEAVES_DEFINITIONS.test(definitions) ? ofRoot : namesIn(definitions);
    return (ref, declare) => {
      const isDefinition = DEFINITION.test(ref);
      return remembered(isDefinition ? ofDefinitions : ofRoot, ref, () => {
        const stem = typeName(`${isDefinition ? '' : owner} ${ref.split('/').at(-1)}`);
        const use = (this.#uses.get(stem) ?? 0) + 1;
        // No stem has an underscore.
        const name = use === 1 ? stem : `${stem}_${use}`;
        this.#uses.set(stem, use);
        this.#undeclared.push(() => declare(name));
        return name;
      });
    };
  }

  /** They are written last, one after the other, so that a long chain of references takes no deep stack. */
  declarations(): string[] {
    // The list grows meanwhile, since a declaration may name more.
    return Array.from(this.#undeclared, (declare) => declare());
  }
}
