import { defer, isObservable, tap, type Observable } from 'rxjs';
import { badOption, checkValue, rule } from '../protocol/check-options.js';
import { configError } from '../protocol/errors.js';
import { fieldsOf, isObject, noop } from '../support/objects.js';
import { SseClientTransport, type SseTransportOptions } from './http/sse.js';
import { StreamableHttpClientTransport } from './http/streamable.js';
import type { McpConnection, McpTransport, StdioServer, TransportContext } from './transport.js';
import { StdioClientTransport } from './stdio/stdio-transport.js';

/** A server that is already running. Without a `type`, the client finds out. */
export interface HttpServer extends SseTransportOptions {
  url: string | URL;
  type?: 'http' | 'sse';
}

export type McpServer = McpTransport | StdioServer | HttpServer;

const TRANSPORT = 'a transport whose connect() returns an Observable';
const CONNECTION = rule('an object with incoming$, send and close', (value) => isObservable(fieldsOf(value).incoming$));

/** The transports that may reach `server`, the likeliest first. */
export function transportsFor(server: McpServer): [McpTransport, ...McpTransport[]] {
  if (!isObject(server as unknown)) throw configError('the server must be { command }, { url } or a transport');
  if (isTransport(server)) return server.candidates ?? [server];
  const { command, url, type } = fieldsOf(server);
  if ((command === undefined) === (url === undefined)) throw configError('the server needs either a command or a url');
  if (command !== undefined) return [new StdioClientTransport(server as StdioServer)];

  const http = new StreamableHttpClientTransport(server as HttpServer);
  if (type === 'http') return [http];
  const sse = new SseClientTransport(server as HttpServer);
  if (type === 'sse') return [sse, http];
  if (type === undefined) return [http, sse];
  throw configError(`type must be 'http' or 'sse', or be left out; it is ${JSON.stringify(type)}`);
}

/** Throws for the official SDK's objects: its servers and clients have an async `connect`, and its transports `start`. */
export function isTransport(value: unknown): value is McpTransport {
  if (!isObject(value)) return false;
  const { connect, start } = value;
  const connects = typeof connect === 'function';
  // Of functions, only async ones and generators have a tag.
  const isForeign = connects ? Symbol.toStringTag in connect : typeof start === 'function';
  if (!isForeign) return connects;
  throw badOption('the server', `{ command }, { url } or ${TRANSPORT}. For the official SDK, see rx-mcp/sdk`);
}

/** `transport.connect`, which may be an application's, with what it gives checked. */
export function connectionsOf(transport: McpTransport, context: TransportContext): Observable<McpConnection> {
  return defer(() => {
    const connections$ = transport.connect(context);
    if (isObservable(connections$))
      return connections$.pipe(tap((each) => checkValue('a connection', each, CONNECTION)));
    // Nobody else would see a promise fail, and that would end the process.
    Promise.resolve(connections$).catch(noop);
    throw badOption('the server', TRANSPORT);
  });
}
