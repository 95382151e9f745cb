import { LIMITS } from '../protocol/limits.js';
import { mapStrings } from '../support/objects.js';

/**
 * A copy of JSON data without half surrogate pairs, over which providers refuse a request and every later one.
 * What nests deeper than a message may is left out.
 */
export function wellFormedCopy<Value>(value: Value): Value {
  return mapStrings(value, (text) => text.toWellFormed(), LIMITS.nesting);
}
