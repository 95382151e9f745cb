import { concatMap, filter, map, retry, skipWhile, type MonoTypeOperatorFunction } from 'rxjs';
import type { McpAsyncClient } from '../client/async-client.js';
import { backoffDelay } from '../platform/backoff.js';
import { after } from '../platform/timers.js';
import { isDenied, type McpError } from '../protocol/errors.js';

/** The pauses before a list that has failed is asked for again. */
export const LIST_BACKOFF = { initialDelay: 500, maxDelay: 30_000 };

/** For a live list: after a failure it subscribes again, but only once someone else has connected the client. */
export function followAgain<T>(client: McpAsyncClient): MonoTypeOperatorFunction<T> {
  const isConnected$ = client.status$.pipe(map(({ state }) => state === 'connected'));
  return retry({
    resetOnSuccess: true,
    delay(error: McpError, attempt) {
      // A refusal would only be repeated on this connection.
      if (isDenied(error) || error.kind === 'unsupported')
        return isConnected$.pipe(skipWhile(Boolean), filter(Boolean));
      return after(backoffDelay(LIST_BACKOFF, attempt, error)).pipe(
        concatMap(() => isConnected$),
        filter(Boolean),
      );
    },
  });
}
