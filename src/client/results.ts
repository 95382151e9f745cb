import { isObservable } from 'rxjs';
import { badOption } from '../protocol/check-options.js';
import { McpError, redactError } from '../protocol/errors.js';
import type * as T from '../protocol/types.js';
import { parseJson, writeJson } from '../support/json.js';
import { excerpt, isObject } from '../support/objects.js';
import type { Secrets } from '../support/secrets.js';

type ReadableResult = T.CallToolResult | T.ReadResourceResult | T.GetPromptResult;

/** `unknown` for a result that is not typed. */
type StructuredIn<Result> = Result extends { isError: true }
  ? never
  : Result extends { structuredContent: infer Output }
    ? Output
    : unknown;

/**
 * The text of a tool's result, a resource or a prompt, with a line break between its parts.
 * If the tool has failed, this throws an `McpError` with the tool's words, and the result as its `data`.
 */
export function textOf(result: ReadableResult): string {
  return textIn(result, partsUnlessFailed(result, 'textOf'));
}

/** The structured content of a result, or else its text parsed as JSON. It throws as `textOf` does. */
export function jsonOf<Value = never, Result extends ReadableResult = ReadableResult>(
  result: Result,
): [Value] extends [never] ? StructuredIn<Result> : Value;
export function jsonOf(result: ReadableResult): unknown {
  const parts = partsUnlessFailed(result, 'jsonOf');
  const { structuredContent } = result;
  if (structuredContent != null) return structuredContent;
  const text = textIn(result, parts);
  try {
    return parseJson(text);
  } catch {
    // Some servers write null for "none", so it is the value only where the text offers no other.
    if (structuredContent === null && !text) return null;
    const fault = text ? `its text is not JSON: ${excerpt(redactorOf(result)(text), 100)}` : 'no text';
    throw faultIn(result, 'protocol', `the result has no structuredContent, and ${fault}`);
  }
}

/** The blocks of content, or a resource's contents. */
function partsOf(result: unknown, reader: string): unknown[] {
  const refuse = (expected: string) => badOption(`the argument of ${reader}`, expected);
  if (isObservable(result)) throw refuse('a result, not an Observable. Await the same method of `promises`');
  if (isObject(result)) {
    const { content, contents, messages, then } = result;
    if (typeof then === 'function') throw refuse('a result, not a promise. Await it first');
    if (result.resultType === 'input_required') throw refuse('a final result. This call is paused for input');
    if (Array.isArray(content)) return content;
    if (Array.isArray(contents)) return contents;
    if (Array.isArray(messages)) return messages.flatMap((message) => (isObject(message) ? message.content : []));
  }
  throw refuse('the result of callTool, readResource or getPrompt');
}

function partsUnlessFailed(result: ReadableResult, reader: string): unknown[] {
  const parts = partsOf(result, reader);
  if (!result.isError) return parts;
  throw faultIn(result, 'remote', `the tool failed: ${textIn(result, parts) || 'it gave no reason'}`);
}

function textIn(result: ReadableResult, parts: unknown[]): string {
  const texts = parts
    .map((part) => (isObject(part) && part.type === 'resource' ? part.resource : part))
    .flatMap((part) => (isObject(part) && typeof part.text === 'string' ? part.text : []));
  if (texts.length > 0) return texts.join('\n');
  if (parts === result.contents && parts.length > 0) {
    throw faultIn(result, 'protocol', 'the resource is binary, not text. Its bytes are in contents[0].blob, as base64');
  }
  return result.structuredContent == null ? '' : writeJson(result.structuredContent);
}

/** The request has run, so nothing here may suggest that it is safe to repeat. */
function faultIn(result: ReadableResult, kind: 'remote' | 'protocol', message: string): McpError {
  const reason = kind === 'remote' ? 'tool-error' : 'bad-output';
  return redactError(new McpError(kind, message, { reason, data: result, delivery: 'unknown' }), redactorOf(result));
}

function redactorOf(result: ReadableResult): (text: string) => string {
  return (text) => secretsOfResults.get(result)?.redact(text) ?? text;
}

/** A result is handed over as it came. An error that is made of it later must still hide its client's secrets. */
export const secretsOfResults = new WeakMap<object, Secrets>();
