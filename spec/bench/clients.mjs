// Each client behind one face: (server, onLog?) => { call(params), close() }. All run on their defaults, but for
// size caps that would refuse the blob. Each is imported when it is used, so that a cold start includes the import.

const INFO = { name: 'bench', version: '1' };
const NO_CAP = { maxBufferSize: 2 ** 30 };

const promised = (source) => new Promise((resolve, reject) => source.subscribe({ next: resolve, error: reject }));
const official = (client) => ({ call: (params) => client.callTool(params), close: () => client.close() });

export const CLIENTS = {
  async 'rx-mcp'(server, onLog) {
    const { McpAsyncClient } = await import('rx-mcp');
    const client = new McpAsyncClient(server);
    if (onLog) client.logs$.subscribe(onLog);
    await promised(client.initialize());
    return { call: (params) => promised(client.callTool(params)), close: () => promised(client.closeGracefully()) };
  },

  async 'rx-mcp sync'(server) {
    const { McpSyncClient } = await import('rx-mcp');
    const client = new McpSyncClient(server);
    client.initialize();
    return official(client);
  },

  async 'client 2.x'(server, onLog) {
    const { Client, StreamableHTTPClientTransport } = await import('@modelcontextprotocol/client');
    const client = new Client(INFO);
    if (onLog) client.setNotificationHandler('notifications/message', onLog);
    if (server.url) await client.connect(new StreamableHTTPClientTransport(new URL(server.url)));
    else {
      const { StdioClientTransport } = await import('@modelcontextprotocol/client/stdio');
      await client.connect(new StdioClientTransport({ ...server, ...NO_CAP }));
    }
    return official(client);
  },

  async 'sdk 1.x'(server, onLog) {
    const load = (name) => import(`@modelcontextprotocol/sdk/client/${name}.js`);
    const client = new (await load('index')).Client(INFO);
    if (onLog) client.fallbackNotificationHandler = async () => onLog();
    if (server.url)
      await client.connect(new (await load('streamableHttp')).StreamableHTTPClientTransport(new URL(server.url)));
    else await client.connect(new (await load('stdio')).StdioClientTransport({ ...server, ...NO_CAP }));
    return official(client);
  },

  async '@ai-sdk/mcp'(server) {
    const { createMCPClient } = await import('@ai-sdk/mcp');
    const transport = server.url
      ? server
      : new (await import('@ai-sdk/mcp/mcp-stdio')).Experimental_StdioMCPTransport(server);
    return official(await createMCPClient({ transport }));
  },

  async floor(server, onLog) {
    return (await import('./floor.mjs')).connectFloor(server, onLog);
  },
};
