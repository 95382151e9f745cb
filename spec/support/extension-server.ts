import { toNodeHandler } from '@modelcontextprotocol/node';
import { createMcpHandler, McpServer } from '@modelcontextprotocol/server';
import { McpAsyncClient } from 'rx-mcp';
import { cuttableServer } from './cuttable-server.js';

const cleanUps = [];
afterEach(async () => {
  for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
});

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
  cleanUps.push(close, () => line.cut());
  return line;
}

/** A client that ends with the test. */
export function connect({ url }, options = {}) {
  const client = new McpAsyncClient(
    { url },
    { reconnect: { initialDelay: 10, maxDelay: 50, maxAttempts: 1000 }, ...options },
  );
  cleanUps.push(() => client.close());
  return client;
}

/** Answers a request in the server's place. */
export function reply(response, { id }, outcome) {
  response.writeHead(200, { 'content-type': 'application/json' });
  response.end(JSON.stringify({ jsonrpc: '2.0', id, ...outcome }));
  return true;
}
