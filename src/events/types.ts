import type { JsonSchema, McpError, RequestOptions } from '../index.js';
import type { Awaitable } from '../support/awaitable.js';

/** The caller's options that go with every request made for a subscription. */
type ForwardedOptions = Pick<RequestOptions, 'headers' | 'meta' | 'context'>;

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

/** With the caller's identity, these name a subscription: the same again refreshes it, and any change makes another. */
export interface WebhookTarget extends WatchEventsRequest {
  /** The https URL to which the server posts. */
  url: string;
}

export interface UnsubscribeWebhookOptions extends ForwardedOptions {
  /** Replaces the client's `requestTimeout`. */
  timeout?: number;
}

export interface SubscribeWebhookOptions extends UnsubscribeWebhookOptions {
  /** From `createWebhookSecret`. It replaces the one that the subscription had. */
  secret: string;
  /** Where delivery starts if the server does not have the subscription. By default it starts now. */
  cursor?: string | null;
  /** With a `cursor`: replay no events that are older than this many ms. */
  maxAge?: number;
  /** The lifetime to ask for, in ms, or `Infinity` for no expiry. The server decides. */
  ttl?: number;
}

export interface WebhookSubscription {
  /** The `subscriptionId` of its deliveries. */
  id: string;
  /** When it expires, in ISO 8601, or `null` for never. */
  refreshBefore: string | null;
  /** To pass with the next refresh, or `null` if the server cannot replay this type. */
  cursor: string | null;
  /** Events after the given cursor may have been missed. */
  truncated: boolean;
  /** How deliveries have fared, if the server tells. */
  deliveryStatus?: { active: boolean; lastDeliveryAt?: string | null; lastError?: string | null; failedSince?: string };
}

/** What becomes of a subscription that is kept up. Its events go to the handler. */
export type WebhookSubscriptionUpdate =
  /** The subscription is in place, or has been refreshed. */
  | { type: 'checkpoint'; cursor: string | null; subscription: WebhookSubscription }
  | Extract<EventUpdate, { type: 'gap' | 'interruption' }>;

/** One delivery. Its `cursor` is `null` if it brings none. */
export type WebhookUpdate<Data = Record<string, unknown>> = { subscriptionId: string } & (
  | Extract<EventUpdate<Data>, { type: 'event' | 'gap' }>
  /** The server has ended the subscription. */
  | { type: 'terminated'; cursor: null; error: McpError }
);

export interface WebhookHandlerOptions<Data = Record<string, unknown>> {
  /** One secret, several during a rotation, or a function that finds them. It is asked before anything is verified. */
  secret:
    | string
    | readonly string[]
    | ((subscriptionId: string, request: Request) => Awaitable<string | readonly string[] | null | undefined>);
  /** The delivery is acknowledged once this has finished. If it fails, the server sends the delivery again. */
  onUpdate(update: WebhookUpdate<Data>, request: Request): unknown;
  /** Gets the cause of each 500, which the response does not show. */
  onError?(error: unknown): void;
}
