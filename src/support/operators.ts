import {
  defer,
  mergeMap,
  Observable,
  ReplaySubject,
  share,
  take,
  type MonoTypeOperatorFunction,
  type Subscription,
} from 'rxjs';

/** One subscription upstream while there are any downstream; latecomers get the last value. */
export function shareLatest<T>(): MonoTypeOperatorFunction<T> {
  return share({ connector: () => new ReplaySubject(1) });
}

// The forms of these three in rxjs take a scheduler, and bring all of that machinery into a browser bundle.

export function of<T>(value: T): Observable<T> {
  return defer(() => [value]);
}

export function merge<T>(sources: Observable<T>[]): Observable<T> {
  return defer(() => sources).pipe(mergeMap((source) => source));
}

/** After an error, subscribes again once `pause` emits, which it must do, though not at once. To give up, `pause` throws. */
export function retry<T, Failure>(
  pause: (error: Failure, attempt: number) => Observable<unknown>,
): MonoTypeOperatorFunction<T> {
  return (source) =>
    new Observable((subscriber) => {
      let attempt = 0;
      const fail = (error: unknown) => subscriber.error(error);
      const keep = (work: Subscription) => subscriber.add(work);
      const again = (error: Failure) =>
        keep(
          defer(() => pause(error, ++attempt))
            .pipe(take(1))
            .subscribe({ next: start, error: fail }),
        );
      const start = (): void =>
        keep(
          source.subscribe({
            next: (value) => subscriber.next(value),
            error: again,
            complete: () => subscriber.complete(),
          }),
        );
      start();
    });
}
