export { listEventTypes } from './event-types.js';
export { watchEvents } from './watch-events.js';
export type { EventType, EventUpdate, ListEventTypesResult, WatchEventsOptions, WatchEventsRequest } from './types.js';
export { createWebhookHandler } from './webhooks/handler.js';
export { keepWebhookSubscribed } from './webhooks/keep-subscribed.js';
export { createWebhookSecret } from './webhooks/secret.js';
export { subscribeWebhook, unsubscribeWebhook } from './webhooks/subscribe.js';
export type {
  SubscribeWebhookOptions,
  UnsubscribeWebhookOptions,
  WebhookHandlerOptions,
  WebhookSubscription,
  WebhookSubscriptionUpdate,
  WebhookTarget,
  WebhookUpdate,
} from './webhooks/types.js';
