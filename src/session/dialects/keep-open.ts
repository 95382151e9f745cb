import { defer, tap, type Observable } from 'rxjs';
import type { McpError } from '../../protocol/errors.js';
import { backoffDelay } from '../../support/backoff.js';
import { retry } from '../../support/operators.js';
import { after } from '../../support/timers.js';
import type { Link } from '../link.js';
import { asMcpError } from '../scope.js';

/** How long a watcher waits for a notification stream before it goes ahead, to catch up once the stream opens. */
export const STREAM_PATIENCE = 500;
const STABLE_AFTER = 5000;
const ENDED = new Error('the stream ended');

/**
 * Opens a notification stream again whenever it ends, and emits each time it is open. It fails only if the server does
 * not offer the stream. A failure never ends the connection by itself: it has the connection checked.
 */
export function keepOpen<T>(link: Link, open: () => Observable<T>): Observable<T> {
  const { report, settings } = link.scope;
  return defer(() => {
    let attempt = 0;
    let everOpened = false;
    let openedAt = Infinity;
    const isWorthRetrying = (error: McpError) =>
      error.transient || error.status === 409 || (everOpened && error.kind !== 'unsupported' && error.status !== 405);
    return defer(open).pipe(
      tap({
        next: () => ((everOpened = true), (openedAt = performance.now())),
        complete() {
          throw ENDED;
        },
      }),
      retry((thrown) => {
        const error = thrown === ENDED ? undefined : asMcpError(thrown);
        if (error) {
          if (!isWorthRetrying(error)) throw error;
          report('background', `the notification stream failed: ${error.message}`);
          link.verify();
        }
        if (performance.now() - openedAt > STABLE_AFTER) attempt = 0;
        openedAt = Infinity;
        const { initialDelay, maxDelay } = settings.reconnect;
        const backoff = { initialDelay: Math.max(initialDelay, 10), maxDelay: Math.max(maxDelay, 100) };
        return after((error?.retryAfter ?? 0) + backoffDelay(backoff, ++attempt));
      }),
    );
  });
}
