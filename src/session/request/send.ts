import { defer, take, type Observable } from 'rxjs';
import { after } from '../../platform/timers.js';
import { amend, timeoutError } from '../../protocol/errors.js';
import { Deadline } from '../clock.js';
import type { Connection } from '../connection/connection.js';
import type { Channel } from '../rpc/channel.js';
import type { Frame } from '../rpc/pending-request.js';
import type { OpenRequest } from './open-request.js';

/** How long the reply to a request that starts lasting work is waited for after the caller has gone. */
const LATE_REPLY = 60_000;

/** One try on the wire. Rejects if it fails, or if the request's timeout passes without a reply or progress. */
export function sendAndWait(request: OpenRequest, channel: Channel, frame: Frame, id: number): Promise<unknown> {
  const { caller, longLived, outlives } = request.plan;
  return new Promise((resolve, reject) => {
    if (request.isOver) return;
    let lateWait: { unsubscribe(): void } | undefined;
    const deadline = new Deadline(caller.clock, request.timeout, () => {
      reject(timeoutError(request.timeout, pending.transit.delivery));
      giveUp(`No answer within ${request.timeout} ms`);
    }).start();
    request.deadline = deadline;

    const pending = channel.start(
      outlives ? { ...frame, cancelledBy: undefined } : frame,
      caller,
      {
        longLived,
        resolve(result) {
          deadline.unsubscribe();
          if (!lateWait) return resolve(result);
          lateWait.unsubscribe();
          outlives?.onLateResult(result);
        },
        reject(error) {
          deadline.unsubscribe();
          lateWait?.unsubscribe();
          reject(error);
        },
        notify: request.notify,
        onCredentials: request.noteCredentials,
      },
      id,
    );

    function giveUp(reason?: string): void {
      deadline.unsubscribe();
      if (pending.isSettled || lateWait) return;
      if (outlives && !pending.transit.isUnsent) lateWait = after(LATE_REPLY).subscribe(() => channel.cancel(pending));
      else channel.cancel(pending, reason);
    }
    request.currentTry = pending.transit;
    request.during(giveUp);
  });
}

/** One try of work that settles the request itself. It only ever rejects: on a failure, a timeout, or the connection's end. */
export function runAndWait<Value>(
  request: OpenRequest<Value>,
  connection: Connection,
  work: (connection: Connection) => Observable<Value>,
): Promise<never> {
  return new Promise((_resolve, reject) => {
    if (request.isOver) return;
    request.currentTry = { delivery: 'unknown' };
    const running = defer(() => work(connection))
      .pipe(take(1))
      .subscribe({ next: (value) => request.succeed(value), error: reject });
    if (running.closed) return;
    const fail = (error: unknown) => {
      running.unsubscribe();
      reject(error);
    };
    const deadline = new Deadline(request.plan.caller.clock, request.timeout, () =>
      fail(timeoutError(request.timeout)),
    ).start();
    running.add(deadline);
    running.add(connection.ended$.subscribe((cause) => fail(amend(cause, { transient: cause.kind !== 'closed' }))));
    request.during(() => running.unsubscribe());
  });
}
