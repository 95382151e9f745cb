import { toNodeHandler } from '@modelcontextprotocol/node';
import { createMcpHandler, McpServer } from '@modelcontextprotocol/server';
import { cuttableServer } from './cuttable-server.js';
import { cleanUp, connect as connectTo, sendJson } from './harness.js';

/** An official server of revision 2026-07-28, which ends with the test. */
export async function serveExtensions(extensions, setUp = () => {}) {
  const handler = createMcpHandler(() => {
    const server = new McpServer({ name: 'extended', version: '1' }, { extensions });
    setUp(server);
    return server;
  });
  return serve(toNodeHandler(handler), () => handler.close());
}

export async function serve(handle, close) {
  const line = await cuttableServer(handle);
  cleanUp(close);
  cleanUp(() => line.cut());
  return line;
}

/** A client that is quick to reconnect. */
export function connect({ url }, options = {}) {
  return connectTo({ url }, { reconnect: { initialDelay: 10, maxDelay: 50, maxAttempts: 1000 }, ...options });
}

/** Answers a request in the server's place. */
export function reply(response, { id }, outcome) {
  return sendJson(response, { jsonrpc: '2.0', id, ...outcome });
}
