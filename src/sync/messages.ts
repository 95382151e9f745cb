// What the calling thread and the worker say to each other, and how values and errors travel between them.
import { secretsOfResults } from '../client/results.js';
import type { BufferOptions } from '../client/to-async-iterable.js';
import { McpError, type McpErrorKind } from '../protocol/errors.js';
import { attempt, fieldsOf, isObject, messageOf, snapshot, type JsonObject } from '../support/objects.js';
import { Secrets } from '../support/secrets.js';

/** Values cross as JSON, so that they are made anew in the reader's realm, which under jest is not the port's. */
export type Packed = string | undefined | [withBigInts: unknown];

/** A structured clone would lose an error's class and fields. */
export interface PackedError {
  message: string;
  /** Only an `McpError` has one. */
  kind?: McpErrorKind;
  fields: Packed;
  cause?: PackedError;
}

/**
 * How the worker calls a function that stays on the calling thread.
 * - `handler`: one request waits for its answer, and may withdraw the question
 * - `consumer`: nothing waits for it
 * - `lookup`: the whole worker waits for it, so there is one at a time, and it goes before all others
 */
export type Way = 'handler' | 'consumer' | 'lookup';

/** A place in a parcel where the worker puts a stand-in for a function, or an auth provider in place of its recipe. */
export interface Slot {
  holder: JsonObject;
  key: string;
  id: string;
  way: Way | 'provider';
}

/** Options on their way to the worker. A port keeps the identity of objects, so each `holder` is a part of `values`. */
export interface Parcel {
  values: unknown[];
  slots: Slot[];
}

export interface Outcome {
  value?: Packed;
  error?: PackedError;
  /** The client's secrets that a result holds. */
  secrets?: string[];
  /** The answer of a lookup. */
  parcel?: Parcel;
  /** For a read of a stream: that it has ended, and how many values it has dropped so far. */
  isEnd?: boolean;
  dropped?: number;
}

/** Stands for a call's `context` and async context, which stay on the calling thread. */
export interface Caller {
  id: number;
  /** The same for all calls that have the same `context`. A call without one has none. */
  contextKey?: string;
}

/** A use of a member of the async client or hub. The methods `client` and `hub` make it. */
export interface Call {
  type: 'call';
  id: number;
  /** For a member of the client that a hub has for this server. */
  server?: string;
  method: string;
  args?: Packed[];
  /** The arguments that follow `args`. */
  parcel?: Parcel;
  /** Only for a call that has a signal. */
  isAborted?: boolean;
  caller?: Caller;
  /** For a stream, whose values wait in the worker until they are read. */
  buffering?: Required<BufferOptions>;
}

/** Each of these gets one reply. The messages of a call are flat, which makes them cheap to clone. */
export type Question = Call | { type: 'read'; id: number; stream: number; timeout: number };

/** To a question, or to an invocation. */
export interface Reply extends Outcome {
  type: 'reply';
  id: number;
}

export type ToWorker =
  | Question
  | Reply
  /** `abort` fails a call or stream as its signal would; `leave` unsubscribes from it. */
  | { type: 'abort' | 'leave'; id: number }
  /** The worker would hear that its port is closed only once the calling thread is not blocked. */
  | { type: 'exit' };

export interface Invocation {
  type: Way;
  id: number;
  callback: string;
  args: Packed;
  /** Whose work it is. */
  caller?: Caller;
  /** For a handler: shared memory that turns 1 when the answer is no longer wanted. */
  withdrawn?: Int32Array;
}

/** `withdraw` names an invocation, and `forget` a caller. */
export type ToCallbacks = Invocation | { type: 'withdraw'; id: number } | { type: 'forget'; id: number };

export type ToCaller = Reply | ToCallbacks;

/** The methods that tell what a client knows already. They still answer once it is closed. */
export const CLIENT_FACTS = [
  'isInitialized',
  'getCurrentInitializationResult',
  'getServerInfo',
  'getServerCapabilities',
  'getServerInstructions',
  'getClientInfo',
  'getClientCapabilities',
  'getRoots',
  'saveState',
] as const;

export const HUB_FACTS = ['snapshot', 'saveState'] as const;

// A blocked thread hears no event. So each has a bell: a count in shared memory, which goes up with each message to it.
export const CALLER_BELL = 0;
export const WORKER_BELL = 1;

export function ring(bells: Int32Array, bell: number): void {
  Atomics.add(bells, bell, 1);
  Atomics.notify(bells, bell);
}

let lastId = 0;

/** One count numbers all that a thread names. */
export const nextId = () => ++lastId;

/** JSON cannot tell a bigint from a number, so a value that has one is left to the port to clone. */
export function pack(value: unknown): Packed {
  try {
    return JSON.stringify(value);
  } catch {
    return [value];
  }
}

export function unpack<Value>(packed: Packed): Value {
  return typeof packed === 'string' ? JSON.parse(packed) : snapshot(packed?.[0] as Value);
}

export function outcomeOf(value: unknown): Outcome {
  const packed = pack(value);
  return { value: packed, secrets: secretsOfResults.get(resultIn(value))?.foundIn(String(packed)) };
}

/** Returns the value, or throws the error. */
export function valueOf<Value>({ value: packed, error, secrets }: Outcome): Value {
  if (error) throw unpackError(error);
  const value = unpack<Value>(packed);
  if (secrets?.length) secretsOfResults.set(resultIn(value), new Secrets(secrets));
  return value;
}

/** A stream has its result in an event. */
export function resultIn(value: unknown): object {
  return (isObject(value) && value.type === 'result' ? value.result : value) as object;
}

export function failureOf(thrown: unknown): Outcome {
  return { error: packError(thrown) };
}

function packError(thrown: unknown, causesLeft = 8): PackedError {
  const { name, cause, ...fields } = fieldsOf(thrown);
  return {
    message: messageOf(thrown),
    kind: thrown instanceof McpError ? thrown.kind : undefined,
    fields: attempt(() => JSON.stringify({ name, ...fields })),
    cause: cause && causesLeft > 0 ? packError(cause, causesLeft - 1) : undefined,
  };
}

function unpackError({ message, kind, fields, cause }: PackedError): Error {
  const details = { ...unpack<object>(fields), ...(cause && { cause: unpackError(cause) }) };
  return kind ? new McpError(kind, message, details) : Object.assign(new Error(message), details);
}
