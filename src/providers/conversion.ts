// What the converters do with the list of tools that they are given.
import { checkValue, listOf, named } from '../protocol/check-options.js';
import type { CallToolRequest, Tool } from '../protocol/types/index.js';
import { fieldsOf, itemsOf } from '../support/objects.js';
import { endsLikeDigest, ToolNames } from '../support/tool-names.js';
import { argumentsFor, definitionOf, isForModel, noSuchTool, objectIn, toolsForModel } from './definition.js';
import type { Quirks } from './schema-quirks.js';
import type { ObjectSchema } from './schema-repair.js';

const TOOLS = listOf('an array of tools, such as the `tools` of listTools()', named('a tool'));

/** The tools as a request declares them. `field` is the provider's name for the schema. */
export function declarationsOf<Field extends string>(tools: readonly Tool[], field: Field, quirks: Quirks = {}) {
  const names = namesOf(tools);
  return toolsForModel(tools).map((tool) => {
    const { name, description, schema } = definitionOf(tool, names.safeName(tool.name), quirks);
    return { name, description, ...({ [field]: schema } as Record<Field, ObjectSchema>) };
  });
}

/** The request for a model's call. */
export function requestOf(name: unknown, input: unknown, tools: readonly Tool[], quirks: Quirks = {}): CallToolRequest {
  // Most tools go by their own names, and then the list need not be checked and named.
  const find = (wanted?: string) => itemsOf(tools).findLast((each) => fieldsOf(each).name === wanted);
  const called = String(name);
  const tool = (find(called) ?? find(namesOf(tools).originalName(called))) as Tool | undefined;
  if (!tool || !isForModel(tool)) throw noSuchTool(name);
  const given = objectIn(input, called);
  const aliases = Object.keys(given).some(endsLikeDigest) ? definitionOf(tool, called, quirks).aliases : [];
  return { name: tool.name, arguments: argumentsFor({ name: called, tool, aliases }, given) };
}

function namesOf(tools: readonly Tool[]): ToolNames {
  checkValue('tools', tools, TOOLS);
  return new ToolNames().add(tools);
}
