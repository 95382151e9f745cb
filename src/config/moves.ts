// Follows the members of a table or list through a change, so that each keeps its comments and its references.
import { isContainer, isObject, type JsonObject, remembered, valueAt } from '../support/objects.js';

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
export function movesOf(before: object, after: object, keys = Object.keys(before)): Move[] {
  const isList = Array.isArray(before);
  function identityOf(key: string, value: unknown, other: object): string {
    const mayMove = isList || (isObject(value) && !Object.hasOwn(other, key));
    return JSON.stringify(mayMove ? [(isList && valueAt(value, ['name'])) || value] : key);
  }
  const written = keys.map((key, place): Move => ({ key, place, was: valueAt(before, [key]), now: undefined }));
  const byIdentity = new Map<string, Move[]>();
  for (const move of written) remembered(byIdentity, identityOf(move.key, move.was, after), () => []).push(move);

  const found = Object.entries(after).flatMap(([key, now]) => {
    const formers =
      byIdentity.get(identityOf(key, now, before))?.splice(0, !isList && key in before ? Infinity : 1) ?? [];
    // A key that is not written may have had a value by a YAML merge.
    const former = formers.pop() ?? { place: -1, was: isList ? undefined : valueAt(before, [key]) };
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
