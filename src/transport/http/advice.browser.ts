import type { FetchResponse } from './fetch.js';

export const OPAQUE_FAILURE_ADVICE: string | undefined =
  "The server may be down, or CORS may be refusing the request: the server must allow this page's origin and the " +
  'Mcp-* headers, and expose Mcp-Session-Id';

export const NO_SESSION_ADVICE: string | undefined =
  'CORS may be hiding the session id: the server must expose Mcp-Session-Id';

// A page is told nothing of TLS or cookies.
export const adviceOnTls = (_reason: string): string | undefined => undefined;
export const cookieAdvice = (_response: FetchResponse): string | undefined => undefined;
