import type { Observable } from 'rxjs';

/** A browser has no async context. */
export function inSubscriberContext<T>(source: Observable<T>): Observable<T> {
  return source;
}
