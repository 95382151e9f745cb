import { once } from 'node:events';
import { request } from 'node:http';
import { resolve } from 'node:path';
import { StreamableHTTPClientTransport as HttpTwo } from '@modelcontextprotocol/client';
import { StdioClientTransport as StdioTwo } from '@modelcontextprotocol/client/stdio';
import { StdioClientTransport as StdioOne } from '@modelcontextprotocol/sdk/client/stdio.js';
import { StreamableHTTPClientTransport as HttpOne } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { official } from '../serve/support.js';
import { everythingOverStdio } from '../support/everything.js';
import { entry, isRunning, shell, until } from './shell.js';

const COMMAND = resolve('dist/cli/rx-mcp.js');
const counter = { command: process.execPath, args: [resolve('spec/cli/counter.mjs')] };
const names = async ({ client }) => (await client.listTools()).tools.map(({ name }) => name);

function onStdio(kind, rx, ...args) {
  const server = {
    command: process.execPath,
    args: [COMMAND, 'serve', ...args],
    cwd: rx.path('.'),
    env: { HOME: rx.path('~') },
    stderr: 'ignore',
  };
  return official(kind, new (kind === '1' ? StdioOne : StdioTwo)(server), { elicit: () => ({ action: 'decline' }) });
}

test.each(['1', '2, modern'])(
  'official client %s gets a real server, with elicitation and sampling, and leaves nothing running',
  async (kind) => {
    const rx = shell();
    const host = await onStdio(kind, rx, ...rx.config({ demo: everythingOverStdio, counter }));
    expect(await host.text('demo__get-sum', { a: 19, b: 23 })).toContain('42');
    expect(await host.text('demo__trigger-elicitation-request')).toContain('declined');
    expect(await host.text('demo__trigger-sampling-request', { prompt: 'rhyme' })).toContain('a poem');
    const [pid] = (await host.text('counter__count')).split(' ');
    await host.client.close();
    await until(() => !isRunning(pid));
  },
);

test("a lone server keeps its tools' names and its instructions, and --search offers two tools", async () => {
  const rx = shell();
  const direct = await onStdio('1', rx, '--', counter.command, ...counter.args);
  expect(await names(direct)).toContain('count');
  const searching = await onStdio('1', rx, '--search', ...rx.config({ scripted: entry() }));
  expect(await names(searching)).toEqual(['search_tools', 'call_tool']);
  expect(await searching.text('search_tools', { query: 'echo' })).toContain('scripted__echo');
  expect((await onStdio('1', rx, '--', counter.command, ...counter.args)).client.getInstructions()).toContain(
    'Count on it.',
  );
});

test('an entry that would start the command again is not served, also behind a script', async () => {
  const rx = shell();
  rx.write('again.sh', `exec '${process.execPath}' '${COMMAND}' serve --config servers.json`);
  const config = rx.config({
    plain: { command: process.execPath, args: [COMMAND, 'serve', '--config', 'servers.json'] },
    hidden: { command: 'sh', args: ['again.sh'] },
    scripted: entry('journal'),
  });
  const serving = rx.start('serve', ...config);
  await serving.shows('"plain" was not started');
  await serving.shows('does not run as a server of another');
  serving.child.stdin.end();
  expect(await serving.done).toMatchObject({ status: 0, stdout: '' });
  expect(rx.read('journal').match(/^\d+$/gm)).toHaveLength(1);
});

test('over HTTP it serves both eras, and only a loopback Host and Origin with the token', async () => {
  const rx = shell();
  const serving = rx.start('serve', '--http', '0', ...rx.config({ scripted: entry() }));
  await serving.shows('Bearer');
  const [, url, authorization] = /(http:\S+).*(Bearer [\w-]+)/s.exec(serving.seen.stderr);
  for (const [kind, Http] of [
    ['1', HttpOne],
    ['2, modern', HttpTwo],
  ]) {
    const host = await official(kind, new Http(new URL(url), { requestInit: { headers: { authorization } } }));
    expect(await host.text('scripted__echo', { a: 1 })).toBe('{"a":1}');
  }
  const statusWith = async (headers) =>
    (await once(request(url, { method: 'POST', headers }).end('{}'), 'response'))[0].resume().statusCode;
  const refused = [
    {},
    { authorization: 'Bearer other' },
    { authorization, host: 'other.example' },
    { authorization, origin: 'https://other.example' },
  ];
  expect(await Promise.all(refused.map(statusWith))).toEqual([401, 401, 403, 403]);
  expect(await rx.run('serve', '--http', new URL(url).port, ...rx.config({ scripted: entry() }))).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('EADDRINUSE'),
  });
  serving.child.kill('SIGTERM');
  expect((await serving.done).status).toBe(143);
});
