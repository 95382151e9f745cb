import type { Observable } from 'rxjs';
import type { McpAsyncClient, McpError } from '../index.js';
import { backoffDelay } from '../platform/backoff.js';
import { afterOutage } from '../session/status.js';

const BACKOFF = { initialDelay: 100, maxDelay: 10_000 };
/** Failures that a subscription gets before it has ever been accepted. */
export const FIRST_TRIES = 5;

/** Emits when the next try is due, or fails if the client has given up reconnecting. */
export function nextTry(client: McpAsyncClient, failures: number, error: McpError): Observable<unknown> {
  return afterOutage(client.status$, backoffDelay(BACKOFF, failures, error), error);
}
