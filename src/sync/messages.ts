import type { Portable } from '../auth/portable.js';
import type { BufferOptions } from '../client/to-async-iterable.js';
import type { McpErrorKind } from '../protocol/errors.js';

// What the calling thread and the worker say to each other.

/** Values cross as JSON, so that they are made anew in the reader's realm, which under jest is not the port's. */
export type Packed = string | undefined | [withBigInts: unknown];

export interface PackedError {
  name: string;
  message: string;
  /** Only an `McpError` has one. */
  kind?: McpErrorKind;
  fields: Packed;
  cause?: PackedError | { value: Packed };
}

export interface Outcome {
  value?: Packed;
  error?: PackedError;
  /** The client's secrets that a result holds. */
  secrets?: string[];
  /** For a read of a stream that brought no value: why not. */
  gap?: 'timeout' | 'end';
  /** For a read of a stream: how many values it has dropped so far. */
  dropped?: number;
}

/** What one of the application's functions is for, which decides how it is called. */
export type Role = 'handler' | 'approve' | 'consumer' | 'headers' | 'token' | 'allowUrl' | 'filter' | 'clientOptions';

/** An option on its way to the worker. A function stays on the calling thread, and is invoked by its number. */
export type Part =
  | { data: unknown }
  | { items: Part[] }
  | { fields: [name: string, Part][] }
  | { role: Role; callback: number }
  | { provider: number; recipe: Portable; token?: Part };

export interface Setup {
  kind: 'client' | 'hub';
  /** A client's server, or a hub's config. */
  servers: Part;
  options: Part;
}

/** A use of a member of the async client or hub. */
export interface Call {
  /** For a member of the client that a hub has for this server. */
  server?: string;
  method: string;
  args: Packed[];
  /** The last argument, for a method that takes servers. */
  part?: Part;
  /** The last argument, for a method that takes options. */
  options?: Part;
  signal?: 'live' | 'aborted';
  /** The callback that stands for `outputSchema`. */
  validator?: number;
  /** The number under which the calling thread keeps the call's async context and its `context`. */
  caller?: number;
  hasContext?: boolean;
}

/** Each of these gets one reply. */
export type Question =
  | { type: 'start'; setup: Setup }
  | { type: 'call'; call: Call }
  | { type: 'open'; call: Call; buffering: Required<BufferOptions> }
  | { type: 'read'; stream: number; timeout: number }
  | { type: 'find'; server: string }
  | { type: 'close'; options?: object; server?: string };

export type ToWorker =
  | (Question & { id: number })
  /** `abort` fails a call or stream as its signal would; `leave` unsubscribes from it. */
  | { type: 'abort' | 'leave'; id: number }
  | { type: 'answer'; id: number; outcome: Outcome };

/** The last word to the worker. It would hear that its port is closed only once the calling thread is not blocked. */
export const EXIT = 'exit';

/** Whose work a function is called for. Both are a `caller` of some call. */
export interface OnBehalf {
  /** It runs in this one's async context. */
  caller?: number;
  /** It is given this one's `context`. */
  contextOf?: number;
}

export interface Invocation extends OnBehalf {
  type: 'invoke';
  id: number;
  callback: number;
  value: Packed;
  /** For a handler: shared memory that turns 1 when the answer is no longer wanted. A consumer has none. */
  withdrawn?: Int32Array;
  /** For a handler: its second argument, without `signal` and `context`. */
  about?: Packed;
}

export type HandlerInvocation = Invocation & { withdrawn: Int32Array };

/** An invocation for whose answer the whole worker waits. So there is one at a time, and it goes before all others. */
export interface Lookup extends OnBehalf {
  type: 'lookup';
  callback: number;
  value: Packed;
}

export type LookedUp = { answer: unknown } | { error: PackedError };

export type ToCaller =
  | { type: 'reply'; id: number; outcome: Outcome }
  | Invocation
  | Lookup
  | { type: 'withdraw'; id: number }
  | { type: 'forget'; caller: number };

// The places in the shared memory.
/** A count that goes up with each message to the caller. */
export const BELL = 0;
/** Whether the worker is gone. */
export const ENDED = 1;
/** Holds a `LookupState`. */
export const LOOKUP = 2;

/** `abandoned` is for good: the calling thread has let the worker go. */
export const LookupState = { pending: 0, answered: 1, abandoned: 2 } as const;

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
