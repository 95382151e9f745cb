import { McpError } from '../protocol/errors.js';
import { isObject, messageOf } from '../support/objects.js';
import type { Json, Outcome, PackedError } from './messages.js';

const DEEPEST_CAUSE = 8;

export function pack(value: unknown): Json {
  try {
    return JSON.stringify(value);
  } catch (cause) {
    const message = `the message cannot be written as JSON: ${messageOf(cause)}`;
    throw new McpError('config', message, { cause, delivery: 'not-sent' });
  }
}

export function unpack<Value>(json: Json): Value {
  return (json === undefined ? undefined : JSON.parse(json)) as Value;
}

/** What `produce` returns or throws. */
export function outcomeOf(produce: () => unknown): Outcome {
  try {
    return { value: pack(produce()) };
  } catch (error) {
    return { error: packError(error) };
  }
}

/** A structured clone would lose an error's class and fields. */
export function packError(thrown: unknown, depth = 0): PackedError {
  const { name = 'Error', message, stack, cause, ...fields } = isObject(thrown) ? thrown : ({} as Partial<Error>);
  const packed: PackedError = { name: String(name), message: messageOf(thrown), fields: packLeniently(fields) };
  if (thrown instanceof McpError) packed.kind = thrown.kind;
  if (cause === undefined || depth === DEEPEST_CAUSE) return packed;
  const isError = isObject(cause) && 'stack' in cause;
  return { ...packed, cause: isError ? packError(cause, depth + 1) : { value: packLeniently(cause) } };
}

/** The error has the stack of the thread that unpacks it. */
export function unpackError({ name, message, kind, fields, cause: packed }: PackedError): Error {
  const cause = packed && ('message' in packed ? unpackError(packed) : unpack(packed.value));
  if (kind) return new McpError(kind, message, { ...unpack<object>(fields), cause });
  return Object.assign(new Error(message, packed && { cause }), unpack<object>(fields), { name });
}

/** Starts the stack where `entry` was called. The frames below it would crowd out the application's own. */
export function thrownFrom(entry: (...args: never[]) => unknown, error: unknown): unknown {
  if (error instanceof McpError) Error.captureStackTrace(error, entry);
  return error;
}

function packLeniently(value: unknown): Json {
  try {
    return JSON.stringify(value);
  } catch {
    return undefined;
  }
}
