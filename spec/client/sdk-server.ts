// Servers built on the official SDK. They run in this process, so that each case can script and inspect its own.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer as createHttpServer } from 'node:http';
import { createServer as createTcpServer } from 'node:net';
import { createInterface } from 'node:readline';
import { json } from 'node:stream/consumers';
import { toNodeHandler } from '@modelcontextprotocol/node';
import * as sdk from '@modelcontextprotocol/server';
import { serveStdio, StdioServerTransport } from '@modelcontextprotocol/server/stdio';
import { McpAsyncClient } from 'rx-mcp';
import { firstValueFrom } from 'rxjs';

export const HANDSHAKE = '2025-11-25';
export const STATELESS = '2026-07-28';
export const SETUPS = [HANDSHAKE, STATELESS].flatMap((revision) =>
  ['stdio', 'http'].map((transport) => ({ revision, transport })),
);

const EVERY_CAPABILITY = {
  tools: { listChanged: true },
  resources: { listChanged: true, subscribe: true },
  prompts: { listChanged: true },
  logging: {},
  completions: {},
};
/** The process of a stdio server only relays to a socket: it starts in a tenth of the time that loading the SDK takes. */
const RELAY = `process.stdin.pipe(net.connect({ port: +process.argv[1], host: '127.0.0.1', noDelay: true })).pipe(process.stdout)`;
const ANYTHING = { '~standard': { version: 1, vendor: 'spec', validate: (value) => ({ value }) } };

const cleanups = [];
afterEach(async () => {
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
});

/** A client of a new server. The client finds the newest revision by itself, and is pinned to any other. */
export async function connect({ revision, transport }, script = {}, options = {}) {
  const server = await serve(transport, script);
  const client = new McpAsyncClient(server.address, { ...pinTo(revision), ...options });
  return { server, client: closedAfterwards(client) };
}

export const pinTo = (revision) => (revision === STATELESS ? {} : { protocolVersion: revision });

export function closedAfterwards(client) {
  cleanups.push(() => firstValueFrom(client.closeGracefully()));
  return client;
}

/**
 * `tools` maps names to definitions with a `run(args, context)`, and may change later. `handlers` maps methods to
 * `(params, context)`, and `custom` does so for methods outside the protocol. The rest are options of the SDK's server,
 * unless `build` makes the whole of it.
 */
export async function serve(transport, script = {}) {
  const server = new ScriptedServer(script);
  const listener = transport === 'stdio' ? server.overSocket() : server.overHttp();
  const sockets = new Set();
  listener.on('connection', (socket) => sockets.add(socket)).listen(0, '127.0.0.1');
  await once(listener, 'listening');
  const { port } = listener.address();
  server.address =
    transport === 'stdio'
      ? { command: process.execPath, args: ['-e', RELAY, String(port)] }
      : { url: `http://127.0.0.1:${port}/mcp` };
  cleanups.push(async () => {
    await server.stateless?.close();
    listener.close();
    sockets.forEach((socket) => socket.destroy());
  });
  return server;
}

class ScriptedServer {
  /** Each message from the client, with its HTTP headers. */
  received = [];
  /** The filter of each open `subscriptions/listen`. */
  listens = new Map();
  subscribed = new Set();

  constructor(script) {
    this.script = script;
    this.isDualEra = !script.supportedProtocolVersions;
  }

  all(method) {
    return this.received.filter((message) => message.method === method);
  }

  /** The resources that the server would report on now. */
  get watched() {
    const listened = [...this.listens.values()].flatMap((filter) => filter.resourceSubscriptions ?? []);
    return [...new Set([...this.subscribed, ...listened])].sort();
  }

  listChanged(kind) {
    if (this.latest) return this.latest.notification({ method: `notifications/${kind}/list_changed` });
    this.stateless.notify[`${kind}Changed`]();
  }

  updated(uri) {
    return this.latest ? this.latest.sendResourceUpdated({ uri }) : this.stateless.notify.resourceUpdated(uri);
  }

  overSocket() {
    return createTcpServer({ noDelay: true }, (socket) => {
      socket.on('error', () => {});
      createInterface(socket)
        .on('line', (line) => this.record(JSON.parse(line)))
        .on('error', () => {});
      const transport = new StdioServerTransport(socket, socket);
      if (this.isDualEra) serveStdio(() => (this.latest = this.build()), { transport });
      else {
        this.latest = this.build();
        this.latest.connect(transport);
      }
    });
  }

  overHttp() {
    const sessions = new Map();
    this.stateless = sdk.createMcpHandler(() => this.build(), { legacy: 'reject' });
    const handle = toNodeHandler({
      fetch: async (request, options) => {
        if (this.isDualEra && !(await sdk.isLegacyRequest(request))) return this.stateless.fetch(request, options);
        let session = sessions.get(request.headers.get('mcp-session-id'));
        if (!session) {
          session = new sdk.WebStandardStreamableHTTPServerTransport({
            sessionIdGenerator: randomUUID,
            onsessioninitialized: (id) => void sessions.set(id, session),
          });
          cleanups.unshift(() => session.close());
          this.latest = this.build();
          await this.latest.connect(session);
        }
        return session.handleRequest(request, options);
      },
    });
    return createHttpServer(async (request, response) => {
      const body = request.method === 'POST' ? await json(request).catch(() => undefined) : undefined;
      this.record({ ...(body ?? { method: request.method }), headers: request.headers });
      response.on('close', () => this.listens.delete(body?.id));
      await handle(request, response, body);
    });
  }

  record(message) {
    this.received.push(message);
    if (message.method === 'subscriptions/listen') this.listens.set(message.id, message.params.notifications);
    if (message.method === 'notifications/cancelled') this.listens.delete(message.params.requestId);
  }

  build() {
    if (this.script.build) return this.script.build();
    const { tools = {}, handlers, custom = {}, capabilities = EVERY_CAPABILITY, ...options } = this.script;
    const server = new sdk.Server({ name: 'scripted', version: '1.2.3' }, { capabilities, ...options });
    const define = ([name, { run, ...definition }]) => ({ name, inputSchema: { type: 'object' }, ...definition });
    const all = {
      ...(capabilities.tools && {
        'tools/list': () => ({ tools: Object.entries(tools).map(define) }),
        'tools/call': ({ name, arguments: args }, context) => {
          if (!tools[name]) throw new sdk.ProtocolError(-32602, `There is no tool ${name}`);
          return tools[name].run(args, context);
        },
      }),
      ...(capabilities.resources && {
        'resources/subscribe': ({ uri }) => {
          this.subscribed.add(uri);
          return {};
        },
        'resources/unsubscribe': ({ uri }) => {
          this.subscribed.delete(uri);
          return {};
        },
      }),
      ...handlers,
    };
    for (const [method, handler] of Object.entries(all))
      server.setRequestHandler(method, ({ params = {} }, { mcpReq }) => handler(params, mcpReq));
    for (const [method, handler] of Object.entries(custom))
      server.setRequestHandler(method, { params: ANYTHING }, (params, { mcpReq }) => handler(params, mcpReq));
    return server;
  }
}
