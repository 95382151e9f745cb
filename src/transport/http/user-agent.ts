// What a browser does by itself, or hides: redirects, cookies, and the causes of network failures.
import type { CookieJar } from 'tough-cookie';
import { lazily } from '../../platform/load-module.js';
import { McpError, withSigns } from '../../protocol/errors.js';
import { remembered } from '../../support/objects.js';
import { labelOf } from './address.js';
import {
  challengeOf,
  readBriefly,
  succeeded,
  type FetchInit,
  type FetchLike,
  type FetchResponse,
  type UserAgent,
} from './fetch.js';
import { isPublicHeader, SESSION_HEADER } from './headers.js';

const MOST_HOPS = 5;
const MOVED = [301, 302, 307, 308];

/**
 * Follows redirects with method and body, but never takes a credential to another origin, nor anything down to http.
 * `init.redirect` must be `manual`. Given a way to conceal them, it also keeps the cookies of each step.
 */
export function followingRedirects(fetch: FetchLike, concealCookie?: (value: string) => void): UserAgent {
  const cookies = concealCookie && new Cookies(concealCookie);
  /** Where the session id came from, if that was behind a redirect. */
  let sessionIssuer: string | undefined;

  return async (url, init, token) => {
    for (let hops = 0; ; hops++) {
      const jars = cookies?.jarsOf(token?.login);
      const response = await fetch(url, jars?.size ? withCookies(url, init, jars) : init);
      if (cookies?.heeds(response, init, jars)) await cookies.store(response, url);
      const location = isRedirect(response, init.method) ? response.headers.get('location') : null;
      if (location === null || !URL.canParse(location, url)) {
        if (hops > 0 && response.headers.get(SESSION_HEADER)) sessionIssuer = new URL(url).origin;
        return response;
      }
      void readBriefly(response);
      const from = new URL(url);
      const to = Object.assign(new URL(location, from), { username: '', password: '' });
      // A server behind a TLS proxy believes that it is on http, and says so when it adds a slash.
      if (from.protocol === 'https:' && to.protocol === 'http:' && to.host === from.host) to.protocol = 'https:';
      const refuse = (reason: string) =>
        new McpError('config', `the server redirects to ${labelOf(to)}, ${reason}`, {
          status: response.status,
          delivery: 'rejected',
        });
      const staysPut = (name: string) =>
        !isPublicHeader(name) && !(name === SESSION_HEADER && sessionIssuer === to.origin);
      if (hops === MOST_HOPS) throw withSigns(refuse(`after ${MOST_HOPS} redirects already`), ['redirect-loop']);
      if (to.protocol !== 'https:' && to.protocol !== from.protocol) throw refuse('which is not https');
      if (to.origin !== from.origin && Object.keys(init.headers).some(staysPut))
        throw refuse('and credentials do not follow a redirect to another origin. If you trust it, use that URL');
      url = to.href;
      if (token) init = { ...init, headers: await token.headersFor(url) };
    }
  };
}

/** A 303 says that the request was carried out, so posting it again could run a tool twice. */
function isRedirect(response: FetchResponse, method: string): boolean {
  const { status } = response;
  return (MOVED.includes(status) || (status === 303 && method === 'GET')) && challengeOf(response) === undefined;
}

/** What RFC 6265 asks a client to be able to keep. */
const MOST_COOKIES = 50;
const LONGEST_COOKIE = 4096;

const loadLibrary = lazily(() => import('tough-cookie'));

/** By origin: a jar alone would give cookies to any port of their host. */
type Jars = Map<string, CookieJar>;

/** Sends the cookies of an origin back to it, as a load balancer expects. A connection has one user, and so do they. */
class Cookies {
  /** It is replaced when the answers to earlier requests must no longer count. */
  #jars: Jars = new Map();
  #login: string | undefined;

  constructor(private readonly conceal: (secret: string) => void) {}

  jarsOf(login: string | undefined): Jars {
    // After a logout, the next login may be another person's.
    if (this.#login !== undefined && login !== this.#login) this.#jars = new Map();
    this.#login = login;
    return this.#jars;
  }

  /** Hears of each response. Tells whether it has cookies to store. */
  heeds(response: FetchResponse, sent: FetchInit, jarsAtStart: Jars | undefined): boolean {
    // A request that was refused for its token may be sent again under another login.
    if (this.#jars !== jarsAtStart || challengeOf(response) !== undefined) return false;
    // The answer to any request from before the session may name another replica.
    if (!sent.headers[SESSION_HEADER] && response.headers.get(SESSION_HEADER) && succeeded(response))
      this.#jars = new Map(this.#jars);
    return Boolean(response.headers.get('set-cookie'));
  }

  async store({ headers }: FetchResponse, url: string): Promise<void> {
    const jars = this.#jars;
    const { CookieJar } = await loadLibrary();
    const jar = remembered(jars, new URL(url).origin, () => new CookieJar());
    // node-fetch has the second in place of the first.
    const all = headers as { getSetCookie?(): string[]; raw?(): Record<string, string[]> };
    const lines = all.getSetCookie?.() ?? all.raw?.()['set-cookie'] ?? [];
    for (const line of lines.filter(({ length }) => length <= LONGEST_COOKIE).slice(0, MOST_COOKIES)) {
      const cookie = jar.setCookieSync(line, url, { ignoreError: true });
      if (cookie) this.conceal(cookie.value);
    }
    const newestFirst = jar.getCookiesSync(url, { allPaths: true }).sort((a, b) => b.creationIndex - a.creationIndex);
    for (const { domain, path, key } of newestFirst.slice(MOST_COOKIES)) void jar.store.removeCookie(domain, path, key);
  }
}

/** A cookie in the caller's own headers goes before one of the same name. */
function withCookies(url: string, init: FetchInit, jars: Jars): FetchInit {
  const given = init.headers.cookie?.split(/;\s*/) ?? [];
  const all = jars.get(new URL(url).origin)?.getCookiesSync(url) ?? [];
  const kept = all.filter(({ key }) => !given.some((pair) => pair.startsWith(`${key}=`)));
  const cookie = [...given, ...kept.map((each) => each.cookieString())].join('; ');
  return kept.length > 0 ? { ...init, headers: { ...init.headers, cookie } } : init;
}

/** For a network failure that comes without a reason. Only a browser withholds one. */
export const OPAQUE_FAILURE_ADVICE: string | undefined = undefined;
export const NO_SESSION_ADVICE: string | undefined = undefined;
