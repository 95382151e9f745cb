import { isObject, type JsonObject } from '../support/objects.js';

/** Keywords whose values are data, not schemas. */
const DATA_KEYWORDS = new Set(['const', 'default', 'enum', 'examples']);
const SCHEMA_MAPS = new Set(['properties', 'patternProperties', 'dependentSchemas', '$defs', 'definitions']);

/** Visits the schemas directly below `schema`. `property` is given for those in `properties`. */
export function eachSubschema(schema: JsonObject, visit: (child: JsonObject, property?: string) => void): void {
  for (const [keyword, value] of Object.entries(schema)) {
    if (DATA_KEYWORDS.has(keyword)) continue;
    const isMany = Array.isArray(value) || (SCHEMA_MAPS.has(keyword) && isObject(value));
    for (const [key, child] of Object.entries(isMany ? (value as object) : [value]))
      if (isObject(child)) visit(child, keyword === 'properties' ? key : undefined);
  }
}
