const isRawJson = (JSON as { isRawJSON?(value: unknown): boolean }).isRawJSON;

/**
 * A deep copy that is written as the same JSON as `value` is now. What JSON cannot write, such as a BigInt or a
 * cycle, is left in for the writer to name.
 */
export function snapshot<T>(value: T): T {
  return copy(value, []) as T;
}

function copy(value: unknown, parents: object[]): unknown {
  if (typeof value !== 'object' || value === null || parents.includes(value)) return value;
  const kind = Object.prototype.toString.call(value);
  if (kind === '[object Date]') return new Date(Number(value));
  const { toJSON } = value as { toJSON?: unknown };
  let result: unknown = value;
  parents.push(value);
  if (typeof toJSON === 'function') result = copy(toJSON.call(value), parents);
  else if (Array.isArray(value)) result = value.map((item) => copy(item, parents));
  else if (kind === '[object Object]' && !isRawJson?.(value)) result = copyFields(value, parents);
  parents.pop();
  return result;
}

function copyFields(value: object, parents: object[]): object {
  // A spread, unlike an assignment, keeps a field named `__proto__` as data.
  const fields: Record<string, unknown> = { ...value };
  for (const key in fields) if (typeof fields[key] === 'object') fields[key] = copy(fields[key], parents);
  return fields;
}
