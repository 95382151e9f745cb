import { McpError } from '../../protocol/errors.js';
import type { FetchLike, UserAgent } from './fetch.js';
import { isPublicHeader } from './headers.js';

/** A browser hides where a redirect leads. It drops `Authorization` itself, but would take other headers along. */
export function followingRedirects(fetch: FetchLike, _concealCookie?: unknown): UserAgent {
  return async (url, init) => {
    const mayFollow = Object.keys(init.headers).every(
      (name) => isPublicHeader(name) || name === 'authorization' || name === 'mcp-session-id',
    );
    const response = await fetch(url, { ...init, redirect: mayFollow ? 'follow' : 'manual' });
    if ((response as Partial<Response>).type !== 'opaqueredirect') return response;
    const message =
      'the server redirects, which a browser cannot follow with custom headers or under a policy. Use the final URL';
    throw new McpError('config', message, { delivery: 'rejected' });
  };
}

export const OPAQUE_FAILURE_ADVICE: string | undefined =
  "The server may be down, or CORS may be refusing the request: the server must allow this page's origin and the " +
  'Mcp-* headers, and expose Mcp-Session-Id';

export const NO_SESSION_ADVICE: string | undefined =
  'CORS may be hiding the session id: the server must expose Mcp-Session-Id';
