import { checkValue, OBJECT } from '../protocol/check-options.js';
import type { CallToolRequest, CallToolResult, JsonSchema, Tool } from '../protocol/types.js';
import { PDF } from './media.js';
import { goesAsValue, partsOf, textIn } from './result-parts.js';
import { declarationsOf, requestOf } from './definition.js';

const MEDIA = { types: ['image/png', 'image/jpeg', 'image/webp', PDF] };
const QUIRKS = { needsRequiredDefined: true };

interface FunctionDeclaration {
  name: string;
  description: string;
  parametersJsonSchema: JsonSchema;
}

interface FunctionResponse {
  id?: string;
  name?: string;
  response: { output: unknown } | { error: unknown };
  parts?: { inlineData: { mimeType: string; data: string } }[];
}

/** The `tools` of a generateContent request. */
export function toGeminiTools(tools: readonly Tool[]): { functionDeclarations: FunctionDeclaration[] }[] {
  const functionDeclarations = declarationsOf(tools, 'parametersJsonSchema', QUIRKS);
  return functionDeclarations.length > 0 ? [{ functionDeclarations }] : [];
}

/** The request for a part's `functionCall`. */
export function fromGeminiCall(call: { name?: string; args?: unknown }, tools: readonly Tool[]): CallToolRequest {
  checkValue('call', call, OBJECT);
  return requestOf(call.name, call.args, tools, QUIRKS);
}

/** The part that answers a call. The parts for one turn go into one user content. */
export function toGeminiResult(
  call: { id?: string; name?: string },
  result: CallToolResult,
): { functionResponse: FunctionResponse } {
  checkValue('call', call, OBJECT);
  const { id, name } = call;
  const all = partsOf(result, MEDIA);
  const text = textIn(all);
  const value = goesAsValue(text, result.structuredContent) ? result.structuredContent : text;
  const parts = all.flatMap((part) =>
    part.type === 'media' ? [{ inlineData: { mimeType: part.mimeType, data: part.data } }] : [],
  );
  return {
    functionResponse: {
      ...(id !== undefined && { id }),
      name,
      response: result.isError ? { error: value } : { output: value },
      ...(parts.length > 0 && { parts }),
    },
  };
}
