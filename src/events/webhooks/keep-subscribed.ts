import { defer, Observable, repeat, retry, tap } from 'rxjs';
import type { McpAsyncClient, McpError } from '../../index.js';
import { after } from '../../platform/timers.js';
import { failedToReachWebhook, faultOf } from '../faults.js';
import { FIRST_TRIES, nextTry } from '../next-try.js';
import { runUntilClosed } from '../until-closed.js';
import { ownSubscribeOptions, ownTarget } from './arguments.js';
import { subscribe } from './subscribe.js';
import type { SubscribeWebhookOptions, WebhookSubscriptionUpdate, WebhookTarget } from './types.js';

/** Even a subscription without expiry is refreshed, since that moves its cursor and resumes suspended delivery. */
const PAUSE = { shortest: 1000, longest: 60 * 60_000 };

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
    const emit = (update: WebhookSubscriptionUpdate) => subscriber.next(update);
    runUntilClosed(client, subscriber, refreshes(client, ownTarget(target), ownSubscribeOptions(options), emit));
  });
}

function refreshes(
  client: McpAsyncClient,
  target: WebhookTarget,
  options: SubscribeWebhookOptions,
  emit: (update: WebhookSubscriptionUpdate) => void,
): Observable<unknown> {
  let cursor = options.cursor ?? null;
  let started = false;
  let expiresAt = Infinity;
  let failures = 0;

  function isWorthRetrying(error: McpError): boolean {
    const fault = faultOf(error);
    if (started && (fault === 'passing' || failedToReachWebhook(error))) return true;
    return (fault === 'passing' || fault === 'changed') && failures < FIRST_TRIES;
  }

  return defer(() => {
    // `maxAge` holds for the start only, so that a later outage loses nothing.
    const maxAge = started ? undefined : options.maxAge;
    // The client is not to retry: every failure has to show here, since it may mean a gap.
    return subscribe(client, target, { ...options, cursor, maxAge }, false);
  }).pipe(
    tap((subscription) => {
      const mayHaveLapsed = started && (failures > 0 || Date.now() > expiresAt);
      const isGap = subscription.truncated || (mayHaveLapsed && cursor === null);
      cursor = subscription.cursor;
      started = true;
      expiresAt = subscription.refreshBefore === null ? Infinity : Date.parse(subscription.refreshBefore);
      failures = 0;
      if (isGap) emit({ type: 'gap', cursor });
      emit({ type: 'checkpoint', cursor, subscription });
    }),
    retry({
      delay(error: McpError) {
        failures++;
        if (!isWorthRetrying(error)) throw error;
        emit({ type: 'interruption', error, cursor });
        return nextTry(client, failures, error);
      },
    }),
    repeat({ delay: () => after(pauseBefore(expiresAt)) }),
  );
}

/** Half of what is left, which leaves the other half for retries and for clocks that differ. */
function pauseBefore(expiresAt: number): number {
  return Math.min(Math.max((expiresAt - Date.now()) / 2, PAUSE.shortest), PAUSE.longest);
}
