import type { Observable, Subscriber } from 'rxjs';
import type { McpAsyncClient, McpError } from '../index.js';
import { LONGEST_DELAY, timer } from '../platform/timers.js';

/** Runs `work$` for as long as `subscriber` stays. Its failure is the subscriber's, and a closing client completes it. */
export function runUntilClosed<Value>(
  client: McpAsyncClient,
  subscriber: Subscriber<Value>,
  work$: Observable<unknown>,
): void {
  subscriber.add(client.getSession().use$.subscribe({ complete: () => subscriber.complete() }));
  if (subscriber.closed) return;
  // Keeps the process alive between requests, and while the client reconnects in the background.
  subscriber.add(timer(LONGEST_DELAY).subscribe());
  const end = (error: McpError) => (error.kind === 'closed' ? subscriber.complete() : subscriber.error(error));
  subscriber.add(work$.subscribe({ error: end }));
}
