import { noop } from '../../support/objects.js';
import type { HeldFetch } from './fetch.js';

export const DEFAULT_HEADERS: Record<string, string> = {};

/** In a browser cross-fetch is the built-in fetch, plus a fallback that cannot stream, so it is left out of bundles. */
export function openDefaultFetch(_background: boolean, _isPublicOnly = false): Promise<HeldFetch> {
  return Promise.resolve({ fetch: (url, init) => fetch(url, init), release: noop });
}
