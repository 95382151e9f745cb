import { timeoutError } from '../../protocol/errors.js';
import { Deadline } from '../clock.js';
import type { Connection } from '../connection/connection.js';
import type { Connections } from '../connection/connections.js';
import type { Reporter } from '../reporter.js';
import type { OpenRequest } from './open-request.js';

/** Rejects at the request's timeout. If the client gives up on the server, the request fails for good. */
export function waitForConnection<Value>(
  request: OpenRequest<Value>,
  connections: Connections,
  reporter: Reporter,
): Promise<Connection> {
  const { timeout, plan } = request;
  request.currentTry = { delivery: 'not-sent' };
  return new Promise((resolve, reject) => {
    const deadline = new Deadline(plan.caller.clock, timeout, () => {
      leave();
      reject(timeoutError(timeout, 'not-sent', connections.cause && reporter.explain(connections.cause, 'Connecting')));
    });
    const leave = connections.enqueue({
      context: plan.caller.context,
      admit(connection) {
        deadline.unsubscribe();
        resolve(connection);
      },
      fail: (error) => request.fail(error),
    });
    // A first start has a deadline of its own.
    if (connections.phase === 'recovering') deadline.start();
    request.during(() => {
      deadline.unsubscribe();
      leave();
    });
  });
}
