import { Observable } from 'rxjs';
import { timeoutError } from '../../protocol/errors.js';
import { Deadline } from '../clock.js';
import type { Channel } from './channel.js';
import type { Frame, ReplyHandler } from './pending-request.js';

/** A request of the session's own: no queue, no retry. */
export function ask(
  channel: Channel,
  frame: Frame,
  timeout: number,
  caller = channel.newCaller(),
  onCredentials?: ReplyHandler['onCredentials'],
): Observable<unknown> {
  const answer$ = new Observable((subscriber) => {
    subscriber.add(new Deadline(caller.clock, timeout, () => subscriber.error(timeoutError(timeout))).start());
    const pending = channel.start(frame, caller, {
      resolve(result) {
        subscriber.next(result);
        subscriber.complete();
      },
      reject: (error) => subscriber.error(error),
      onCredentials,
    });
    return () => channel.cancel(pending);
  });
  return channel.carriedOn(answer$);
}
