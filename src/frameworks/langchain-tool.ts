import { ToolMessage, type ContentBlock } from '@langchain/core/messages';
import { DynamicStructuredTool, type ToolRunnableConfig } from '@langchain/core/tools';
import type { CallToolResult } from '../protocol/types.js';
import type { Definition } from '../providers/definition.js';
import { PDF } from '../providers/media.js';
import { textIn, type ResultPart } from '../providers/result-parts.js';
import { messageOf, snapshot } from '../support/objects.js';
import { contentFor, providerIn } from './langchain-providers.js';
import { metadataOf } from './model-output.js';
import type { ModelTools } from './model-tools.js';
import type { ToolProgress } from './options.js';

type Config = ToolRunnableConfig & { writer?(chunk: unknown): void; state?: unknown };
interface Way {
  /** It may answer in place of the call, or throw to refuse it. */
  before?(input: unknown, config: Config): [content: string, artifact: object] | undefined;
  wasFound?: boolean;
  /** No middleware will fit its media to the model. */
  isAlone?: boolean;
}

/** Leaves checking the arguments to the server. LangChain's check enforces `format`, and throws on many a `pattern`. */
class McpTool extends DynamicStructuredTool {
  override call: DynamicStructuredTool['call'] = (...args) => {
    const unchecked = Object.create(this, {
      schema: { value: { type: ['object', 'string', 'array', 'null'] } },
    }) as McpTool;
    return super.call.apply(unchecked, args) as never;
  };
}

export function toolOf(
  definition: Definition,
  modelTools: ModelTools,
  { before, wasFound, isAlone }: Way = {},
): DynamicStructuredTool {
  const { name, description, schema } = definition;
  const output = modelTools.outputOf(name);
  return new McpTool({
    name,
    description,
    schema: snapshot(schema),
    metadata: metadataOf(definition),
    responseFormat: 'content_and_artifact',
    async func(input, _run, config: Config = {}) {
      const { signal, writer, toolCall } = config;
      const report = (progress: ToolProgress) => writer?.({ ...progress, toolName: name, toolCallId: toolCall?.id });
      let artifact: CallToolResult | undefined;
      try {
        const answer = before?.(input, config);
        if (answer) return answer;
        artifact = await modelTools.call(name, input, { signal, wasFound }, report);
        const content = contentOf(output.partsOf(output.throwIfFailed(artifact)));
        return [isAlone ? contentFor(providerIn(config.state), content) : content, artifact];
      } catch (error) {
        if (signal?.aborted || !toolCall?.id) throw error;
        // Not every provider has a flag for `status`, so the text says it too.
        const content = `Error: ${messageOf(error)}`;
        return [new ToolMessage({ name, tool_call_id: toolCall.id, status: 'error', content, artifact }), artifact];
      }
    },
  });
}

function contentOf(parts: ResultPart[]): string | ContentBlock.Standard[] {
  if (parts.every(({ type }) => type === 'text')) return textIn(parts);
  return parts.map((part) => {
    if (part.type === 'text') return part;
    const { mimeType, data } = part;
    return mimeType === PDF
      ? { type: 'file', mimeType, data, metadata: { filename: 'result.pdf' } }
      : { type: 'image', mimeType, data };
  });
}
