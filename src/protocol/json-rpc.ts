import { writeJson } from '../support/json.js';
import { isObject, messageOf, type JsonObject } from '../support/objects.js';
import { configError, McpError, withSigns, type McpErrorDetails } from './errors.js';
import { signsInWords } from './signs.js';

/** Only a server's id beyond 2^53 is a bigint. */
export type RequestId = string | number | bigint;

export interface JsonRpcNotification {
  jsonrpc: '2.0';
  method: string;
  params?: JsonObject;
}

export interface JsonRpcRequest extends JsonRpcNotification {
  id: RequestId;
}

export interface JsonRpcResponse {
  jsonrpc: '2.0';
  id: RequestId | null;
  result?: unknown;
  /** A transport that must refuse one reply, such as an oversized one, puts its own `McpError` here. */
  error?: { code: number; message: string; data?: unknown } | McpError;
}

export type JsonRpcMessage = JsonRpcRequest | JsonRpcNotification | JsonRpcResponse;

/** In the params of a request that could not be read: why not. */
export const UNREADABLE = 'rx-mcp/unreadable';

export function isResponse(message: JsonRpcMessage): message is JsonRpcResponse {
  return (message as JsonRpcNotification).method === undefined;
}

export function isRequest(message: JsonRpcMessage): message is JsonRpcRequest {
  return !isResponse(message) && (message as JsonRpcRequest).id != null;
}

/** Some servers echo a numeric id as a string. */
export function sameId(one: unknown, other: RequestId): boolean {
  return one === other || (typeof one === 'string' && one === String(other));
}

/** The text of a message. Unlike `JSON.stringify`, it writes a bigint. */
export function encode(message: JsonRpcMessage): string {
  try {
    return writeJson(message);
  } catch (cause) {
    throw configError(`the message cannot be written as JSON: ${messageOf(cause)}`, cause);
  }
}

/** An error code, which some servers write as a string. */
export function codeOf(given: unknown): number | undefined {
  const code = typeof given === 'number' || typeof given === 'string' ? Number(given) : NaN;
  return Number.isNaN(code) ? undefined : code;
}

/** The `error` member of a response as an `McpError`, whatever shape the server gave it. */
export function remoteError(error: unknown, details?: McpErrorDetails): McpError {
  if (error instanceof McpError) return error;
  const fields = isObject(error) ? error : { message: error };
  const code = codeOf(fields.code);
  const text = typeof fields.message === 'string' ? fields.message : JSON.stringify(error);
  const labels = [code === undefined ? '' : `code ${code}`, details?.status ? `HTTP ${details.status}` : ''].filter(
    Boolean,
  );
  const message = labels.length > 0 ? `${text} (${labels.join(', ')})` : text;
  const remote = new McpError('remote', message, { code, data: fields.data ?? undefined, ...details });
  return withSigns(remote, signsInWords(text));
}
