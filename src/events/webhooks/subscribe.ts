import { catchError, concatMap, defer, finalize, map, Observable, of, repeat, retry, tap } from 'rxjs';
import type { McpAsyncClient, McpError, RequestOptions } from '../../index.js';
import { after } from '../../platform/timers.js';
import { ANYTHING, checkValue, LIMIT, named, only, rule } from '../../protocol/check-options.js';
import { protocolError } from '../../protocol/errors.js';
import { sendable } from '../../protocol/json-rpc.js';
import { ownOptions, REQUEST_RULES } from '../../session/settings.js';
import { fieldsOf, isObject, type JsonObject } from '../../support/objects.js';
import { findEventType, notDeliveredBy } from '../event-types.js';
import {
  CALLBACK_FAILED,
  faultOf,
  FIRST_TRIES,
  nextTry,
  NOT_FOUND,
  REQUEST,
  runUntilClosed,
  SUBSCRIPTION_RULES,
} from '../subscription.js';
import type {
  SubscribeWebhookOptions,
  UnsubscribeWebhookOptions,
  WebhookSubscription,
  WebhookSubscriptionUpdate,
  WebhookTarget,
} from '../types.js';
import { hiddenPartOf, SECRET } from './secret.js';

const TARGET = named('an object such as { name, url }', { ...REQUEST.fields, url: ANYTHING });
const HTTPS_URL = rule(
  'an https URL, as a string',
  (value) => typeof value === 'string' && URL.canParse(value) && new URL(value).protocol === 'https:',
);
const UNSUBSCRIBE_RULES = only(REQUEST_RULES, 'headers', 'meta', 'context', 'timeout');

/** Both methods are idempotent. */
const REPEATABLE = { repeatUnsafe: true };
const SHORTEST_PAUSE = 1000;
/** Even a subscription without expiry is refreshed, since that moves its cursor and resumes suspended delivery. */
const LONGEST_PAUSE = 60 * 60_000;

/** Has the server post events to a URL, or refreshes the subscription that does. It emits once, and keeps nothing. */
export function subscribeWebhook(
  client: McpAsyncClient,
  target: WebhookTarget,
  options: SubscribeWebhookOptions,
): Observable<WebhookSubscription> {
  return defer(() => subscribe(client, ownTarget(target), { ...ownSubscribeOptions(options), retry: REPEATABLE }));
}

/** Ends a subscription, whichever process made it. Emits whether the server still had it. */
export function unsubscribeWebhook(
  client: McpAsyncClient,
  target: WebhookTarget,
  options: UnsubscribeWebhookOptions = {},
): Observable<boolean> {
  return defer(() => {
    const { url, ...request } = ownTarget(target);
    const own = ownOptions(options, UNSUBSCRIBE_RULES);
    return send(client, 'events/unsubscribe', { ...request, delivery: { url } }, { ...own, retry: REPEATABLE });
  }).pipe(
    map(() => true),
    catchError((error: McpError) => {
      if (error.code === NOT_FOUND && fieldsOf(error.data).kind === 'subscription') return of(false);
      throw error;
    }),
  );
}

/**
 * Subscribes, and refreshes before each expiry until the client is closed. Leaving only stops the refreshes, since
 * other replicas may rely on the subscription.
 */
export function keepWebhookSubscribed(
  client: McpAsyncClient,
  target: WebhookTarget,
  options: SubscribeWebhookOptions,
): Observable<WebhookSubscriptionUpdate> {
  return new Observable((subscriber) => {
    const checkedTarget = ownTarget(target);
    const own = ownSubscribeOptions(options);
    let { cursor = null, maxAge } = own;
    /** Known once the server has accepted the subscription. */
    let expiresAt: number | undefined;
    let failures = 0;

    function accept(subscription: WebhookSubscription): void {
      const mayHaveLapsed = expiresAt !== undefined && (failures > 0 || Date.now() > expiresAt);
      const isGap = subscription.truncated || (mayHaveLapsed && cursor === null);
      cursor = subscription.cursor;
      // It holds for the start only, so that a later outage loses nothing.
      maxAge = undefined;
      expiresAt = subscription.refreshBefore === null ? Infinity : Date.parse(subscription.refreshBefore);
      failures = 0;
      if (isGap) subscriber.next({ type: 'gap', cursor });
      subscriber.next({ type: 'checkpoint', cursor, subscription });
    }

    function recover(error: McpError): Observable<unknown> {
      const fault = faultOf(error);
      const hasTries = ++failures < FIRST_TRIES && (fault === 'passing' || fault === 'changed');
      const isOutage = expiresAt !== undefined && (fault === 'passing' || error.code === CALLBACK_FAILED);
      if (!hasTries && !isOutage) throw error;
      subscriber.next({ type: 'interruption', error, cursor });
      return nextTry(client, own, failures, error);
    }

    // Half of what is left, which leaves the other half for retries and for clocks that differ.
    const pause = () => after(Math.min(Math.max((Number(expiresAt) - Date.now()) / 2, SHORTEST_PAUSE), LONGEST_PAUSE));
    // The client is not to retry: every failure has to show here, since it may mean a gap.
    const refresh$ = defer(() => subscribe(client, checkedTarget, { ...own, cursor, maxAge, retry: false }));
    runUntilClosed(client, subscriber, refresh$.pipe(tap(accept), retry({ delay: recover }), repeat({ delay: pause })));
  });
}

function ownTarget(target: WebhookTarget): WebhookTarget {
  checkValue('target', target, TARGET);
  checkValue('target.url', target.url, HTTPS_URL);
  return sendable(target, 'target');
}

function ownSubscribeOptions(options: SubscribeWebhookOptions): SubscribeWebhookOptions {
  checkValue('secret', options?.secret, SECRET);
  return ownOptions(options, { ...UNSUBSCRIBE_RULES, ...SUBSCRIPTION_RULES, secret: SECRET, ttl: LIMIT });
}

function subscribe(
  client: McpAsyncClient,
  { url, ...request }: WebhookTarget,
  { secret, cursor = null, maxAge, ttl, ...options }: SubscribeWebhookOptions & RequestOptions,
): Observable<WebhookSubscription> {
  const params = {
    ...request,
    delivery: { mode: 'webhook', url, secret },
    cursor,
    ...(cursor !== null && maxAge !== undefined && { maxAgeMs: Math.ceil(maxAge) }),
    ...(ttl !== undefined && { ttlMs: ttl === Infinity ? null : Math.ceil(ttl) }),
  };
  const stopHiding = client.getSource().port.reporter.secrets.hold([hiddenPartOf(secret)]);
  return send(client, 'events/subscribe', params, options).pipe(
    map((result) => subscriptionIn(fieldsOf(result), cursor)),
    finalize(stopHiding),
  );
}

/** The type is looked up first, for the arguments that are mirrored into headers. */
function send(
  client: McpAsyncClient,
  method: string,
  params: JsonObject & { name: string },
  options: RequestOptions,
): Observable<unknown> {
  return findEventType(client, params.name, options).pipe(
    concatMap((type) => {
      if (!type.delivery.includes('webhook')) throw notDeliveredBy('webhook', type);
      return client.request(method, params, { ...options, inputSchema: type.inputSchema });
    }),
  );
}

function subscriptionIn(result: JsonObject, askedCursor: string | null): WebhookSubscription {
  const { id, refreshBefore, deliveryStatus } = result;
  const hasExpiry = refreshBefore === null || (typeof refreshBefore === 'string' && !isNaN(Date.parse(refreshBefore)));
  if (typeof id !== 'string' || !hasExpiry)
    throw protocolError('the result of events/subscribe needs an "id", and a date or null as "refreshBefore"');
  const cursor = typeof result.cursor === 'string' ? result.cursor : null;
  // A server that cannot replay has ignored the cursor, whatever it says.
  const truncated = cursor === null ? askedCursor !== null : result.truncated === true;
  const status = isObject(deliveryStatus) && { ...deliveryStatus, active: deliveryStatus.active !== false };
  return { id, refreshBefore, cursor, truncated, ...(status && { deliveryStatus: status }) };
}
