import type { Portable } from '../auth/portable.js';
import type { McpErrorKind } from '../protocol/errors.js';

// What the calling thread and the worker say to each other.

/** Values cross as JSON, so that they are made anew in the reader's realm, which under jest is not the port's. */
export type Json = string | undefined;

export interface PackedError {
  name: string;
  message: string;
  /** Only an `McpError` has one. */
  kind?: McpErrorKind;
  fields: Json;
  cause?: PackedError | { value: Json };
}

export interface Outcome {
  value?: Json;
  error?: PackedError;
  /** For a read of a stream that brought no value: why not. */
  gap?: 'timeout' | 'end';
  /** For a read of a stream: how many values it has dropped so far. */
  dropped?: number;
}

export interface Setup {
  server: object;
  options: object;
  auth?: Portable;
  /** The options whose functions stay on the calling thread, and the number by which each is invoked. */
  callbacks: Record<string, number>;
}

/** A use of a member of the async client. */
export interface Call {
  method: string;
  args: Json[];
  /** The last argument, for a method that takes options. */
  options?: object;
  signal?: 'live' | 'aborted';
  /** The callback that stands for `outputSchema`. */
  validator?: number;
  /** The callbacks that stand for the call's own handlers. */
  handlers?: Setup['callbacks'];
}

/** Each of these gets one reply. */
export type Question =
  | { type: 'start'; setup: Setup }
  | { type: 'call'; call: Call }
  | { type: 'open'; call: Call; bufferSize: number }
  | { type: 'read'; stream: number; timeout: number }
  | { type: 'close'; options?: object };

export type ToWorker =
  | (Question & { id: number })
  /** `abort` fails a call or stream as its signal would; `leave` unsubscribes from it. */
  | { type: 'abort' | 'leave'; id: number }
  | { type: 'answer'; id: number; outcome: Outcome };

/** The last word to the worker. It would hear that its port is closed only once the calling thread is not blocked. */
export const EXIT = 'exit';

export interface Invocation {
  type: 'invoke';
  id: number;
  callback: number;
  value: Json;
  /** For a handler: shared memory that turns 1 when the answer is no longer wanted. A consumer has none. */
  withdrawn?: Int32Array;
  /** For a handler: its second argument, without `signal`. `context` is the number of the callback that gives it. */
  about?: Json;
}

export type HandlerInvocation = Invocation & { withdrawn: Int32Array };

export type ToCaller = { type: 'reply'; id: number; outcome: Outcome } | Invocation | { type: 'withdraw'; id: number };

/** The places in the shared memory: a count that goes up with each message to the caller, and whether the worker is gone. */
export const BELL = 0;
export const ENDED = 1;

/** The methods that tell what a client knows already. They still answer once it is closed. */
export const FACTS = [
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
