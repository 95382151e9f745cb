import type { MCPServer } from '@openai/agents';
import { firstValueFrom } from 'rxjs';
import { checkOptions, FUNCTION, orNull, TEXT, type Rules } from '../protocol/check-options.js';
import type { Definition } from '../providers/definitions.js';
import { PDF, textOf, type ResultPart } from '../providers/result-parts.js';
import { isObject, messageOf } from '../support/objects.js';
import { modelParts, throwIfFailed } from './results.js';
import type { ToolSource } from './tool-source.js';
import { openToolbox, type ToolProgress } from './toolbox.js';

export type { ToolProgress } from './toolbox.js';

export interface McpServerOptions {
  /** What the SDK calls the server in its traces. Default `mcp`. */
  name?: string;
  /** The SDK has no channel for the progress of a tool, so it comes here. */
  onProgress?(progress: ToolProgress & { toolName: string }): void;
}

const RULES: Rules = { name: orNull(TEXT), onProgress: orNull(FUNCTION) };

type ListedTool = Awaited<ReturnType<MCPServer['listTools']>>[number];

/** An entry for an agent's `mcpServers`. It is connected already, and closing it closes the client or hub. */
export async function mcpServer(source: ToolSource, options: McpServerOptions = {}): Promise<MCPServer> {
  checkOptions(options, RULES);
  const toolbox = await openToolbox(source);

  const callTool: MCPServer['callTool'] = async (toolName, input, meta, { signal } = {}) => {
    const report = (progress: ToolProgress) => options.onProgress?.({ ...progress, toolName });
    const result = throwIfFailed(await toolbox.call(toolName, input, { signal, meta: meta ?? undefined }, report));
    const parts = modelParts(result);
    const content = parts.every(({ type }) => type === 'text')
      ? [{ type: 'text', text: textOf(parts) }]
      : parts.map(toOutput);
    const { structuredContent, _meta } = result;
    return Object.defineProperties(content, {
      structuredContent: { value: structuredContent },
      _meta: { value: _meta },
    });
  };

  return {
    name: options.name ?? 'mcp',
    // The SDK then asks on each turn, and gets the live list from memory.
    cacheToolsList: false,
    listTools: async () => toolbox.definitions.map(toListedTool),
    invalidateToolsCache: () => toolbox.load(),
    connect: () => toolbox.load(),
    close: () => firstValueFrom(source.closeGracefully()),
    callTool,
    // The SDK's own text says only to try again, which is wrong for a call that may have run.
    errorFunction: ({ error }) => `Error: ${messageOf(error)}`,
    // Under jest the SDK's own copy is from another realm, and it refuses that as no plain JSON.
    customDataExtractor: ({ structuredContent }) =>
      structuredContent === undefined ? undefined : JSON.parse(JSON.stringify({ structuredContent })),
  };
}

function toListedTool({ name, description, schema }: Definition): ListedTool {
  const { additionalProperties, ...rest } = schema;
  // `true` is the default, but spelled out it makes the SDK try strict mode and print a warning on each turn.
  const inputSchema = additionalProperties === false || isObject(additionalProperties) ? schema : rest;
  return { name, description, inputSchema: inputSchema as ListedTool['inputSchema'] };
}

function toOutput(part: ResultPart): { type: string; [field: string]: unknown } {
  if (part.type === 'text') return part;
  const { mimeType: mediaType, data } = part;
  return mediaType === PDF
    ? { type: 'file', file: { data, mediaType, filename: 'result.pdf' } }
    : { type: 'image', image: { data, mediaType } };
}
