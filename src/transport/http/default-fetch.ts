import type { HeldFetch } from './fetch.js';

/** What to add to a network failure that comes without a reason. */
export const OPAQUE_FAILURE_ADVICE: string = '';
export const NO_SESSION_ADVICE: string = '';

/** Compressing middleware holds events back until its buffer is full, and some firewalls refuse a library's own agent. */
export const DEFAULT_HEADERS: Record<string, string> = { 'accept-encoding': 'identity', 'user-agent': 'rx-mcp' };

/** cross-fetch, loaded when HTTP is first used. */
export async function openDefaultFetch(background: boolean): Promise<HeldFetch> {
  return (await import('./node-fetch.js')).openNodeFetch(background);
}
