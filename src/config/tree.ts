import { isObject, type JsonObject } from '../support/objects.js';

/** A value that was written without quotes. `1.10` and a 20-digit id do not survive as numbers, so the text is kept. */
export class Literal {
  constructor(
    readonly text: string,
    readonly value: unknown,
  ) {}

  /** No serializer writes raw text, so it goes through as a marked string, which `unmark` then strips. */
  toJSON(): string {
    return MARK + this.text;
  }
}

export const MARK = 'rx-mcp-literal-7f3c91d2:';
const MARKED = new RegExp(`"${MARK}([^"]*)"`, 'g');

export function unmark(text: string): string {
  return text.replace(MARKED, '$1');
}

export function isTable(value: unknown): value is JsonObject {
  return isObject(value) && !(value instanceof Literal);
}

/** Anything else counts as an empty table. */
export function tableOf(value: unknown): JsonObject {
  return isTable(value) ? value : {};
}

/** An object of no class, from any realm. */
export function isPlain(value: unknown): value is JsonObject {
  return isObject(value) && Object.getPrototypeOf(Object.getPrototypeOf(value) ?? Object.prototype) === null;
}

export function valueOf(node: unknown): unknown {
  return node instanceof Literal ? node.value : node;
}

/** Neither empty, nor false, nor null. */
export function isSet(value: unknown): boolean {
  return isTable(value) || Array.isArray(value) ? Object.keys(value).length > 0 : Boolean(valueOf(value));
}

/** A deep copy with `change` applied to all that is neither table nor list. */
export function mapLeaves<T>(tree: T, change: (leaf: unknown) => unknown = (leaf) => leaf): T {
  if (Array.isArray(tree)) return tree.map((item: unknown) => mapLeaves(item, change)) as T;
  if (!isTable(tree)) return change(tree) as T;
  const entries = Object.entries(tree).filter(([, value]) => value !== undefined);
  return Object.fromEntries(entries.map(([key, value]) => [key, mapLeaves(value, change)])) as T;
}

/** Users choose keys, and `__proto__` or `constructor` must be one like any other. */
export function own<T>(table: Record<string, T> | undefined, key: string): T | undefined {
  return table && Object.hasOwn(table, key) ? table[key] : undefined;
}

export function put(table: JsonObject, key: string, value: unknown): void {
  if (value === undefined) delete table[key];
  else Object.defineProperty(table, key, { value, enumerable: true, writable: true, configurable: true });
}

export function append<T>(groups: Map<string, T[]>, key: string, item: T): void {
  const group = groups.get(key);
  if (group) group.push(item);
  else groups.set(key, [item]);
}

export interface Edit {
  path: string[];
  /** Undefined removes. */
  value: unknown;
}

/** The smallest replacements that turn one tree into another. A list is replaced whole. */
export function diff(before: unknown, after: unknown, path: Edit['path'] = []): Edit[] {
  if (isTable(before) && isTable(after)) {
    const keys = new Set([...Object.keys(after), ...Object.keys(before)]);
    return [...keys].flatMap((key) => diff(own(before, key), own(after, key), [...path, key]));
  }
  return same(before, after) ? [] : [{ path, value: after }];
}

export function same(one: unknown, other: unknown): boolean {
  if (isTable(one) && isTable(other)) {
    return Object.keys({ ...one, ...other }).every((key) => same(own(one, key), own(other, key)));
  }
  if (Array.isArray(one) && Array.isArray(other)) {
    return one.length === other.length && one.every((item, index) => same(item, other[index]));
  }
  if (one instanceof Literal && other instanceof Literal) return one.text === other.text;
  return Object.is(valueOf(one), valueOf(other));
}

export function valueAt(tree: unknown, path: string[]): unknown {
  return path.reduce((node, key) => own(tableOf(node), key), tree);
}

/** The texts of the list at a dotted path, if a list is there. */
export function textsAt(tree: JsonObject, path: string): string[] | undefined {
  const list = valueAt(tree, path.split('.'));
  if (!Array.isArray(list)) return undefined;
  return list.flatMap((item) => (item instanceof Literal ? item.text : typeof item === 'string' ? item : []));
}

/** Makes the tables on the way where they are lacking. */
export function putAt(tree: JsonObject, [key = '', ...rest]: string[], value: unknown): void {
  if (rest.length === 0) return put(tree, key, value);
  if (!isTable(own(tree, key))) {
    if (value === undefined) return;
    put(tree, key, {});
  }
  putAt(tree[key] as JsonObject, rest, value);
}

/** By the key of each table that is gone, the new key that the same table has. */
export function renamedKeys(before: JsonObject, after: JsonObject): Map<string, string> {
  const onlyIn = (one: JsonObject, other: JsonObject) =>
    Object.keys(one).filter((key) => isTable(one[key]) && !Object.hasOwn(other, key));
  const gone = new Map(onlyIn(before, after).map((key) => [JSON.stringify(before[key]), key]));
  const renamed = new Map<string, string>();
  for (const key of onlyIn(after, before)) {
    const former = gone.get(JSON.stringify(after[key]));
    if (former !== undefined) renamed.set(former, key);
  }
  return renamed;
}

/** For each item of `after`, where it stood in `before`: one with the same name, an equal one, or the one it replaces. */
export function formerPlaces(before: unknown[], after: unknown[]): (number | undefined)[] {
  const identity = (item: unknown) => JSON.stringify(valueAt(item, ['name']) ?? item);
  const places = new Map<string, number[]>();
  for (const [index, item] of [...before.entries()].reverse()) append(places, identity(item), index);
  const found = after.map((item) => places.get(identity(item))?.pop());
  const taken = new Set(found);
  return found.map((place, index) => place ?? (index < before.length && !taken.has(index) ? index : undefined));
}
