import { writeJson } from '../support/json.js';
import { isContainer, isObject, isRawJson, messageOf, type JsonObject } from '../support/objects.js';
import { configError, McpError, signsInWords, withSigns, type McpErrorDetails } from './errors.js';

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

/**
 * A copy of `value` as it will be sent, which its owner cannot change while it waits. What JSON would turn into `null`
 * or `{}`, leave out or round is refused, by its path below `name`. No message shows a value, which could be a secret.
 */
export function sendable<T>(value: T, name: string): T {
  const steps: unknown[] = [];
  try {
    return copyAt(name, value, steps, []) as T;
  } catch (cause) {
    const message = `${steps.reverse().slice(0, 20).join('.')} cannot be sent as JSON: ${messageOf(cause)}`;
    throw configError(message, cause);
  }
}

/** If this throws, `steps` lead from the fault outwards. To note them on the way in would slow a large call by a tenth. */
function copyAt(step: string | number, value: unknown, steps: unknown[], parents: object[]): unknown {
  if (typeof value === 'string') return value;
  try {
    const result = copy(value, steps, parents);
    if (result === undefined && typeof step === 'number') throw new TypeError('it is undefined');
    return result;
  } catch (cause) {
    steps.push(step);
    throw cause;
  }
}

function copy(value: unknown, steps: unknown[], parents: object[]): unknown {
  if (typeof value === 'number') return checkedNumber(value);
  if (typeof value === 'function' || typeof value === 'symbol') throw new TypeError(`it is a ${typeof value}`);
  if (!isContainer(value) || isRawJson(value)) return value;
  if (parents.includes(value)) throw new TypeError('it is circular');
  parents.push(value);
  const result = copyContainer(value, steps, parents);
  parents.pop();
  return result;
}

function copyContainer(value: JsonObject, steps: unknown[], parents: object[]): unknown {
  const { toJSON, then } = value;
  if (typeof toJSON === 'function') {
    if (kindOf(value) === '[object Date]' && Number.isNaN(Number(value))) throw new TypeError('it is an invalid Date');
    return copy(toJSON.call(value), steps, parents);
  }
  if (Array.isArray(value)) {
    const items = [...value];
    for (let index = 0; index < items.length; index++) items[index] = copyAt(index, items[index], steps, parents);
    return items;
  }
  const kind = typeof then === 'function' ? '[object Promise]' : kindOf(value);
  if (kind !== '[object Object]') throw new TypeError(`it is of the type ${kind.slice(8, -1)}`);
  // A spread, unlike an assignment, keeps a field named `__proto__` as data.
  const fields = { ...value };
  for (const key in fields) {
    const field = fields[key];
    const copied = copyAt(key, field, steps, parents);
    if (copied !== field) fields[key] = copied;
  }
  return fields;
}

function kindOf(value: object): string {
  return Object.prototype.toString.call(value);
}

function checkedNumber(value: number): number {
  if (!Number.isFinite(value)) throw new TypeError(`it is ${value}`);
  // Anything larger is no 64-bit id, and so is meant as a float.
  if (Math.abs(value) <= Number.MAX_SAFE_INTEGER || Math.abs(value) > 2 ** 64) return value;
  throw new TypeError(
    'it is a number beyond 2^53, which may be rounded. Give it as a string of digits, or as a bigint',
  );
}
