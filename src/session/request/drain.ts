import { firstValueFrom, merge } from 'rxjs';
import { timer } from '../../platform/timers.js';
import { McpError, unsent } from '../../protocol/errors.js';
import type { Broadcast } from '../../support/broadcast.js';
import type { IdTable } from '../../support/id-table.js';
import type { Tally } from '../../support/tally.js';
import type { Calls } from './calls.js';
import type { OpenRequest } from './open-request.js';

/** How long the cancellations at the end get to reach the server. */
const LAST_ERRANDS = 1000;

interface Parts {
  calls: Calls;
  requests: IdTable<OpenRequest<never>>;
  errands: Tally;
  /** Is given the error for the calls that wait for something else than a connection, and have yet to leave. */
  over: Broadcast<McpError>;
}

/** Lets the calls finish. Those that are left after `limit` ms are ended as by their callers, so the server hears of it. */
export async function drainCalls(limit: number, { calls, requests, errands, over }: Parts): Promise<void> {
  await calls.drain(limit);
  const reason = 'the client was closed before the call had ended';
  const cutShort = unsent('closed', reason);
  for (const request of requests.values())
    if (request.currentTry.delivery === 'not-sent' && request.plan.caller.request) request.fail(cutShort);
  over.next(cutShort);
  calls.failAll(new McpError('closed', reason, { delivery: 'unknown' }));
  await firstValueFrom(merge(errands.emptied$, timer(LAST_ERRANDS)));
}
