import { isContainer, messageOf, type JsonObject } from '../support/objects.js';
import { isRawJson } from '../support/snapshot.js';
import { configError } from './errors.js';

/**
 * A copy of `value` as it will be sent, which its owner cannot change while it waits. What JSON would turn into `null`
 * or `{}`, leave out or round is refused, by its path below `name`. No message shows a value, which could be a secret.
 */
export function sendable<T>(value: T, name: string): T {
  const path = [name];
  try {
    return copy(value, path, []) as T;
  } catch (cause) {
    const message = `${path.slice(0, 20).join('.')} cannot be sent as JSON: ${messageOf(cause)}`;
    throw configError(message, cause);
  }
}

/** If this throws, `path` is left leading to the fault. */
function copy(value: unknown, path: unknown[], parents: object[]): unknown {
  if (typeof value === 'number') return checkedNumber(value);
  if (typeof value === 'function' || typeof value === 'symbol') throw new TypeError(`it is a ${typeof value}`);
  if (!isContainer(value) || isRawJson(value)) return value;
  if (parents.includes(value)) throw new TypeError('it is circular');
  parents.push(value);
  const { toJSON, then } = value;
  const kind = typeof then === 'function' ? '[object Promise]' : Object.prototype.toString.call(value);
  let result: unknown;
  if (kind === '[object Date]' && Number.isNaN(Number(value))) throw new TypeError('it is an invalid Date');
  // A spread fills holes as `Array.from` does, in a third of the time for 500 rows.
  if (typeof toJSON === 'function') result = copy(toJSON.call(value), path, parents);
  else if (Array.isArray(value)) result = [...value].map((item, index) => copyItem(item, index, path, parents));
  else if (kind === '[object Object]') result = copyFields(value, path, parents);
  else throw new TypeError(`it is of the type ${kind.slice(8, -1)}`);
  parents.pop();
  return result;
}

function checkedNumber(value: number): number {
  if (!Number.isFinite(value)) throw new TypeError(`it is ${value}`);
  // Anything larger is no 64-bit id, and so is meant as a float.
  if (Math.abs(value) <= Number.MAX_SAFE_INTEGER || Math.abs(value) > 2 ** 64) return value;
  throw new TypeError(
    'it is a number beyond 2^53, which may be rounded. Give it as a string of digits, or as a bigint',
  );
}

function copyItem(item: unknown, index: number, path: unknown[], parents: object[]): unknown {
  path.push(index);
  const result = copy(item, path, parents);
  if (result === undefined) throw new TypeError('it is undefined');
  path.pop();
  return result;
}

function copyFields(value: object, path: unknown[], parents: object[]): JsonObject {
  // A spread, unlike an assignment, keeps a field named `__proto__` as data.
  const fields: JsonObject = { ...value };
  for (const key in fields) {
    path.push(key);
    fields[key] = copy(fields[key], path, parents);
    path.pop();
  }
  return fields;
}
