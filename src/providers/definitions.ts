import { checkValue, listOf, rule } from '../protocol/check-options.js';
import { McpError } from '../protocol/errors.js';
import type { CallToolRequest, Tool } from '../protocol/types/index.js';
import { excerpt, isObject } from '../support/objects.js';
import { ToolNames } from '../support/tool-names.js';
import { repairSchema, type ObjectSchema } from './schema-repair.js';

const TOOL = rule('a tool', (tool) => isObject(tool) && typeof tool.name === 'string');
const TOOLS = listOf('an array of tools, such as the `tools` of listTools()', TOOL);

/** A tool as every provider accepts it. */
export interface Definition {
  name: string;
  description: string;
  schema: ObjectSchema;
}

export function definitionsOf(tools: readonly Tool[]): Definition[] {
  const names = namesOf(tools);
  // Providers refuse a whole request that has a name twice.
  const distinct = new Map(tools.map((tool) => [tool.name, tool]));
  return [...distinct.values()].map((tool) => definitionOf(tool, names));
}

export function definitionOf(tool: Tool, names: ToolNames): Definition {
  return {
    name: names.safeName(tool.name),
    description: tool.description || tool.title || tool.annotations?.title || tool.name,
    schema: repairSchema(tool.inputSchema),
  };
}

/** The request for a model's call. `input` is an object, or one as JSON text. */
export function requestOf(
  name: unknown,
  input: unknown,
  tools: readonly Tool[],
): Required<Omit<CallToolRequest, '_meta'>> {
  const original = typeof name === 'string' ? namesOf(tools).originalName(name) : undefined;
  if (original === undefined) throw refusal(`The model called "${excerpt(String(name), 80)}", which is not a tool.`);
  const parsed = typeof input === 'string' ? parseArguments(input) : (input ?? {});
  if (!isObject(parsed)) throw refusal(`The model's arguments for "${name}" are not a complete JSON object.`);
  return { name: original, arguments: parsed };
}

function namesOf(tools: readonly Tool[]): ToolNames {
  checkValue('tools', tools, TOOLS);
  return new ToolNames().add(tools);
}

function parseArguments(text: string): unknown {
  try {
    return JSON.parse(text.trim() || '{}') ?? {};
  } catch {
    return undefined;
  }
}

function refusal(message: string): McpError {
  return new McpError('config', message, { delivery: 'not-sent' });
}
