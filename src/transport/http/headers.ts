import { badOption, rule, WORD } from '../../protocol/check-options.js';
import { configError } from '../../protocol/errors.js';
import { HEADER_NAME } from '../../protocol/mirrored-headers.js';
import { isObject } from '../../support/objects.js';
import { withAndWithoutScheme } from '../../support/secrets.js';

export type HeaderValues = Record<string, string | undefined>;
/** It is asked before every HTTP request. `context` is that of the call, if the request belongs to one. */
export type HeaderFunction = (request: { context?: unknown }) => HeaderValues | PromiseLike<HeaderValues>;
export type HeaderSource = HeaderValues | HeaderFunction;

export const SESSION_HEADER = 'mcp-session-id';

const NO_SECRET =
  /^(accept(-.*)?|content-type|user-agent|origin|referer|host|cache-control|traceparent|tracestate|x-request-id)$/;
/** These differ from request to request, and say nothing of who asks. */
const PER_REQUEST =
  /^(mcp-session-id|dpop|baggage|b3|x-b3-.*|sentry-trace)$|(request|correlation|trace)-?id|idempotency/;

export const HEADERS = rule(
  'an object of names and texts',
  (value) =>
    isObject(value) && typeof value.then !== 'function' && entriesOf(value).every(([, each]) => WORD.holds(each)),
);

/** Checks a user's headers, and puts their names in lower case. Of two with one name, the later counts. */
export function prepareHeaders(...layers: (HeaderValues | undefined)[]): Record<string, string> {
  const headers: Record<string, string> = {};
  for (const given of layers) {
    if (given == null) continue;
    if (!HEADERS.holds(given)) throw badOption('headers', HEADERS.expected);
    for (const [rawName, rawValue] of entriesOf(given)) {
      if (rawValue == null) continue;
      const name = rawName.toLowerCase();
      const value = String(rawValue).trim();
      // The name is not shown: a whole `Name: secret` line may have been given as one.
      if (!HEADER_NAME.test(name)) throw configError('a header name holds a character that HTTP does not allow');
      if (/[^\t\x20-\x7e\x80-\xff]/.test(value))
        throw configError(`the header "${rawName}" holds a line break or another character that HTTP does not allow`);
      headers[name] = value;
    }
  }
  return headers;
}

/** A plain copy, also of a `Headers` or a `Map`. */
export function copyHeaders<Given extends HeaderValues | undefined>(given: Given): Given {
  return given && (Object.fromEntries(entriesOf(given)) as Given);
}

/** `identity` is the same for all requests of one user. */
export function credentialsIn(headers: HeaderValues | undefined): { secrets: string[]; identity: string } {
  const secrets: string[] = [];
  const identifying: string[] = [];
  for (const [givenName, value] of entriesOf(headers)) {
    const name = givenName.toLowerCase();
    if (value == null || isPublicHeader(name)) continue;
    secrets.push(...withAndWithoutScheme(String(value)));
    if (!PER_REQUEST.test(name)) identifying.push(`${name}: ${String(value)}`);
  }
  return { secrets, identity: identifying.sort().join('\n') };
}

/** Whether a header may go to another origin: the protocol's own, and those that identify nobody. */
export function isPublicHeader(name: string): boolean {
  return NO_SECRET.test(name) || name === 'last-event-id' || (name.startsWith('mcp-') && name !== SESSION_HEADER);
}

function entriesOf(given: object | undefined): [string, unknown][] {
  const isCollection = typeof (given as Headers | undefined)?.entries === 'function';
  return isCollection ? [...(given as Headers).entries()] : Object.entries(given ?? {});
}
