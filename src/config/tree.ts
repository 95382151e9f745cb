// What a config holds, in any format: tables, lists and scalars.
import { Recent } from '../support/collections.js';
import { fieldsOf, isContainer, isObject, remembered, setField, valueAt, type JsonObject } from '../support/objects.js';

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

/** What is at a dotted path, whether the file nests its steps or joins them. The very spelling of `path` comes first. */
export function lookUp(table: JsonObject, path: string): Place[] {
  const wanted = foldKey(path);
  const places: Place[] = [];
  for (const key of Object.keys(table)) {
    const [step, value] = [foldKey(key), table[key]];
    if (step === wanted) places[key === path ? 'unshift' : 'push']({ table, key, value });
    else if (isObject(value) && wanted.startsWith(`${step}.`))
      places.push(...lookUp(value, wanted.slice(step.length + 1)));
  }
  return places;
}

/** The smallest replacements that turn one tree into another. A list is replaced whole, and undefined removes. */
export function diff(before: unknown, after: unknown, path: string[] = []): { path: string[]; value: unknown }[] {
  if (!isObject(before) || !isObject(after)) return same(before, after) ? [] : [{ path, value: after }];
  return Object.keys({ ...after, ...before }).flatMap((key) => diff(own(before, key), own(after, key), [...path, key]));
}

export function same(one: unknown, other: unknown): boolean {
  if (!isAlike(one, other)) return one === other;
  const table = other as JsonObject;
  return Object.keys({ ...one, ...table }).every((key) => same(own(one, key), own(table, key)));
}

/** Whether both are tables, or both are lists. */
export function isAlike(one: unknown, other: unknown): one is JsonObject {
  return isContainer(one) && isContainer(other) && Array.isArray(one) === Array.isArray(other);
}

/** A member of a changed table or list. */
export interface Move {
  key: string;
  /** Its place among the members as they are written, or -1 if it is new. */
  place: number;
  was: unknown;
  /** Undefined if it is removed. */
  now: unknown;
}

/**
 * What becomes of each member of a table or list, and the new ones, in the order in which to write them. `keys` are
 * those that are written. A table is followed to a new key, and an item by its name or value to a new index.
 */
export function movesOf(before: JsonObject, after: JsonObject, keys = Object.keys(before)): Move[] {
  const isList = Array.isArray(before);
  function identityOf(key: string, value: unknown, other: JsonObject): string {
    const mayMove = isList || (isObject(value) && !Object.hasOwn(other, key));
    return JSON.stringify(mayMove ? [(isList && valueAt(value, ['name'])) || value] : key);
  }
  const written = keys.map((key, place): Move => ({ key, place, was: own(before, key), now: undefined }));
  const byIdentity = new Map<string, Move[]>();
  for (const move of written) remembered(byIdentity, identityOf(move.key, move.was, after), () => []).push(move);

  const found = Object.entries(after).flatMap(([key, now]) => {
    const formers =
      byIdentity.get(identityOf(key, now, before))?.splice(0, !isList && key in before ? Infinity : 1) ?? [];
    const former = formers.pop() ?? { place: -1, was: own(before, key) };
    // Of a key that is written twice, the last counts, and the other stays as it is.
    return [
      ...formers.map((shadowed) => Object.assign(shadowed, { was: null, now: null })),
      Object.assign(former, { key, now }),
    ];
  });
  // A new item takes the place of the one that it replaces.
  const moves = found.map((move, index) => {
    const replaced = isList && move.place < 0 && written[index];
    return replaced && replaced.now === undefined ? Object.assign(replaced, { now: move.now }) : move;
  });
  // Of patterns, as in opencode's rules, the last one decides.
  const isOrdered = isList || Object.keys(after).some((key) => /[*?]/.test(key));
  return [...new Set(isOrdered ? [...moves, ...written] : [...written, ...moves])];
}

/** Reads and writes trees. */
export interface Format {
  /**
   * The documents that make up the whole text: at least one, and more only in YAML. It tells `onRepeat` of a key that
   * stands twice, and throws a `SyntaxFault`.
   */
  parse(text: string, onRepeat: (key: string, offset: number) => void): { text: string; tree: unknown }[];
  /** Changes the text of a document in place, so that comments stay. It may throw or get it wrong: the caller checks. */
  edit(text: string, before: JsonObject, after: JsonObject): string;
}

/** Its message never quotes the text, which may hold secrets. */
export class SyntaxFault extends Error {}

export function positionOf(text: string, offset: number): string {
  const lines = text.slice(0, offset).split('\n');
  return `line ${lines.length}, column ${offset - text.lastIndexOf('\n', offset - 1)}`;
}
