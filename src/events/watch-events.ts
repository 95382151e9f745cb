import { Observable, timer } from 'rxjs';
import type { McpAsyncClient, McpError } from '../index.js';
import { checkValue, oneOf, orNull, rule, type Rules } from '../protocol/check-options.js';
import { ownParams } from '../session/request/for-caller.js';
import { ownOptions, REQUEST_RULES } from '../session/settings.js';
import { LONGEST_DELAY } from '../support/timers.js';
import { Follower } from './follower.js';
import { Position } from './position.js';
import type { EventUpdate, WatchEventsOptions, WatchEventsRequest } from './types.js';

const REQUEST = rule(
  "an object such as { name: 'issue.opened' }",
  (value) => typeof (value as WatchEventsRequest | null)?.name === 'string',
);
const RULES: Rules = {
  ...REQUEST_RULES,
  cursor: orNull(rule('a string from an earlier update', (value) => typeof value === 'string')),
  delivery: oneOf('push', 'poll'),
  maxAge: rule('a number, 0 or more', (value) => Number.isFinite(value) && (value as number) >= 0),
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
    checkValue('the request', request, REQUEST);
    const own = ownOptions(options, RULES);
    subscriber.add(client.status$.subscribe({ complete: () => subscriber.complete() }));
    if (subscriber.closed) return;
    // Keeps the process alive while the client reconnects in the background.
    subscriber.add(timer(LONGEST_DELAY).subscribe());
    const emit = (update: EventUpdate) => subscriber.next(update as EventUpdate<Data>);
    const position = new Position(own.cursor ?? null, request.name, emit);
    return new Follower(client, ownParams(request), own, position).run().subscribe({
      error: (error: McpError) => (error.kind === 'closed' ? subscriber.complete() : subscriber.error(error)),
    });
  });
}
