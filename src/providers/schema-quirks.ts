// Repairs that one provider needs, and that would only confuse the models of the others.
import { mapSubschemas } from '../protocol/subschemas.js';
import type { JsonSchema } from '../protocol/types/index.js';
import type { JsonObject } from '../support/objects.js';
import { ToolNames } from '../support/tool-names.js';
import { propertiesOf, requiredOf } from './schema-parts.js';
import type { ObjectSchema } from './schema-repair.js';

export interface Quirks {
  /** Anthropic refuses a whole request over one parameter such as `$filter` or `ids[]`. */
  needsSafeParameters?: boolean;
  /** Gemini refuses one over a name in `required` that `properties` lacks. */
  needsRequiredDefined?: boolean;
  /** A framework may write out each reference. */
  needsSmallExpansion?: boolean;
}

const SAFE_PARAMETER = /^[a-zA-Z0-9_.-]{1,64}$/;

export function withRequiredDefined<Schema extends JsonSchema>(original: Schema): Schema {
  const schema = mapSubschemas(original, withRequiredDefined) as Schema;
  const properties = propertiesOf(schema);
  const missing = requiredOf(schema).filter((name) => !Object.hasOwn(properties, name));
  if (missing.length === 0) return schema;
  const added = Object.fromEntries(missing.map((name) => [name, {}]));
  return { type: 'object', ...schema, properties: { ...properties, ...added } };
}

/** The safe name of each parameter that needs one. */
export function aliasesOf(schema: ObjectSchema): [original: string, alias: string][] {
  const parameters = Object.keys(schema.properties);
  const unsafe = parameters.filter((name) => !SAFE_PARAMETER.test(name));
  if (unsafe.length === 0) return [];
  const names = new ToolNames().add(parameters.map((name) => ({ name })));
  return unsafe.map((name) => [name, names.safeName(name)]);
}

export function withAliases(schema: ObjectSchema, aliases: Map<string, string>): ObjectSchema {
  const required = schema.required?.map((name) => aliases.get(name) ?? name);
  return { ...schema, properties: renameKeys(schema.properties, aliases), ...(required && { required }) };
}

export function renameKeys(object: JsonObject, names: Map<string, string>): JsonObject {
  if (names.size === 0) return object;
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [names.get(key) ?? key, value]));
}
