import { loadConfig, McpHub, parseConfig, saveConfig } from 'rx-mcp/hub';
import { readFileSync, writeFileSync } from 'node:fs';
import { login, site, tempFile, world } from './world.js';

const hubs = [];
afterEach(() => hubs.splice(0).forEach((hub) => hub.close()));

async function listedWith(auth, url, oauth, env = {}) {
  const config = parseConfig(JSON.stringify({ mcpServers: { chat: { url, oauth } } }), { env });
  expect(config.problems).toEqual([]);
  const hub = new McpHub(config, { startupWait: Infinity, clientOptions: () => ({ auth }) });
  hubs.push(hub);
  await hub.promises.listTools();
  return hub;
}

async function freePort() {
  const { origin, close } = await site();
  close();
  return Number(new URL(origin).port);
}

describe("an entry's registered client", () => {
  test.each([
    [(port) => ({ clientId: '${ID}', callbackPort: port, scopes: 'read write' }), 'http://localhost:PORT/callback'],
    [
      (port) => ({ client_id: '${ID}', callback_port: port, scopes: ['read', 'write'] }),
      'http://127.0.0.1:PORT/callback',
    ],
    [
      (port) => ({
        client_id: 'app',
        callback_url: 'http://localhost/back',
        callback_port: port,
        scopes: 'read write',
      }),
      'http://localhost:PORT/back',
    ],
  ])("is that of the hub's login: %#", async (oauthAt, callback) => {
    const [{ idp, url }, port] = [await world(), await freePort()];
    const hub = await listedWith(login(), url, oauthAt(port), { ID: 'app' });
    expect(hub.snapshot().chat.state).toBe('connected');
    expect(idp.logins()).toMatchObject([
      { client_id: 'app', scope: 'read write', redirect_uri: callback.replace('PORT', port) },
    ]);
    expect(idp.at('/register')).toEqual([]);
  });

  test("gives way to the application's own", async () => {
    const { idp, url } = await world();
    await listedWith(login({ clientId: 'own' }), url, { clientId: 'app' });
    expect(idp.logins()).toMatchObject([{ client_id: 'own' }]);
  });

  test('begins no login in a hub that has no provider', async () => {
    const { idp, url } = await world();
    const hub = await listedWith(undefined, url, { clientId: 'app' });
    expect(hub.snapshot().chat.lastError.kind).toBe('auth');
    expect(idp.requests).toEqual([]);
  });

  test("is logged in and out by the application's provider", async () => {
    const { idp, url } = await world();
    const auth = login({ interactive: false });
    const client = (await listedWith(auth, url, { clientId: 'app' })).getClient('chat').promises;
    await auth.login(url);
    expect(idp.logins()).toMatchObject([{ client_id: 'app' }]);
    await expect(client.callTool({ name: 'echo' })).resolves.toBeDefined();
    await auth.logout(url);
    await expect(client.callTool({ name: 'echo' })).rejects.toMatchObject({ kind: 'auth' });
  });

  test('is saved with the reference to its secret', async () => {
    const file = tempFile();
    const oauth = { clientId: 'app', clientSecret: '${SECRET}' };
    writeFileSync(file, JSON.stringify({ mcpServers: { chat: { url: 'https://a.example', oauth } } }));
    const config = await loadConfig(file, { env: { SECRET: 'hunter2-hunter2' } });
    config.mcpServers.chat.oauth.callbackPort = 8080;
    await saveConfig(file, config);
    expect(JSON.parse(readFileSync(file, 'utf8')).mcpServers.chat.oauth).toEqual({ ...oauth, callbackPort: 8080 });
  });
});
