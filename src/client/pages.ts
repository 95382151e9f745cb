import { catchError, concatMap, defer, EMPTY, expand, map, reduce, type Observable } from 'rxjs';
import { McpError } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';
import type { ListMethod } from '../protocol/methods.js';
import type { PaginatedResult } from '../protocol/types/common.js';
import type { Reporter } from '../session/reporter.js';
import type { ListOptions } from './options.js';

/** Pages in a row that bring only known entries. A list that grows while it is read shifts some onto the next page. */
const MOST_REPEATS = 3;

/** A list method takes a cursor, options, or both. */
export type ListArguments = [cursorOrOptions?: string | ListOptions, options?: ListOptions];

export function listOptions([first, second]: ListArguments): ListOptions {
  return typeof first === 'string' ? { ...second, cursor: first } : (first ?? second ?? {});
}

/** Follows a list's cursors to the end, and emits all its entries as one result. */
export function allPages<Result extends PaginatedResult, Item>(
  method: ListMethod<Result, Item>,
  reporter: Reporter,
  fetchPage: (params?: { cursor: string }) => Observable<Result>,
): Observable<Result> {
  const items: Item[] = [];
  const seen = new Set<string>();
  const cursors = new Set<string>();
  let pages = 0;
  let repeats = 0;

  function takeAndAdvance(page: Result): Observable<Result> {
    const entries = page[method.field] as Item[];
    const unseen = pages++ === 0 ? entries : entries.filter((item) => !seen.has(method.identify(item)));
    for (const item of unseen) items.push(item);
    const cursor = page.nextCursor;
    if (cursor === undefined) return EMPTY;
    for (const item of unseen) seen.add(method.identify(item));
    // A cursor may stay the same while the server moves on, so only a page with nothing new shows a loop.
    repeats = unseen.length > 0 ? 0 : repeats + Math.sign(entries.length);
    if (unseen.length === 0 && (cursors.has(cursor) || repeats > MOST_REPEATS)) {
      reporter.report('malformed', `the pages of ${method.name} go round in a loop, so the list ends here`);
      return EMPTY;
    }
    if (pages >= LIMITS.pages) {
      const message = `the list has more than the limit of ${LIMITS.pages} pages. Pass { cursor } to read it page by page`;
      throw reporter.explain(new McpError('protocol', message), method.name);
    }
    cursors.add(cursor);
    // Cached pages arrive synchronously, and would otherwise pile up on the stack.
    const next$ = defer(() => Promise.resolve()).pipe(concatMap(() => fetchPage({ cursor })));
    return cursor === '' ? next$.pipe(catchError(endIfRefused)) : next$;
  }

  return fetchPage().pipe(
    expand(takeAndAdvance),
    reduce((_earlier, page) => page),
    map(({ nextCursor, ...rest }) => ({ ...rest, [method.field]: items }) as Result),
  );
}

/** An empty cursor is a valid one, but some servers write it for "no more" and refuse it when it comes back. */
function endIfRefused(error: McpError): Observable<never> {
  if (error.kind !== 'remote') throw error;
  return EMPTY;
}
