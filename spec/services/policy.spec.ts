// Every connection here goes to a loopback server of the spec's own. Other addresses reach the lookup alone, which opens none.
import { jest } from '@jest/globals';
import dns from 'node:dns';
import { existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { McpAsyncClient, StdioClientTransport, StreamableHttpClientTransport } from 'rx-mcp';
import { clientCredentials } from 'rx-mcp/auth';
import { parseConfig } from 'rx-mcp/hub';
import { lookup } from '../../src/transport/http/public-addresses.js';
import { call, cleanUp, connect, failure, fake, get, serve, startEvents, textOf } from '../support/harness.js';
import { runHost } from '../transport/host.js';
import { scripted } from '../transport/scripted.js';
import { hubOf, SOURCES } from './sources.js';

const refusedBy = (rule) => ({
  kind: 'config',
  delivery: 'not-sent',
  message: expect.stringContaining(`policy.${rule}`),
});
const PUBLIC_ONLY = { policy: { privateAddresses: false } };

function resolveTo(...addresses) {
  const all = addresses.map((address) => ({ address, family: address.includes(':') ? 6 : 4 }));
  jest
    .spyOn(dns, 'lookup')
    .mockImplementation((_name, options, done) =>
      options.all ? done(null, all) : done(null, all[0].address, all[0].family),
    );
}

function folder() {
  const path = mkdtempSync(join(tmpdir(), 'rx-mcp-'));
  cleanUp(() => rmSync(path, { recursive: true }));
  return path;
}

describe.each(Object.keys(SOURCES))('a %s', (kind) => {
  const { open, prefix } = SOURCES[kind];
  const refusal = (server, options) => failure(call(open(server, options), `${prefix}t`));

  test('runs no command', async () => {
    const marker = join(folder(), 'ran');
    const server = {
      command: process.execPath,
      args: ['-e', `require('fs').writeFileSync(process.argv[1], '')`, marker],
    };
    for (const given of [server, new StdioClientTransport(server)])
      expect(await refusal(given, { policy: { stdio: false } })).toMatchObject(refusedBy('stdio'));
    expect(existsSync(marker)).toBe(false);
  });

  test.each(['127.0.0.1', '0x7f.1', '2130706433', '[::ffff:127.0.0.1]', 'localhost', 'looks-public.example'])(
    'does not reach loopback as %s, even on a socket that another client has left open',
    async (host) => {
      const server = await scripted();
      resolveTo('127.0.0.1');
      const url = server.url.replace('127.0.0.1', host);
      if (host.endsWith('example')) await call(connect({ url }), 't');
      const before = server.seen('initialize').length + server.seen('server/discover').length;
      for (const given of [{ url }, { url, type: 'sse' }, new StreamableHttpClientTransport({ url })])
        expect(await refusal(given, PUBLIC_ONLY)).toMatchObject(refusedBy('privateAddresses'));
      expect(server.seen('initialize').length + server.seen('server/discover').length).toBe(before);
    },
  );

  const LEADS = {
    'a redirect': (to) => ({ handle: (_, response) => response.writeHead(307, { location: to.url }).end() }),
    'the endpoint of HTTP+SSE': (to) => ({
      handle: (_, response) => startEvents(response).write(`event: endpoint\ndata: ${to.url}\n\n`),
      more: { type: 'sse', allowedOrigins: [to.origin] },
    }),
    'OAuth metadata': (to) => ({
      handle: (_, response) =>
        response.writeHead(401, { 'www-authenticate': `Bearer resource_metadata="${to.url}"` }).end(),
      options: kind === 'client' ? { auth } : { clientOptions: () => ({ auth }) },
    }),
  };
  let auth;
  beforeEach(() => (auth = clientCredentials({ clientId: 'id', clientSecret: 'a-client-secret' })));

  test.each(Object.keys(LEADS))('asks allowUrl about %s', async (lead) => {
    const inner = await scripted();
    const { handle, more, options } = LEADS[lead](inner);
    const outer = await serve(handle);
    const policy = { allowUrl: async (url) => url.origin === outer.origin };
    expect(await refusal({ url: outer.url, ...more }, { ...options, policy })).toMatchObject(refusedBy('allowUrl'));
    expect([outer.requests.length > 0, inner.requests]).toEqual([true, []]);
  });

  test('reaches what the policy allows', async () => {
    const url = await fake({ tools: { t: () => 'ok' } }).listen();
    const policy = { stdio: false, privateAddresses: true, allowUrl: ({ href }) => href === url };
    expect(textOf(await call(open({ url }, { policy }), `${prefix}t`))).toBe('ok');
  });

  test.each([() => 'yes', () => Promise.reject(new Error('no list'))])(
    'takes only true for a yes (%#)',
    async (allowUrl) => {
      const server = await scripted();
      expect(await refusal({ url: server.url }, { policy: { allowUrl } })).toMatchObject(refusedBy('allowUrl'));
      expect(server.requests).toEqual([]);
    },
  );
});

describe('the lookup that sockets are made with', () => {
  const isRefused = (...addresses) => {
    resolveTo(...addresses);
    return new Promise((resolve) => lookup('name.example', { all: true }, (error) => resolve(error !== null)));
  };

  test.each([
    ...['0.0.0.0', '10.1.2.3', '100.64.0.1', '127.9.9.9', '169.254.1.1', '172.31.0.1', '192.168.0.1', '198.18.0.1'],
    ...['224.0.0.1', '255.255.255.255', '::', '::1', '::7f00:1', '::ffff:10.0.0.1', '64:ff9b::a00:1', '2002:a00:1::'],
    ...['fc00::1', 'fe80::1', 'fec0::1', 'ff02::1'],
  ])('refuses %s, also among public ones', async (address) => {
    expect([await isRefused(address), await isRefused('1.2.3.4', address)]).toEqual([true, true]);
  });

  test.each(['1.2.3.4', '172.32.0.1', '2a00::1', '::ffff:1.2.3.4', '64:ff9b::102:304'])(
    'passes %s',
    async (address) => {
      expect(await isRefused(address)).toBe(false);
    },
  );
});

describe('a rule that cannot be enforced', () => {
  const url = 'http://127.0.0.1:1/mcp';

  test.each([
    ['a custom fetch', { url }, { ...PUBLIC_ONLY, fetch }],
    ['a custom fetch', { url, fetch }, PUBLIC_ONLY],
    ['a custom transport', { connect() {} }, { policy: { stdio: false } }],
    ['Did you mean', { url }, { policy: { privateAddress: false } }],
  ])('is refused: %s', (words, server, options) => {
    expect(() => new McpAsyncClient(server, options)).toThrow(words);
  });

  test('is refused: a proxy', async () => {
    const proxy = await scripted();
    const script = `console.log(await call(new McpAsyncClient({ url: 'http://server.example/mcp' }, ${JSON.stringify(PUBLIC_ONLY)}), 't').catch((error) => error.message))`;
    const env = { HTTP_PROXY: proxy.origin, http_proxy: proxy.origin, NO_PROXY: '', no_proxy: '' };
    expect(await runHost(script, env)).toMatch(/policy.privateAddresses cannot be enforced through the proxy/);
    expect(proxy.requests).toEqual([]);
  });
});

test("an entry cannot loosen the hub's policy, and clientOptions can replace it", async () => {
  const url = await fake({ tools: { t: () => 'ok' } }).listen();
  const hub = hubOf(
    { theirs: { url, policy: { privateAddresses: true } }, ours: { url } },
    { ...PUBLIC_ONLY, clientOptions: (name) => (name === 'ours' ? { policy: {} } : undefined) },
  );
  await get(hub.listTools());
  expect(hub.snapshot()).toMatchObject({
    theirs: { state: 'error', lastError: { kind: 'config' } },
    ours: { toolCount: 1 },
  });
});

describe('a config that is not expanded', () => {
  const parse = (entry) =>
    parseConfig(JSON.stringify({ mcpServers: { a: entry } }), { expand: false, env: { KEY: 'of-the-service' } })
      .mcpServers.a;

  test('keeps every reference as text', () => {
    const file = join(folder(), 'secret');
    writeFileSync(file, 'of-the-service');
    const args = [
      '${KEY}',
      '${env:KEY}',
      '{env:KEY}',
      '$KEY',
      `\${file:${file}}`,
      `{file:${file}}`,
      '${userHome}',
      '$${x}',
    ];
    const entry = { command: '~/server', args, cwd: '~', env: { A: '${KEY}' } };
    expect(parse(entry)).toEqual(entry);
  });

  test.each([
    { command: 'server', envFile: '.env' },
    { command: 'server', env_vars: ['KEY'] },
    { url: 'https://mcp.example', bearer_token_env_var: 'KEY' },
    { url: 'https://mcp.example', env_http_headers: { 'x-key': 'KEY' } },
  ])('refuses an entry that needs a variable or a file: %j', (entry) => {
    expect(parse(entry)).toEqual({ error: expect.stringContaining('names a variable or a file') });
  });
});
