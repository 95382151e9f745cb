import { NOBODY } from '../../platform/async-context.workerd.js';
import type { Network } from './fetch.js';

/** Some firewalls refuse a request that names no agent, and workerd names none. */
export const DEFAULT_HEADERS: Record<string, string> = { 'user-agent': 'rx-mcp' };
export const SEES_ADDRESSES = false;

/** workerd's `fetch` throws in the async context of another invocation, which is where shared work may have begun. */
export async function openDefaultFetch(): Promise<Network> {
  return { fetch: (url, init) => NOBODY.run(() => fetch(url, init)) };
}
