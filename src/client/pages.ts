import { McpError } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';
import type { ListMethod } from '../protocol/methods.js';
import type { PaginatedResult } from '../protocol/types.js';
import type { Reporter } from '../session/reporter.js';
import { raise } from '../support/objects.js';
import type { ListOptions } from './options.js';

/** Pages in a row that bring only known entries. A list that grows while it is read shifts some onto the next page. */
const MOST_REPEATS = 3;

/** A list method takes a cursor, options, or both. */
export type ListArguments = [cursor?: string, options?: ListOptions] | [options: ListOptions];

export function listOptions([first, second]: ListArguments): ListOptions {
  return typeof first === 'string' ? { ...second, cursor: first } : (first ?? second ?? {});
}

/** Follows a list's cursors to the end, and gives all its entries as one result. */
export async function allPages<Result extends PaginatedResult, Item>(
  { name, field, identify }: ListMethod<Result, Item>,
  reporter: Reporter,
  fetchPage: (cursor?: string) => Promise<Result>,
): Promise<Result> {
  let page = await fetchPage();
  if (page.nextCursor === undefined) return page;
  const items = [...(page[field] as Item[])];
  const seen = new Set(items.map(identify));
  const cursors = new Set<string>();
  for (let pages = 1, repeats = 0; page.nextCursor !== undefined; pages++) {
    if (pages >= LIMITS.pages) {
      const advice = 'Pass { cursor } to read it page by page';
      const message = `the list has more than the limit of ${LIMITS.pages} pages`;
      throw reporter.explain(new McpError('protocol', message, { advice }), name);
    }
    const cursor: string = page.nextCursor;
    cursors.add(cursor);
    // An empty cursor is a valid one, but some servers write it for "no more" and refuse it when it comes back.
    const next = await fetchPage(cursor).catch((error) => (cursor || error?.kind !== 'remote' ? raise(error) : null));
    if (!next) break;
    page = next;
    const entries = page[field] as Item[];
    const unseen = entries.filter((item) => !seen.has(identify(item)));
    for (const item of unseen) {
      items.push(item);
      seen.add(identify(item));
    }
    // A cursor may stay the same while the server moves on, so only a page with nothing new shows a loop.
    repeats = unseen.length > 0 ? 0 : repeats + Math.sign(entries.length);
    if (unseen.length > 0 || page.nextCursor === undefined) continue;
    if (cursors.has(page.nextCursor) || repeats > MOST_REPEATS) {
      reporter.report('malformed', `the pages of ${name} go round in a loop, so the list ends here`);
      break;
    }
  }
  const { nextCursor, ...rest } = page;
  return { ...rest, [field]: items } as Result;
}
