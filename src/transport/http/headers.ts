import { McpError } from '../../protocol/errors.js';
import { HEADER_NAME } from '../../protocol/mirrored-headers.js';

export type HeaderValues = Record<string, string | undefined>;
/** Fixed headers, or a function that is asked before every HTTP request. */
export type HeaderSource = HeaderValues | (() => HeaderValues | PromiseLike<HeaderValues>);

const NO_SECRET =
  /^(accept(-.*)?|content-type|user-agent|origin|referer|host|cache-control|traceparent|tracestate|x-request-id)$/;

/** Checks a user's headers, puts their names in lower case, and registers their values as secrets. */
export function prepareHeaders(given: HeaderValues, conceal: (secret: string) => void): Record<string, string> {
  const headers: Record<string, string> = {};
  const isHeadersObject = typeof (given as unknown as Headers | undefined)?.entries === 'function';
  for (const [rawName, rawValue] of isHeadersObject
    ? (given as unknown as Headers).entries()
    : Object.entries(given ?? {})) {
    if (rawValue == null) continue;
    const name = rawName.toLowerCase();
    const value = String(rawValue).trim();
    // The name is not shown: a whole `Name: secret` line may have been given as one.
    if (!HEADER_NAME.test(name)) throw refusal('a header name holds a character that HTTP does not allow');
    if (/[^\t\x20-\x7e\x80-\xff]/.test(value))
      throw refusal(`the header "${rawName}" holds a line break or another character that HTTP does not allow`);
    if (!NO_SECRET.test(name)) [value, value.replace(/^\w+ /, '')].forEach(conceal);
    headers[name] = value;
  }
  return headers;
}

/** Whether a header may go to another origin: the protocol's own, and those that identify nobody. */
export function isPublicHeader(name: string): boolean {
  return NO_SECRET.test(name) || name === 'last-event-id' || (name.startsWith('mcp-') && name !== 'mcp-session-id');
}

function refusal(message: string): McpError {
  return new McpError('config', message, { delivery: 'not-sent' });
}
