import { concatMap, first, tap, type Observable } from 'rxjs';
import type { McpAsyncClient, McpError } from '../index.js';
import { backoffDelay } from '../support/backoff.js';
import { after } from '../support/timers.js';

const BACKOFF = { initialDelay: 100, maxDelay: 10_000 };
/** Failures that a subscription gets before it has ever been accepted. */
export const FIRST_TRIES = 5;

/** Emits when the next try is due, or fails if the client has given up reconnecting. */
export function nextTry(client: McpAsyncClient, failures: number, error: McpError): Observable<unknown> {
  return after(backoffDelay(BACKOFF, failures, error)).pipe(
    // A waiting request would hurry the client through its attempts to reconnect.
    concatMap(() => client.status$),
    first(({ state }) => state !== 'connecting'),
    tap(({ state, cause }) => {
      if (state === 'error') throw cause ?? error;
    }),
  );
}
