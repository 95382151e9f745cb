import type { FetchInit, FetchLike } from './fetch.js';

/** A browser keeps cookies itself. */
export function keepingCookies(
  fetch: FetchLike,
  _ownerOf: (init: FetchInit) => string,
  _conceal: (secret: string) => void,
): FetchLike {
  return fetch;
}
