import { Observable, Subscription } from 'rxjs';
import { attending } from '../platform/invocations.js';
import { inSubscriberContext } from '../platform/streams.js';
import { LONGEST_DELAY } from '../platform/timers.js';
import type { Rules } from '../protocol/check-options.js';
import { unsent } from '../protocol/errors.js';
import { sendable } from '../protocol/sendable.js';
import type { RequestOptions } from '../session/options.js';
import { ownOptions } from '../session/settings.js';
import { onAbort } from '../support/abort.js';
import { closedHub } from './errors.js';
import type { Servers } from './servers.js';

/** The edge between a caller and the hub. Each subscription works on copies, and emits in its own async context. */
export function forHubCaller<Request, Options extends RequestOptions, Result>(
  servers: Servers,
  asked: { request?: Request; options: Options; rules: Rules },
  work: (request: Request, options: Options) => Observable<Result>,
): Observable<Result> {
  const { request, options, rules } = asked;
  const call$ = new Observable<Result>((subscriber) => {
    subscriber.add(servers.calls.admit((error) => subscriber.error(error)));
    if (!subscriber.closed)
      work(sendable(request as Request, 'params'), ownOptions(options, rules)).subscribe(subscriber);
  });
  return attending(servers.context, inSubscriberContext(call$));
}

/**
 * Waits for the first value of `ready$`, under the caller's `signal` and `maxTotalTimeout`, then hands over to `send`
 * in the caller's context, with the time that is left.
 * `ready$` stays subscribed to the end, so it can hold a place in a queue.
 */
export function whenReady<Ready, Result, Options extends RequestOptions>(
  servers: Servers,
  options: Options,
  ready$: Observable<Ready>,
  send: (ready: Ready, options: Options) => Observable<Result>,
): Observable<Result> {
  return new Observable((subscriber) => {
    servers.assertOpen();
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
    if (servers.isClosed) return subscriber.error(closedHub());
    if (signal?.aborted) return abort();
    guards.add(servers.closing$.subscribe(() => subscriber.error(closedHub())));
    if (signal) guards.add(onAbort(signal, abort));
    if (began === undefined) return;
    const message = `The request was still waiting after its maxTotalTimeout of ${maxTotalTimeout} ms.`;
    const deadline = setTimeout(() => subscriber.error(unsent('timeout', message)), maxTotalTimeout);
    guards.add(() => clearTimeout(deadline));
  });
}
