/** What `JSON.rawJSON` gives, where the platform has that. A copy of it would be written as an object. */
export const isRawJson = (JSON as { isRawJSON?(value: unknown): boolean }).isRawJSON ?? (() => false);

/** A deep copy of JSON data, in which an error stays itself. For what an application gives to be sent, see `protocol/sendable.ts`. */
export function snapshot<T>(value: T): T {
  if (Array.isArray(value)) return value.map(snapshot) as T;
  if (Object.prototype.toString.call(value) !== '[object Object]' || isRawJson(value)) return value;
  // A spread, unlike an assignment, keeps a field named `__proto__` as data.
  const fields = { ...value };
  for (const key in fields) if (typeof fields[key] === 'object') fields[key] = snapshot(fields[key]);
  return fields;
}
