import { configError, refusal } from '../protocol/errors.js';
import { excerpt } from '../support/objects.js';
import { isLoopback } from '../transport/http/address.js';

export function parseUrl(text: unknown, base?: string): URL | undefined {
  return typeof text === 'string' && URL.canParse(text, base) ? new URL(text, base) : undefined;
}

/** A URL as messages show it. Its query and user part could hold a secret. */
export function label(url: string | URL): string {
  const parsed = parseUrl(String(url));
  if (!parsed) return excerpt(String(url), 200);
  return excerpt(parsed.host ? `${parsed.protocol}//${parsed.host}${parsed.pathname}` : `${parsed.protocol}…`, 200);
}

export function withoutSlash(text: string): string {
  return text.endsWith('/') ? text.slice(0, -1) : text;
}

/** A final slash makes no other issuer: both spellings have the same well-known URLs. */
export function sameIssuer(one: string, other: string): boolean {
  return withoutSlash(one) === withoutSlash(other);
}

/** The form that the specification prefers for a resource indicator. */
export function canonical(url: URL): string {
  return url.origin + withoutSlash(url.pathname);
}

/** A server as the keys of a store name it. */
export function addressOf(server: URL): string {
  return canonical(server) + server.search;
}

export function isSecure(url?: URL): boolean {
  return url?.protocol === 'https:' || (url?.protocol === 'http:' && isLoopback(url));
}

/** Throws unless credentials may travel to this MCP server. */
export function requireSecure(url: URL): void {
  if (isSecure(url)) return;
  const message = `Credentials are not sent to ${label(url)}, which is neither https nor loopback. Use its https URL.`;
  throw configError(message);
}

/** For credentials that say nothing of their server. The check throws for any origin but the first. */
export function forOneOrigin(what: string, advice: string) {
  let owner: string | undefined;
  return (serverUrl: string) => {
    const url = new URL(serverUrl);
    requireSecure(url);
    owner ??= url.origin;
    if (owner !== url.origin)
      throw refusal('bad-option', `This ${what} is in use for ${owner}, so it is not sent to ${label(url)}`, advice);
  };
}

const PRIVATE_V4 = /^(10|192\.168|172\.(1[6-9]|2\d|3[01])|100\.(6[4-9]|[7-9]\d|1[01]\d|12[0-7]))\./;

/** How far inside a host lies: 0 public, 1 private network, 2 this machine, 3 link-local or disguised. */
function depth(url: URL): number {
  const host = url.hostname;
  if (isLoopback(url)) return 2;
  if (host.startsWith('[')) return /^\[f[cd]\w\w:/.test(host) ? 1 : /^\[[23]\w{3}:/.test(host) ? 0 : 3;
  if (!/^[\d.]+$/.test(host)) return 0;
  return /^(0|169\.254)\./.test(host) ? 3 : PRIVATE_V4.test(host) ? 1 : 0;
}

/** Whether a URL lies no further inside than the server that has named it. */
export function isAsPublicAs(url: URL, server: URL): boolean {
  return depth(url) <= Math.min(depth(server), 2);
}
