// These mostly wait for other processes, so they run side by side.
import { once } from 'node:events';
import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { transformSync } from 'esbuild';
import { createConsumer } from '../support/consumer.js';
import { everythingOverStdio, startEverything } from '../support/everything.js';
import { fixture, isRunning } from './support.js';

const FORMATS = ['mjs', 'cjs'];
const IMPORTS = {
  mjs: `import * as mcp from 'rx-mcp'; import * as hubs from 'rx-mcp/hub'; import fs from 'node:fs'; import exercise from './everything.cjs';`,
  cjs: `const mcp = require('rx-mcp'), hubs = require('rx-mcp/hub'), fs = require('node:fs'), exercise = require('./everything.cjs');`,
};

let consumer;
let scripts = 0;
const children = [];
const copy = (path, to = consumer) =>
  to.write(path.split('/').at(-1), readFileSync(new URL(path, import.meta.url), 'utf8'));

beforeAll(() => {
  consumer = createConsumer();
  copy('fixtures/everything.cjs');
});
afterAll(() => {
  for (const child of children) child.kill('SIGKILL');
  consumer.remove();
});

/** server-everything, with its process id and whatever `code` adds in the environment that its tool get-env returns. */
function everything(code) {
  const preload = `data:text/javascript,${encodeURIComponent(`process.env.PID = process.pid; ${code}`)}`;
  return JSON.stringify({ ...everythingOverStdio, args: ['--import', preload, ...everythingOverStdio.args] });
}

/** The start of a script whose server would run for ever. Its first line of output is the server's process id. */
const STUBBORN = `
  const client = new mcp.McpSyncClient(${everything('setInterval(() => {}, 1000)')}, { requestTimeout: Infinity });
  say(JSON.parse(client.callTool({ name: 'get-env' }).content[0].text).PID);`;

function write(format, body, project = consumer) {
  const source = `${IMPORTS[format]} const say = (line) => fs.writeSync(1, line + '\\n'); ${body}`;
  // Node 20 has no `using` of its own.
  return project.write(`script-${++scripts}.${format}`, transformSync(source, { target: 'node20' }).code);
}

function start(format, body, env?) {
  const child = consumer.start([write(format, body)], env);
  children.push(child);
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  return { child, exit: once(child, 'exit'), line: async () => (await lines.next()).value };
}

async function expectToEnd(pid) {
  expect(pid).toMatch(/^\d+$/);
  while (isRunning(pid)) await sleep(100);
}

it.concurrent.each(FORMATS)('a .%s script uses a stdio server, reads 50 MB, and ends it by `using`', async (format) => {
  const server = everything(`process.env.LARGE = 'x'.repeat(50e6)`);
  const body = `let env;
    {
      using client = exercise(mcp, ${server}, { withTask: ${format === 'mjs'} });
      env = JSON.parse(client.callTool({ name: 'get-env' }, { timeout: 25_000 }).content[0].text);
    }
    say(env.LARGE.length);
    try { process.kill(env.PID, 0); } catch ({ code }) { say(code); }`;
  expect(await consumer.run([write(format, body)])).toEqual({ stdout: '50000000\nESRCH\n', stderr: '' });
});

it.concurrent.each([
  ['cjs', 'http'],
  ['mjs', 'sse'],
])('a .%s script uses a server over %s', async (format, transport) => {
  const { url, stop } = await startEverything(transport);
  const file = write(format, `exercise(mcp, { url: new URL('${url}') }).closeGracefully(); say('all done');`);
  expect(await consumer.run([file]).finally(stop)).toEqual({ stdout: 'all done\n', stderr: '' });
});

it.concurrent.each(FORMATS)('a .%s script that forgets close() exits, and its server ends', async (format) => {
  const { exit, line } = start(format, `${STUBBORN} client.notifications();`);
  const pid = await line();
  expect(await exit).toEqual([0, null]);
  await expectToEnd(pid);
});

it.concurrent.each(FORMATS)('a .%s script that forgets to close its hub exits, and its servers end', async (format) => {
  const server = everything('setInterval(() => {}, 1000)');
  const config = consumer.write(`${format}.json`, `{ "mcpServers": { "a": ${server}, "b": ${server} } }`);
  const { exit, line } = start(
    format,
    `const config = hubs.loadConfigSync(${JSON.stringify(config)}, { expand: false });
    const hub = new hubs.McpSyncHub(config, { toolFilter: () => true, requestTimeout: Infinity });
    for (const name of ['a__get-env', 'b__get-env']) say(JSON.parse(hub.callTool({ name }).content[0].text).PID);
    hub.logs();`,
  );
  const pids = [await line(), await line()];
  expect(await exit).toEqual([0, null]);
  for (const pid of pids) await expectToEnd(pid);
});

it.concurrent('a script exits while its worker waits for headers', async () => {
  const body = `const headers = () => { say('asked'); process.exit(); };
    new mcp.McpSyncClient({ url: 'http://127.0.0.1:1/mcp', headers }).ping();`;
  expect(await consumer.run([write('cjs', body)])).toEqual({ stdout: 'asked\n', stderr: '' });
});

it.concurrent('importing rx-mcp/hub starts no thread', async () => {
  const body = `process.on('worker', () => say('a thread')); say(typeof require('rx-mcp/hub').McpSyncHub);`;
  const file = consumer.write('only-import.cjs', `const say = console.log; ${body}`);
  expect(await consumer.run([file])).toEqual({ stdout: 'function\n', stderr: '' });
});

it.concurrent.each(FORMATS)('Ctrl-C ends a blocked .%s script and its server', async (format) => {
  const request = `{ name: 'trigger-long-running-operation', arguments: { duration: 3600, steps: 1 } }`;
  const { child, exit, line } = start(
    format,
    `${STUBBORN} const events = client.callToolStream(${request}); client.ping(); say('waiting'); events.next();`,
  );
  const pid = await line();
  expect(await line()).toBe('waiting');
  child.kill('SIGINT');
  expect(await exit).toEqual([null, 'SIGINT']);
  await expectToEnd(pid);
});

it.concurrent('Ctrl-C reaches the listener of a blocked script, and cancels the call', async () => {
  const { child, exit, line } = start(
    'cjs',
    `const client = new mcp.McpSyncClient(${JSON.stringify(fixture())}, { requestTimeout: Infinity });
    process.on('SIGINT', () => say('heard'));
    try { client.callTool({ name: 'hang' }, { onProgress: () => say('waiting') }); } catch (error) { say(error.message); }
    say(client.callTool({ name: 'cancelled' }).content[0].text);`,
  );
  await line();
  // A signal in the first moments of a wait is left to the event loop, so this presses again, as a person would.
  const pressing = setInterval(() => child.kill('SIGINT'), 700);
  expect(await line().finally(() => clearInterval(pressing))).toBe('heard');
  expect([await line(), await line()]).toEqual(['the call was interrupted by SIGINT', '1']);
  await exit;
});

it.concurrent.each([
  ['throws', 'mjs', `throw new Error('Boom')`, /Boom/],
  ['throws an error without a message', 'cjs', 'throw new AggregateError([])', /Create a new client/],
  ['runs out of memory', 'cjs', 'for (const all = []; ; ) all.push(new Array(1e5).fill(0.5))', /memory/],
])('a worker that %s gives a .%s script an error, and its server ends', async (name, format, fault, reason) => {
  const preload = consumer.write(
    `preload-${name.replaceAll(' ', '-')}.cjs`,
    // A listener added before the worker's own would take its first message away.
    `const { port, url } = require('node:worker_threads').workerData ?? {};
    const listen = port?.on.bind(port);
    if (port && !url)
      port.on = (event, listener) => listen(event, (message) => {
        if (message?.method === 'ping') { ${fault} }
        listener(message);
      });`,
  );
  const { child, exit, line } = start(
    format,
    `${STUBBORN}
    for (const name of ['ping', 'listTools'])
      try { client[name](); } catch ({ kind, delivery, message }) { say([kind, delivery, message].join(' ')); }
    client.close();
    process.stdin.resume();`,
    { NODE_OPTIONS: `--max-old-space-size=64 --require ${JSON.stringify(preload)}` },
  );
  const pid = await line();
  expect(await line()).toMatch(new RegExp(`^closed unknown .*died.*${reason.source}`));
  expect(await line()).toMatch(/^closed not-sent .*died/);
  await expectToEnd(pid);
  child.stdin.end();
  expect(await exit).toEqual([0, null]);
});

const onLinux = process.platform === 'linux' ? it.concurrent : it.skip;
onLinux('a hub has started its servers when it is made, so a script that ends at once leaves none', async () => {
  const mcpServers = Object.fromEntries([...'abcdefgh'].map((name) => [name, { command: 'sleep', args: ['600'] }]));
  const body = `new hubs.McpSyncHub(${JSON.stringify({ mcpServers })});
    say(fs.readdirSync('/proc/self/task').map((id) => fs.readFileSync('/proc/self/task/' + id + '/children')).join(''));`;
  const pids = (await consumer.run([write('cjs', body)])).stdout.trim().split(/\s+/);
  // One is the guard.
  expect(new Set(pids).size).toBe(9);
  for (const pid of pids) await expectToEnd(pid);
});

onLinux('closed clients leave no threads, in a script that never yields', async () => {
  const body = `const threads = () => fs.readdirSync('/proc/self/task').length;
    const use = () => { using client = new mcp.McpSyncClient(${JSON.stringify(fixture())}); client.ping(); return threads(); };
    const withOne = use();
    for (let count = 0; count < 4; count++) use();
    while (threads() >= withOne) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 50);
    say('fewer than with one client');`;
  expect(await start('mjs', body).line()).toBe('fewer than with one client');
});

it.concurrent('a worker that cannot start gives an error', async () => {
  const broken = createConsumer();
  try {
    copy('fixtures/everything.cjs', broken);
    for (const build of ['esm', 'cjs']) rmSync(join(broken.installed, 'dist', build, 'sync-worker.js'));
    const stderr = expect.stringMatching(/could not start \(Cannot find module/);
    for (const format of FORMATS) {
      await expect(broken.run([write(format, STUBBORN, broken)])).rejects.toMatchObject({ stderr });
    }
  } finally {
    broken.remove();
  }
});

it.concurrent('the example saves the resources of a server', async () => {
  const { command, args } = everythingOverStdio;
  const { stdout } = await consumer.run([copy('../../docs/examples/snapshot.mjs'), 'saved', command, ...args]);
  expect(stdout).toMatch(/Saved \d+ tools, \d+ prompts and [1-9]\d* resources/);
  const index = JSON.parse(readFileSync(join(consumer.folder, 'saved/index.json'), 'utf8'));
  expect(index.tools.map(({ name }) => name)).toContain('get-sum');
  expect(readFileSync(join(consumer.folder, 'saved', index.resources[0].files[0]), 'utf8')).toMatch(/^# /);
});
