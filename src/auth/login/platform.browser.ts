import { McpError } from '../../protocol/errors.js';
import { memoryStore, webStore, type AuthStore } from '../store/store.js';

export const canListen: boolean = false;

export function defaultRedirectUri(): string {
  requirePage('redirectUri');
  return location.origin + location.pathname;
}

/** A login has to outlive the page that began it. Workers and sandboxed frames have no such storage. */
export function defaultStore(): AuthStore {
  try {
    return webStore(sessionStorage);
  } catch {
    return memoryStore();
  }
}

export async function openBrowser(url: string): Promise<void> {
  requirePage('openUrl');
  location.assign(url);
}

function requirePage(option: string): void {
  if (typeof document !== 'undefined') return;
  throw new McpError('unsupported', `There is no page here to log in from, so oauth() needs the "${option}" option.`);
}

export async function listen(..._args: unknown[]): Promise<string> {
  throw new McpError('unsupported', 'A loopback callback needs Node. In a browser, call finishLogin() on the page.');
}
