import type { JsonSchema, McpError } from '../index.js';
import type { ForwardedOptions } from './forwarded.js';

export interface EventType {
  name: string;
  description?: string;
  /** Any of `push`, `poll` and `webhook`. */
  delivery: string[];
  /** Of a subscription's `arguments`. */
  inputSchema?: JsonSchema;
  /** Of an event's `data`. */
  payloadSchema?: JsonSchema;
  _meta?: Record<string, unknown>;
}

export interface ListEventTypesResult {
  events: EventType[];
  /** Only when one page was asked for. */
  nextCursor?: string;
}

export interface WatchEventsRequest {
  name: string;
  arguments?: Record<string, unknown>;
}

export interface WatchEventsOptions extends ForwardedOptions {
  /** Resume after the update that carried this. By default the stream starts now. */
  cursor?: string | null;
  /** With a `cursor`: replay no events that were older than this many ms at the start. */
  maxAge?: number;
  /** Use this way only. By default push is tried first. */
  delivery?: 'push' | 'poll';
  /** How often a quiet push stream is asked to show that it is alive. Default 10,000 ms. */
  heartbeatInterval?: number;
}

/** Each has the `cursor` to resume from once it is handled, or `null` if the server cannot replay this type. */
export type EventUpdate<Data = Record<string, unknown>> = { cursor: string | null } & (
  | { type: 'event'; eventId: string; name: string; timestamp?: string; data: Data; _meta?: Record<string, unknown> }
  /** The subscription is in place, or its cursor has moved without an event. */
  | { type: 'checkpoint'; delivery: 'push' | 'poll' }
  /** Events may have been missed here. */
  | { type: 'gap' }
  /** Delivery is held up, and will be taken up again. */
  | { type: 'interruption'; error: McpError }
);
