import type { JsonSchema } from '../protocol/types/index.js';
import { isObject } from '../support/objects.js';
import { flatten } from './schema-flatten.js';
import { mapValues, propertiesOf, requiredOf, resolveRef, schemasIn } from './schema-walk.js';

const KEPT = new Set([
  ...['title', 'description', 'default', 'nullable', 'pattern', 'minimum', 'maximum'],
  ...['minLength', 'maxLength', 'minItems', 'maxItems', 'minProperties', 'maxProperties'],
]);
const FORMATS = new Set<unknown>(['date-time', 'int32', 'int64', 'float', 'double']);
/** References that fan out would otherwise grow a schema exponentially. */
const MOST_INLINED = 500;

/** A repaired schema in the subset of OpenAPI that Gemini's `parameters` takes. What that cannot say is left open. */
export function toOpenApiSchema(root: JsonSchema): JsonSchema {
  let inlined = 0;

  function convert(schema: JsonSchema, within: unknown[]): JsonSchema {
    const { $ref, ...own } = schema;
    if (typeof $ref === 'string') {
      const target = resolveRef(root, $ref) ?? {};
      const cut = within.includes($ref) || ++inlined > MOST_INLINED;
      return convert({ ...(cut ? { type: target.type ?? 'object' } : target), ...own }, [...within, $ref]);
    }
    if (own.allOf) {
      const { anyOf, oneOf, ...rest } = own;
      const seen = [...within, ...schemasIn(own.allOf).map((part) => part.$ref ?? '')];
      const recursive = schemasIn(own.allOf).some((part) => part.$ref && within.includes(part.$ref));
      if (recursive || ++inlined > MOST_INLINED) return convert({ ...own, allOf: undefined }, within);
      return convert({ ...flatten(rest, root), anyOf, oneOf }, seen);
    }

    const annotations = Object.fromEntries(Object.entries(own).filter(([keyword]) => KEPT.has(keyword)));
    const alternatives = alternativesOf(own);
    if (!alternatives) return { ...annotations, ...convertTyped(own, (part) => convert(part, within)) };
    const branches = alternatives.filter(({ type }) => type !== 'null').map((part) => convert(part, within));
    return {
      ...(branches.length > 1 ? { anyOf: branches } : (branches[0] ?? { type: 'string' })),
      ...annotations,
      ...(branches.length < alternatives.length && { nullable: true }),
    };
  }

  return convert(root, []);
}

function alternativesOf(schema: JsonSchema): JsonSchema[] | undefined {
  const { anyOf, oneOf, description, title, default: fallback, ...shared } = schema;
  const branches = schemasIn(anyOf ?? oneOf);
  if (branches.length > 0) {
    return branches.map((branch) => ({
      ...shared,
      ...branch,
      ...(shared.properties !== undefined && {
        properties: { ...propertiesOf(shared), ...propertiesOf(branch) },
        required: [...new Set([shared, branch].flatMap(requiredOf))],
      }),
    }));
  }
  if (Array.isArray(shared.type)) return shared.type.map((type: unknown) => ({ ...shared, type }));
  return shared.type === 'null' ? [shared] : undefined;
}

function convertTyped(schema: JsonSchema, convert: (part: JsonSchema) => JsonSchema): JsonSchema {
  const part = (value: unknown) => convert(isObject(value) ? value : {});
  // Every schema needs a type here, and text is the one that can carry any value.
  const type = schema.type ?? (Object.keys(propertiesOf(schema)).length > 0 ? 'object' : 'string');
  const typed: JsonSchema = { type, ...(FORMATS.has(schema.format) && { format: schema.format }) };

  const values = 'const' in schema ? [schema.const] : schema.enum;
  if (Array.isArray(values)) {
    const texts = values.filter((value) => typeof value === 'string');
    if (type === 'string' && texts.length > 0) typed.enum = texts;
    else typed.description = `${schema.description ?? ''} One of: ${JSON.stringify(values)}.`.trim();
  }
  if (type === 'array') typed.items = part(schema.prefixItems ? { anyOf: schema.prefixItems } : schema.items);
  if (type === 'object' && Object.keys(propertiesOf(schema)).length > 0) {
    typed.properties = mapValues(propertiesOf(schema), part);
    const required = requiredOf(schema).filter((name) => Object.hasOwn(propertiesOf(schema), name));
    if (required.length > 0) typed.required = required;
  }
  return typed;
}
