import { checkValue, OBJECT } from '../protocol/check-options.js';
import type { CallToolRequest, CallToolResult, JsonSchema, Tool } from '../protocol/types.js';
import { declarationsOf, requestOf } from './definition.js';
import { IMAGE_TYPES, NO_MEDIA, PDF, type MediaLimits } from './media.js';
import { partsOf, textIn, type ResultPart } from './result-parts.js';

interface FunctionDefinition {
  name: string;
  description: string;
  parameters: JsonSchema;
}

type OutputItem =
  | { type: 'input_text'; text: string }
  | { type: 'input_image'; image_url: string }
  | { type: 'input_file'; filename: string; file_data: string };

/** The `tools` of a Chat Completions request. */
export function toOpenAIChatTools(tools: readonly Tool[]): { type: 'function'; function: FunctionDefinition }[] {
  return declarationsOf(tools, 'parameters').map((definition) => ({ type: 'function', function: definition }));
}

/** The request for one of a message's `tool_calls`. */
export function fromOpenAIChatCall(
  call: { id: string; function?: { name: string; arguments: string } },
  tools: readonly Tool[],
): CallToolRequest {
  checkValue('call', call, OBJECT);
  return requestOf(call.function?.name, call.function?.arguments, tools);
}

/** The `tool` message that answers a call. Such a message holds text only. */
export function toOpenAIChatResult(
  call: { id: string },
  result: CallToolResult,
): { role: 'tool'; tool_call_id: string; content: string } {
  checkValue('call', call, OBJECT);
  return { role: 'tool', tool_call_id: call.id, content: textIn(markedParts(result, NO_MEDIA)) };
}

/** The `tools` of a Responses request. That API is strict unless told otherwise, and few MCP schemas are fit for it. */
export function toOpenAIResponsesTools(
  tools: readonly Tool[],
): (FunctionDefinition & { type: 'function'; strict: false })[] {
  return declarationsOf(tools, 'parameters').map((definition) => ({ type: 'function', ...definition, strict: false }));
}

/** The request for a `function_call` item. */
export function fromOpenAIResponsesCall(
  call: { name: string; arguments: string },
  tools: readonly Tool[],
): CallToolRequest {
  checkValue('call', call, OBJECT);
  return requestOf(call.name, call.arguments, tools);
}

/** The `function_call_output` item that answers a call. */
export function toOpenAIResponsesResult(
  call: { call_id: string },
  result: CallToolResult,
): { type: 'function_call_output'; call_id: string; output: string | OutputItem[] } {
  checkValue('call', call, OBJECT);
  const parts = markedParts(result, { types: [...IMAGE_TYPES, PDF] });
  const output = parts.every((part) => part.type === 'text') ? textIn(parts) : parts.map(toOutputItem);
  return { type: 'function_call_output', call_id: call.call_id, output };
}

/** OpenAI has no flag for a failed call, so the text says it. */
function markedParts(result: CallToolResult, limits: MediaLimits): ResultPart[] {
  const parts = partsOf(result, limits);
  return result.isError ? [{ type: 'text', text: 'Error:' }, ...parts] : parts;
}

export function toOutputItem(part: ResultPart): OutputItem {
  if (part.type === 'text') return { type: 'input_text', text: part.text };
  const url = `data:${part.mimeType};base64,${part.data}`;
  if (part.mimeType === PDF) return { type: 'input_file', filename: 'result.pdf', file_data: url };
  return { type: 'input_image', image_url: url };
}
