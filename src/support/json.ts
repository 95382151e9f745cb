// JSON whose integers keep their digits. A JavaScript number rounds those beyond 2^53, and a rounded id names
// something else. The platform still does all the parsing and writing: only the quotes around such integers change.

/** Sixteen digits that are neither a fraction nor the start of a string. Spelt out, it is found five times as fast. */
const LONG_RUN = new RegExp(`${'\\d'.repeat(16)}(?<![\\d."]\\d{16})`);
/** It has no loop that must remember its steps, since that overflows on a long text. */
const ESCAPE_QUOTE_OR_LONG_NUMBER = /\\["\\]|"|[\d.eE+-]{16}[\d.eE+-]*/g;

/** Whether this is a string of the digits of an integer beyond 2^53. */
export function isLongInteger(value: unknown): value is `${bigint}` {
  return typeof value === 'string' && /^-?[1-9]\d*$/.test(value) && !Number.isSafeInteger(Number(value));
}

/** Like `JSON.parse`, with each integer beyond 2^53 as a string of its digits. */
export function parseJson(text: string): unknown {
  const rounded: unknown = JSON.parse(text);
  return reparseWithDigits(text) ?? rounded;
}

export function parseFrozen<T>(text: string): T {
  return JSON.parse(text, (_key, value) => Object.freeze(value)) as T;
}

/** Like `JSON.parse`, with each integer beyond 2^53 as a bigint, which `writeJson` writes as it was. */
export function parseWithBigInts(text: string): unknown {
  return withBigInts(JSON.parse(text), parseJson(text));
}

/** What `parseJson` gives, if that differs from what `JSON.parse` has given. The text must be valid JSON. */
export function reparseWithDigits(text: string): unknown {
  if (!LONG_RUN.test(text)) return undefined;
  let quoted = '';
  let copied = 0;
  let isInString = false;
  for (const { 0: token, index } of text.matchAll(ESCAPE_QUOTE_OR_LONG_NUMBER)) {
    if (token === '"') isInString = !isInString;
    if (isInString || !isLongInteger(token)) continue;
    quoted += `${text.slice(copied, index)}"${token}"`;
    copied = index + token.length;
  }
  return quoted ? JSON.parse(quoted + text.slice(copied)) : undefined;
}

/** Changes `exact`, so that it has a bigint where it has digits and `rounded` has a number. */
export function withBigInts(rounded: unknown, exact: unknown): unknown {
  // Digits too many for a number stay a string, since making a bigint of millions takes seconds.
  if (typeof exact === 'string' && Number.isFinite(rounded)) return BigInt(exact);
  if (typeof exact !== 'object') return exact;
  const fields = exact as Record<string, unknown>;
  for (const key in fields) fields[key] = withBigInts((rounded as typeof fields)[key], fields[key]);
  return exact;
}

/** Like `JSON.stringify`, with each bigint as its digits. */
export function writeJson(value: unknown, indent?: number): string {
  try {
    return JSON.stringify(value, undefined, indent);
  } catch {
    // It is new each time, so no string in the value can have it.
    const mark = `bigint${Math.random().toString(36).slice(2)}:`;
    const marked = JSON.stringify(value, (_key, each) => (typeof each === 'bigint' ? mark + each : each), indent);
    return marked.replace(new RegExp(`"${mark}(-?\\d+)"`, 'g'), '$1');
  }
}

/** A copy that `JSON.stringify` takes: each bigint is a string of its digits. */
export function withoutBigInts<T>(value: T): T {
  return JSON.parse(JSON.stringify(value, (_key, each) => (typeof each === 'bigint' ? String(each) : each))) as T;
}

/** The JSON of `value` with each long string of digits as the nearest number. */
export function writeRounded(value: unknown): string {
  return JSON.stringify(value, (_key, each) => (isLongInteger(each) ? Number(each) : each));
}
