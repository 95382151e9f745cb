import {
  catchError,
  defer,
  EMPTY,
  filter,
  ignoreElements,
  merge,
  Observable,
  share,
  switchMap,
  takeUntil,
  tap,
} from 'rxjs';
import { retryWithBackoff } from '../platform/backoff.js';
import { isQuickFault, timeoutError, type McpError } from '../protocol/errors.js';
import type { McpNotification } from '../protocol/types/index.js';
import { Deadline } from '../session/clock.js';
import type { Topic } from '../session/dialects/dialect.js';
import type { McpClientSession } from '../session/session.js';
import { raise } from '../support/objects.js';
import { refetch } from './refetch.js';

export interface LiveValue<T> {
  /** Names it in errors. */
  name: string;
  topic: Topic;
  isChange(notification: McpNotification): boolean;
  fetch$: Observable<T>;
  /** Whether an error means that the value is gone for good. */
  isFinal?(error: McpError): boolean;
  /** Emit changes only, and leave connecting to others. */
  changesOnly?: boolean;
}

const REFETCH = { initialDelay: 200, maxDelay: 30_000 };
/** Tries for the first value, each with the retries of any request. */
const FIRST_VALUE_TRIES = 5;

/** A value of the server's: now, after each change, and after each gap in the notifications. */
export function live<T>(session: McpClientSession, value: LiveValue<T>): Observable<T> {
  const { name, topic, changesOnly = false } = value;
  const { reporter } = session;
  return defer(() => {
    let hasStarted = changesOnly;

    function isWorthRetrying(error: McpError, attempt: number): boolean {
      const mayGoOn = hasStarted || (isQuickFault(error) && attempt < FIRST_VALUE_TRIES);
      if (error.kind === 'closed' || value.isFinal?.(error) || !mayGoOn) return false;
      reporter.report('background', `${name} could not be refreshed: ${error.message}`);
      return error.kind !== 'unsupported';
    }
    const fetch$ = value.fetch$.pipe(
      retryWithBackoff(REFETCH, isWorthRetrying),
      // The next connection may offer again what this one does not.
      catchError((error: McpError) => (error.kind === 'unsupported' && hasStarted ? EMPTY : raise(error))),
      tap(() => {
        hasStarted = true;
      }),
    );

    const flowing$ = session.watch(topic).pipe(share());
    const changes$ = session.state.notifications.stream$.pipe(filter(value.isChange));
    const values$ = refetch(fetch$, { flowing$, changes$, changesOnly });
    if (changesOnly) return values$;

    // A list goes ahead without its notifications. A resource waits for a connected server to take up the first watch.
    const patience$ =
      typeof topic === 'string'
        ? EMPTY
        : timeoutWhileConnected(session).pipe(takeUntil(flowing$.pipe(filter(Boolean))));
    const connect$ = session.connect().pipe(ignoreElements());
    const gaveUp$ = session.status$.pipe(
      filter(({ state }) => state === 'error' && (!hasStarted || session.hasGivenUp)),
      switchMap(({ cause }) => raise(cause)),
    );
    return merge(patience$, values$, connect$, gaveUp$);
  }).pipe(
    takeUntil(session.closing.stream$),
    catchError((error: McpError) => (error?.kind === 'closed' ? EMPTY : raise(reporter.explain(error, name)))),
  );
}

function timeoutWhileConnected(session: McpClientSession): Observable<never> {
  const { requestTimeout } = session.settings;
  const timeout$ = new Observable<never>((subscriber) => {
    const expire = () => subscriber.error(timeoutError(requestTimeout));
    return new Deadline(session.newCaller().clock, requestTimeout, expire).start();
  });
  return session.status$.pipe(switchMap(({ state }) => (state === 'connected' ? timeout$ : EMPTY)));
}
