import { secretsOfResults } from '../client/result-secrets.js';
import { McpError } from '../protocol/errors.js';
import { attempt, isObject, messageOf } from '../support/objects.js';
import { Secrets } from '../support/secrets.js';
import { snapshot } from '../support/snapshot.js';
import type { Outcome, Packed, PackedError } from './messages.js';

const DEEPEST_CAUSE = 8;

/** JSON cannot tell a bigint from a number, so a value that has one is left to the port to clone. */
export function pack(value: unknown): Packed {
  try {
    return JSON.stringify(value);
  } catch {
    return [value];
  }
}

export function unpack<Value>(packed: Packed): Value {
  return (typeof packed === 'string' ? JSON.parse(packed) : snapshot(packed?.[0])) as Value;
}

/** What `produce` returns or throws. */
export function outcomeOf(produce: () => unknown): Outcome {
  try {
    const value = produce();
    const packed = pack(value);
    return { value: packed, secrets: secretsOfResults.get(resultIn(value))?.foundIn(String(packed)) };
  } catch (error) {
    return { error: packError(error) };
  }
}

export function valueOf<Value>({ value: packed, secrets }: Outcome): Value {
  const value = unpack<Value>(packed);
  if (secrets?.length) secretsOfResults.set(resultIn(value), new Secrets(secrets));
  return value;
}

/** A stream has its result in an event. */
function resultIn(value: unknown): object {
  return (isObject(value) && value.type === 'result' ? value.result : value) as object;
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

function packLeniently(value: unknown): Packed {
  return attempt(() => JSON.stringify(value));
}
