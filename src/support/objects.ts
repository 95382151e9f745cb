import { writeJson } from './json.js';

export type JsonObject = Record<string, unknown>;

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function parseObject(json: string, parse: (json: string) => unknown = JSON.parse): JsonObject | undefined {
  try {
    const value = parse(json);
    return isObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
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

/** For subscriptions whose outcome nobody waits for. */
export const IGNORE = { error: noop };
