export { listEventTypes } from './event-types.js';
export type * from './types.js';
export { watchEvents } from './watch-events.js';
export { createWebhookHandler } from './webhooks/handler.js';
export { createWebhookSecret } from './webhooks/secret.js';
export { keepWebhookSubscribed, subscribeWebhook, unsubscribeWebhook } from './webhooks/subscribe.js';
