// What every way of subscribing shares: the rules of its arguments, the server's errors, and trying again.
import { catchError, concatMap, defer, merge, of, type Observable, type Subscriber } from 'rxjs';
import { McpError, type McpAsyncClient, type McpStatus, type RequestOptions } from '../index.js';
import { AsyncContext } from '../platform/async-context.js';
import { backoffDelay } from '../platform/backoff.js';
import { inSubscriberContext } from '../platform/streams.js';
import { LONGEST_DELAY, timer } from '../platform/timers.js';
import { ANYTHING, named, OBJECT, only, orNull, rule, TEXT } from '../protocol/check-options.js';
import { ErrorCode } from '../protocol/errors.js';
import type { Caller } from '../session/call.js';
import { REQUEST_RULES } from '../session/settings.js';
import { afterOutage } from '../session/status.js';
import { fieldsOf, type JsonObject } from '../support/objects.js';

export const REQUEST = named("an object such as { name: 'issue.opened' }", { name: ANYTHING, arguments: OBJECT });

export const SUBSCRIPTION_RULES = {
  ...only(REQUEST_RULES, 'headers', 'meta', 'context'),
  cursor: orNull(TEXT),
  maxAge: rule('a number, 0 or more', (value) => Number.isFinite(value) && Number(value) >= 0),
};

export const NOT_FOUND = -32023;
const EXHAUSTED = -32025;
export const UNSUPPORTED = -32026;
export const CALLBACK_FAILED = -32027;

/** Failures that a subscription gets before it has ever been accepted. */
export const FIRST_TRIES = 5;
const BACKOFF = { initialDelay: 100, maxDelay: 10_000 };

/**
 * - `refused`: the server does not deliver in this way
 * - `changed`: the event type is no longer as it was listed
 * - `passing`: trying again may help
 */
export function faultOf({ code, data, transient }: McpError): 'refused' | 'changed' | 'passing' | 'final' {
  const { feature, reason } = fieldsOf(data);
  if (code === ErrorCode.methodNotFound || (code === UNSUPPORTED && feature === 'deliveryMode')) return 'refused';
  if (code === ErrorCode.headerMismatch || (code === UNSUPPORTED && reason === 'schema_changed')) return 'changed';
  // A server may count a cut stream against its quota until it notices the cut.
  return transient || code === ErrorCode.internal || code === EXHAUSTED ? 'passing' : 'final';
}

/** The error that a notification or a delivery carries. */
export function remoteError(what: string, { error }: JsonObject): McpError {
  const { code, message = 'no reason given', data } = fieldsOf(error);
  return new McpError('remote', `${what}: ${String(message)}`, { code: Number(code) || undefined, data });
}

/** Emits when the next try is due, or fails if the client has given up reconnecting. */
export function nextTry(
  client: McpAsyncClient,
  options: RequestOptions,
  failures: number,
  error: McpError,
): Observable<unknown> {
  return afterOutage(ownStatus(client, options), backoffDelay(BACKOFF, failures, error), error);
}

/** The status of the subscriber's own connection. `client.status$` may show another user's, or an idle one's old failure. */
function ownStatus(client: McpAsyncClient, { context, headers }: RequestOptions): Observable<McpStatus> {
  const { owner, port } = client.getSource();
  const find = (caller: Caller) =>
    port.partitions.use({ method: 'initialize', options: { headers }, caller }, async (_call, partition) => partition);
  return defer(() => owner.background(find, new AsyncContext(context), 'uses')).pipe(
    concatMap((partition) => merge(partition.hold$, partition.status$)),
    // If the credentials cannot be had, the next try says why.
    catchError(() => of<McpStatus>({ state: 'disconnected' })),
    inSubscriberContext,
  );
}

/** Runs `work$` for as long as `subscriber` stays. Its failure is the subscriber's, and a closing client completes it. */
export function runUntilClosed(
  client: McpAsyncClient,
  subscriber: Subscriber<never>,
  work$: Observable<unknown>,
): void {
  subscriber.add(client.getSource().owner.use$.subscribe({ complete: () => subscriber.complete() }));
  if (subscriber.closed) return;
  // Keeps the process alive between requests, and while the client reconnects in the background.
  subscriber.add(timer(LONGEST_DELAY).subscribe());
  const end = (error: McpError) => (error.kind === 'closed' ? subscriber.complete() : subscriber.error(error));
  subscriber.add(work$.subscribe({ error: end }));
}
