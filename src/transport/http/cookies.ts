import type { CookieJar } from 'tough-cookie';
import { lazily } from '../../platform/load-module.js';
import { Recent } from '../../support/recent.js';
import type { FetchInit, FetchLike, FetchResponse } from './fetch.js';
import { credentialsIn, SESSION_HEADER } from './headers.js';

const MOST_JARS = 1000;
/** What RFC 6265 asks a client to be able to keep. */
const MOST_COOKIES = 50;
const LONGEST_COOKIE = 4096;

const loadLibrary = lazily(() => import('tough-cookie'));

/** The cookies with which a session began, and the credentials that they were given to. */
interface Opening {
  origin: string;
  credentials: string[];
  jar: CookieJar;
}

/**
 * Sends the cookies of an origin back to it, as a load balancer expects. Each set of credentials has a jar of its own. It
 * starts with the cookies that came with the session, if it has all the credentials with which that was opened.
 */
export function keepingCookies(
  fetch: FetchLike,

  conceal: (secret: string) => void,
): FetchLike {
  let jars = new Recent<string, CookieJar>(MOST_JARS);
  let opening: Opening | undefined;
  let isFirst = true;

  function jarFor(url: string, init: FetchInit): CookieJar | undefined {
    const key = keyOf(url, init);
    const jar = jars.get(key) ?? (opening && inherits(url, init, opening) ? opening.jar.cloneSync() : undefined);
    if (jar) jars.set(key, jar);
    return jar;
  }

  return async (url, init) => {
    const opensStream = isFirst && init.method === 'GET';
    const jarsAtStart = jars;
    isFirst = false;
    let jar = jars.size > 0 ? jarFor(url, init) : undefined;
    const response = await fetch(url, jar ? withCookies(url, init, jar) : init);
    // An answer to a request from before the session may name another replica.
    if (jars !== jarsAtStart) return response;

    if (response.headers.get('set-cookie')) {
      const library = await loadLibrary();
      jar = jarFor(url, init) ?? new library.CookieJar();
      jarsAtStart.set(keyOf(url, init), jar);
      store(response, url, jar, conceal);
    }
    const opensSession = !init.headers[SESSION_HEADER] && response.headers.get(SESSION_HEADER) !== null;
    if (jar && response.status < 300 && (opensStream || (opensSession && init.method === 'POST'))) {
      opening = { origin: new URL(url).origin, credentials: credentialsOf(init), jar: jar.cloneSync() as CookieJar };
      jars = new Recent<string, CookieJar>(MOST_JARS).set(keyOf(url, init), jar);
    }
    return response;
  };
}

function credentialsOf({ headers, login = headers.authorization }: FetchInit): string[] {
  return credentialsIn({ ...headers, authorization: login })
    .identity.split('\n')
    .filter(Boolean);
}

function keyOf(url: string, init: FetchInit): string {
  return [new URL(url).origin, ...credentialsOf(init)].join('\n');
}

function inherits(url: string, init: FetchInit, { origin, credentials }: Opening): boolean {
  const own = credentialsOf(init);
  return new URL(url).origin === origin && credentials.every((each) => own.includes(each));
}

/** A cookie in the caller's own headers goes before one of the same name. */
function withCookies(url: string, init: FetchInit, jar: CookieJar): FetchInit {
  const given = init.headers.cookie?.split(/;\s*/) ?? [];
  const kept = jar.getCookiesSync(url).filter(({ key }) => !given.some((pair) => pair.startsWith(`${key}=`)));
  const cookie = [...given, ...kept.map((each) => each.cookieString())].join('; ');
  return kept.length > 0 ? { ...init, headers: { ...init.headers, cookie } } : init;
}

function store({ headers }: FetchResponse, url: string, jar: CookieJar, conceal: (secret: string) => void): void {
  // node-fetch has the second in place of the first.
  const all = headers as { getSetCookie?(): string[]; raw?(): Record<string, string[]> };
  const lines = all.getSetCookie?.() ?? all.raw?.()['set-cookie'] ?? [];
  for (const line of lines.filter(({ length }) => length <= LONGEST_COOKIE).slice(0, MOST_COOKIES)) {
    const cookie = jar.setCookieSync(line, url, { ignoreError: true });
    if (cookie) conceal(cookie.value);
  }
  const newestFirst = jar.getCookiesSync(url, { allPaths: true }).sort((a, b) => b.creationIndex - a.creationIndex);
  for (const { domain, path, key } of newestFirst.slice(MOST_COOKIES)) void jar.store.removeCookie(domain, path, key);
}
