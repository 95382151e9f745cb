// What makes two requests the same.
import { Meta } from '../../protocol/versions.js';
import { parseJson, writeJson } from '../../support/json.js';
import { attempt, fieldsOf, filterFields, type JsonObject } from '../../support/objects.js';
import { BLOT } from '../../support/secrets.js';

/** These differ from run to run. The revision stays, since a server may be sent one request in both eras. */
const PASSING: string[] = [
  'progressToken',
  'traceparent',
  'tracestate',
  'baggage',
  Meta.clientInfo,
  Meta.clientCapabilities,
  Meta.logLevel,
  Meta.subscriptionId,
];

/** The params without what differs from run to run. All those of `initialize` describe the client. */
export function lastingParams({ method, params }: { method: string; params?: JsonObject }): JsonObject {
  const { _meta, ...rest } = method === 'initialize' ? {} : fieldsOf(params);
  const meta = filterFields(fieldsOf(_meta), (_value, key) => !PASSING.includes(key));
  return Object.keys(meta).length > 0 ? { ...rest, _meta: meta } : rest;
}

/** What the client sends, as a recording holds it: an integer beyond 2^53 is a string of its digits. */
export function asRecorded<T>(sent: T): T {
  return parseJson(writeJson(sent)) as T;
}

/** If the JSON `given` is `recorded` with any part of a string in place of each blot, those parts. */
export function secretsToFit(recorded: string, given: string): string[] | undefined {
  const [start = '', ...pieces] = recorded.split(BLOT);
  if (!given.startsWith(start)) return undefined;
  const secrets: string[] = [];
  let at = start.length;
  for (const piece of pieces) {
    const end = given.indexOf(piece, at + 1);
    const secret = end > 0 && attempt(() => JSON.parse(`"${given.slice(at, end)}"`) as string);
    if (!secret) return undefined;
    secrets.push(secret);
    at = end + piece.length;
  }
  return at === given.length ? secrets : undefined;
}
