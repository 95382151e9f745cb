import type { Network } from './fetch.js';

export const DEFAULT_HEADERS: Record<string, string> = {};
export const SEES_ADDRESSES: boolean = false;

/** In a browser cross-fetch is the built-in fetch, plus a fallback that cannot stream, so it is left out of bundles. */
export async function openDefaultFetch(_background: boolean, _isPublicOnly: boolean): Promise<Network> {
  return { fetch: (url, init) => fetch(url, init) };
}
