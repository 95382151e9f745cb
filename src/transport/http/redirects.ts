import { McpError, withSigns } from '../../protocol/errors.js';
import { labelOf } from './address.js';
import { discardBody } from './body.js';
import { challengeOf } from './challenge.js';
import type { FetchLike, FetchResponse } from './fetch.js';
import { isPublicHeader, SESSION_HEADER } from './headers.js';

const MOST_HOPS = 5;

/** Follows redirects with method and body, but never takes a credential to another origin, nor anything down to http. */
export function followingRedirects(fetch: FetchLike): FetchLike {
  /** Where the session id came from, if that was behind a redirect. */
  let sessionIssuer: string | undefined;

  return async (url, { headersFor, ...init }) => {
    init.redirect = 'manual';
    for (let hops = 0; ; hops++) {
      const response = await fetch(url, init);
      const location = isRedirect(response, init.method) ? response.headers.get('location') : null;
      if (location === null || !URL.canParse(location, url)) {
        if (hops > 0 && response.headers.get(SESSION_HEADER)) sessionIssuer = new URL(url).origin;
        return response;
      }
      discardBody(response);
      const from = new URL(url);
      const to = new URL(location, url);
      // A server behind a TLS proxy believes that it is on http, and says so when it adds a slash.
      if (from.protocol === 'https:' && to.protocol === 'http:' && to.host === from.host) to.protocol = 'https:';
      const staysPut = (name: string) =>
        !isPublicHeader(name) && !(name === SESSION_HEADER && sessionIssuer === to.origin);
      const refuse = (reason: string) =>
        new McpError('config', `the server redirects to ${labelOf(to)}, ${reason}`, {
          status: response.status,
          delivery: 'rejected',
        });
      if (hops === MOST_HOPS) throw withSigns(refuse(`after ${MOST_HOPS} redirects already`), ['redirect-loop']);
      if (to.protocol !== 'https:' && to.protocol !== from.protocol) throw refuse('which is not https');
      if (to.origin !== from.origin && Object.keys(init.headers).some(staysPut)) {
        throw refuse('and credentials do not follow a redirect to another origin. If you trust it, use that URL');
      }
      to.username = '';
      to.password = '';
      url = to.href;
      if (headersFor) init = { ...init, headers: await headersFor(url) };
    }
  };
}

/** A 303 says that the request was carried out, so posting it again could run a tool twice. */
function isRedirect(response: FetchResponse, method: string): boolean {
  const { status } = response;
  const moves = [301, 302, 307, 308].includes(status) || (status === 303 && method === 'GET');
  return moves && challengeOf(response) === undefined;
}
