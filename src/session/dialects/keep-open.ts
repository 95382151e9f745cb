import { catchError, defer, EMPTY, ignoreElements, repeat, tap, type Observable } from 'rxjs';
import type { McpError } from '../../protocol/errors.js';
import { backoffDelay } from '../../support/backoff.js';
import { after } from '../../support/timers.js';
import type { Link } from '../link.js';
import { asMcpError } from '../scope.js';

/** How long a watcher waits for a notification stream before it goes ahead, to catch up once the stream opens. */
export const STREAM_PATIENCE = 500;
const STABLE_AFTER = 5000;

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
      tap(() => ((everOpened = true), (openedAt = performance.now()))),
      catchError((thrown) => {
        const error = asMcpError(thrown);
        if (!isWorthRetrying(error)) throw error;
        report('background', `the notification stream failed: ${error.message}`);
        link.verify();
        return error.retryAfter ? after(error.retryAfter).pipe(ignoreElements()) : EMPTY;
      }),
      repeat({
        delay() {
          if (performance.now() - openedAt > STABLE_AFTER) attempt = 0;
          openedAt = Infinity;
          const { initialDelay, maxDelay } = settings.reconnect;
          return after(
            backoffDelay({ initialDelay: Math.max(initialDelay, 10), maxDelay: Math.max(maxDelay, 100) }, ++attempt),
          );
        },
      }),
    );
  });
}
