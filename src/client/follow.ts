// How a list or a resource is kept current: it is fetched again after each change, and after each gap in the notifications.
import {
  BehaviorSubject,
  catchError,
  concatMap,
  defer,
  distinctUntilChanged,
  EMPTY,
  filter,
  first,
  ignoreElements,
  map,
  merge,
  of,
  repeat,
  switchMap,
  takeUntil,
  tap,
  type Observable,
} from 'rxjs';
import { backoffDelay } from '../platform/backoff.js';
import { after } from '../platform/timers.js';
import { ErrorCode, isDenied, isQuickFault, type McpError } from '../protocol/errors.js';
import type { Partition } from '../session/partition.js';
import type { Change } from '../session/parts.js';
import { isSameJson, messageOf, raise } from '../support/objects.js';

/** A burst of changes within this time costs one fetch. It grows while fetches bring nothing new. */
const COALESCE = { initialDelay: 20, maxDelay: 1000 };
const AFTER_FAILURE = { initialDelay: 200, maxDelay: 30_000 };
/** Tries for a subscriber's first value, each with the retries of any request. */
const FIRST_VALUE_TRIES = 5;

export interface Outcome<Value> {
  value?: Value;
  error?: McpError;
}

export interface Signals {
  /** True when notifications flow but earlier ones may have been missed, false when they stop. */
  flowing$: Observable<boolean>;
  changes$: Observable<unknown>;
  /** The value at the start is not wanted. */
  changesOnly?: boolean;
}

/**
 * Gives the test of whether what a server has just said still holds: for `life` ms, until the connection is lost, and
 * until it announces a `change`. `announced` is the count of those from when it was asked.
 */
export function freshFor(life: number, partition: Partition, change: Change, announced: number): () => boolean {
  const { losses } = partition;
  const until = performance.now() + life;
  return () =>
    announced === partition.parts.state.changes[change] &&
    losses === partition.losses &&
    (life === Infinity || performance.now() < until);
}

/** Emits the outcome of each fetch. There is one at a time, and only while notifications flow. */
export function refetch<Value>(fetch$: Observable<Value>, signals: Signals): Observable<Outcome<Value>> {
  return defer(() => {
    /** The pause before the next fetch, if one is due. */
    const due$ = new BehaviorSubject<number | undefined>(undefined);
    let skipsGap = signals.changesOnly;
    let last: Value | undefined;
    let fruitless = 0;
    let failures = 0;

    function note({ value, error }: Outcome<Value>): void {
      failures = error ? failures + 1 : 0;
      // Refused from the start, it would only ask a person to log in over and over.
      if (error && !isNotOffered(error) && (last || !isDenied(error)))
        due$.next(backoffDelay(AFTER_FAILURE, failures, error));
      if (error) return;
      fruitless = isSameJson(value, last) ? fruitless + 1 : 0;
      last = value;
    }
    const outcome$ = fetch$.pipe(
      map((value) => ({ value })),
      catchError((error: McpError) => of({ error })),
    );
    const fetches$ = due$.pipe(
      first((pause) => pause !== undefined),
      concatMap((pause) => (pause ? after(pause) : of(undefined))),
      tap(() => due$.next(undefined)),
      concatMap(() => outcome$),
      tap(note),
      repeat(),
    );
    const changes$ = signals.changes$.pipe(
      tap(() => due$.next(due$.value ?? backoffDelay(COALESCE, fruitless + 1))),
      ignoreElements(),
    );
    const outcomes$ = signals.flowing$.pipe(
      tap((isFlowing) => {
        if (isFlowing && !skipsGap) due$.next(0);
        skipsGap &&= !isFlowing;
      }),
      distinctUntilChanged(),
      switchMap((isFlowing) => (isFlowing ? fetches$ : EMPTY)),
    );
    return merge(changes$, outcomes$);
  });
}

/** The values among `outcomes$`. It fails if no first value can be had, or once the client has given up for good. */
export function valuesOf<Value>(outcomes$: Observable<Outcome<Value>>, partition: Partition): Observable<Value> {
  return defer(() => {
    let hasValue = false;
    let failures = 0;
    const values$ = outcomes$.pipe(
      filter(({ error }) => {
        hasValue ||= !error;
        if (error && !hasValue && !(isQuickFault(error) && ++failures < FIRST_VALUE_TRIES)) throw error;
        return !error;
      }),
      map(({ value }) => value as Value),
    );
    const isOver = () => !hasValue || (!partition.isResting && partition.parts.settings.reconnect.isOn);
    const gaveUp$ = partition.status$.pipe(
      concatMap(({ state, cause }) => (state === 'error' && isOver() ? raise(cause) : EMPTY)),
    );
    return merge(values$, partition.want$, gaveUp$).pipe(takeUntil(partition.closed$));
  });
}

/** The server has no such thing. Its next connection may. */
export function isNotOffered(error: McpError | undefined): boolean {
  return error?.kind === 'unsupported' || error?.code === ErrorCode.methodNotFound;
}

export function reportFailure<Value>(name: string, { parts }: Partition) {
  return tap(({ error }: Outcome<Value>) => {
    if (error) parts.reporter.report('background', `${name} could not be refreshed: ${messageOf(error)}`);
  });
}
