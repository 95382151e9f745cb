import { McpHub } from 'rx-mcp/hub';
import { cleanUp, connect, ERAS, get } from '../support/harness.js';

export function hubOf(mcpServers, options?) {
  const hub = new McpHub({ mcpServers }, options);
  cleanUp(() => get(hub.closeGracefully()));
  return hub;
}

/** A client, and a hub of one server, with what each puts before the name of a tool. */
export const SOURCES = {
  client: { open: connect, prefix: '' },
  hub: { open: (server, options?) => hubOf({ far: server }, options), prefix: 'far__' },
};

export const KINDS_AND_ERAS = Object.keys(SOURCES).flatMap((kind) => ERAS.map((era) => [kind, era]));
