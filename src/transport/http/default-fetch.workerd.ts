import { NOBODY } from '../../platform/async-context.workerd.js';
import { noop } from '../../support/objects.js';
import type { HeldFetch } from './fetch.js';

/** Some firewalls refuse a request that names no agent, and workerd names none. */
export const DEFAULT_HEADERS: Record<string, string> = { 'user-agent': 'rx-mcp' };

/** workerd's `fetch` throws in the async context of another invocation, which is where shared work may have begun. */
export function openDefaultFetch(_background: boolean, _isPublicOnly = false): Promise<HeldFetch> {
  return Promise.resolve({ fetch: (url, init) => NOBODY.run(() => fetch(url, init)), release: noop });
}
