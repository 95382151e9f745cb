// Each client behind one face: (server, onLog?) => { call(params), close() }, and a peer's own `client`.
// All run on their defaults, but for
// size caps that would refuse the blob. Each first imports all that its user's program would, side by side as static
// imports load, so that a cold start includes those imports.

const INFO = { name: 'bench', version: '1' };
const NO_CAP = { maxBufferSize: 2 ** 30 };

const importAll = async (...names) => Object.assign({}, ...(await Promise.all(names.map((name) => import(name)))));
const official = (client) => ({ client, call: (params) => client.callTool(params), close: () => client.close() });
const officialTransport = (sdk, server) =>
  server.url
    ? new sdk.StreamableHTTPClientTransport(new URL(server.url), { fetch: server.fetch })
    : new sdk.StdioClientTransport({ ...server, ...NO_CAP });

export const CLIENTS = {
  async 'rx-mcp'(server, onLog) {
    const { McpAsyncClient, firstValueFrom } = await importAll('rx-mcp', 'rxjs');
    const client = new McpAsyncClient(server);
    if (onLog) client.logs$.subscribe(onLog);
    await firstValueFrom(client.initialize());
    return {
      call: (params) => firstValueFrom(client.callTool(params)),
      close: () => firstValueFrom(client.closeGracefully()),
    };
  },

  async 'rx-mcp sync'(server) {
    const { McpSyncClient } = await importAll('rx-mcp');
    const client = new McpSyncClient(server);
    client.initialize();
    return official(client);
  },

  async 'client 2.x'(server, onLog) {
    const root = '@modelcontextprotocol/client';
    const sdk = await (server.url ? importAll(root) : importAll(root, `${root}/stdio`));
    const client = new sdk.Client(INFO);
    if (onLog) client.setNotificationHandler('notifications/message', onLog);
    await client.connect(officialTransport(sdk, server));
    return official(client);
  },

  async 'sdk 1.x'(server, onLog) {
    const root = '@modelcontextprotocol/sdk/client';
    const sdk = await importAll(`${root}/index.js`, `${root}/${server.url ? 'streamableHttp' : 'stdio'}.js`);
    const client = new sdk.Client(INFO);
    if (onLog) client.fallbackNotificationHandler = async () => onLog();
    await client.connect(officialTransport(sdk, server));
    return official(client);
  },

  async '@ai-sdk/mcp'(server) {
    const sdk = await (server.url ? importAll('@ai-sdk/mcp') : importAll('@ai-sdk/mcp', '@ai-sdk/mcp/mcp-stdio'));
    const transport = server.url ? server : new sdk.Experimental_StdioMCPTransport(server);
    return official(await sdk.createMCPClient({ transport }));
  },

  async floor(server, onLog) {
    return (await import('./floor.mjs')).connectFloor(server, onLog);
  },
};
