// The two ways in which events come. Each runs until it fails, and keeps its `Position` up to date.
import { defer, filter, repeat, tap, type Observable } from 'rxjs';
import type { McpAsyncClient, RequestOptions } from '../index.js';
import { passingFault } from '../protocol/errors.js';
import { LONGEST_DELAY, timer } from '../platform/timers.js';
import { remoteError } from './faults.js';
import type { Frame, Position } from './position.js';

const ACTIVE = 'notifications/events/active';
const POLL = { usual: 1000, shortest: 50 };
/** A stream counts as dead after this many heartbeat intervals of silence. */
const SILENCE = 2.5;

export interface Channel {
  client: McpAsyncClient;
  position: Position;
  /** Asked again for each request, since the cursor moves. */
  params(): object;
  options: RequestOptions;
}

/** Emits whenever the server confirms the stream. `onGrant` hears of heartbeats that are too seldom for its timeout. */
export function push(channel: Channel, heartbeatMs: number, onGrant: (granted: number) => void): Observable<unknown> {
  const { client, position, params, options } = channel;
  const timeout = heartbeatMs * SILENCE;
  return client.requestStream('events/stream', { ...params(), heartbeatMs }, { ...options, timeout }).pipe(
    tap((message) => {
      if (message.type === 'result') throw passingFault('the server closed the event stream');
      const frame: Frame = message.params ?? {};
      switch (message.method) {
        case ACTIVE:
          position.confirm('push', frame);
          if (!(Number(frame.heartbeatMs) > 2 * heartbeatMs)) return;
          onGrant(Number(frame.heartbeatMs));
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
    }),
    filter((message) => message.type === 'notification' && message.method === ACTIVE),
  );
}

/** Emits after each poll. */
export function poll({ client, position, params, options }: Channel): Observable<unknown> {
  let pause = 0;
  return defer(() => client.request<Frame | null>('events/poll', params(), options)).pipe(
    tap((result) => {
      const page = result ?? {};
      const progressed = position.takePage(page);
      const asked = typeof page.nextPollMs === 'number' ? page.nextPollMs : POLL.usual;
      pause = page.hasMore === true && progressed ? 0 : Math.min(Math.max(asked, POLL.shortest), LONGEST_DELAY);
    }),
    repeat({ delay: () => timer(pause) }),
  );
}
