// The roots and the log level are the client's, so each user's session hears of a change.
import type { Observable } from 'rxjs';
import { checkValue, oneOf } from '../protocol/check-options.js';
import type { LoggingLevel } from '../protocol/types.js';
import type { Call } from '../session/call.js';
import type { Connection } from '../session/connection/connection.js';
import type { Partition } from '../session/partition.js';
import { perform } from '../session/send.js';
import { IGNORE } from '../support/objects.js';
import type { Requester } from './requester.js';

const LEVEL = oneOf('debug', 'info', 'notice', 'warning', 'error', 'critical', 'alert', 'emergency');

/** The session remembers the level: it sets it again after a reconnect, or sends it with each request. */
export async function setLogLevel(call: Call, requester: Requester): Promise<void> {
  const { state, partitions } = requester.port;
  checkValue('the level', call.params?.level, LEVEL);
  await requester.dispatch(call, async (sent, partition) => {
    const level = sent.params?.level as LoggingLevel;
    const { headers, meta } = sent.options;
    const intent = { headers, params: meta && { _meta: meta } };
    await perform(sent, partition, ({ era }) => era.setLogLevel?.(level, intent, sent.caller.context), 'logging');
    state.logLevel = level;
    const others = partitions.all.filter((each) => each !== partition);
    await tellEverySession(sent, others, ({ era }) => era.setLogLevel?.(level));
  });
}

/** It waits for nobody's session alone, since one user's trouble must not fail another's call. */
export async function tellEverySession(
  call: Call,
  partitions: Partition[],
  tell: (connection: Connection) => Observable<unknown> | undefined,
): Promise<void> {
  const [first] = partitions;
  for (const { current, parts } of partitions) if (current && !parts.isNobody) tell(current)?.subscribe(IGNORE);
  if (first?.current && first.parts.isNobody) await perform(call, first, tell);
}
