// What is searched of a tool. A server may have sent anything, of any size.
import type { SourceTool } from '../frameworks/options.js';
import { pointerOf } from '../protocol/subschemas.js';
import { fieldsOf, isObject, valueAt, type JsonObject } from '../support/objects.js';

export type ToolText = ReturnType<typeof textOfTool>;

const LONGEST_FIELD = 4000;
const MOST_SCHEMAS = 200;
/** The keywords whose schemas describe the same parameter, or its items. */
const PARTS_OF_A_PARAMETER = ['items', 'anyOf', 'oneOf', 'allOf'];

/** `listedName` and `originalName` are only compared with the whole query. */
export function textOfTool(tool: SourceTool) {
  const originalName = bounded(tool.originalName);
  return {
    listedName: tool.name,
    originalName,
    name: `${originalName || bounded(tool.name)} ${bounded(tool.title) || bounded(tool.annotations?.title)}`,
    server: bounded(tool.server),
    description: bounded(tool.description),
    parameters: textOfParameters(fieldsOf(tool.inputSchema)),
  };
}

/** Level by level, so that the deepest is cut off. `$defs` count only where they are used: some servers send all with each tool. */
function textOfParameters(root: JsonObject): string {
  const schemas = new Set([root]);
  const queue = (schema: unknown) => {
    if (isObject(schema) && schemas.size < MOST_SCHEMAS) schemas.add(schema);
  };
  const texts: string[] = [];
  for (const schema of schemas) {
    const { description, properties, $ref } = schema;
    texts.push(bounded(description));
    for (const [name, property] of Object.entries(fieldsOf(properties)).slice(0, MOST_SCHEMAS)) {
      texts.push(bounded(name));
      queue(property);
    }
    PARTS_OF_A_PARAMETER.flatMap((keyword) => schema[keyword]).forEach(queue);
    const steps = typeof $ref === 'string' && pointerOf($ref);
    if (steps) queue(valueAt(root, steps));
  }
  return bounded(texts.slice(0, LONGEST_FIELD).join(' '));
}

function bounded(text: unknown): string {
  return typeof text === 'string' ? text.slice(0, LONGEST_FIELD) : '';
}
