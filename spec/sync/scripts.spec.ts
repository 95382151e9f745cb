import { once } from 'node:events';
import { readFileSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { transformSync } from 'esbuild';
import { createConsumer } from '../support/consumer.js';
import { everythingOverStdio, startEverything } from '../support/everything.js';
import { fixture, isRunning } from './support.js';

let consumer;
beforeAll(() => (consumer = createConsumer()));
afterAll(() => consumer.remove());

const copy = (path) => consumer.write(path.split('/').at(-1), readFileSync(new URL(path, import.meta.url), 'utf8'));

/** A script whose server would run for ever. Its first line of output is the server's process id. */
const script = (body, declaration = 'const') => `
  const { McpSyncClient } = require('rx-mcp');
  const say = (line) => require('node:fs').writeSync(1, line + '\\n');
  ${declaration} client = new McpSyncClient(${JSON.stringify(fixture('stubborn'))}, { requestTimeout: Infinity });
  say(client.callTool({ name: 'pid' }).content[0].text);
  ${body}`;

async function expectToEnd(pid) {
  expect(pid).toMatch(/^\d+$/);
  while (isRunning(pid)) await sleep(100);
}

function start(text, env?) {
  const child = consumer.start([consumer.write('script.cjs', text)], env);
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  return { child, exit: once(child, 'exit'), line: async () => (await lines.next()).value };
}

it.each([
  ['mjs', 'stdio', `import * as mcp from 'rx-mcp'; import exercise from './everything.cjs';`],
  ['cjs', 'http', `const mcp = require('rx-mcp'); const exercise = require('./everything.cjs');`],
  ['mjs', 'sse', `import * as mcp from 'rx-mcp'; import exercise from './everything.cjs';`],
])('a .%s script uses server-everything over %s', async (extension, transport, imports) => {
  const running = transport === 'stdio' ? undefined : await startEverything(transport);
  const server = running ? `{ url: new URL('${running.url}') }` : JSON.stringify(everythingOverStdio);
  copy('fixtures/everything.cjs');
  const file = consumer.write(`use.${extension}`, `${imports} exercise(mcp, ${server}, { withTask: ${!running} });`);
  expect(await consumer.run([file]).finally(running?.stop)).toEqual({ stdout: 'all done\n', stderr: '' });
});

it('credentials and headers reach an HTTP server', async () => {
  const server = consumer.start([copy('fixtures/guarded-server.mjs')]);
  const [port] = await once(server.stdout, 'data');
  const code = `import { McpSyncClient } from 'rx-mcp'; import { bearer } from 'rx-mcp/auth';
    const server = { url: 'http://127.0.0.1:${Number(port)}', type: 'http', headers: new Headers({ 'x-team': 'blue' }) };
    try { new McpSyncClient(server, { auth: bearer('open-sesame') }).ping(); } catch (error) { console.log(error.message); }`;
  const { stdout } = await consumer.run(['--input-type=module', '-e', code]).finally(() => server.kill());
  expect(stdout).toMatch(/\bknown caller/);
});

it('a script that forgets close() exits, and its server ends', async () => {
  const { exit, line } = start(script('client.notifications();'));
  const pid = await line();
  expect(await exit).toEqual([0, null]);
  await expectToEnd(pid);
});

it('`using` closes the client', async () => {
  const source = `let kept; { ${script('kept = client;', 'using')} } console.log(kept.isInitialized() ? 'open' : 'closed');`;
  const { exit, line } = start(transformSync(source, { target: 'node20' }).code);
  const pid = await line();
  expect(await line()).toBe('closed');
  expect(isRunning(pid)).toBe(false);
  await exit;
});

it('Ctrl-C ends a blocked script and its server', async () => {
  const { child, exit, line } = start(
    script(`client.callTool({ name: 'hang' }, { onProgress: () => say('waiting') });`),
  );
  const pid = await line();
  await line();
  child.kill('SIGINT');
  expect(await exit).toEqual([null, 'SIGINT']);
  await expectToEnd(pid);
});

it('Ctrl-C reaches the listener of a blocked script, and cancels the call', async () => {
  const { child, exit, line } = start(
    script(`process.on('SIGINT', () => say('heard'));
      try { client.callTool({ name: 'hang' }, { onProgress: () => say('waiting') }); } catch (error) { say(error.message); }
      say(client.callTool({ name: 'cancelled' }).content[0].text);`),
  );
  const pid = await line();
  await line();
  // A signal in the first moments of a wait is left to the event loop, so this presses again, as a person would.
  const pressing = setInterval(() => child.kill('SIGINT'), 700);
  expect(await line().finally(() => clearInterval(pressing))).toBe('heard');
  expect([await line(), await line()]).toEqual(['the call was interrupted by SIGINT', '1']);
  await exit;
  await expectToEnd(pid);
});

it.each([
  ['throws', `throw new Error('Boom')`, /Boom/],
  ['runs out of memory', 'for (const all = []; ; ) all.push(new Array(1e5).fill(0.5))', /memory/],
])('a worker that %s gives an error, and its server ends', async (_, fault, reason) => {
  const preload = consumer.write(
    'preload.cjs',
    `const { workerData } = require('node:worker_threads');
    if (workerData?.port && !workerData.url)
      workerData.port.on('message', ({ call }) => { if (call?.method === 'ping') { ${fault} } });`,
  );
  const { child, exit, line } = start(
    script(`for (const name of ['ping', 'listTools'])
        try { client[name](); } catch ({ kind, delivery, message }) { say([kind, delivery, message].join(' ')); }
      client.close();
      process.stdin.resume();`),
    { NODE_OPTIONS: `--max-old-space-size=64 --require ${JSON.stringify(preload)}` },
  );
  const pid = await line();
  expect(await line()).toMatch(new RegExp(`^closed unknown .*died.*${reason.source}`));
  expect(await line()).toMatch(/^closed not-sent .*died/);
  await expectToEnd(pid);
  child.stdin.end();
  expect(await exit).toEqual([0, null]);
});

it('a worker that cannot start gives an error', async () => {
  const worker = join(consumer.installed, 'dist/cjs/sync-worker.js');
  renameSync(worker, `${worker}.away`);
  const run = consumer.run(['-e', script('')]).finally(() => renameSync(`${worker}.away`, worker));
  await expect(run).rejects.toMatchObject({ stderr: expect.stringMatching(/could not start \(Cannot find module/) });
});

it('the example saves the resources of a server', async () => {
  const { command, args } = everythingOverStdio;
  const { stdout } = await consumer.run([copy('../../docs/examples/snapshot.mjs'), 'saved', command, ...args]);
  expect(stdout).toMatch(/Saved \d+ tools, \d+ prompts and [1-9]\d* resources/);
  const index = JSON.parse(readFileSync(join(consumer.folder, 'saved/index.json'), 'utf8'));
  expect(index.tools.map(({ name }) => name)).toContain('get-sum');
  expect(readFileSync(join(consumer.folder, 'saved', index.resources[0].files[0]), 'utf8')).toMatch(/^# /);
});
