import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { McpAsyncClient, StdioClientTransport } from 'rx-mcp';
import { McpHub, parseConfig, saveConfig } from 'rx-mcp/hub';
import { call, cleanUp, connect, failure, get, textOf } from '../support/harness.js';

const server = { command: process.execPath, args: [fileURLToPath(new URL('fixtures/server.mjs', import.meta.url))] };
const inheriting = { ...server, inheritEnv: true, env: { REPLACED: 'given' } };
const file = JSON.stringify({ mcpServers: { s: inheriting } });
const envOf = async (source, name = 'about') => JSON.parse(textOf(await call(source, name))).env;

function hubOf(config) {
  const hub = new McpHub(config);
  cleanUp(() => get(hub.closeGracefully()));
  return hub;
}

beforeEach(() => {
  const variables = { PARENT_API_KEY: 'key-of-the-parent', REPLACED: 'parent', OLDPWD: '/some/folder' };
  Object.assign(process.env, variables);
  cleanUp(() => Object.keys(variables).forEach((name) => delete process.env[name]));
});

test.each([
  ['a client', () => envOf(connect(inheriting))],
  ['the transport', () => envOf(connect(new StdioClientTransport(inheriting)))],
  ['an entry in code', () => envOf(hubOf({ mcpServers: { s: inheriting } }), 's__about')],
  ['an entry in a file', () => envOf(hubOf(parseConfig(file, { env: process.env })), 's__about')],
])('%s passes the whole environment on, with `env` on top', async (_name, environment) => {
  expect(await environment()).toMatchObject({ PARENT_API_KEY: 'key-of-the-parent', REPLACED: 'given' });
});

test('`env` takes a variable out, and `false` inherits no more than the default', async () => {
  const without = await envOf(connect({ ...inheriting, env: { PARENT_API_KEY: undefined } }));
  expect([without.PARENT_API_KEY, without.REPLACED]).toEqual([undefined, 'parent']);
  expect(await envOf(connect({ ...server, inheritEnv: false }))).not.toHaveProperty('PARENT_API_KEY');
  expect(() => new McpAsyncClient({ ...server, inheritEnv: 'false' })).toThrow(/inheritEnv must be true or false/);
});

test('the proxy variables are inherited, with their password hidden, and give way to `env` in either case', async () => {
  const variables = { https_proxy: 'http://me:proxy-password@127.0.0.1:1', NO_PROXY: 'corp.test' };
  const before = { ...process.env };
  Object.assign(process.env, variables);
  cleanUp(() => {
    for (const name of Object.keys(variables)) delete process.env[name];
    Object.assign(process.env, before);
  });
  expect(await envOf(connect(server))).toMatchObject(variables);
  expect(await envOf(connect({ ...server, env: { HTTPS_PROXY: '' } }))).not.toHaveProperty('https_proxy');
  const error = await failure(call(connect(server), 'crash', { words: `${variables.https_proxy} is down\n` }));
  expect(error.message).toContain('me:[redacted]@');
});

test('an inherited secret is kept out of errors, and a folder is not', async () => {
  const error = await failure(call(connect(inheriting), 'crash', { words: 'key-of-the-parent in /some/folder\n' }));
  expect(error.message).toContain('[redacted] in /some/folder');
});

test.each([{}, { expand: false }, { env: { ONLY: 'this' } }])('a file read with %j cannot ask for it', (options) => {
  const { mcpServers } = parseConfig(file, options);
  expect(mcpServers.s).toEqual({ error: expect.stringMatching(/"inheritEnv" is not allowed/) });
});

test('a hub restarts a server for it, and a file keeps it', async () => {
  const hub = hubOf(parseConfig(file, { env: process.env }));
  expect(await envOf(hub, 's__about')).toHaveProperty('PARENT_API_KEY');
  const config = parseConfig(file, { env: process.env });
  const folder = mkdtempSync(join(tmpdir(), 'rx-mcp-'));
  cleanUp(() => rmSync(folder, { recursive: true }));
  const saved = async () => {
    await saveConfig(join(folder, 'mcp.json'), config);
    return JSON.parse(readFileSync(join(folder, 'mcp.json'), 'utf8')).mcpServers.s;
  };
  expect(await saved()).toEqual(inheriting);
  delete config.mcpServers.s.inheritEnv;
  expect(await saved()).not.toHaveProperty('inheritEnv');
  hub.applyConfig(config);
  expect(await envOf(hub, 's__about')).not.toHaveProperty('PARENT_API_KEY');
});
