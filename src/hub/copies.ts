import { canonicalJson, remembered } from '../support/objects.js';
import { snapshot } from '../support/snapshot.js';

/** Copies for one subscriber. A value is copied once, so what has not changed costs nothing and keeps its identity. */
export function copier(): <Value extends object>(value: Value) => Value {
  const copies = new WeakMap<object, object>();
  return <Value extends object>(value: Value) => remembered(copies, value, () => snapshot(value)) as Value;
}

export function hasSameItems<List extends readonly unknown[]>(one: List, other: List): boolean {
  return one.length === other.length && one.every((item, index) => item === other[index]);
}

/** Only items that are not the same object are compared as data. */
export function hasEqualItems<List extends readonly unknown[]>(one: List, other: List): boolean {
  const isEqual = (item: unknown, index: number) =>
    item === other[index] || canonicalJson(item) === canonicalJson(other[index]);
  return one.length === other.length && one.every(isEqual);
}
