import { ToolMessage, type ContentBlock } from '@langchain/core/messages';
import { DynamicStructuredTool, type ToolRunnableConfig } from '@langchain/core/tools';
import type { CallToolResult, InputResponseParams } from '../protocol/types.js';
import type { Definition } from '../providers/definition.js';
import { PDF, type Media } from '../providers/media.js';
import { textOrBlocks } from '../providers/result-parts.js';
import { fieldsOf, messageOf, snapshot } from '../support/objects.js';
import type { PausableCall, Reserve } from './langchain-interrupt.js';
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
  reserve?: Reserve;
}

const ANY_INPUT = { type: ['object', 'string', 'array', 'null'] };

export function toolOf(
  { name, description, schema, tool }: Definition,
  modelTools: ModelTools,
  { before, wasFound, isAlone, reserve }: Way,
): DynamicStructuredTool {
  const output = modelTools.outputOf(name);
  const funcFor =
    (pausable?: PausableCall) =>
    async (input: unknown, _run: unknown, config: Config = {}): Promise<unknown> => {
      const { signal, writer, toolCall } = config;
      const report = (progress: ToolProgress) => writer?.({ ...progress, toolName: name, toolCallId: toolCall?.id });
      let artifact: CallToolResult | undefined;
      try {
        const answer = before?.(input, config);
        if (answer) return answer;
        const send = (resume?: InputResponseParams) =>
          modelTools.call(name, input, { signal, wasFound, resume }, report);
        artifact = await (pausable ? pausable.run(send) : send());
        const content = textOrBlocks(output.partsOf(output.throwIfFailed(artifact)), toBlock);
        return [isAlone ? contentFor(providerIn(config.state), content) : content, artifact];
      } catch (error) {
        if (signal?.aborted || !toolCall?.id || fieldsOf(error).is_bubble_up) throw error;
        return [failureMessage(name, toolCall.id, error, artifact), artifact];
      }
    };

  const made: DynamicStructuredTool = new DynamicStructuredTool({
    name,
    description,
    schema: snapshot(schema),
    metadata: metadataOf(tool),
    responseFormat: 'content_and_artifact',
    func: funcFor(),
  });
  const { call } = made;
  // Only the server checks the arguments. LangChain's check enforces `format`, and throws on many a `pattern`.
  made.call = (...args) => {
    const pausable = reserve?.();
    const unchecked = Object.create(made, { schema: { value: ANY_INPUT }, func: { value: funcFor(pausable) } });
    return call.apply(unchecked, args).finally(pausable?.release) as never;
  };
  return made;
}

/** Not every provider has a flag for `status`, so the text says it too. */
export function failureMessage(name: string, id: string, error: unknown, artifact?: CallToolResult): ToolMessage {
  return new ToolMessage({ name, tool_call_id: id, status: 'error', content: `Error: ${messageOf(error)}`, artifact });
}

function toBlock({ mimeType, data }: Media): ContentBlock.Standard {
  return mimeType === PDF
    ? { type: 'file', mimeType, data, metadata: { filename: 'result.pdf' } }
    : { type: 'image', mimeType, data };
}
