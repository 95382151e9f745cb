import { McpError } from '../protocol/errors.js';
import { isObject } from '../support/objects.js';
import { SseClientTransport, type SseTransportOptions } from './http/sse-transport.js';
import { StreamableHttpClientTransport } from './http/streamable-transport.js';
import type { StdioServer } from './stdio/parameters.js';
import { StdioClientTransport } from './stdio/stdio-transport.js';
import type { McpTransport } from './transport.js';

/** A server that is already running. Without a `type`, the client finds out. */
export interface HttpServer extends SseTransportOptions {
  url: string | URL;
  type?: 'http' | 'sse';
}

export type McpServer = McpTransport | StdioServer | HttpServer;

/** The transports that may reach `server`, the likeliest first. */
export function transportsFor(server: McpServer): [McpTransport, ...McpTransport[]] {
  if (!isObject(server)) throw new McpError('config', 'the server must be { command }, { url } or a transport');
  if (typeof (server as Partial<McpTransport>).connect === 'function') return [server as unknown as McpTransport];
  const { command, url, type } = server as { command?: unknown; url?: unknown; type?: unknown };
  if ((command === undefined) === (url === undefined))
    throw new McpError('config', 'the server needs either a command or a url');
  if (command !== undefined) return [new StdioClientTransport(server as unknown as StdioServer)];

  const http = new StreamableHttpClientTransport(server as unknown as HttpServer);
  if (type === 'http') return [http];
  const sse = new SseClientTransport(server as unknown as HttpServer);
  if (type === 'sse') return [sse, http];
  if (type === undefined) return [http, sse];
  throw new McpError('config', `type must be 'http' or 'sse', or be left out; it is ${JSON.stringify(type)}`);
}
