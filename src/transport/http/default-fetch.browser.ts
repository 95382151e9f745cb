import { noop } from '../../support/objects.js';
import type { HeldFetch } from './fetch.js';

export const DEFAULT_HEADERS: Record<string, string> = {};
export const OPAQUE_FAILURE_ADVICE: string =
  ". The server may be down, or CORS may be refusing the request: the server must allow this page's origin and the " +
  'Mcp-* headers, and expose Mcp-Session-Id';
export const NO_SESSION_ADVICE: string = '. CORS may be hiding the session id: the server must expose Mcp-Session-Id';

/** In a browser cross-fetch is the built-in fetch, plus a fallback that cannot stream, so it is left out of bundles. */
export function openDefaultFetch(_background: boolean): Promise<HeldFetch> {
  return Promise.resolve({ fetch: (url, init) => fetch(url, init), release: noop });
}
