import { ToolMessage, type ContentBlock } from '@langchain/core/messages';
import { DynamicStructuredTool, type ToolRunnableConfig } from '@langchain/core/tools';
import type { CallToolResult } from '../protocol/types/index.js';
import type { Definition } from '../providers/definitions.js';
import { PDF, textOf } from '../providers/result-parts.js';
import { messageOf } from '../support/objects.js';
import { modelParts, throwIfFailed } from './results.js';
import type { Toolbox, ToolProgress } from './toolbox.js';

type Config = ToolRunnableConfig & { writer?(chunk: unknown): void };

/** Leaves checking the arguments to the server. LangChain's check enforces `format`, and throws on many a `pattern`. */
class McpTool extends DynamicStructuredTool {
  override call: DynamicStructuredTool['call'] = (...args) => {
    const unchecked = Object.create(this, { schema: { value: { type: 'object' } } }) as McpTool;
    return super.call.apply(unchecked, args) as never;
  };
}

export function toolOf({ name, description, schema }: Definition, toolbox: Toolbox): DynamicStructuredTool {
  return new McpTool({
    name,
    description,
    schema,
    responseFormat: 'content_and_artifact',
    async func(input, _run, config: Config = {}) {
      const { signal, writer, toolCall } = config;
      const report = (progress: ToolProgress) => writer?.({ ...progress, toolName: name, toolCallId: toolCall?.id });
      let artifact: CallToolResult | undefined;
      try {
        artifact = await toolbox.call(name, input, { signal }, report);
        return [contentOf(throwIfFailed(artifact)), artifact];
      } catch (error) {
        if (signal?.aborted || !toolCall?.id) throw error;
        // Not every provider has a flag for `status`, so the text says it too.
        const content = `Error: ${messageOf(error)}`;
        return [new ToolMessage({ name, tool_call_id: toolCall.id, status: 'error', content, artifact }), artifact];
      }
    },
  });
}

function contentOf(result: CallToolResult): string | ContentBlock.Standard[] {
  const parts = modelParts(result);
  if (parts.every(({ type }) => type === 'text')) return textOf(parts);
  return parts.map((part) => {
    if (part.type === 'text') return part;
    const { mimeType, data } = part;
    return mimeType === PDF
      ? { type: 'file', mimeType, data, metadata: { filename: 'result.pdf' } }
      : { type: 'image', mimeType, data };
  });
}
