import type { FetchLike } from './fetch.js';

/** A browser keeps cookies itself. */
export function keepingCookies(fetch: FetchLike, _conceal: (secret: string) => void): FetchLike {
  return fetch;
}
