import { checkValue, OBJECT } from '../protocol/check-options.js';
import type { CallToolRequest, CallToolResult, Tool } from '../protocol/types.js';
import { partsOf, type ResultPart } from './result-parts.js';
import { ANTHROPIC_MEDIA, NO_MEDIA, PDF, type IMAGE_TYPES } from './media.js';
import type { ObjectSchema } from './schema-repair.js';
import { declarationsOf, requestOf } from './definition.js';

const QUIRKS = { needsSafeParameters: true };

type ImageType = (typeof IMAGE_TYPES)[number];
type Block =
  | { type: 'text'; text: string }
  | { type: 'image'; source: { type: 'base64'; media_type: ImageType; data: string } }
  | { type: 'document'; source: { type: 'base64'; media_type: typeof PDF; data: string } };

/** The `tools` of a Messages request. */
export function toAnthropicTools(
  tools: readonly Tool[],
): { name: string; description: string; input_schema: ObjectSchema }[] {
  return declarationsOf(tools, 'input_schema', QUIRKS);
}

/** The request for a `tool_use` block. */
export function fromAnthropicCall(call: { name: string; input: unknown }, tools: readonly Tool[]): CallToolRequest {
  checkValue('call', call, OBJECT);
  return requestOf(call.name, call.input, tools, QUIRKS);
}

/** The `tool_result` block that answers a call. The blocks for one turn go into one user message. */
export function toAnthropicResult(
  call: { id: string },
  result: CallToolResult,
): { type: 'tool_result'; tool_use_id: string; content: Block[]; is_error?: true } {
  checkValue('call', call, OBJECT);
  // Anthropic refuses a whole request over an error that holds anything but text.
  const content = partsOf(result, result?.isError ? NO_MEDIA : ANTHROPIC_MEDIA).map(toBlock);
  return { type: 'tool_result', tool_use_id: call.id, content, ...(result.isError && { is_error: true }) };
}

function toBlock(part: ResultPart): Block {
  if (part.type === 'text') return part;
  const { mimeType, data } = part;
  if (mimeType === PDF) return { type: 'document', source: { type: 'base64', media_type: PDF, data } };
  return { type: 'image', source: { type: 'base64', media_type: mimeType as ImageType, data } };
}
