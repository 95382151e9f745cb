// Servers are asked to repeat structured content as text, and a model needs it only once.
import { parseJson, writeJson, writeRounded } from '../support/json.js';
import { canonicalJson, isObject } from '../support/objects.js';
import { wellFormedCopy } from './well-formed.js';

/** A shorter string costs little to repeat, and may be the same by chance. */
export const WORTH_A_POINTER = 32;
export const POINTER = '(given above)';

/** What the model has yet to read of `structured`, given the `payloads` of the blocks. */
export function restOf(given: unknown, payloads: string[]): string | undefined {
  if (given === undefined) return undefined;
  // It is compared with what is parsed from the texts, where a long integer is a string.
  const structured = parseJson(writeJson(given));
  const said = new Set(payloads.flatMap(valuesIn).map(keyOf));
  const isSaid = (value: unknown) => said.has(keyOf(value));
  const isEachSaid = (value: unknown) => Array.isArray(value) && value.length > 0 && value.every(isSaid);
  if ([structured, ...wrappedIn(structured)].some((value) => isSaid(value) || isEachSaid(value))) return undefined;

  const isLongAndSaid = (value: unknown) =>
    typeof value === 'string' && value.length >= WORTH_A_POINTER && isSaid(value);
  return JSON.stringify(structured, (_key, value) => (isLongAndSaid(value) ? POINTER : value));
}

/**
 * Whether the structured content can stand in for `text`, which says no more. It cannot where it holds half of a
 * surrogate pair. Gemini takes a `$ref` key for the name of an attachment, and refuses the request.
 */
export function goesAsValue(text: string, structured: unknown): boolean {
  if (structured === undefined) return false;
  const json = canonicalJson(structured);
  return parsed(text).some((value) => canonicalJson(value) === json) && !/"\$ref":|\\ud[89a-f]/.test(json);
}

/** What a model knows once it has read a text: the text, and the JSON in it, also after a lead-in or in a fence. */
function valuesIn(text: string): unknown[] {
  const braced = text.slice(text.indexOf('{'), text.lastIndexOf('}') + 1);
  // A server that has rounded an id in its structured content only must not get the wrong one to the model too.
  const values = [...new Set([text, braced])]
    .flatMap(parsed)
    .flatMap((value) => [value, parseJson(writeRounded(value))]);
  return [text, ...values, ...values.flatMap(wrappedIn)];
}

function wrappedIn(value: unknown): unknown[] {
  return isObject(value) && Object.keys(value).length === 1 ? Object.values(value) : [];
}

function keyOf(value: unknown): string {
  return canonicalJson(typeof value === 'string' ? value.trim() : value);
}

function parsed(json: string): unknown[] {
  try {
    // A text may nest deeper than could be written again.
    return [wellFormedCopy(parseJson(json))];
  } catch {
    return [];
  }
}
