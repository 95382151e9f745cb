import { McpError } from '../../protocol/errors.js';
import type { Listener, OnCallback } from './listener.js';

export async function listen(_redirectUri: string, _state: string, _onCallback: OnCallback): Promise<Listener> {
  throw new McpError('unsupported', 'A loopback callback needs Node. In a browser, call finishLogin() on the page.');
}
