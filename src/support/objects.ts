import { writeJson } from './json.js';

export type JsonObject = Record<string, unknown>;

/** An object or an array. */
export function isContainer(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null;
}

export function isObject(value: unknown): value is JsonObject {
  return isContainer(value) && !Array.isArray(value);
}

/** The fields of a value that should be an object. Anything else has none. */
export function fieldsOf(value: unknown): JsonObject {
  return isObject(value) ? value : {};
}

/** The items of a value that should be an array. Anything else has none. */
export function itemsOf(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}

/** `{ ...one, ...other, ...last }`. On Node 20 such a literal makes a hidden class each time: 15% of a small call. */
export function merged<Fields extends object>(one?: Fields, other?: Fields, last?: Fields): Fields {
  return { __proto__: Object.prototype, ...one, ...other, ...last } as Fields;
}

/** Whether `holds` is true of some item or field. Unlike `Object.values`, it makes no garbage. */
export function someChild(
  parent: JsonObject,
  holds: (child: unknown, depth: number) => boolean,
  depth: number,
): boolean {
  if (Array.isArray(parent)) {
    for (const item of parent) if (holds(item, depth)) return true;
  } else for (const key in parent) if (holds(parent[key], depth)) return true;
  return false;
}

export function mapValues<Value>(object: JsonObject, change: (value: unknown, key: string) => Value) {
  // A spread, unlike an assignment, keeps a field named `__proto__` as data.
  const changed = { ...object };
  for (const key of Object.keys(changed)) changed[key] = change(changed[key], key);
  return changed as Record<string, Value>;
}

export function filterFields<Value>(object: Record<string, Value>, keeps: (value: Value, key: string) => unknown) {
  const kept: Record<string, Value> = {};
  for (const key of Object.keys(object)) if (keeps(object[key] as Value, key)) setField(kept, key, object[key]);
  return kept;
}

/** Unlike an assignment, it keeps a field named `__proto__` as data. */
export function setField(object: JsonObject, key: string, value: unknown): void {
  if (key !== '__proto__') object[key] = value;
  else Object.defineProperty(object, key, { value, enumerable: true, writable: true, configurable: true });
}

/** A copy of JSON data with `change` applied to its keys and strings. What nests deeper than `levels` is left out. */
export function mapStrings<T>(data: T, change: (text: string) => string, levels = Infinity): T {
  if (typeof data === 'string') return change(data) as T;
  const below = (each: unknown) => mapStrings(each, change, levels - 1);
  if (Array.isArray(data)) return (levels > 0 ? data.map(below) : []) as T;
  if (!isObject(data)) return data;
  const copy = {};
  if (levels > 0) for (const key of Object.keys(data)) setField(copy, change(key), below(data[key]));
  return copy as T;
}

/** What a path of own fields and items leads to, if anything. */
export function valueAt(root: unknown, path: readonly PropertyKey[]): unknown {
  return path.reduce(
    (node, key) => (isContainer(node) && Object.hasOwn(node, key) ? Reflect.get(node, key) : undefined),
    root,
  );
}

/** What `map` holds for `key`, which `make` gives the first time. */
export function remembered<Key, Value>(
  map: { get(key: Key): Value | undefined; set(key: Key, value: Value): unknown },
  key: Key,
  make: () => Value,
): Value {
  const known = map.get(key);
  if (known !== undefined) return known;
  const made = make();
  map.set(key, made);
  return made;
}

/** What `work` gives, or `undefined` if it throws. */
export function attempt<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}

export function parseObject(json: string, parse: (json: string) => unknown = JSON.parse): JsonObject | undefined {
  const value = attempt(() => parse(json));
  return isObject(value) ? value : undefined;
}

/** The message of anything thrown. Errors from another realm are no `instanceof Error`, so this looks at the shape. */
export function messageOf(thrown: unknown): string {
  if (!isObject(thrown)) return String(thrown);
  if (typeof thrown.message === 'string') return thrown.message;
  return typeof thrown.toString === 'function' ? String(thrown) : 'an object without a message';
}

/** A JSON value as text. `String` throws on an object that has a field named `toString`. */
export function asText(value: unknown): string {
  return typeof value === 'string' ? value : writeJson(value);
}

/** JSON that is the same whatever the order of the keys. The digests in saved states rest on it: never change it. */
export function canonicalJson(data: unknown): string {
  return JSON.stringify(data, (_key, value: unknown) => {
    if (!isObject(value)) return typeof value === 'bigint' ? `${value}n` : value;
    return Object.fromEntries(Object.entries(value).sort(([one], [other]) => (one < other ? -1 : 1)));
  });
}

/** The start of a text on one line, for an error message. */
export function excerpt(text: string, length = 300): string {
  const line = text
    .slice(0, length)
    .replace(/[\s\p{Cc}]+/gu, ' ')
    .trim();
  return text.length > length ? `${line}…` : line;
}

export function noop(): void {}

/** For where an expression is wanted, as in `map(raise)`. */
export function raise(error: unknown): never {
  throw error;
}

/** For subscriptions whose outcome nobody waits for. */
export const IGNORE = { error: noop };

/** What `JSON.rawJSON` gives, where the platform has that. A copy of it would be written as an object. */
export const isRawJson = (JSON as { isRawJSON?(value: unknown): boolean }).isRawJSON ?? (() => false);

/** A deep copy of JSON data, in which an error stays itself. For what an application gives to be sent, see `sendable`. */
export function snapshot<T>(value: T): T {
  if (Array.isArray(value)) return value.map(snapshot) as T;
  if (Object.prototype.toString.call(value) !== '[object Object]' || isRawJson(value)) return value;
  // A spread, unlike an assignment, keeps a field named `__proto__` as data.
  const fields = { ...value };
  for (const key in fields) if (typeof fields[key] === 'object') fields[key] = snapshot(fields[key]);
  return fields;
}

/** Whether two JSON values are equal, whatever the order of their keys. */
export function isSameJson(one: unknown, other: unknown): boolean {
  if (one === other) return true;
  if (Array.isArray(one))
    return Array.isArray(other) && one.length === other.length && one.every((item, at) => isSameJson(item, other[at]));
  if (!isObject(one) || !isObject(other)) return false;
  for (const key in one) if (!isSameJson(one[key], other[key])) return false;
  return Object.keys(one).length === Object.keys(other).length;
}

export function hasSameItems(one: readonly unknown[], other: readonly unknown[]): boolean {
  return one.length === other.length && one.every((item, index) => item === other[index]);
}
