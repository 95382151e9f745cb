// LangChain's provider packages differ in what they make of media in a tool message. Most send the base64 as text.
import { ToolMessage, type BaseMessage, type MessageContent } from '@langchain/core/messages';
import { toOutputItem } from '../providers/openai.js';
import type { ResultPart } from '../providers/result-parts.js';
import { fieldsOf, itemsOf } from '../support/objects.js';

export interface Provider {
  name: string;
  /** Whether it is reached through OpenAI's Responses API. */
  usesResponses?: boolean;
  /** It is OpenAI, which makes optional parameters required unless it is told otherwise, and nobody has told it. */
  mayTurnStrict?: boolean;
}

const LOSES_MEDIA = /openai|openrouter|deepseek|xai|groq|mistral|ollama|bedrock|google/;

/** What `createAgent` may have as its model: one that is made for each run's config, one with bound options, or a plain one. */
export interface ChatModel {
  bindTools(tools: []): ChatModel;
  _getModelInstance?(config: object): Promise<ChatModel>;
  bound?: ChatModel;
  _llmType?(): string;
  _useResponsesApi?(options: object): boolean;
  supportsStrictToolCalling?: boolean;
}

export async function providerOf(model: ChatModel, options: object, configurable?: object): Promise<Provider> {
  // Binding makes a copy. The model itself would keep an instance for each thread.
  const inner = model._getModelInstance ? await model.bindTools([])._getModelInstance?.({ configurable }) : model.bound;
  if (inner) return providerOf(inner, options);
  const name = model._llmType?.() ?? '';
  const mayTurnStrict = name.endsWith('openai') && model.supportsStrictToolCalling === undefined;
  return { name, usesResponses: model._useResponsesApi?.(options), mayTurnStrict };
}

/** A tool does not see the model, but in a graph it sees the message in which the model has called it. */
export function providerIn(state: unknown): Provider {
  const messages = itemsOf(fieldsOf(state).messages ?? state) as BaseMessage[];
  const { model_provider, finishReason, status } = fieldsOf(
    messages.findLast(({ type }) => type === 'ai')?.response_metadata,
  );
  // Gemini's package does not always name itself. Of OpenAI's two APIs, only Responses gives a status.
  return {
    name: String(model_provider ?? (finishReason && 'google')),
    usesResponses: model_provider === 'openai' && status !== undefined,
  };
}

/** The content of a result, with its media in a form that the provider takes, or else named in text. */
export function contentFor({ name, usesResponses }: Provider, content: MessageContent): MessageContent {
  if (typeof content === 'string' || !content.some(({ data }) => data)) return content;
  if (usesResponses)
    return content.map((block) => toOutputItem((block.data ? { ...block, type: 'media' } : block) as ResultPart));
  if (!LOSES_MEDIA.test(name)) return content;
  return content.map(({ text, type, mimeType }) => text ?? `[${type} (${mimeType}) cannot be shown here]`).join('\n');
}

/** Only the results of MCP tools change, and only in a copy: the thread may go on with another model. */
export function messageFor(provider: Provider, message: BaseMessage): BaseMessage {
  if (!ToolMessage.isInstance(message) || !message.artifact?.content) return message;
  const content = contentFor(provider, message.content);
  return content === message.content ? message : new ToolMessage({ ...message, content });
}
