import { lazily } from '../../platform/load-module.js';
import { McpError, passingFault } from '../../protocol/errors.js';
import { messageOf } from '../../support/objects.js';
import type { Network } from './fetch.js';

/** Compressing middleware holds events back until its buffer is full, and some firewalls refuse a library's own agent. */
export const DEFAULT_HEADERS: Record<string, string> = { 'accept-encoding': 'identity', 'user-agent': 'rx-mcp' };

const loadNodeFetch = lazily(() => import('./node-fetch.js'));

/** cross-fetch, loaded when HTTP is first used. */
export async function openDefaultFetch(background: boolean, isPublicOnly: boolean): Promise<Network> {
  try {
    const { openNodeFetch } = await loadNodeFetch();
    return await openNodeFetch(background, isPublicOnly);
  } catch (cause) {
    if (cause instanceof McpError) throw cause;
    throw passingFault(`cross-fetch could not be loaded: ${messageOf(cause)}`, 'not-sent', cause);
  }
}

const { versions } = process;
const { navigator } = globalThis as { navigator?: { userAgent?: string } };

/** Whether sockets are made by Node's own agents. Other runtimes have the same modules, and connect in their own ways. */
export const SEES_ADDRESSES: boolean = !versions.bun && !versions.deno && navigator?.userAgent !== 'Cloudflare-Workers';
