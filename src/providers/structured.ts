// Servers are asked to repeat structured content as text, and a model needs it only once.
import { parseJson, reparseWithDigits, writeJson, writeRounded } from '../support/json.js';
import { attempt, canonicalJson, isContainer, isObject } from '../support/objects.js';
import { jsonIn } from './fit-arguments.js';
import { wellFormedCopy } from './schema-repair.js';

/** A shorter string costs little to repeat, and may be the same by chance. */
export const WORTH_A_POINTER = 32;
export const POINTER = '(given above)';

/** What the model has yet to read of `structured`, given the `payloads` of the blocks. */
export function restOf(given: unknown, payloads: string[]): string | undefined {
  if (given === undefined) return undefined;
  const json = writeJson(given);
  if (payloads.includes(json)) return undefined;
  // It is compared with what is parsed from the texts, where a long integer is a string.
  const structured = reparseWithDigits(json) ?? given;
  const values = payloads.flatMap(valuesIn);
  const said = new Set(values.map(keyOf));
  const saysContainers = values.some(isContainer);
  const isSaid = (value: unknown) => (saysContainers || !isContainer(value)) && said.has(keyOf(value));
  const isEachSaid = (value: unknown) => Array.isArray(value) && value.length > 0 && value.every(isSaid);
  if ([structured, ...wrappedIn(structured)].some((value) => isSaid(value) || isEachSaid(value))) return undefined;

  if (structured === given && payloads.every(({ length }) => length < WORTH_A_POINTER)) return json;
  const isLongAndSaid = (value: unknown) =>
    typeof value === 'string' && value.length >= WORTH_A_POINTER && isSaid(value);
  // The copy has no bigint, whatever its size.
  return JSON.stringify(parseJson(json), (_key, value) => (isLongAndSaid(value) ? POINTER : value));
}

/**
 * Whether the structured content can stand in for `text`, which says no more. It cannot where it holds half of a
 * surrogate pair. Gemini takes a `$ref` key for the name of an attachment, and refuses the request.
 */
export function goesAsValue(text: string, structured: unknown): boolean {
  const json = attempt(() => JSON.stringify(structured));
  if (!json || /"\$ref":|\\ud[89a-f]/.test(json)) return false;
  return text === json || parsed(text).some((value) => canonicalJson(value) === canonicalJson(structured));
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

/** No other value's JSON starts with a quote. */
function keyOf(value: unknown): string {
  return typeof value === 'string' ? `"${value.trim()}` : canonicalJson(value);
}

function parsed(json: string): unknown[] {
  const value = jsonIn(json);
  // A text may nest deeper than could be written again.
  return value === undefined ? [] : [wellFormedCopy(value)];
}
