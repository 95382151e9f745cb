// A server on a loopback port that many users share, each known to the client through AsyncLocalStorage.
import { AsyncLocalStorage } from 'node:async_hooks';
import { reply, said, sendJson, serve, startEvents } from '../support/harness.js';

export const user = new AsyncLocalStorage<string>();
export const as = (who, work) => user.run(who, work);
export const headers = () => (user.getStore() ? { authorization: `Bearer token-of-${user.getStore()}` } : {});

/**
 * Each tool answers with the name of its caller. Everyone has `echo`, and a user also has `of_<name>`.
 * It refuses mallory, and whatever `isOpen` does not allow without a token.
 */
export async function openShop(isOpen = (_method) => true) {
  const streams = new Set();
  const shop = {
    more: [],
    seen: [],
    /** Who has sent this method, in order. */
    sendersOf: (method) => shop.seen.filter((each) => each.method === method).map(({ who }) => who),
    isHeard: () => streams.size > 0,
    add(tool) {
      shop.more.push(tool);
      const changed = JSON.stringify({ jsonrpc: '2.0', method: 'notifications/tools/list_changed' });
      for (const stream of streams) stream.write(`data: ${changed}\n\n`);
    },
  };
  const { url, server } = await serve((request, response) => {
    const who = request.headers.authorization?.replace('Bearer token-of-', '') ?? 'nobody';
    const { id, method = request.method } = request.message ?? {};
    shop.seen.push({ method, who });
    if (who === 'mallory' || (who === 'nobody' && !isOpen(method))) return response.writeHead(401).end();
    if (method === 'GET') return streams.add(startEvents(response).on('close', () => streams.delete(response)));
    if (id === undefined) return response.writeHead(202).end();
    const names = ['echo', ...(who === 'nobody' ? [] : [`of_${who}`]), ...shop.more];
    const results = {
      initialize: {
        protocolVersion: '2025-11-25',
        capabilities: { tools: { listChanged: true } },
        serverInfo: { name: 'shop', version: '1' },
      },
      'tools/list': {
        tools: names.map((name) => ({ name, description: `for ${who}`, inputSchema: { type: 'object' } })),
      },
      'tools/call': said(who),
    };
    sendJson(response, reply(id, results[method] ?? {}));
  });
  return Object.assign(shop, { server, entry: { url, type: 'http', headers, protocolVersion: '2025-11-25' } });
}
