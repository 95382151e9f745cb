import { configError } from '../../protocol/errors.js';
import { attempt } from '../../support/objects.js';

/** A server's URL, with what is secret in it set apart. */
export interface Address {
  /** Without user name, password or fragment. */
  url: string;
  /** Without the query too: safe to show. */
  label: string;
  /** The user name and password, as a header. */
  authorization?: string;
  secrets: string[];
}

/** Some hosted servers put the key in the path: a long run of letters and digits. */
const KEY_IN_PATH = /(?<=\/)(?=[^/]*\d)(?=[^/]*[a-z\d]{12})[\w%=+~.-]{24,}(?=\/|$)/gi;

export function parseAddress(given: string | URL): Address {
  const base = (globalThis as { location?: { href: string } }).location?.href;
  const url = attempt(() => new URL(given, base));
  if (url?.protocol !== 'http:' && url?.protocol !== 'https:') {
    const shown = String(given)
      .replace(/[?#].*/s, '')
      .replace(/[^/]*@/, '');
    throw configError(`"${shown}" is not a URL that starts with http:// or https://`);
  }
  const encoded = url.search.split('&').map((pair) => pair.slice(pair.indexOf('=') + 1));
  const secrets = [...url.searchParams.values(), ...encoded, ...(url.pathname.match(KEY_IN_PATH) ?? [])];
  let authorization: string | undefined;
  if (url.username || url.password) {
    const bytes = (text: string) =>
      text.replace(/%([\da-f]{2})/gi, (_, hex: string) => String.fromCharCode(parseInt(hex, 16)));
    authorization = `Basic ${btoa(bytes(`${url.username}:${url.password}`))}`;
    const secret = url.password || url.username;
    secrets.push(secret, bytes(secret));
  }
  Object.assign(url, { username: '', password: '', hash: '' });
  return { url: url.href, label: labelOf(url), authorization, secrets: secrets.filter(Boolean) };
}

/** The parser has already turned every spelling of an IP address into the usual one. */
export function isLoopback({ hostname }: URL): boolean {
  return /^(127(\.\d+){3}|\[::1\]|(.+\.)?localhost\.?)$/.test(hostname);
}

export function labelOf(url: URL): string {
  return url.origin + url.pathname.replace(KEY_IN_PATH, (key) => `${key.slice(0, 4)}…`);
}
