import {
  BehaviorSubject,
  concatMap,
  defer,
  distinctUntilChanged,
  EMPTY,
  first,
  ignoreElements,
  merge,
  of,
  repeat,
  switchMap,
  tap,
  type Observable,
} from 'rxjs';
import { backoffDelay } from '../platform/backoff.js';
import { after } from '../platform/timers.js';

/** A burst of changes within this time costs one fetch. It grows while fetches bring nothing new. */
const COALESCE = { initialDelay: 20, maxDelay: 1000 };

export interface Signals {
  /** True when notifications flow but earlier ones may have been missed, false when they stop. */
  flowing$: Observable<boolean>;
  changes$: Observable<unknown>;
  /** The value at the start is not wanted. */
  changesOnly?: boolean;
}

/** Subscribes to `fetch$` after each change and each gap in the notifications, one at a time and only while they flow. */
export function refetch<T>(fetch$: Observable<T>, { flowing$, changes$, changesOnly = false }: Signals): Observable<T> {
  return defer(() => {
    const due$ = new BehaviorSubject<'now' | 'after the burst' | undefined>(undefined);
    let skipsGap = changesOnly;
    let lastJson: string | undefined;
    let unchanged = 0;

    const noteGap = (isFlowing: boolean) => {
      if (!isFlowing) return;
      if (!skipsGap) due$.next('now');
      skipsGap = false;
    };
    const noteValue = (value: T) => {
      const json = JSON.stringify(value);
      unchanged = json === lastJson ? unchanged + 1 : 0;
      lastJson = json;
    };
    const fetches$ = due$.pipe(
      first(Boolean),
      concatMap((due) => (due === 'now' ? of(undefined) : after(backoffDelay(COALESCE, unchanged + 1)))),
      tap(() => due$.next(undefined)),
      concatMap(() => fetch$),
      tap(noteValue),
      repeat(),
    );
    return merge(
      changes$.pipe(
        tap(() => due$.next(due$.value ?? 'after the burst')),
        ignoreElements(),
      ),
      flowing$.pipe(
        tap(noteGap),
        distinctUntilChanged(),
        switchMap((isFlowing) => (isFlowing ? fetches$ : EMPTY)),
      ),
    );
  });
}
