import { ToolMessage, type ContentBlock } from '@langchain/core/messages';
import { DynamicStructuredTool, type ToolRunnableConfig } from '@langchain/core/tools';
import type { CallToolResult, InputResponseParams } from '../protocol/types.js';
import type { Definition } from '../providers/definition.js';
import { PDF } from '../providers/media.js';
import { textIn, type ResultPart } from '../providers/result-parts.js';
import { fieldsOf, messageOf, snapshot, type JsonObject } from '../support/objects.js';
import type { Interrupts, PausableCall } from './langchain-interrupt.js';
import { contentFor, providerIn } from './langchain-providers.js';
import { metadataOf } from './model-output.js';
import type { ModelTools } from './model-tools.js';
import type { ToolProgress } from './options.js';

type Config = ToolRunnableConfig & { writer?(chunk: unknown): void; state?: unknown };
type Run = (input: unknown, config?: Config, pausable?: PausableCall) => Promise<unknown>;

interface Way {
  /** It may answer in place of the call, or throw to refuse it. */
  before?(input: unknown, config: Config): [content: string, artifact: object] | undefined;
  wasFound?: boolean;
  /** No middleware will fit its media to the model. */
  isAlone?: boolean;
  interrupts?: Interrupts;
}

/** Leaves checking the arguments to the server. LangChain's check enforces `format`, and throws on many a `pattern`. */
class McpTool extends DynamicStructuredTool {
  constructor({ name, description, schema }: Definition, metadata: JsonObject, run: Run, interrupts?: Interrupts) {
    const funcFor = (pausable?: PausableCall) => (input: unknown, _run: unknown, config?: Config) =>
      run(input, config, pausable);
    super({
      name,
      description,
      schema: snapshot(schema),
      metadata,
      responseFormat: 'content_and_artifact',
      func: funcFor(),
    });
    this.call = (...args) => {
      const pausable = interrupts?.reserve();
      const unchecked = Object.create(this, {
        schema: { value: { type: ['object', 'string', 'array', 'null'] } },
        func: { value: funcFor(pausable) },
      }) as McpTool;
      return super.call.apply(unchecked, args).finally(pausable?.release) as never;
    };
  }
}

export function toolOf(
  definition: Definition,
  modelTools: ModelTools,
  { before, wasFound, isAlone, interrupts }: Way = {},
): DynamicStructuredTool {
  const { name } = definition;
  const output = modelTools.outputOf(name);
  const run: Run = async (input, config = {}, pausable) => {
    const { signal, writer, toolCall } = config;
    const report = (progress: ToolProgress) => writer?.({ ...progress, toolName: name, toolCallId: toolCall?.id });
    let artifact: CallToolResult | undefined;
    try {
      const answer = before?.(input, config);
      if (answer) return answer;
      const send = (resume?: InputResponseParams) => modelTools.call(name, input, { signal, wasFound, resume }, report);
      artifact = await (pausable ? pausable.run(send) : send());
      const content = contentOf(output.partsOf(output.throwIfFailed(artifact)));
      return [isAlone ? contentFor(providerIn(config.state), content) : content, artifact];
    } catch (error) {
      if (signal?.aborted || !toolCall?.id || fieldsOf(error).is_bubble_up) throw error;
      // Not every provider has a flag for `status`, so the text says it too.
      const content = `Error: ${messageOf(error)}`;
      return [new ToolMessage({ name, tool_call_id: toolCall.id, status: 'error', content, artifact }), artifact];
    }
  };
  return new McpTool(definition, metadataOf(definition), run, interrupts);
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
