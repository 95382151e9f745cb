import { isLongInteger, reparseWithDigits, withBigInts } from '../support/json.js';
import { excerpt, fieldsOf, isContainer, isObject, someChild, valueAt, type JsonObject } from '../support/objects.js';
import { protocolError, type McpError, type Report } from './errors.js';
import {
  isRequest,
  isResponse,
  UNREADABLE,
  type JsonRpcMessage,
  type JsonRpcRequest,
  type JsonRpcResponse,
  type RequestId,
} from './json-rpc.js';
import { LIMITS } from './limits.js';

export interface DecodeSink {
  report: Report;
  redact(text: string): string;
}

const ENVELOPE = new Set(['id', 'method', 'params', 'result', 'error']);
const RESULT_FIELDS = ['tools', 'resources', 'resourceTemplates', 'prompts', 'content', 'contents', 'messages'];

/**
 * The messages in one line, event or body. It never throws: what cannot be read is reported and skipped.
 * With an `owner`, the text is the whole HTTP answer to that request, so even a reply without an envelope has a home.
 */
export function decode(text: string, sink: DecodeSink, owner?: RequestId): JsonRpcMessage[] {
  if (text.charCodeAt(0) === 0xfeff) {
    sink.report('malformed', 'skipped a byte order mark');
    text = text.slice(1);
  }
  let value: unknown;
  try {
    value = parseMessages(text);
  } catch {
    return decodeBroken(text, sink);
  }
  const messages: JsonRpcMessage[] = [];
  // Each level takes two brackets.
  const isShort = text.length < 2 * LIMITS.nesting;
  for (const item of Array.isArray(value) ? unbatch(value, sink, owner) : [value]) {
    const message = isObject(item) ? toMessage(item, sink, owner) : undefined;
    if (!message) reportSkipped(text, sink, 'JSON that is no JSON-RPC message');
    else if (isShort || staysWithin(message, LIMITS.nesting) || shedDeepTools(message, sink)) messages.push(message);
    else messages.push(...refuse(message, sink, `the message nests deeper than the limit of ${LIMITS.nesting} levels`));
  }
  return messages;
}

/**
 * A stand-in for a message that cannot be read, known by its first and last characters. That of a reply fails its
 * request now and alone; that of a request is answered with the error.
 */
export function standInFor(head: string, tail: string, error: McpError): JsonRpcMessage | undefined {
  const spelt = (ID_FIRST.exec(head) ?? ID_LAST.exec(tail))?.[1];
  if (spelt === undefined) return undefined;
  const text = spelt.replaceAll('"', '');
  // The client's ids are numbers.
  if (REPLY.test(head) && /^\d+$/.test(text)) return refusedReply(Number(text), error);
  if (!REQUEST.test(head) || !(head + tail).includes('"jsonrpc"')) return undefined;
  return refusedRequest(text !== spelt ? text : isLongInteger(text) ? BigInt(text) : Number(text), error);
}

export function tooLarge(maxMessageBytes: number): McpError {
  const advice = maxMessageBytes < LIMITS.messageBytes ? 'Raise maxMessageBytes to accept it' : 'No string holds more';
  const message = `a message from the server is over the limit of ${maxMessageBytes} bytes. ${advice}`;
  return protocolError(message);
}

function refusedReply(id: RequestId | null, error: McpError): JsonRpcResponse {
  return { jsonrpc: '2.0', id, error };
}

function refusedRequest(id: RequestId, error: McpError): JsonRpcRequest {
  return { jsonrpc: '2.0', id, method: 'an unreadable request', params: { [UNREADABLE]: error.message } };
}

/** One tool's schema must not cost a whole list. Tells whether the rest is within the limit. */
function shedDeepTools(message: JsonRpcMessage, sink: DecodeSink): boolean {
  const { result } = message as JsonRpcResponse;
  if (!isObject(result) || !Array.isArray(result.tools)) return false;
  result.tools = result.tools.filter((tool) => staysWithin([tool], LIMITS.nesting - 2));
  sink.report('malformed', `left out any tool that nests deeper than the limit of ${LIMITS.nesting} levels`);
  return staysWithin(message, LIMITS.nesting);
}

function refuse(message: JsonRpcMessage, sink: DecodeSink, reason: string): JsonRpcMessage[] {
  sink.report('malformed', reason);
  const error = protocolError(reason);
  if (isResponse(message)) return [refusedReply(message.id, error)];
  return isRequest(message) && typeof message.id !== 'object' ? [refusedRequest(message.id, error)] : [];
}

function reportSkipped(text: string, sink: DecodeSink, what: string): void {
  sink.report('malformed', `skipped ${what}: ${excerpt(sink.redact(text.slice(0, 8192)), 200)}`);
}

function decodeBroken(text: string, sink: DecodeSink): JsonRpcMessage[] {
  if (text.trim() === '') return [];
  const pieces = embeddedObjects(text);
  if (pieces.length > 0) {
    sink.report('malformed', 'found a message run together with other output');
    return pieces.flatMap((piece) => decode(piece, sink));
  }
  const error = protocolError('the message is not valid JSON');
  const standIn = standInFor(text.slice(0, 256), text.slice(-256), error);
  reportSkipped(text, sink, 'text that is not JSON');
  return standIn ? [standIn] : [];
}

function unbatch(items: unknown[], sink: DecodeSink, owner: RequestId | undefined): unknown[] {
  const isBatch = items.some((item) => isObject(item) && ('jsonrpc' in item || 'result' in item || 'error' in item));
  if (isBatch) {
    sink.report('malformed', 'unpacked a batch');
    return items;
  }
  return [owner === undefined ? items : { jsonrpc: '2.0', id: owner, result: items }];
}

function toMessage(fields: JsonObject, sink: DecodeSink, owner: RequestId | undefined): JsonRpcMessage | undefined {
  if (fields.jsonrpc !== '2.0') {
    // A JSON log line may well have an `id`, an `error` or a `method`, but then it has other fields too.
    const isEnvelope = () => Object.keys(fields).every((key) => ENVELOPE.has(key) || RESULT_FIELDS.includes(key));
    if (fields.jsonrpc === undefined && owner === undefined && !isEnvelope()) return undefined;
    sink.report('malformed', 'a message lacks "jsonrpc": "2.0"');
  }
  if (typeof fields.method === 'string' && fields.method !== '' && fields.result == null && fields.error == null) {
    if (fields.params !== undefined && !isObject(fields.params)) delete fields.params;
    return fields as unknown as JsonRpcMessage;
  }
  return toResponse(fields, sink, owner);
}

function toResponse(fields: JsonObject, sink: DecodeSink, owner: RequestId | undefined): JsonRpcResponse | undefined {
  const id = (fields.id ?? owner ?? null) as RequestId | null;
  const { result, error } = fields;
  // Some serializers write an empty error beside every result.
  const failed = Boolean(error) && (result == null || !isObject(error) || Boolean(error.code || error.message));
  if (failed) return { jsonrpc: '2.0', id: owner ?? id, error: error as JsonRpcResponse['error'] };
  if (result !== undefined) return { jsonrpc: '2.0', id, result };
  const { jsonrpc, id: _id, error: _error, ...rest } = fields;
  const isEmptyReply = jsonrpc !== undefined && Object.keys(rest).length === 0;
  if (id === null || !(isEmptyReply || RESULT_FIELDS.some((field) => field in rest))) return undefined;
  sink.report('malformed', 'a reply has no "result"; its top-level fields stand in');
  return { jsonrpc: '2.0', id, result: rest };
}

/** Whether `value` nests no deeper than `levels`. */
function staysWithin(value: object, levels: number): boolean {
  return !nestsDeeper(value, levels);
}

function nestsDeeper(value: unknown, levels: number): boolean {
  return isContainer(value) && (levels === 0 || someChild(value, nestsDeeper, levels - 1));
}

/** A schema with `"maximum": "9223372036854775807"` would be invalid, and its tool would lose its fingerprint. */
const DEFINITION = /^tools$|Schema$/;
/** What is in these is data, whatever its keys are called. */
const PAYLOAD = /^(structuredContent|data|arguments|_meta)$/;
const META = ['params', '_meta'];

/** Like `parseJson`, for a message or a batch. Schemas keep their numbers, and what a client must echo is a bigint. */
function parseMessages(text: string): unknown {
  const rounded: unknown = JSON.parse(text);
  const exact = reparseWithDigits(text);
  if (!Array.isArray(exact)) return exact ? exactMessage(rounded, exact) : rounded;
  return exact.map((each, index) => exactMessage((rounded as unknown[])[index], each));
}

function exactMessage(rounded: unknown, exact: unknown): unknown {
  if (isObject(exact) && exact.method) {
    restoreType(rounded, exact, 'id');
    restoreType(valueAt(rounded, META), valueAt(exact, META), 'progressToken');
  }
  return withRoundedDefinitions(rounded, exact, '');
}

function restoreType(rounded: unknown, exact: unknown, key: string): void {
  if (isObject(exact) && key in exact) exact[key] = withBigInts(fieldsOf(rounded)[key], exact[key]);
}

function withRoundedDefinitions(rounded: unknown, exact: unknown, key: string): unknown {
  if (DEFINITION.test(key)) return rounded;
  if (typeof exact !== 'object' || PAYLOAD.test(key)) return exact;
  const fields = exact as JsonObject;
  for (const name in fields) fields[name] = withRoundedDefinitions((rounded as JsonObject)[name], fields[name], name);
  return exact;
}

// Reads what it can from text that is not valid JSON.

/**
 * The JSON-RPC objects in a text where a newline went missing, such as `Loading...{…}` or `{…}{…}`.
 * An object behind a label, as in `Sending: {…}`, is a log of a message and not the message, so it is left out.
 */
function embeddedObjects(text: string): string[] {
  if (!text.includes('"jsonrpc"')) return [];
  const found: string[] = [];
  let from = 0;
  for (let start = text.indexOf('{"'); start >= 0; start = text.indexOf('{"', from)) {
    const end = endOfObject(text, start);
    if (end < 0) break;
    const piece = text.slice(start, end);
    const isLogged = /([:=>]|\S[ \t]|\][ \t]*)$/.test(
      text.slice(Math.max(from, start - 8), start).replace(/\.\.\.\s*$/, ''),
    );
    if (!isLogged && piece.length < text.length && piece.includes('"jsonrpc"')) found.push(piece);
    from = end;
  }
  return found;
}

function endOfObject(text: string, start: number): number {
  let depth = 0;
  let inString = false;
  for (let at = start; at < text.length; at++) {
    const char = text[at];
    if (inString) {
      if (char === '\\') at++;
      else if (char === '"') inString = false;
    } else if (char === '"') inString = true;
    else if (char === '{') depth++;
    else if (char === '}' && --depth === 0) return at + 1;
  }
  return -1;
}

const VERSION = String.raw`"jsonrpc"\s*:\s*"2\.0"`;
const ID = String.raw`"id"\s*:\s*(\d+|"[^"\\\p{Cc}]*")`;
const METHOD = String.raw`"method"\s*:\s*"[\w/]+"`;

/** Matches an object that reaches `member` past nothing but the version and `earlier`. */
const opening = (earlier: string, member: string) =>
  new RegExp(String.raw`^\s*\{\s*(?:(?:${VERSION}|${earlier})\s*,\s*)*${member}`, 'u');
const REPLY = opening(ID, String.raw`"(?:result|error)"\s*:`);
const REQUEST = opening(ID, METHOD);
const ID_FIRST = opening(METHOD, ID);
const ID_LAST = new RegExp(String.raw`,\s*${ID}\s*(?:,\s*${VERSION}\s*)?\}\s*$`, 'u');
