import { concatMap, defer, filter, Observable, of, repeat, retry, takeWhile, tap } from 'rxjs';
import type { McpAsyncClient, McpError, RequestOptions } from '../index.js';
import { LONGEST_DELAY, timer } from '../platform/timers.js';
import { checkValue, oneOf, rule } from '../protocol/check-options.js';
import { passingFault } from '../protocol/errors.js';
import { sendable } from '../protocol/json-rpc.js';
import { ownOptions } from '../session/settings.js';
import { fieldsOf } from '../support/objects.js';
import { findEventType, notDeliveredBy } from './event-types.js';
import { Position } from './position.js';
import {
  faultOf,
  FIRST_TRIES,
  nextTry,
  remoteError,
  REQUEST,
  runUntilClosed,
  SUBSCRIPTION_RULES,
  UNSUPPORTED,
} from './subscription.js';
import type { EventType, EventUpdate, WatchEventsOptions, WatchEventsRequest } from './types.js';

const RULES = {
  ...SUBSCRIPTION_RULES,
  delivery: { ...oneOf('push', 'poll'), expected: "'push' or 'poll' (for webhooks, use subscribeWebhook)" },
  heartbeatInterval: rule('a number above 0', (value) => Number.isFinite(value) && Number(value) > 0),
};

const ACTIVE = 'notifications/events/active';
const USUAL_POLL_PAUSE = 1000;
const SHORTEST_POLL_PAUSE = 50;
/** A stream counts as dead after this many heartbeat intervals of silence. */
const SILENCE = 2.5;
/** Delivery that lasted this long clears the count of failures; a flapping one does not. */
const STABLE_AFTER = 2000;
/** Streams that fail before they are confirmed, until polling takes over. */
const PUSH_TRIES = 3;
/** How long polling then lasts. */
const PUSH_AGAIN_AFTER = 5 * 60_000;

/**
 * The events of one type, in order and each once, across reconnects. Each subscription is one on the server too.
 * It completes when the client is closed.
 */
export function watchEvents<Data = Record<string, unknown>>(
  client: McpAsyncClient,
  request: WatchEventsRequest,
  options: WatchEventsOptions = {},
): Observable<EventUpdate<Data>> {
  return new Observable((subscriber) => {
    checkValue('request', request, REQUEST);
    const own = ownOptions(options, RULES);
    const position = new Position(own.cursor ?? null, request.name, (update) =>
      subscriber.next(update as EventUpdate<Data>),
    );
    runUntilClosed(client, subscriber, follow(client, sendable(request, 'params'), own, position));
  });
}

/** Keeps `position` up to date for ever: it picks the way of delivery, and decides what follows each failure. */
function follow(
  client: McpAsyncClient,
  request: WatchEventsRequest,
  { cursor, maxAge, delivery, heartbeatInterval = 10_000, ...forwarded }: WatchEventsOptions,
  position: Position,
): Observable<unknown> {
  const began = Date.now();
  /** The ways that are wanted, and that the server has not refused. */
  const allowed = new Set(delivery ? [delivery] : ['push', 'poll']);
  let type: EventType | undefined;
  let heartbeatMs = Math.ceil(heartbeatInterval);
  /** The try under way, and since when it has worked. */
  let attempt: { way?: 'push' | 'poll'; since?: number };
  let failures = 0;
  let changes = 0;
  let failedPushes = 0;
  let pushAgainAt = 0;

  const isOpen = (way: string) => allowed.has(way) && type?.delivery.includes(way);
  const mayPush = () => isOpen('push') && (Date.now() >= pushAgainAt || !isOpen('poll'));

  function params(): object {
    // The oldest event wanted is fixed at the start, so that a later outage loses nothing.
    const floor = cursor != null && maxAge !== undefined && { maxAgeMs: Math.ceil(maxAge + Date.now() - began) };
    return { ...request, cursor: position.cursor, ...floor };
  }

  /** Emits whenever the server shows that the subscription works. */
  function deliver(found: EventType): Observable<unknown> {
    type = found;
    if (!isOpen('push') && !isOpen('poll')) throw notDeliveredBy(delivery ?? 'push or poll', type);
    attempt.way = mayPush() ? 'push' : 'poll';
    // Every failure has to show here, since it may mean a gap.
    return (attempt.way === 'push' ? push : poll)({ ...forwarded, inputSchema: type.inputSchema, retry: false });
  }

  function push(options: RequestOptions): Observable<unknown> {
    const timeout = heartbeatMs * SILENCE;
    return client.requestStream('events/stream', { ...params(), heartbeatMs }, { ...options, timeout }).pipe(
      filter((message) => {
        if (message.type === 'result') throw passingFault('the server closed the event stream');
        take(message.method, fieldsOf(message.params));
        return message.method === ACTIVE;
      }),
    );
  }

  function take(method: string, frame: Record<string, unknown>): void {
    switch (method) {
      case ACTIVE:
        position.confirm('push', frame);
        if (!(Number(frame.heartbeatMs) > 2 * heartbeatMs)) return;
        heartbeatMs = Number(frame.heartbeatMs);
        throw passingFault('the event stream is opened again, to suit the heartbeat that the server grants');
      case 'notifications/events/event':
        return void position.take(frame);
      case 'notifications/events/heartbeat':
        return position.advance(frame);
      case 'notifications/events/error':
        return position.warn(remoteError('the server could not look for events', frame));
      case 'notifications/events/terminated':
        throw remoteError('the server ended the subscription', frame);
    }
  }

  function poll(options: RequestOptions): Observable<unknown> {
    let pause = 0;
    return defer(() => client.request('events/poll', params(), options)).pipe(
      tap((result) => {
        const page = fieldsOf(result);
        const asked = typeof page.nextPollMs === 'number' ? page.nextPollMs : USUAL_POLL_PAUSE;
        const hasBacklog = position.takePage(page) && page.hasMore === true;
        pause = hasBacklog ? 0 : Math.min(Math.max(asked, SHORTEST_POLL_PAUSE), LONGEST_DELAY);
      }),
      repeat({ delay: () => timer(pause) }),
      // Without a cursor, changing over would lose events.
      takeWhile(() => !mayPush() || position.cursor === null, true),
    );
  }

  /** Emits when the next try is due, or throws if there is to be none. */
  function recover(error: McpError): Observable<unknown> {
    const { way, since } = attempt;
    failures = since && Date.now() - since >= STABLE_AFTER ? 1 : failures + 1;
    if (!adaptTo(error)) throw error;
    if (way === 'push') {
      // A proxy that holds streams back shows as a request that got there and was never confirmed.
      if (since) failedPushes = 0;
      else if (error.delivery !== 'not-sent') failedPushes += error.kind === 'timeout' ? PUSH_TRIES : 1;
      if (failedPushes >= PUSH_TRIES) pushAgainAt = Date.now() + PUSH_AGAIN_AFTER;
    }
    position.interrupt(error);
    return nextTry(client, forwarded, failures, error);
  }

  /** Whether another try has a chance. */
  function adaptTo(error: McpError): boolean | undefined {
    const { way } = attempt;
    switch (faultOf(error)) {
      case 'refused':
        return way && allowed.delete(way) && (isOpen('push') || isOpen('poll'));
      case 'changed':
        type = undefined;
        // If a fresh list did not help, it is the cursor that is out of date.
        if (++changes === 2 && error.code === UNSUPPORTED) position.restart();
        return changes <= 2;
      case 'passing':
        return position.started || (way && failures < FIRST_TRIES);
    }
  }

  return defer(() => {
    attempt = {};
    return type ? of(type) : findEventType(client, request.name, forwarded);
  }).pipe(
    concatMap(deliver),
    tap(() => {
      attempt.since ??= Date.now();
      changes = 0;
    }),
    retry({ delay: recover }),
    repeat(),
  );
}
