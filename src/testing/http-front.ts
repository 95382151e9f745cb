import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import type { JsonRpcMessage } from '../protocol/json-rpc.js';
import { parseWithBigInts } from '../support/json.js';
import { isObject } from '../support/objects.js';
import { HttpRoutes } from './http-routes.js';
import type { Received } from './script.js';
import type { HttpFront, Stage } from './stage.js';

export function httpFront(stage: Stage, type: 'http' | 'sse'): HttpFront {
  const routes = new HttpRoutes(stage, type);
  const serve = async (request: IncomingMessage, response: ServerResponse) => {
    if (request.method !== 'POST') return routes.other(request, response);
    const message = parseWithBigInts(await text(request));
    if (!isObject(message)) throw new Error('not a message');
    stage.record({ ...message, headers: request.headers } as Received);
    routes.post(message as unknown as JsonRpcMessage, request, response);
  };
  const server = createServer((request, response) => {
    serve(request, response).catch(() => (response.headersSent ? response.destroy() : response.writeHead(400).end()));
  });
  let port = 0;
  stage.outages.subscribe(() => {
    routes.forgetSessions();
    server.closeAllConnections();
  });
  return {
    get url() {
      return `http://127.0.0.1:${port}/${type === 'sse' ? 'sse' : 'mcp'}`;
    },
    async open() {
      if (server.listening) return;
      await once(server.listen(port, '127.0.0.1'), 'listening');
      ({ port } = server.address() as AddressInfo);
    },
    close: () => new Promise((resolve) => server.close(() => resolve())),
  };
}
