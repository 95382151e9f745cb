import { FLAG, TEXT } from '../protocol/check-options.js';
import { LIMITS } from '../protocol/limits.js';
import { eachSubschema, mapSubschemas, pointerOf } from '../protocol/subschemas.js';
import type { JsonSchema } from '../protocol/types.js';
import {
  attempt,
  fieldsOf,
  filterFields,
  isObject,
  itemsOf,
  mapStrings,
  mapValues,
  remembered,
} from '../support/objects.js';
import {
  propertiesOf,
  requiredOf,
  resolverFor,
  SchemaForms,
  schemasIn,
  typesOf,
  type Form,
  type Resolver,
} from './schema-parts.js';

export type ObjectSchema = { type: 'object'; properties: JsonSchema; required?: string[]; [keyword: string]: unknown };

const REFUSED_AT_ROOT = ['enum', 'const', 'not', 'if', 'then', 'else'];
/** References may point into one another's targets, so that each definition repeats the next. */
const MOST_GROWTH = 8;
const LONGEST_CHAIN = 32;
const MOST_EXPANDED = 10_000;
const DEEPEST_EXPANDED = 128;
const PREFIX = '#/$defs/';

/**
 * A copy of a tool's input schema that providers accept: an object at the root, no union there, and only the
 * definitions in use. Arguments that the original admits stay valid; the server still checks them against its own.
 * With `levels`, only so many references are followed, each leading further from the root.
 */
export function repairSchema(original: unknown, levels = Infinity): ObjectSchema {
  const root = wellFormedCopy(fieldsOf(original));
  const resolve = resolverFor(root);
  const reached = new Map<JsonSchema, { name: string; level: number }>();
  const nameFor = freeNames();
  let allowance: number | undefined;

  /** A place that loses its reference admits anything. */
  function repair({ $ref, $defs, definitions, ...rest }: JsonSchema, level: number): JsonSchema {
    const repaired = mend(mapSubschemas(rest, (subschema) => repair(subschema, level)));
    const target = resolve($ref);
    if (!target || level === levels) return repaired;
    allowance ??= MOST_GROWTH * JSON.stringify(root).length;
    if (!reached.has(target) && allowance >= 0 && endsSoon(target, resolve)) {
      allowance -= JSON.stringify(target).length;
      reached.set(target, { name: nameFor($ref as string), level: level + 1 });
    }
    const definition = reached.get(target);
    const isKept = definition && (levels === Infinity || definition.level > level);
    return isKept ? { $ref: PREFIX + definition.name, ...repaired } : repaired;
  }

  const flat = filterFields(flatten(root, resolve), (_value, keyword) => !REFUSED_AT_ROOT.includes(keyword));
  const top = repair(flat, 0);
  const definitions: [string, JsonSchema][] = [];
  // The loop also reaches the definitions that these add.
  for (const [target, { name, level }] of reached) definitions.push([name, repair(target, level)]);
  return {
    ...top,
    type: 'object',
    properties: propertiesOf(top),
    ...(definitions.length > 0 && { $defs: Object.fromEntries(definitions) }),
  };
}

/**
 * Like `repairSchema`, with only as many levels of references as can be written out. For Gemini, frameworks replace
 * each `$ref` by a copy of its target, and a few that share targets then make megabytes.
 */
export function repairForExpansion(original: unknown): ObjectSchema {
  for (const levels of [Infinity, 8, 4, 2, 1]) {
    const schema = repairSchema(original, levels);
    if (!schema.$defs || expandsLittle(schema)) return schema;
  }
  return repairSchema(original, 0);
}

function expandsLittle({ $defs, ...top }: ObjectSchema): boolean {
  const entered = new Set<JsonSchema>();
  let room = MOST_EXPANDED;
  function expand(schema: JsonSchema, depth: number): void {
    room = depth > DEEPEST_EXPANDED ? -1 : room - 1;
    if (room < 0) return;
    eachSubschema(schema, (subschema) => expand(subschema, depth + 1));
    if (!schema.$ref) return;
    const target = fieldsOf($defs)[String(schema.$ref).slice(PREFIX.length)] as JsonSchema;
    // No framework follows a circle twice.
    if (entered.has(target)) return;
    entered.add(target);
    expand(target, depth + 1);
    entered.delete(target);
  }
  expand(top, 0);
  return room >= 0;
}

/** Whoever expands a circle or a long chain of bare references runs out of stack. */
function endsSoon(start: JsonSchema, resolve: Resolver): boolean {
  let link: JsonSchema | undefined = start;
  for (let count = 0; link && count < LONGEST_CHAIN; count++) link = resolve(link.$ref);
  return !link;
}

/** Names each definition after the last step of its reference, with a number from the second on. */
function freeNames(): (ref: string) => string {
  const taken = new Set<string>();
  return (ref) => {
    const wanted = (pointerOf(ref)?.at(-1) || 'root').replace(/[^\w.-]/g, '_');
    let name = wanted;
    for (let count = taken.size + 1; taken.has(name); count++) name = `${wanted}_${count}`;
    taken.add(name);
    return name;
  };
}

/** In characters. Branches that share a long list of names would each repeat it. */
const LONGEST_ADVICE = 4000;

/** One plain object schema that admits all that the `$ref`, `allOf`, `anyOf` and `oneOf` of `root` admit. */
function flatten(root: JsonSchema, resolve: Resolver): JsonSchema {
  // The loop also reaches the parts that it adds.
  const parts = new Set([root]);
  for (const { $ref, allOf, anyOf, oneOf } of parts) {
    for (const part of [[resolve($ref)], allOf, anyOf, oneOf].flatMap(schemasIn)) parts.add(part);
  }
  if (parts.size === 1) return ownPart(root);

  const admitsObjects = (part: JsonSchema) => part === root || (typesOf(part)?.includes('object') ?? true);
  const forms = new SchemaForms(root).ofAll([root]).filter((form) => form.every(admitsObjects));
  const [first = [root]] = forms;
  const always = first.filter((part) => forms.every((form) => form.includes(part)));
  const isOptional = (part: JsonSchema) => !always.includes(part);
  const union = {
    ...requiredOfAny(forms.map((form) => form.filter(isOptional))),
    properties: mergeProperties([...parts].filter(isOptional), 'anyOf'),
  };
  const all: JsonSchema[] = [...always, union];
  const descriptions = all.map((part) => part.description).filter((text) => text && typeof text === 'string');
  return {
    ...Object.fromEntries([...always, root].map(ownPart).flatMap(Object.entries)),
    description: [...new Set(descriptions)].join(' ') || undefined,
    properties: mergeProperties(all, 'allOf'),
    required: all.flatMap(requiredOf),
  };
}

function ownPart({ $ref, allOf, anyOf, oneOf, ...own }: JsonSchema): JsonSchema {
  return own;
}

/** The merged schema cannot say which arguments go together, so the model is told in words. */
function requiredOfAny(branches: Form[]): JsonSchema {
  const needs = branches.map((branch) => new Set(branch.flatMap(requiredOf)));
  const required = [...(needs[0] ?? [])].filter((name) => needs.every((names) => names.has(name)));
  if (needs.every((names) => names.size === required.length)) return { required };
  const description = `Give at least one of these sets: ${[...new Set(branches.map(describeBranch))].join(' or ')}.`;
  return description.length > LONGEST_ADVICE ? { required } : { required, description };
}

function describeBranch(branch: Form): string {
  const names = [...new Set(branch.flatMap(requiredOf))].map((name) => {
    const fixed = branch.map((part) => fieldsOf(propertiesOf(part)[name])).find((property) => 'const' in property);
    return fixed ? `${name}=${JSON.stringify(fixed.const)}` : name;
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

// Providers check a schema against JSON Schema's own, and refuse the whole request over one wrong keyword.

type Check = (value: unknown) => boolean;

/** What the providers' engines lack: Unicode classes and escapes, lookaround, named groups, back references, `[^]`. */
const UNPORTABLE = /\\[pPk1-9]|\\u\{|\(\?[=!<]|\[\^?\]/;

const isText = TEXT.holds;
const isNumber: Check = (value) => typeof value === 'number';
const isFlag = FLAG.holds;
const isCount: Check = (value) => Number.isInteger(value) && Number(value) >= 0;
const isSchema: Check = (value) => isObject(value) || isFlag(value);
const isList: Check = (value) => Array.isArray(value) && value.length > 0;
const listOf = (check: Check) => (value: unknown) => isList(value) && (value as unknown[]).every(check);
const recordOf = (check: Check) => (value: unknown) => isObject(value) && Object.values(value).every(check);

const KINDS: [Check, keywords: string[]][] = [
  [isText, ['title', 'description', 'format', '$comment', 'contentEncoding', 'contentMediaType']],
  [isNumber, ['minimum', 'maximum', 'exclusiveMinimum', 'exclusiveMaximum']],
  [(value) => isNumber(value) && Number(value) > 0, ['multipleOf']],
  [isCount, ['minLength', 'maxLength', 'minItems', 'maxItems', 'minProperties', 'maxProperties']],
  [isCount, ['minContains', 'maxContains']],
  [isFlag, ['uniqueItems', 'deprecated', 'readOnly', 'writeOnly', 'nullable']],
  [isSchema, ['items', 'contains', 'not', 'if', 'then', 'else', 'propertyNames', 'contentSchema']],
  [isSchema, ['additionalProperties', 'unevaluatedProperties', 'unevaluatedItems', 'additionalItems']],
  [recordOf((value) => isSchema(value) || listOf(isText)(value)), ['dependencies']],
  [listOf(isSchema), ['allOf', 'anyOf', 'oneOf', 'prefixItems']],
  [isList, ['enum', 'examples']],
  [isObject, ['properties']],
  [recordOf(isSchema), ['dependentSchemas', 'patternProperties']],
  [recordOf(listOf(isText)), ['dependentRequired']],
  [isPortablePattern, ['pattern']],
  [() => true, ['default', 'const']],
  // These serve references, which all point into one new `$defs` afterwards.
  [() => false, ['$schema', '$id', '$anchor', 'discriminator']],
  [() => false, ['$dynamicRef', '$dynamicAnchor', '$recursiveRef', '$recursiveAnchor']],
];
const CHECKS = new Map(KINDS.flatMap(([check, keywords]) => keywords.map((keyword) => [keyword, check] as const)));

/**
 * One schema's own keywords as providers accept them. What cannot be rewritten is dropped: the server still checks it.
 * It uses up `copy`.
 */
function mend(copy: JsonSchema): JsonSchema {
  // The tuples and exclusive bounds of drafts 4 to 7.
  if (Array.isArray(copy.items)) {
    copy.prefixItems ??= copy.items;
    copy.items = fieldsOf(copy.additionalItems);
    delete copy.additionalItems;
  }
  if (copy.exclusiveMinimum === true) copy.exclusiveMinimum = copy.minimum;
  if (copy.exclusiveMaximum === true) copy.exclusiveMaximum = copy.maximum;

  const schema = filterFields(copy, (value, name) => CHECKS.get(name)?.(value) ?? value !== null);
  const types = typesOf(schema) ?? impliedTypes(schema);
  if (types) schema.type = Array.isArray(schema.type) ? types : types[0];
  else delete schema.type;
  if (types?.includes('array')) schema.items ??= {};

  if (isObject(schema.properties)) {
    schema.properties = mapValues(schema.properties, (each) => (isObject(each) ? each : each !== false && {}));
  }
  if (!Object.keys(schema.patternProperties ?? {}).every(isPortablePattern)) {
    delete schema.patternProperties;
    // It would now apply to the names that those patterns covered.
    delete schema.additionalProperties;
  }
  const required = requiredOf(schema);
  if (required.length > 0) schema.required = [...new Set(required)];
  else delete schema.required;
  return schema;
}

function impliedTypes(schema: JsonSchema): string[] | undefined {
  if (schema.properties) return ['object'];
  if (schema.items || schema.prefixItems) return ['array'];
  const values = 'const' in schema ? [schema.const] : itemsOf(schema.enum);
  const types = [...new Set(values.map((value) => typeof value))];
  return types.length === 1 && types[0] !== 'object' ? types : undefined;
}

function isPortablePattern(pattern: unknown): boolean {
  if (typeof pattern !== 'string' || UNPORTABLE.test(pattern.replaceAll('\\\\', '_'))) return false;
  // With this flag, as the validators in frameworks compile it.
  return Boolean(attempt(() => new RegExp(pattern, 'u')));
}

/**
 * A copy of JSON data without half surrogate pairs, over which providers refuse a request and every later one.
 * What nests deeper than a message may is left out.
 */
export function wellFormedCopy<Value>(value: Value): Value {
  return mapStrings(value, (text) => text.toWellFormed(), LIMITS.nesting);
}
