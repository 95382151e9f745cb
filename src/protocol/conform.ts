import { safeParse, type $ZodType } from 'zod/v4/core';
import { valueAt } from '../support/objects.js';
import type { Report } from './diagnostic.js';
import { protocolError } from './errors.js';

/**
 * Makes `value` fit `schema` in place, by dropping as little as it can: first a field of the wrong type, which settles
 * it if the field is optional; then whatever lacks a required field. Fields that the schema does not name are not touched.
 */
export function conform<T>(schema: $ZodType, value: unknown, what: string, report: Report): T {
  let checked = safeParse(schema, value);
  if (checked.success) return value as T;
  const dropped: string[] = [];
  while (!checked.success) {
    const thinned = new Set<unknown[]>();
    const misfits = checked.error.issues.map(({ path }) => {
      const misfit = valueAt(value, path) === undefined ? path.slice(0, -1) : path;
      if (misfit.length > 0) return misfit;
      const reason = path.length > 0 ? `"${path.join('.')}" is missing or of the wrong type` : 'it is not an object';
      throw protocolError(`the server's ${what} is unusable: ${reason}`, value);
    });
    for (const path of misfits) {
      drop(valueAt(value, path.slice(0, -1)), path.at(-1) as PropertyKey, thinned);
      dropped.push(path.join('.'));
    }
    thinned.forEach(closeHoles);
    checked = safeParse(schema, value);
  }
  const more = dropped.length > 8 ? ` and ${dropped.length - 8} more` : '';
  report('malformed', `ignored null or malformed parts of the ${what}: ${dropped.slice(0, 8).join(', ')}${more}`);
  return value as T;
}

/** An item leaves a hole for now, so that the other paths of this round still hold. */
function drop(parent: unknown, key: PropertyKey, thinned: Set<unknown[]>): void {
  delete Object(parent)[key];
  if (Array.isArray(parent)) thinned.add(parent);
}

function closeHoles(items: unknown[]): void {
  let kept = 0;
  items.forEach((item) => (items[kept++] = item));
  items.length = kept;
}
