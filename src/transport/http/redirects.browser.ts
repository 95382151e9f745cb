import { McpError } from '../../protocol/errors.js';
import type { FetchLike } from './fetch.js';
import { isPublicHeader } from './headers.js';

/** A browser hides where a redirect leads. It drops `Authorization` itself, but would take other headers along. */
export function followingRedirects(fetch: FetchLike): FetchLike {
  return async (url, init) => {
    const mayFollow = Object.keys(init.headers).every(
      (name) => isPublicHeader(name) || name === 'authorization' || name === 'mcp-session-id',
    );
    const response = await fetch(url, { ...init, redirect: mayFollow ? 'follow' : 'manual' });
    if ((response as Partial<Response>).type !== 'opaqueredirect') return response;
    const message = 'the server redirects, and custom headers do not follow a redirect in a browser. Use the final URL';
    throw new McpError('config', message, { delivery: 'rejected' });
  };
}
