import { checkValue, OBJECT } from '../protocol/check-options.js';
import type { CallToolRequest, CallToolResult, Tool } from '../protocol/types/index.js';
import type { JsonObject } from '../support/objects.js';
import { ToolNames } from '../support/tool-names.js';
import { definitionsOf, requestOf } from './definitions.js';
import { IMAGE_TYPES, partsOf, PDF, type ResultPart } from './result-parts.js';
import { repairSchema, type ObjectSchema } from './schema-repair.js';

/** Anthropic refuses a whole request over one parameter such as `$filter` or `ids[]`. */
const LEGAL_PARAMETER = /^[a-zA-Z0-9_.-]{1,64}$/;

type ImageType = (typeof IMAGE_TYPES)[number];
type Block =
  | { type: 'text'; text: string }
  | { type: 'image'; source: { type: 'base64'; media_type: ImageType; data: string } }
  | { type: 'document'; source: { type: 'base64'; media_type: typeof PDF; data: string } };

/** The `tools` of a Messages request. */
export function toAnthropicTools(
  tools: readonly Tool[],
): { name: string; description: string; input_schema: ObjectSchema }[] {
  return definitionsOf(tools).map(({ schema, ...named }) => {
    const aliases = new Map(aliasesOf(schema));
    const required = schema.required?.map((name) => aliases.get(name) ?? name);
    const properties = renameKeys(schema.properties, aliases);
    return { ...named, input_schema: { ...schema, properties, ...(required && { required }) } };
  });
}

/** The request for a `tool_use` block. */
export function fromAnthropicCall(call: { name: string; input: unknown }, tools: readonly Tool[]): CallToolRequest {
  checkValue('call', call, OBJECT);
  const request = requestOf(call.name, call.input, tools);
  const schema = repairSchema(tools.findLast(({ name }) => name === request.name)?.inputSchema);
  const originals = new Map(aliasesOf(schema).map(([original, alias]) => [alias, original]));
  return { ...request, arguments: renameKeys(request.arguments, originals) };
}

/** The `tool_result` block that answers a call. The blocks for one turn go into one user message. */
export function toAnthropicResult(
  call: { id: string },
  result: CallToolResult,
): { type: 'tool_result'; tool_use_id: string; content: Block[]; is_error?: true } {
  checkValue('call', call, OBJECT);
  // Anthropic refuses a whole request over an error that holds anything but text.
  const content = partsOf(result, result?.isError ? [] : [...IMAGE_TYPES, PDF]).map(toBlock);
  return { type: 'tool_result', tool_use_id: call.id, content, ...(result.isError && { is_error: true }) };
}

function aliasesOf(schema: ObjectSchema): [original: string, alias: string][] {
  const parameters = Object.keys(schema.properties);
  const names = new ToolNames().add(parameters.map((name) => ({ name })));
  return parameters.filter((name) => !LEGAL_PARAMETER.test(name)).map((name) => [name, names.safeName(name)]);
}

function renameKeys(object: JsonObject, names: Map<string, string>): JsonObject {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [names.get(key) ?? key, value]));
}

function toBlock(part: ResultPart): Block {
  if (part.type === 'text') return part;
  const { mimeType, data } = part;
  if (mimeType === PDF) return { type: 'document', source: { type: 'base64', media_type: PDF, data } };
  return { type: 'image', source: { type: 'base64', media_type: mimeType as ImageType, data } };
}
