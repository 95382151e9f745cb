import { execFile } from 'node:child_process';
import { createServer } from 'node:http';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { firstValueFrom, map, tap, timer } from 'rxjs';
import { bearer } from 'rx-mcp/auth';
import { loadConfig } from 'rx-mcp/hub';
import { useFolder } from '../config/folder.js';
import { call, FakeServer, hubOf, namesOf, until } from './fake-server.js';

const folder = useFolder();
const script = fileURLToPath(new URL('fixtures/server.mjs', import.meta.url));
const local = (env = {}) => ({ command: process.execPath, args: [script], env });
const about = async (hub, server) => (await call(hub, `${server}__about`)).structuredContent;

function isRunning(pid) {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

function slowToExit() {
  const server = new FakeServer();
  const events = [];
  const close = () => timer(20).pipe(tap(() => events.push('exit')));
  const connect = () =>
    server.connect().pipe(
      tap(() => events.push('start')),
      map((connection: object) => ({ ...connection, close })),
    );
  return { transport: { connect }, events };
}

it('runs the servers of a file beside broken ones, through a kill, and ends them', async () => {
  const path = folder.write(
    'mcp.yaml',
    `mcpServers:
      good: { command: "\${NODE}", args: ["\${SCRIPT}", 1.10, 007, 1e3, 12345678901234567890, true], env: { VALUE: 1.10 }, timeout: 30 }
      missing: { command: ./no-such-program }
      unset: { command: "\${NOT_SET}" }`,
  );
  const { mcpServers, problems } = await loadConfig(path, { env: { NODE: process.execPath, SCRIPT: script } });
  const hub = hubOf(mcpServers, {}, problems);
  expect(await namesOf(hub)).toEqual(['good__about']);
  expect(hub.snapshot()).toMatchObject({
    good: { state: 'connected', transport: 'stdio', warnings: [expect.stringContaining('assumed to be seconds')] },
    missing: { lastError: { message: expect.stringContaining('no-such-program') } },
    unset: { state: 'error', lastError: { message: expect.stringMatching(/mcp.yaml: server "unset".*NOT_SET/) } },
  });

  const first = await about(hub, 'good');
  expect(first).toMatchObject({ args: ['1.10', '007', '1e3', '12345678901234567890', 'true'], value: '1.10' });
  process.kill(first.pid, 'SIGKILL');
  await until(hub.status$, ({ good }) => good.lastError);
  const { pid } = await about(hub, 'good');
  expect([pid === first.pid, isRunning(pid)]).toEqual([false, true]);
  await firstValueFrom(hub.closeGracefully());
  expect(isRunning(pid)).toBe(false);
});

it('takes in a server that could not start at first', async () => {
  const hub = hubOf({ late: local({ NEEDS: folder.path('ready') }) }, { reconnect: { initialDelay: 20 } });
  expect(await firstValueFrom(hub.stderr$)).toEqual({ server: 'late', line: 'not yet' });
  expect(await namesOf(hub)).toEqual([]);
  folder.write('ready', '');
  expect(await until(hub.tools$, ({ length }) => length > 0)).toMatchObject([{ name: 'late__about' }]);
});

it('ends the old process of a changed entry before it starts the new one, and leaves the others', async () => {
  const hub = hubOf({ a: local(), b: local() });
  const [a, b] = await Promise.all([about(hub, 'a'), about(hub, 'b')]);
  hub.applyConfig({ mcpServers: { a: local({ VALUE: 'new' }), b: local() } });
  expect((await about(hub, 'a')).value).toBe('new');
  expect(isRunning(a.pid)).toBe(false);
  expect(await about(hub, 'b')).toEqual(b);
});

it('ends the old process first when a subscriber of the status enables a server as it is disabled', async () => {
  const a = slowToExit();
  const hub = hubOf({ a: a.transport });
  await namesOf(hub);
  hub.status$.subscribe((status) => status.a.state === 'disabled' && hub.enableServer('a'));
  hub.disableServer('a');
  await call(hub, 'a__echo');
  expect(a.events).toEqual(['start', 'exit', 'start']);
});

it('ends the old process first when the caller of one of its failing calls enables the server again', async () => {
  const a = slowToExit();
  const hub = hubOf({ a: a.transport });
  const held$ = hub.callTool({ name: 'a__echo', arguments: { hold: true } });
  held$.subscribe({ error: () => hub.enableServer('a') });
  held$.subscribe({ error: () => {} });
  await call(hub, 'a__echo');
  hub.disableServer('a');
  await call(hub, 'a__echo');
  expect(a.events).toEqual(['start', 'exit', 'start']);
});

it('sends each remote server its own credentials, and keeps them out of the status', async () => {
  const seen = new Set();
  const http = createServer(({ url, headers }, response) => {
    seen.add(`${url} ${headers.authorization}`);
    response.writeHead(403).end(`refused ${headers.authorization}`);
  }).listen(0, '127.0.0.1');
  await once(http, 'listening');
  const base = `http://127.0.0.1:${http.address().port}`;
  const auth = bearer('secret-c');
  try {
    const hub = hubOf({
      a: { serverUrl: `${base}/a`, type: 'streamable-http', headers: { Authorization: 'Bearer secret-a' } },
      b: { url: new URL(`${base}/b`), headers: () => ({ Authorization: 'Bearer secret-b' }) },
      c: { url: `${base}/c`, auth },
    });
    await namesOf(hub);
    expect([...seen].sort()).toEqual(['/a Bearer secret-a', '/b Bearer secret-b', '/c Bearer secret-c']);
    expect(JSON.stringify(hub.snapshot())).toMatch(/403/);
    expect(JSON.stringify(hub.snapshot())).not.toMatch(/secret-/);
  } finally {
    http.close().closeAllConnections();
  }
});

(process.platform === 'linux' ? it : it.skip)(
  'closes 200 servers without a look at all processes for each',
  async () => {
    const { stdout } = await promisify(execFile)(process.execPath, ['spec/hub/fixtures/close-many.mjs', '200']);
    const { readings, ...rest } = JSON.parse(stdout);
    expect(rest).toEqual({ readingsInClose: 0, left: 0 });
    expect(readings).toBeGreaterThan(0);
    expect(readings).toBeLessThan(20);
  },
);
