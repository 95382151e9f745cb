import { reparseWithDigits, withBigInts } from '../support/json.js';
import { fieldsOf, isObject, valueAt, type JsonObject } from '../support/objects.js';

/** A schema with `"maximum": "9223372036854775807"` would be invalid, and its tool would lose its fingerprint. */
const DEFINITION = /^tools$|Schema$/;
/** What is in these is data, whatever its keys are called. */
const PAYLOAD = /^(structuredContent|data|arguments|_meta)$/;
const META = ['params', '_meta'];

/** Like `parseJson`, for a message or a batch. Schemas keep their numbers, and what a client must echo is a bigint. */
export function parseMessages(text: string): unknown {
  const rounded: unknown = JSON.parse(text);
  const exact = reparseWithDigits(text);
  if (!Array.isArray(exact)) return exact ? exactMessage(rounded, exact) : rounded;
  return exact.map((each, index) => exactMessage((rounded as unknown[])[index], each));
}

function exactMessage(rounded: unknown, exact: unknown): unknown {
  if (isObject(exact) && exact.method) {
    restoreType(rounded, exact, 'id');
    restoreType(valueAt(rounded, META), valueAt(exact, META), 'progressToken');
  }
  return withRoundedDefinitions(rounded, exact, '');
}

function restoreType(rounded: unknown, exact: unknown, key: string): void {
  if (isObject(exact) && key in exact) exact[key] = withBigInts(fieldsOf(rounded)[key], exact[key]);
}

function withRoundedDefinitions(rounded: unknown, exact: unknown, key: string): unknown {
  if (DEFINITION.test(key)) return rounded;
  if (typeof exact !== 'object' || PAYLOAD.test(key)) return exact;
  const fields = exact as JsonObject;
  for (const name in fields) fields[name] = withRoundedDefinitions((rounded as JsonObject)[name], fields[name], name);
  return exact;
}
