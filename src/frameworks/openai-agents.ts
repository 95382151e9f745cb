import type { MCPServer } from '@openai/agents';
import { firstValueFrom } from 'rxjs';
import { FUNCTION, rule, TEXT, type Rules } from '../protocol/check-options.js';
import { configError } from '../protocol/errors.js';
import type { Tool } from '../protocol/types.js';
import type { Definition } from '../providers/definition.js';
import { PDF, type Media } from '../providers/media.js';
import { textOrBlocks } from '../providers/result-parts.js';
import { isObject, messageOf, remembered, snapshot } from '../support/objects.js';
import { metadataOf } from './model-output.js';
import { ModelTools } from './model-tools.js';
import type { AdapterOptions, SourceTool, ToolProgress, ToolSource } from './options.js';

export type { AdapterOptions, ToolProgress } from './options.js';

export interface McpServerOptions extends AdapterOptions {
  /** What the SDK calls the server in its traces. Default `mcp`. */
  name?: string;
  /** As for the SDK's own servers. It can also be set on the server later. */
  toolFilter?: MCPServer['toolFilter'];
  /** The SDK has no channel for the progress of a tool, so it comes here. */
  onProgress?(progress: ToolProgress & { toolName: string }): void;
}

const SDK_FILTER = rule('a function or an object', (value) => FUNCTION.holds(value) || isObject(value));
const RULES: Rules = { name: TEXT, toolFilter: SDK_FILTER, onProgress: FUNCTION };
const BLIND_GUARDRAILS = "toolInputGuardrails cannot see the tools behind searchable(). Use the hub's `approve`.";
/** Only `_meta` and `structuredContent` reach `customDataExtractor`, so a result that may be cut travels in the first. */
const WHOLE_RESULT = 'rx-mcp/result';

type ListedTool = Awaited<ReturnType<MCPServer['listTools']>>[number];

/** An entry for an agent's `mcpServers`. It is connected already, and closing it closes the client or hub. */
export async function mcpServer(source: ToolSource, options: McpServerOptions = {}): Promise<MCPServer> {
  const modelTools = await ModelTools.open(source, options, RULES);
  const made = new WeakMap<Definition, ListedTool>();

  // The methods read `this`, which may be a copy that the application has given a filter of its own.
  const server: MCPServer = {
    name: options.name ?? 'mcp',
    // The SDK then asks on each turn, and gets the live list from memory.
    cacheToolsList: false,
    toolFilter: options.toolFilter,
    async listTools() {
      const self = this ?? server;
      if (modelTools.hasStandIn && self.toolInputGuardrails?.length) throw configError(BLIND_GUARDRAILS);
      const admits = admitterFor(self.toolFilter, modelTools);
      const listed = modelTools.definitions.filter((each) => modelTools.own.includes(each) || admits(each.tool));
      // The SDK applies it next.
      self.toolFilter &&= forSdk(self.toolFilter, listed);
      return listed.map((definition) => remembered(made, definition, () => toListedTool(definition)));
    },
    async callTool(toolName, input, meta, { signal } = {}) {
      const report = (progress: ToolProgress) => options.onProgress?.({ ...progress, toolName });
      const admits = modelTools.hasStandIn ? admitterFor((this ?? server).toolFilter, modelTools) : undefined;
      const output = modelTools.outputOf(toolName);
      const result = await modelTools.call(toolName, input, { signal, meta: meta ?? undefined, admits }, report);
      const _meta = options.maxResultChars ? { ...result._meta, [WHOLE_RESULT]: result } : result._meta;
      const content = textOrBlocks(output.partsOf(output.throwIfFailed(result)), toOutput);
      return Object.defineProperties(typeof content === 'string' ? [{ type: 'text', text: content }] : content, {
        structuredContent: { value: result.structuredContent },
        _meta: { value: _meta },
      });
    },
    invalidateToolsCache: () => modelTools.load(true),
    connect: () => modelTools.load(),
    close: () => firstValueFrom(source.closeGracefully()),
    // The SDK's own text says only to try again, which is wrong for a call that may have run.
    errorFunction: ({ error }) => `Error: ${messageOf(error)}`,
    customDataExtractor({ structuredContent, resultMeta }) {
      const result = options.maxResultChars ? resultMeta?.[WHOLE_RESULT] : undefined;
      // Under jest the SDK's own copy is from another realm, and it refuses that as no plain JSON.
      const json = JSON.stringify({ structuredContent, result });
      return json === '{}' ? undefined : JSON.parse(json);
    },
  };
  return server;
}

function toListedTool({ name, description, schema, tool }: Definition): ListedTool {
  const inputSchema = snapshot(schema);
  // `true` is the default, but spelled out it makes the SDK try strict mode and print a warning on each turn.
  if (inputSchema.additionalProperties === true) delete inputSchema.additionalProperties;
  return { ...metadataOf(tool), name, description, inputSchema: inputSchema as ListedTool['inputSchema'] };
}

function toOutput({ mimeType: mediaType, data }: Media) {
  return mediaType === PDF
    ? { type: 'file', file: { data, mediaType, filename: 'result.pdf' } }
    : { type: 'image', image: { data, mediaType } };
}

// The SDK's `toolFilter` goes by the names that a server gave its tools. Those that we list may be safer ones.

type SdkFilter = MCPServer['toolFilter'];

/** The application's filter behind each one that `forSdk` has made. */
const originals = new WeakMap<object, SdkFilter>();
const originalOf = (filter: SdkFilter) => filter && (originals.get(filter) ?? filter);

/** Whether a real tool passes the filter's lists, under any of its names. The SDK asks a function itself. */
function admitterFor(current: SdkFilter, modelTools: ModelTools): (tool: Tool) => boolean {
  const filter = originalOf(current);
  if (typeof filter === 'function' && modelTools.hasStandIn) {
    throw configError('A toolFilter function cannot see the tools behind searchable(). Give mcpServer() a `filter`.');
  }
  if (!filter || typeof filter === 'function') return () => true;
  const [allowed, blocked] = [new Set(filter.allowedToolNames), new Set(filter.blockedToolNames)];
  return (tool) => {
    const { name, server, originalName = name } = tool as SourceTool;
    const fullNames = [name, modelTools.safeName(tool), ...(server ? [`${server}__${originalName}`] : [])];
    // A server must not get a tool allowed by naming it after another server's.
    const allowedAs = originalName.includes('__') ? fullNames : [...fullNames, originalName];
    const isAllowed = allowed.size === 0 || allowedAs.some((each) => allowed.has(each));
    return isAllowed && ![...fullNames, originalName].some((each) => blocked.has(each));
  };
}

/** The filter as the SDK has to see it, to come to the same verdicts on the `listed` names. */
function forSdk(current: SdkFilter, listed: Definition[]): SdkFilter {
  const filter = originalOf(current);
  const realNames = new Map(listed.map(({ name, tool }) => [name, tool.name]));
  let made: SdkFilter;
  if (typeof filter === 'function') {
    made = (context, tool) => filter(context, { ...tool, name: realNames.get(tool.name) ?? tool.name });
  } else if (filter?.allowedToolNames?.length) {
    const allowed = new Set([...filter.allowedToolNames, ...realNames.keys()]);
    if (allowed.size > filter.allowedToolNames.length) made = { ...filter, allowedToolNames: [...allowed] };
  }
  if (made) originals.set(made, filter);
  return made ?? filter;
}
