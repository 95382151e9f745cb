import { configError, type McpError } from '../protocol/errors.js';
import type { Tool } from '../protocol/types/index.js';
import { excerpt, fieldsOf, isObject, type JsonObject } from '../support/objects.js';
import { fitArguments, jsonIn } from './fit-arguments.js';
import { aliasesOf, renameKeys, withAliases, withRequiredDefined, type Quirks } from './schema-quirks.js';
import { repairForExpansion, repairSchema, type ObjectSchema } from './schema-repair.js';

/** A tool as a provider accepts it. */
export interface Definition {
  name: string;
  description: string;
  schema: ObjectSchema;
  /** As its source lists it. */
  tool: Tool;
  /** The parameters that go by another name in `schema`. */
  aliases: [original: string, alias: string][];
}

export function definitionOf(tool: Tool, name: string, quirks: Quirks): Definition {
  let schema = (quirks.needsSmallExpansion ? repairForExpansion : repairSchema)(tool.inputSchema);
  if (quirks.needsRequiredDefined) schema = withRequiredDefined(schema);
  const aliases = quirks.needsSafeParameters ? aliasesOf(schema) : [];
  const description = firstText(tool.description) ?? titleOf(tool) ?? tool.name.toWellFormed();
  return { name, description, schema: withAliases(schema, new Map(aliases)), tool, aliases };
}

export function titleOf({ title, annotations }: Tool): string | undefined {
  return firstText(title, annotations?.title);
}

/** The tools that a model may be given. Providers refuse a whole request that has a name twice. */
export function toolsForModel<Listed extends Tool>(tools: readonly Listed[]): Listed[] {
  return [...new Map(tools.map((tool) => [tool.name, tool])).values()].filter(isForModel);
}

/** MCP Apps lets a server keep a tool for its own user interface. */
export function isForModel({ _meta }: Tool): boolean {
  const visibility = fieldsOf(_meta?.ui).visibility;
  return visibility == null || [visibility].flat().includes('model');
}

/** What to send for a model's `input`, which is an object or one as JSON text. */
export function argumentsFor({ name, tool, aliases }: Omit<Definition, 'description' | 'schema'>, input: unknown) {
  const originals = new Map(aliases.map(([original, alias]) => [alias, original]));
  return fitArguments(tool.inputSchema, renameKeys(objectIn(input, name), originals));
}

export function objectIn(input: unknown, toolName: string): JsonObject {
  const value = typeof input === 'string' ? jsonIn(input.trim() || '{}') : (input ?? {});
  if (value === null || isObject(value)) return value ?? {};
  throw refusal(`The model's arguments for "${toolName}" are not a complete JSON object.`);
}

export function noSuchTool(name: unknown, advice = ''): McpError {
  return refusal(`The model called "${excerpt(String(name), 80)}", which is not a tool.${advice}`);
}

export function refusal(message: string): McpError {
  return configError(message.toWellFormed());
}

function firstText(...values: unknown[]): string | undefined {
  return values.find((value): value is string => typeof value === 'string' && value !== '')?.toWellFormed();
}
