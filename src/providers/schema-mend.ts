// Providers check a schema against JSON Schema's own, and refuse the whole request over one wrong keyword.
import { FLAG, TEXT } from '../protocol/check-options.js';
import type { JsonSchema } from '../protocol/types/index.js';
import { attempt, filterFields, isObject, itemsOf, mapValues } from '../support/objects.js';
import { requiredOf, typesOf } from './schema-parts.js';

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

/** One schema's own keywords as providers accept them. What cannot be rewritten is dropped: the server still checks it. */
export function mend(original: JsonSchema): JsonSchema {
  const schema = filterFields(inCurrentDraft(original), (value, name) => CHECKS.get(name)?.(value) ?? value !== null);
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
  if (requiredOf(schema).length > 0) schema.required = [...new Set(requiredOf(schema))];
  else delete schema.required;
  return schema;
}

/** Rewrites the tuples and exclusive bounds of drafts 4 to 7. */
function inCurrentDraft(original: JsonSchema): JsonSchema {
  const schema = { ...original };
  if (Array.isArray(schema.items)) {
    schema.prefixItems ??= schema.items;
    schema.items = isObject(schema.additionalItems) ? schema.additionalItems : {};
    delete schema.additionalItems;
  }
  if (schema.exclusiveMinimum === true) schema.exclusiveMinimum = schema.minimum;
  if (schema.exclusiveMaximum === true) schema.exclusiveMaximum = schema.maximum;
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
