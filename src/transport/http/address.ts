import { McpError } from '../../protocol/errors.js';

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

export function parseAddress(given: string | URL): Address {
  const base = (globalThis as { location?: { href: string } }).location?.href;
  const url = URL.canParse(given, base) ? new URL(given, base) : undefined;
  if (url?.protocol !== 'http:' && url?.protocol !== 'https:') {
    const shown = String(given)
      .replace(/[?#].*/s, '')
      .replace(/[^/]*@/, '');
    throw new McpError('config', `"${shown}" is not a URL that starts with http:// or https://`);
  }
  const encoded = url.search.split('&').map((pair) => pair.slice(pair.indexOf('=') + 1));
  const address: Address = { url: '', label: labelOf(url), secrets: [...url.searchParams.values(), ...encoded] };
  if (url.username || url.password) {
    const bytes = (text: string) =>
      text.replace(/%([\da-f]{2})/gi, (_, hex: string) => String.fromCharCode(parseInt(hex, 16)));
    address.authorization = `Basic ${btoa(bytes(`${url.username}:${url.password}`))}`;
    address.secrets.push(url.password, bytes(url.password));
  }
  url.username = url.password = url.hash = '';
  return { ...address, url: url.href };
}

export function labelOf(url: URL): string {
  return url.origin + url.pathname;
}
