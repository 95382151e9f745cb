import { Observable, Subscription } from 'rxjs';
import { McpError } from '../protocol/errors.js';
import { checkOptions } from '../protocol/check-options.js';
import type { RequestOptions } from '../session/options.js';
import { REQUEST_RULES } from '../session/settings.js';
import { onAbort } from '../support/abort.js';
import { inSubscriberContext } from '../support/streams.js';
import { LONGEST_DELAY } from '../support/timers.js';
import { closedHub, type Roster } from './roster.js';

/**
 * Waits for the first value of `ready$`, under the caller's `signal` and `maxTotalTimeout`, then hands over to `send`
 * with the time that is left. `ready$` stays subscribed to the end, so it can hold a place in a queue.
 */
export function whenReady<Ready, Result, Options extends RequestOptions>(
  roster: Roster,
  options: Options,
  ready$: Observable<Ready>,
  send: (ready: Ready, options: Options) => Observable<Result>,
): Observable<Result> {
  return new Observable((subscriber) => {
    roster.assertOpen();
    checkOptions(options, REQUEST_RULES);
    const { signal, maxTotalTimeout = Infinity } = options;
    const began = maxTotalTimeout > LONGEST_DELAY ? undefined : performance.now();
    const abort = () => subscriber.error(unsent('closed', 'The request was aborted.', signal?.reason));
    if (signal?.aborted) return abort();

    const guards = new Subscription();
    subscriber.add(guards);
    subscriber.add(
      inSubscriberContext(ready$).subscribe({
        next(ready) {
          guards.unsubscribe();
          try {
            const left =
              began === undefined ? undefined : Math.max(1, Math.ceil(maxTotalTimeout - (performance.now() - began)));
            send(ready, left ? { ...options, maxTotalTimeout: left } : options).subscribe(subscriber);
          } catch (error) {
            subscriber.error(error);
          }
        },
        error: (error: unknown) => subscriber.error(error),
      }),
    );
    if (guards.closed) return;
    if (roster.isClosed) return subscriber.error(closedHub());
    if (signal?.aborted) return abort();
    guards.add(roster.closing$.subscribe(() => subscriber.error(closedHub())));
    if (signal) guards.add(onAbort(signal, abort));
    if (began === undefined) return;
    const message = `The request was still waiting after its maxTotalTimeout of ${maxTotalTimeout} ms.`;
    const deadline = setTimeout(() => subscriber.error(unsent('timeout', message)), maxTotalTimeout);
    guards.add(() => clearTimeout(deadline));
  });
}

function unsent(kind: 'closed' | 'timeout', message: string, cause?: unknown): McpError {
  return new McpError(kind, message, { delivery: 'not-sent', cause });
}
