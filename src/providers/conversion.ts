// What the converters do with the list of tools that they are given.
import { checkValue, listOf, named } from '../protocol/check-options.js';
import type { CallToolRequest, Tool } from '../protocol/types/index.js';
import { ToolNames } from '../support/tool-names.js';
import { argumentsFor, definitionOf, noSuchTool, toolsForModel } from './definition.js';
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
  const original = typeof name === 'string' ? namesOf(tools).originalName(name) : undefined;
  const tool = original === undefined ? undefined : toolsForModel(tools).find((each) => each.name === original);
  if (!tool) throw noSuchTool(name);
  return { name: tool.name, arguments: argumentsFor(definitionOf(tool, String(name), quirks), input) };
}

function namesOf(tools: readonly Tool[]): ToolNames {
  checkValue('tools', tools, TOOLS);
  return new ToolNames().add(tools);
}
