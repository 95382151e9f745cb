import { Observable } from 'rxjs';
import type { McpAsyncClient } from '../index.js';
import { checkValue, oneOf, rule, type Rules } from '../protocol/check-options.js';
import { sendable } from '../protocol/sendable.js';
import { ownOptions } from '../session/settings.js';
import { Follower } from './follower.js';
import { Position } from './position.js';
import { REQUEST, SUBSCRIPTION_RULES } from './rules.js';
import type { EventUpdate, WatchEventsOptions, WatchEventsRequest } from './types.js';
import { runUntilClosed } from './until-closed.js';

const RULES: Rules = {
  ...SUBSCRIPTION_RULES,
  delivery: { ...oneOf('push', 'poll'), expected: "'push' or 'poll' (for webhooks, use subscribeWebhook)" },
  heartbeatInterval: rule('a number above 0', (value) => Number.isFinite(value) && (value as number) > 0),
};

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
    const emit = (update: EventUpdate) => subscriber.next(update as EventUpdate<Data>);
    const position = new Position(own.cursor ?? null, request.name, emit);
    runUntilClosed(client, subscriber, new Follower(client, sendable(request, 'params'), own, position).run());
  });
}
