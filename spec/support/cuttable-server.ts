import { once } from 'node:events';
import { createServer } from 'node:http';

/** Serves `handle` on a loopback port, behind a line that a spec can cut. */
export async function cuttableServer(handle) {
  const requests = [];
  const server = createServer(async (request, response) => {
    const text = Buffer.concat(await request.toArray()).toString();
    const body = text ? JSON.parse(text) : undefined;
    requests.push({ ...body, headers: request.headers, at: performance.now() });
    if (!line.intercept?.(body, response)) await handle(request, response, body);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  const line = {
    url: `http://127.0.0.1:${port}/mcp`,
    /** Returns true for a request that it has dealt with. */
    intercept: undefined,
    received: (method) => requests.filter((request) => request.method === method),
    /** Resets every connection, and refuses new ones until `restore`. */
    async cut() {
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      await closed;
    },
    restore: () => once(server.listen(port, '127.0.0.1'), 'listening'),
  };
  return line;
}
