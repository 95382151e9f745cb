import { dynamicTool, jsonSchema, type JSONSchema7, type JSONValue, type ToolResultPart, type ToolSet } from 'ai';
import { toAsyncIterable } from '../client/to-async-iterable.js';
import { checkOptions, OBJECT, orNull, type Rules } from '../protocol/check-options.js';
import type { CallToolResult } from '../protocol/types/index.js';
import type { Definition } from '../providers/definitions.js';
import { goesAsValue, textOf } from '../providers/result-parts.js';
import { modelParts, throwIfFailed } from './results.js';
import type { ToolSource } from './tool-source.js';
import { openToolbox, type Toolbox } from './toolbox.js';

export type { ToolProgress } from './toolbox.js';

type McpToolSet = Record<string, ReturnType<typeof dynamicTool>>;

const RULES: Rules = { tools: orNull(OBJECT) };

/** A toolbox lasts as long as its object does, even while that has no tool. */
const toolboxes = new WeakMap<object, Toolbox>();

/**
 * The `tools` for `generateText`, `streamText` or a `ToolLoopAgent`. The object follows the servers' lists and a copy
 * of it does not, so give tools of your own as `options.tools`. They win over an MCP tool of the same name.
 */
export async function mcpTools<Own extends ToolSet = Record<never, never>>(
  source: ToolSource,
  options: { tools?: Own } = {},
): Promise<Own & McpToolSet> {
  checkOptions(options, RULES);
  const tools = { ...options.tools };
  const toolbox = await openToolbox(source);
  toolboxes.set(tools, toolbox);
  keepCurrent(tools, toolbox);
  return tools as Own & McpToolSet;
}

function keepCurrent(tools: object, toolbox: Toolbox): void {
  const made = new Map<string, { definition: Definition; value: unknown }>();
  function update(): void {
    // What the application has added, replaced or deleted stays so.
    const isOurs = (name: string) => Object.getOwnPropertyDescriptor(tools, name)?.value === made.get(name)?.value;
    // A tool that is gone is hidden from the model, not deleted: results that it gave still need its `toModelOutput`.
    for (const name of made.keys()) if (isOurs(name)) Object.defineProperty(tools, name, { enumerable: false });
    for (const definition of toolbox.definitions.filter(({ name }) => isOurs(name))) {
      const before = made.get(definition.name);
      const value = before?.definition === definition ? before.value : toTool(definition, toolbox);
      Object.defineProperty(tools, definition.name, { value, enumerable: true, configurable: true, writable: true });
      made.set(definition.name, { definition, value });
    }
  }
  update();
  toolbox.changed$.subscribe(update);
}

function toTool({ name, description, schema }: Definition, toolbox: Toolbox): McpToolSet[string] {
  return dynamicTool({
    description,
    inputSchema: jsonSchema(schema as JSONSchema7),
    // All but the last value become preliminary results.
    async *execute(input, { abortSignal }) {
      const events$ = toolbox.stream(name, input, { signal: abortSignal });
      for await (const event of toAsyncIterable(events$, { overflow: 'drop-oldest' })) {
        yield event.type === 'result' ? throwIfFailed(event.result) : event;
      }
    },
    toModelOutput: ({ output }) => toModelOutput(output as CallToolResult),
  });
}

function toModelOutput(result: CallToolResult): ToolResultPart['output'] {
  const parts = modelParts(result);
  if (parts.some(({ type }) => type === 'media')) {
    const value = parts.map((part) =>
      part.type === 'text'
        ? part
        : ({ type: 'file', mediaType: part.mimeType, data: { type: 'data', data: part.data } } as const),
    );
    return { type: 'content', value };
  }
  const text = textOf(parts);
  return goesAsValue(text, result)
    ? { type: 'json', value: result.structuredContent as JSONValue }
    : { type: 'text', value: text };
}
