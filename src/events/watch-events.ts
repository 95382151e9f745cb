import { Observable, timer } from 'rxjs';
import { McpError, type McpAsyncClient } from '../index.js';
import { LONGEST_DELAY } from './channels.js';
import { Follower } from './follower.js';
import { Position } from './position.js';
import type { EventUpdate, WatchEventsOptions, WatchEventsRequest } from './types.js';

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
    const fault = faultIn(request, options);
    if (fault) throw new McpError('config', fault, { delivery: 'not-sent' });
    subscriber.add(client.status$.subscribe({ complete: () => subscriber.complete() }));
    if (subscriber.closed) return;
    // Keeps the process alive while the client reconnects in the background.
    subscriber.add(timer(LONGEST_DELAY).subscribe());
    const emit = (update: EventUpdate) => subscriber.next(update as EventUpdate<Data>);
    const position = new Position(options.cursor ?? null, request.name, emit);
    return new Follower(client, request, options, position).run().subscribe({
      error: (error: McpError) => (error.kind === 'closed' ? subscriber.complete() : subscriber.error(error)),
    });
  });
}

function faultIn(request: WatchEventsRequest, options: WatchEventsOptions): string | undefined {
  const { cursor, delivery = 'push', maxAge = 0, heartbeatInterval = 1 } = options;
  if (typeof request?.name !== 'string') return "the request must be an object such as { name: 'issue.opened' }";
  if (cursor != null && typeof cursor !== 'string') return 'cursor must be a string from an earlier update';
  if (delivery !== 'push' && delivery !== 'poll') return "delivery must be 'push' or 'poll'";
  if (!Number.isFinite(maxAge) || maxAge < 0) return 'maxAge must be a number, 0 or more';
  if (!Number.isFinite(heartbeatInterval) || heartbeatInterval <= 0)
    return 'heartbeatInterval must be a number above 0';
  return undefined;
}
