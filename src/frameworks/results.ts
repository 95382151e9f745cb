import type { CallToolResult } from '../protocol/types/index.js';
import { IMAGE_TYPES, partsOf, PDF, textOf, type ResultPart } from '../providers/result-parts.js';

/** Other media are named in text, because most providers fail the whole request over them. */
export function modelParts(result: CallToolResult): ResultPart[] {
  return partsOf(result, [...IMAGE_TYPES, PDF]);
}

/** Frameworks know that a tool has failed only if it throws. */
export function throwIfFailed(result: CallToolResult): CallToolResult {
  if (result.isError) throw new Error(textOf(partsOf(result, [])), { cause: result });
  return result;
}
