// What a config holds, in any format: tables, lists and scalars.
import { Recent } from '../support/collections.js';
import {
  fieldsOf,
  isContainer,
  isObject,
  isSameJson,
  type JsonObject,
  remembered,
  setField,
  valueAt,
} from '../support/objects.js';

/**
 * Starts a string that stands for a value without quotes. `1.10` and a 20-digit id do not survive as numbers, and no
 * serializer writes raw text, so they are kept as they were typed.
 */
export const MARK = 'rx-mcp-literal-7f3c91d2:';

/** A value without quotes: a number or a boolean where that loses nothing, and else its marked text. */
export function literalOf(text: string): unknown {
  if (text === 'true' || text === 'false') return text === 'true';
  const number = Number(text);
  return String(number) === text && Math.abs(number) < 2 ** 53 ? number : MARK + text;
}

/** Takes the quotes and marks off the literals in what a serializer wrote. */
export function unmark(text: string): string {
  return text.replace(new RegExp(`"${MARK}([^"]*)"`, 'g'), '$1');
}

/** A scalar as it was typed. Anything else has no text. */
export function textOf(value: unknown): string {
  return isContainer(value) ? '' : String(value ?? '').replace(MARK, '');
}

/** An object of no class, from any realm. */
export function isPlain(value: unknown): value is JsonObject {
  return isObject(value) && Object.getPrototypeOf(Object.getPrototypeOf(value) ?? Object.prototype) === null;
}

/** Neither empty, nor false, nor null. */
export function isSet(value: unknown): boolean {
  return isContainer(value) ? Object.keys(value).length > 0 : !/^(false|0|)$/i.test(textOf(value));
}

/** A deep copy without undefined fields, and with `change` applied to each scalar. */
export function mapLeaves<T>(tree: T, change = (leaf: unknown) => leaf): T {
  if (Array.isArray(tree)) return tree.map((item) => mapLeaves(item, change)) as T;
  if (!isObject(tree)) return change(tree) as T;
  const copy = {};
  for (const key of Object.keys(tree)) if (tree[key] !== undefined) put(copy, key, mapLeaves(tree[key], change));
  return copy as T;
}

/** Users choose keys, and `__proto__` or `constructor` must be one like any other. */
export function own<T>(table: Record<string, T> | undefined, key: string): T | undefined {
  return table && Object.hasOwn(table, key) ? table[key] : undefined;
}

/** Undefined removes the key. */
export function put(table: JsonObject, key: string, value: unknown): void {
  if (value === undefined) delete table[key];
  else setField(table, key, value);
}

/** Makes the tables on the way where they are lacking. */
export function putAt(tree: JsonObject, [key = '', ...rest]: string[], value: unknown): void {
  if (rest.length === 0) return put(tree, key, value);
  const inner = fieldsOf(own(tree, key));
  putAt(inner, rest, value);
  if (value !== undefined) put(tree, key, inner);
}

/** The texts of the list at a dotted path, if a list is there. */
export function textsAt(tree: JsonObject, path: string): string[] | undefined {
  const list = valueAt(tree, path.split('.'));
  return Array.isArray(list) ? list.map(textOf) : undefined;
}

const foldedKeys = new Recent<string, string>(1000);

/** Keys match whatever their case, dashes and underscores: `request-timeout` is `requestTimeout`. */
export function foldKey(key: string): string {
  return remembered(foldedKeys, key, () => key.toLowerCase().replace(/[-_\s]/g, ''));
}

export interface Place {
  table: JsonObject;
  key: string;
  value: unknown;
}

/** What is at each dotted path, whether the file nests its steps or joins them. A path's very spelling comes first. */
export function placesOf(table: JsonObject, ...paths: string[]): Place[] {
  return paths.flatMap((path) => {
    const wanted = foldKey(path);
    const places: Place[] = [];
    for (const key of Object.keys(table)) {
      const [step, value] = [foldKey(key), table[key]];
      if (step === wanted) places[key === path ? 'unshift' : 'push']({ table, key, value });
      else if (isObject(value) && wanted.startsWith(`${step}.`))
        places.push(...placesOf(value, wanted.slice(step.length + 1)));
    }
    return places;
  });
}

export function hasValue({ value }: { value: unknown }): boolean {
  return (value ?? '') !== '';
}

/** The first value at any of these paths. */
export function lookUp(table: unknown, ...paths: string[]): unknown {
  return placesOf(fieldsOf(table), ...paths).find(hasValue)?.value;
}

/** The smallest replacements that turn one tree into another. A list is replaced whole, and undefined removes. */
export function diff(before: unknown, after: unknown, path: string[] = []): { path: string[]; value: unknown }[] {
  if (!isObject(before) || !isObject(after)) return isSameJson(before, after) ? [] : [{ path, value: after }];
  return Object.keys({ ...after, ...before }).flatMap((key) => diff(own(before, key), own(after, key), [...path, key]));
}
