import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { inspect } from 'node:util';
import { McpAsyncClient } from 'rx-mcp';
import {
  call,
  cleanUp,
  collect,
  connect,
  failure,
  get,
  HANDSHAKE,
  reply,
  said,
  STATELESS,
  textOf,
  until,
} from '../support/harness.js';
import { runHost, startHost } from './host.js';

const SERVER = fileURLToPath(new URL('fixtures/server.mjs', import.meta.url));
const ask = async (client, name, input?) => JSON.parse(textOf(await call(client, name, input)));
const onPosix = process.platform === 'win32' ? describe.skip : describe;

function folder() {
  const path = realpathSync(mkdtempSync(join(tmpdir(), 'rx-mcp-')));
  cleanUp(() => rmSync(path, { recursive: true, force: true }));
  return path;
}

function server(quirks = [], env = {}) {
  const JOURNAL = join(folder(), 'journal');
  const journal = () => readFileSync(JOURNAL, 'utf8').trim().split('\n');
  const parameters = { command: process.execPath, args: [SERVER, ...quirks], env: { JOURNAL, ...env } };
  // It is not enumerable, since the client refuses an option that it does not know.
  return Object.defineProperty(parameters, 'journal', { value: journal });
}

/** A zombie has ended, though nobody has reaped it. */
function isRunning(pid) {
  if (process.platform !== 'linux') return /^[^Z]/.test(spawnSync('ps', ['-o', 'stat=', '-p', pid]).stdout.toString());
  try {
    return !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'latin1'));
  } catch {
    return false;
  }
}

describe('starting', () => {
  test("passes arguments without a shell, and none of the parent's secrets", async () => {
    process.env.PARENT_API_KEY = 'of the parent';
    cleanUp(() => delete process.env.PARENT_API_KEY);
    const [words, cwd] = [['$HOME', 'a b', '; echo "x"', '*', ''], folder()];
    const about = await ask(connect({ ...server(words, { GIVEN: 'yes', HOME: undefined }), cwd }), 'about');
    expect(about).toMatchObject({ args: words, cwd, env: { GIVEN: 'yes', PATH: process.env.PATH } });
    expect([about.env.PARENT_API_KEY, about.env.HOME]).toEqual([undefined, undefined]);
  });

  test.each([
    [{ command: 'no-such-mcp-server' }, /"no-such-mcp-server" was not found/],
    [{ command: 'no-such-mcp-server --flag' }, /Arguments belong in args/],
    [{ command: SERVER }, /is not executable/],
    [{ command: process.execPath, cwd: join(SERVER, 'nowhere') }, /working directory .* does not exist/],
    [{ command: process.execPath, args: ['-e', 'console.error("no config"); process.exit(2)'] }, /code 2.*no config/s],
  ])('explains why it cannot work (%#)', async (target, message) => {
    const client = connect(target);
    expect(await failure(client.ping())).toMatchObject({
      delivery: 'not-sent',
      message: expect.stringMatching(message),
    });
    expect((await get(client.status$)).state).toBe('error');
  });

  test.each([
    ['plain', HANDSHAKE, 1],
    ['stateless', STATELESS, 1],
    ['content-length', HANDSHAKE, 1],
    ['exits-on-unknown', HANDSHAKE, 2],
  ])('finds that a %s server speaks %s, in %i spawns', async (quirk, protocolVersion, spawns) => {
    const target = server([quirk]);
    const client = connect(target);
    expect(await ask(client, 'blob', { size: 2 })).toBe('xx');
    expect(client.getCurrentInitializationResult().protocolVersion).toBe(protocolVersion);
    expect(target.journal().filter((line) => line === 'start')).toHaveLength(spawns);
  });
});

describe('running', () => {
  test('reads replies among odd output, and drains stderr', async () => {
    const client = connect(server());
    const [diagnostics, stderr] = [collect(client.diagnostics$), collect(client.stderr$)];
    const ok = reply('$ID', said('ok')).replace('"$ID"', '$ID');
    const indented = JSON.stringify({ jsonrpc: '2.0', id: '$ID', result: said('ok') }, null, 2);
    const logged = `Sending: ${reply('$ID', said('a log'))}\n{"level":30,"id":$ID,"error":"a log"}\n`;
    for (const text of [`Listening…\n\n\ufeff${ok}\r\n`, `${logged}${ok}\n`, `${indented}\n`, ok])
      expect(textOf(await call(client, 'write', { text }))).toBe('ok');
    expect(diagnostics).toContainEqual({ kind: 'malformed', message: expect.stringMatching(/Listening…/) });
    expect(await ask(client, 'shout', { lines: 1000 })).toBe('done');
    await until(() => stderr.length === 1000);
  });

  test('a death shows its code and last words but no secret, and the server may return in the other era', async () => {
    const ERA_FILE = join(folder(), 'era');
    writeFileSync(ERA_FILE, 'handshake');
    const target = server(['--token', 'flag-secret'], {
      ERA_FILE,
      API_KEY: 'env-secret',
      OTHER_KEY: 'env-secret-longer',
    });
    const client = connect(target, { reconnect: { initialDelay: 5 } });
    for (const [era, protocolVersion] of [
      ['stateless', STATELESS],
      ['handshake', HANDSHAKE],
    ]) {
      await get(client.listTools());
      writeFileSync(ERA_FILE, era);
      const words = `${'early\n'.repeat(5000)}refused flag-secret and env-secret-longer`;
      const errors = await Promise.all([failure(call(client, 'hang')), failure(call(client, 'crash', { words }))]);
      for (const error of errors) expect(error).toMatchObject({ delivery: 'unknown', data: { exitCode: 3 } });
      expect(errors[1].message).toMatch(/not repeated.*exited with code 3.*refused \[redacted\] and \[redacted\]$/s);
      expect(errors[1].message.length).toBeLessThan(2500);
      expect(inspect(errors, { depth: 9 })).not.toMatch(/-secret/);
      expect(await get(client.initialize())).toMatchObject({ protocolVersion });
    }
    expect(target.journal().sort()).toEqual(['crash', 'crash', 'hang', 'hang', 'start', 'start', 'start']);
  });

  test('a reply that came while the host was blocked is no timeout', async () => {
    const target = server();
    const client = connect(target);
    await ask(client, 'about');
    const result = call(client, 'blob', { size: 1 }, { timeout: 50 });
    await new Promise((resolve) => process.nextTick(resolve));
    const block = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
    for (let waited = 0; !target.journal().includes('blob') && waited < 1000; waited++) block(10);
    block(300);
    expect(textOf(await result)).toBe('"x"');
  });
});

onPosix('ending', () => {
  test.concurrent('goes from stdin to SIGTERM to SIGKILL, over the whole tree', async () => {
    const JOURNAL = join(mkdtempSync(join(tmpdir(), 'rx-mcp-')), 'journal');
    const client = new McpAsyncClient({ command: process.execPath, args: [SERVER, 'stubborn'], env: { JOURNAL } });
    const pids = [(await ask(client, 'about')).pid, await ask(client, 'breed')];
    if (process.platform === 'linux') pids.push(await ask(client, 'breed', { detached: true }));
    expect(pids.filter(isRunning)).toEqual(pids);
    await get(client.closeGracefully());
    expect(pids.filter(isRunning)).toEqual([]);
    expect(readFileSync(JOURNAL, 'utf8')).toMatch(/end of input\nSIGTERM\n$/);
    rmSync(join(JOURNAL, '..'), { recursive: true });
  });

  test('a killed server fails its call even when a child holds its pipes, and takes that child along', async () => {
    const client = connect(server(), { requestTimeout: Infinity });
    const [{ pid }, child] = [await ask(client, 'about'), await ask(client, 'breed')];
    const pending = failure(call(client, 'hang'));
    await get(client.ping());
    process.kill(pid, 'SIGKILL');
    expect((await pending).message).toMatch(/killed by SIGKILL/);
    await until(() => !isRunning(child));
  });

  test.concurrent.each(['idling', 'exit', 'SIGINT', 'SIGKILL'])(
    'leaves no orphan when the host ends by %s',
    async (end) => {
      const host = startHost(`
      const client = new McpAsyncClient(${JSON.stringify({ command: process.execPath, args: [SERVER, 'stubborn'] })});
      const pids = [JSON.parse(await call(client, 'about')).pid, JSON.parse(await call(client, 'breed'))];
      process.stdout.write(JSON.stringify(pids), () => ${end === 'exit'} && process.exit());
      if (${end.startsWith('SIG')}) await call(client, 'hang');`);
      const exited = once(host, 'exit');
      const pids = JSON.parse(await once(host.stdout, 'data'));
      if (end.startsWith('SIG')) host.kill(end);
      expect(await exited).toEqual(end.startsWith('SIG') ? [null, end] : [0, null]);
      await until(() => !pids.some(isRunning));
    },
  );

  test('on a pretended Windows, a .cmd shim goes through the command interpreter with its arguments quoted', async () => {
    const bin = folder();
    writeFileSync(join(bin, 'shim.cmd'), '@echo off');
    writeFileSync(join(bin, 'cmd'), `#!/bin/sh\nexec "${process.execPath}" "${SERVER}" "$@"`, { mode: 0o755 });
    const printed = await runHost(
      `Object.defineProperty(process, 'platform', { value: 'win32' });
      const client = new McpAsyncClient({ command: 'shim', args: ['a b', 'x&y'], env: { Path: process.env.BIN } });
      console.log(await call(client, 'about'));
      await firstValueFrom(client.closeGracefully());`,
      { BIN: bin, PATH: bin, PATHEXT: '.exe;.cmd', comspec: join(bin, 'cmd'), SYSTEMROOT: 'C:\\Windows' },
    );
    const { args, env } = JSON.parse(printed);
    expect(args.slice(-2)).toEqual(['/c', `""${join(bin, 'shim.cmd')}" "a b" "x&y""`]);
    expect(env).toMatchObject({ Path: bin, SYSTEMROOT: 'C:\\Windows' });
  });
});
