import type { Tool } from '../../index.js';
import { Aliases } from './aliases.js';
import { schemaType } from './schema-type.js';
import { block, comment, propertyName } from './source-text.js';

const HEADER = '// Written by `rx-mcp types`. Use it as in `new McpHub<Tools>(…)` or `new McpAsyncClient<Tools>(…)`.';

/** A TypeScript module that exports the type `Tools`. */
export function toolsType(tools: Tool[]): string {
  const aliases = new Aliases();
  const members = tools.map(
    (tool) => `${comment(tool.description ?? tool.title)}${propertyName(tool.name)}: ${typeOfTool(tool, aliases)};`,
  );
  return [HEADER, `export type Tools = ${block(members)};`, ...aliases.declarations()].join('\n\n');
}

/** One tool's part of it, for a person to read. */
export function describeTool(tool: Tool): string {
  const aliases = new Aliases();
  return [typeOfTool(tool, aliases), ...aliases.declarations()].join('\n\n');
}

function typeOfTool({ name, inputSchema, outputSchema }: Tool, aliases: Aliases): string {
  const members = [`arguments: ${schemaType({ type: 'object', ...inputSchema }, `${name} arguments`, aliases)};`];
  if (outputSchema) members.push(`structuredContent: ${schemaType(outputSchema, `${name} result`, aliases)};`);
  return block(members);
}
