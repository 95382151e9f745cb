import { catchError, concatMap, defer, finalize, map, of, type Observable } from 'rxjs';
import type { McpAsyncClient, McpError, RequestOptions } from '../../index.js';
import { protocolError } from '../../protocol/errors.js';
import { ownOptions } from '../../session/settings.js';
import { isObject } from '../../support/objects.js';
import { findEventType, notDeliveredBy } from '../event-types.js';
import { lacksSubscription } from '../faults.js';
import { forwarded } from '../forwarded.js';
import type { Frame } from '../position.js';
import { WEBHOOK_RULES } from '../rules.js';
import { ownSubscribeOptions, ownTarget } from './arguments.js';
import { hiddenPartOf } from './secret.js';
import type {
  SubscribeWebhookOptions,
  UnsubscribeWebhookOptions,
  WebhookSubscription,
  WebhookTarget,
} from './types.js';

/** Both methods are idempotent. */
const REPEATABLE = { repeatUnsafe: true };

/** Has the server post events to a URL, or refreshes the subscription that does. It emits once, and keeps nothing. */
export function subscribeWebhook(
  client: McpAsyncClient,
  target: WebhookTarget,
  options: SubscribeWebhookOptions,
): Observable<WebhookSubscription> {
  return defer(() => subscribe(client, ownTarget(target), ownSubscribeOptions(options), REPEATABLE));
}

/** Ends a subscription, whichever process made it. Emits whether the server still had it. */
export function unsubscribeWebhook(
  client: McpAsyncClient,
  target: WebhookTarget,
  options: UnsubscribeWebhookOptions = {},
): Observable<boolean> {
  return defer(() => {
    const { url, ...request } = ownTarget(target);
    const own = ownOptions(options, WEBHOOK_RULES);
    return send(client, 'events/unsubscribe', { ...request, delivery: { url } }, { ...own, retry: REPEATABLE });
  }).pipe(
    map(() => true),
    catchError((error: McpError) => {
      if (lacksSubscription(error)) return of(false);
      throw error;
    }),
  );
}

/** For arguments that have been checked. */
export function subscribe(
  client: McpAsyncClient,
  { url, ...request }: WebhookTarget,
  options: SubscribeWebhookOptions,
  retry: RequestOptions['retry'],
): Observable<WebhookSubscription> {
  const { secret, cursor = null, maxAge, ttl } = options;
  const params = {
    ...request,
    delivery: { mode: 'webhook', url, secret },
    cursor,
    ...(cursor !== null && maxAge !== undefined && { maxAgeMs: Math.ceil(maxAge) }),
    ...(ttl !== undefined && { ttlMs: ttl === Infinity ? null : Math.ceil(ttl) }),
  };
  const stopHiding = client.getSession().reporter.secrets.hold([hiddenPartOf(secret)]);
  return send(client, 'events/subscribe', params, { ...options, retry }).pipe(
    map((result) => subscriptionIn(result ?? {}, cursor)),
    finalize(stopHiding),
  );
}

/** The type is looked up first, for the arguments that are mirrored into headers. */
function send(
  client: McpAsyncClient,
  method: string,
  params: Frame & { name: string },
  options: RequestOptions,
): Observable<Frame | null> {
  const common = { ...forwarded(options), timeout: options.timeout, retry: options.retry };
  return findEventType(client, params.name, common).pipe(
    concatMap((type) => {
      if (!type.delivery.includes('webhook')) throw notDeliveredBy('webhook', type);
      return client.request<Frame | null>(method, params, { ...common, inputSchema: type.inputSchema });
    }),
  );
}

function subscriptionIn(result: Frame, askedCursor: string | null): WebhookSubscription {
  const { id, refreshBefore, deliveryStatus } = result;
  if (typeof id !== 'string') throw unusable('id');
  if (refreshBefore !== null && !isDate(refreshBefore)) throw unusable('refreshBefore');
  const cursor = typeof result.cursor === 'string' ? result.cursor : null;
  // A server that cannot replay has ignored the cursor, whatever it says.
  const truncated = cursor === null ? askedCursor !== null : result.truncated === true;
  const status = isObject(deliveryStatus) && { ...deliveryStatus, active: deliveryStatus.active !== false };
  return { id, refreshBefore, cursor, truncated, ...(status && { deliveryStatus: status }) };
}

function isDate(value: unknown): value is string {
  return typeof value === 'string' && !Number.isNaN(Date.parse(value));
}

function unusable(field: string): McpError {
  return protocolError(`the result of events/subscribe has no usable "${field}"`);
}
