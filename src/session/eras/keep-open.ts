import { asyncScheduler, defer, map, raceWith, repeat, retry, tap, type Observable } from 'rxjs';
import { backoffDelay } from '../../platform/backoff.js';
import { after } from '../../platform/timers.js';
import { asMcpError, McpError } from '../../protocol/errors.js';
import type { Channel } from '../rpc/channel.js';
import type { Settings } from '../settings.js';

/** How long a watcher waits for a notification stream before it goes ahead, to catch up once the stream opens. */
export const STREAM_PATIENCE = 500;
const STABLE_AFTER = 5000;
/** A try may stay silent for a few request timeouts. That doubles, as some servers send no headers before an event. */
const SILENCE = { timeouts: 2.5, atFirst: 25_000, atMost: 300_000 };

/**
 * Opens a notification stream again whenever it ends, and emits each time it is open. It fails only if the server does
 * not offer the stream. `onFault` hears of the failures that it outlasts.
 */
export function keepOpen<T>(
  open: () => Observable<T>,
  { reconnect, requestTimeout }: Pick<Settings, 'reconnect' | 'requestTimeout'>,
  onFault: (error: McpError) => void,
): Observable<T> {
  const backoff = { initialDelay: Math.max(reconnect.initialDelay, 10), maxDelay: Math.max(reconnect.maxDelay, 100) };
  const firstPatience = Math.min(requestTimeout * SILENCE.timeouts, SILENCE.atFirst);
  return defer(() => {
    let attempt = 0;
    let patience = firstPatience;
    let everOpened = false;
    let openedAt = Infinity;

    const opened = () => {
      everOpened = true;
      openedAt = asyncScheduler.now();
      patience = firstPatience;
    };
    const stayedSilent = (): never => {
      const error = new McpError('timeout', `it was not open within ${patience} ms`, { transient: true });
      patience = Math.min(patience * 2, SILENCE.atMost);
      throw error;
    };
    const pause = (error?: McpError) => {
      attempt = asyncScheduler.now() - openedAt > STABLE_AFTER ? 1 : attempt + 1;
      openedAt = Infinity;
      return after(backoffDelay(backoff, attempt, error));
    };
    const pauseUnlessRefused = (thrown: unknown) => {
      const error = asMcpError(thrown);
      if (!error.transient && (!everOpened || error.kind === 'unsupported')) throw error;
      onFault(error);
      return pause(error);
    };

    return defer(() => open().pipe(raceWith(after(patience).pipe(map(stayedSilent))))).pipe(
      tap(opened),
      retry({ delay: pauseUnlessRefused }),
      repeat({ delay: () => pause() }),
    );
  });
}

/** `keepOpen` for a stream of this channel. A failure is reported, and casts doubt on the server. */
export function keepOpenOn<T>(channel: Channel, open: () => Observable<T>): Observable<T> {
  const { reporter, settings } = channel.parts;
  const onFault = (error: McpError) => {
    reporter.report('background', `the notification stream failed: ${error.message}`);
    channel.doubt();
  };
  return channel.carriedOn(keepOpen(open, settings, onFault));
}
