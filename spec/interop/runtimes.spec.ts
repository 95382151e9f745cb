// One application under Bun, under Deno, and under Node as one ES module that esbuild has made.
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { connect as dial } from 'node:net';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { createServer } from 'node:tls';
import { promisify } from 'node:util';
import { buildSync } from 'esbuild';
import { world } from '../auth/world.js';
import { cleanUp, fake, HANDSHAKE, serve, STATELESS, until } from '../support/harness.js';
import { selfSigned } from '../transport/certificate.js';
import { runtimeTools } from './fixtures/runtime-tools.mjs';
import { installedRuntime } from './runtimes.js';

const APP = resolve('spec/interop/fixtures/runtime-app.mjs');
const folder = mkdtempSync(join(tmpdir(), 'rx-mcp-runtimes-'));
const bundle = join(folder, 'app.mjs');
beforeAll(() =>
  buildSync({ entryPoints: [APP], outfile: bundle, bundle: true, format: 'esm', platform: 'node', logLevel: 'error' }),
);
afterAll(() => rmSync(folder, { recursive: true }));

const COMMANDS = {
  Bun: () => [installedRuntime('.bin/bun'), '--no-install', APP],
  Deno: () => [installedRuntime('.bin/deno'), 'run', '--allow-all', '--cached-only', '--no-lock', APP],
  'an ES module bundle': () => [process.execPath, bundle],
};
const OFFLINE = { PATH: process.env.PATH, HOME: folder, DENO_NO_UPDATE_CHECK: '1', DO_NOT_TRACK: '1' };
const HTTP = [
  ['http', STATELESS],
  ['http', HANDSHAKE],
  ['sse', HANDSHAKE],
];
const TOUR = {
  echoes: [1, 1, 100_000],
  events: [1, 2, 'result'],
  aborted: 'closed',
  death: 'transport',
  afterDeath: 'back',
};

const stdioServer = (...args) => ({
  command: process.execPath,
  args: [resolve('spec/interop/fixtures/runtime-server.mjs'), ...args],
});

async function httpServer(type, protocolVersion) {
  async function stopForAWhile() {
    await server.stop();
    await sleep(300);
    await server.restart();
  }
  const cutNext = () => server.fail('tools/call', 'drop-after-running') ?? 'ok';
  const server = fake({ protocolVersion, tools: { ...runtimeTools(() => server.restart()), stopForAWhile, cutNext } });
  return { server, url: await server.listen(type) };
}

function relay(socket, port) {
  const onward = dial(port, '127.0.0.1');
  socket.on('error', () => onward.destroy()).pipe(onward);
  onward.on('error', () => socket.destroy()).pipe(socket);
}

const runsOf = (server, name) => server.received('tools/call').filter(({ params }) => params.name === name).length;

/** A zombie has ended too, and in a container nobody may reap it. */
function hasEnded(pid) {
  try {
    return / Z /.test(readFileSync(`/proc/${pid}/stat`, 'latin1'));
  } catch {
    return true;
  }
}

describe.each(Object.keys(COMMANDS))('%s', (runtime) => {
  const isBundle = runtime === 'an ES module bundle';

  /** Resolves to what the application found, once it has exited by itself and without a word on stderr. */
  async function run(scenario, input, env = {}) {
    const [command, ...args] = COMMANDS[runtime]();
    const options = { env: { ...OFFLINE, ...env }, timeout: 20_000 };
    const { stdout, stderr } = await promisify(execFile)(command, [...args, scenario, JSON.stringify(input)], options);
    expect(stderr).toBe('');
    return JSON.parse(stdout);
  }

  test.each([STATELESS, HANDSHAKE])('stdio, %s: calls, progress, cancelling, a restart and closing', async (era) => {
    expect(await run('tour', { server: stdioServer(era) })).toEqual({ ...TOUR, isServerRunning: false });
  });

  test.each(HTTP)('%s, %s: calls, progress, cancelling and a restart', async (type, era) => {
    const { server, url } = await httpServer(type, era);
    expect(await run('tour', { server: { url } })).toMatchObject(TOUR);
    expect([runsOf(server, 'hang'), runsOf(server, 'die')]).toEqual([1, 1]);
  });

  test('a call whose kept socket is cut is not sent again', async () => {
    const { server, url } = await httpServer('http', STATELESS);
    expect([await run('cut', { server: { url } }), runsOf(server, 'echo')]).toEqual(['unknown', 1]);
  });

  test('a call waits for a server that is away', async () => {
    const { url } = await httpServer('http', STATELESS);
    expect(await run('outage', { server: { url } })).toBe('back');
  });

  test('a script that forgets to close exits, and leaves no server process behind', async () => {
    const overHttp = await Promise.all(HTTP.map(async (way) => ({ url: (await httpServer(...way)).url })));
    const [pid] = await run('forget', { servers: [stdioServer(HANDSHAKE, 'stubborn'), ...overHttp] });
    await until(() => hasEnded(pid));
  });

  test('a hub reads JSON, YAML and TOML', async () => {
    const { url } = await httpServer('http', STATELESS);
    const texts = {
      json: `{ "mcpServers": { "a": { "url": "${url}" } } }`,
      yaml: `mcpServers:\n  a:\n    url: ${url}\n`,
      toml: `[mcp_servers.a]\nurl = "${url}"\n`,
    };
    const files = Object.keys(texts).map((format) => join(folder, `mcp.${format}`));
    Object.values(texts).forEach((text, at) => writeFileSync(files[at], text));
    expect(await run('configs', { files })).toEqual(['ok', 'ok', 'ok']);
  });

  test('OAuth logs in once, and keeps the tokens in a file', async () => {
    const { idp, url } = await world();
    expect(await run('login', { server: { url }, file: join(folder, `${runtime}.json`) })).toEqual(['ok', 'ok']);
    expect(idp.logins()).toHaveLength(1);
  });

  test('HTTPS_PROXY is tunnelled through, by streams too', async () => {
    const identity = selfSigned();
    const plain = new URL((await httpServer('sse', HANDSHAKE)).url);
    const secure = createServer(identity, (socket) => relay(socket, plain.port));
    await once(secure.listen(0, '127.0.0.1'), 'listening');
    cleanUp(() => void secure.close());
    const { port } = secure.address();
    const proxy = await serve((_, response) => response.writeHead(502).end());
    const count = { tunnels: 0, connections: 0 };
    secure.on('connection', () => count.connections++);
    proxy.server.on('connect', (_, socket) => {
      count.tunnels++;
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      relay(socket, port);
    });
    const authority = join(folder, 'ca.pem');
    writeFileSync(authority, identity.cert);
    const env = { HTTPS_PROXY: proxy.origin, NODE_EXTRA_CA_CERTS: authority };
    expect(await run('echo', { server: { url: `https://localhost:${port}/sse` } }, env)).toBe('ok');
    await until(() => count.connections >= count.tunnels);
    expect(count.connections).toBe(count.tunnels);
  });

  test('plain http to loopback goes to no proxy', async () => {
    const proxy = await serve((_, response) => response.writeHead(502).end());
    const { url } = await httpServer('http', HANDSHAKE);
    expect([await run('echo', { server: { url } }, { HTTP_PROXY: proxy.origin }), proxy.requests]).toEqual(['ok', []]);
  });

  test('policy.privateAddresses is kept, or refused where it cannot be', async () => {
    const { server, url } = await httpServer('http', STATELESS);
    const outcome = await run('echo', { server: { url }, options: { policy: { privateAddresses: false } } });
    expect(outcome.message).toMatch(isBundle ? /does not allow 127\.0\.0\.1/ : /cannot be enforced on this platform/);
    expect(server.received()).toEqual([]);
  });

  test(`the blocking client ${isBundle ? 'says that it cannot be bundled' : 'works'}`, async () => {
    const refusal = { kind: 'unsupported', message: expect.stringContaining('leave rx-mcp external') };
    const { url } = await httpServer('http', STATELESS);
    for (const server of [stdioServer(STATELESS), { url }])
      expect(await run('blocking', { server })).toEqual(isBundle ? refusal : 'ok');
  });
});
