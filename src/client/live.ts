import { concatMap, defer, Observable, Subscription } from 'rxjs';
import type { McpError } from '../protocol/errors.js';
import type { McpNotification } from '../protocol/types/index.js';
import { Deadline } from '../session/clock.js';
import type { Topic } from '../session/dialects/dialect.js';
import { timeoutError } from '../session/scope.js';
import type { McpClientSession } from '../session/session.js';
import { backoffDelay } from '../support/backoff.js';
import { after } from '../support/timers.js';

export interface LiveValue<T> {
  /** Names it in errors. */
  name: string;
  topic: Topic;
  isChange(notification: McpNotification): boolean;
  fetch(): Observable<T>;
  /** Whether an error means that the value is gone for good. */
  isFinal?(error: McpError): boolean;
  /** Emit changes only, and leave connecting to others. */
  changesOnly?: boolean;
}

/** A burst of changes within this time costs one fetch. It grows while fetches bring nothing new. */
const COALESCE = { initialDelay: 20, maxDelay: 1000 };
const REFETCH = { initialDelay: 200, maxDelay: 30_000 };
/** Tries for the first value, each with the retries of any request. */
const FIRST_VALUE_TRIES = 5;

/** A value of the server's: now, after each change, and after each gap in the notifications. One fetch runs at a time. */
export function live<T>(session: McpClientSession, value: LiveValue<T>): Observable<T> {
  const { scope } = session;
  return new Observable<T>((subscriber) => {
    let started = value.changesOnly ?? false;
    let skipSync = started;
    let flowing = false;
    let stale = false;
    let failures = 0;
    let unchanged = 0;
    let lastJson: string | undefined;
    let fetching = Subscription.EMPTY;
    const fail = (error: unknown) => subscriber.error(scope.explain(error, value.name));

    const { requestTimeout } = scope.settings;
    /** For a connected server to take up the first watch. Later ones are waited for without end. */
    const patience = new Deadline(scope.clock, requestTimeout, () => fail(timeoutError(requestTimeout)));

    function fetchAfter(delay: number): void {
      const fetch$ = defer(() => ((stale = false), value.fetch()));
      const work = (fetching = new Subscription());
      const again = (pause: number | undefined) => (
        work.unsubscribe(),
        pause !== undefined && !subscriber.closed && fetchAfter(pause)
      );
      work.add(
        (delay > 0 ? after(delay).pipe(concatMap(() => fetch$)) : fetch$).subscribe({
          next(result) {
            const json = JSON.stringify(result);
            unchanged = json === lastJson ? unchanged + 1 : 0;
            [lastJson, started, failures] = [json, true, 0];
            subscriber.next(result);
          },
          complete: () => again(stale ? coalescing() : undefined),
          error(error: McpError) {
            if (error.kind === 'closed') return;
            failures++;
            const mayPass = error.transient && error.kind !== 'timeout' && failures < FIRST_VALUE_TRIES;
            if (value.isFinal?.(error) || !(started || mayPass)) return fail(error);
            scope.report('background', `${value.name} could not be refreshed: ${error.message}`);
            again(
              error.kind === 'unsupported'
                ? undefined
                : Math.max(error.retryAfter ?? 0, backoffDelay(REFETCH, failures)),
            );
          },
        }),
      );
    }

    const coalescing = () => backoffDelay(COALESCE, unchanged + 1);
    const refresh = (delay: number) => (fetching.closed ? fetchAfter(delay) : (stale = true));

    subscriber.add(() => (fetching.unsubscribe(), patience.stop()));
    subscriber.add(
      session.notifications$.subscribe((each) => {
        if (!value.isChange(each)) return;
        if (flowing) refresh(coalescing());
        else skipSync = false;
      }),
    );
    subscriber.add(
      session.watch(value.topic).subscribe({
        next(isFlowing) {
          flowing = isFlowing;
          patience.stop();
          if (!flowing) fetching.unsubscribe();
          else if (skipSync) skipSync = false;
          else refresh(0);
        },
        error: fail,
        complete: () => subscriber.complete(),
      }),
    );
    if (value.changesOnly) return;
    // An outage is sat out, unless the client gives up before there has been any value.
    subscriber.add(
      session
        .initialize({ timeout: Infinity })
        .subscribe({ error: (error: McpError) => error.kind === 'closed' || started || fail(error) }),
    );
    subscriber.add(
      session.status$.subscribe(({ state, cause }) => {
        if (started || subscriber.closed) return;
        if (state === 'error') fail(cause);
        // A list goes ahead without its notifications.
        else if (state === 'connected' && !flowing && typeof value.topic !== 'string') patience.start();
      }),
    );
  });
}
