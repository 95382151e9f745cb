import { readFileSync } from 'node:fs';
import { entry, serve, SERVER, shell } from './shell.js';

const sum = {
  description: 'Adds.\nBoth are finite.',
  inputSchema: {
    type: 'object',
    properties: { a: { type: 'number', description: 'The first' }, unit: { enum: ['m', 's'] } },
    required: ['a'],
  },
  run: () => 0,
};
const everything = {
  tools: { sum },
  resources: { 'file:///notes.txt': 'milk' },
  prompts: { greet: ({ name }) => `Hi ${name}` },
};
const CRASH = { command: process.execPath, args: ['-e', 'console.error("set API_KEY first"); process.exit(4)'] };

test('a server whose tools are slow to list is not taken for unavailable', async () => {
  const methods = { 'tools/list': () => new Promise((resolve) => setTimeout(resolve, 300, { tools: [] })) };
  const [a, b] = await Promise.all([serve({ ...everything, methods }), serve({ methods })]);
  const sh = shell();
  const config = sh.config({ a: { url: a.address }, b: { url: b.address } });
  expect(await sh.run('read', 'file:///notes.txt', ...config)).toEqual({ status: 0, stdout: 'milk', stderr: '' });
  expect((await sh.run('prompt', a.address, 'gret')).stderr).toContain('Did you mean greet?');
});

test('a URL before the command is not shown', async () => {
  const { status, stderr } = await shell().run('http://127.0.0.1:1/mcp?key=hunter2', 'list');
  expect([status, stderr]).toEqual([2, 'error: the command goes before the URL, as in: rx-mcp list URL\n']);
});

test('doctor tells of the other lists that fail', async () => {
  const fail = () => Promise.reject(new Error('out of order'));
  const { address } = await serve({ ...everything, methods: { 'resources/list': fail, 'prompts/list': fail } });
  const { servers } = JSON.parse((await shell().run('doctor', address, '--json')).stdout);
  expect(servers[0].tolerated.filter((line) => line.includes('out of order'))).toHaveLength(2);
});

test("a server's own words do not choose the advice", async () => {
  const server = await serve(everything);
  server.fail('tools/list', { error: { code: -32603, message: 'the server cannot be reached: HTTP 404' } }, 99);
  const { stderr } = await shell().run('list', server.address);
  expect(stderr).toMatch(/HTTP 404[^\n]*\n$/);
});

describe('list', () => {
  test('shows how each thing is asked for', async () => {
    const { address } = await serve(everything);
    expect((await shell().run('list', address)).stdout).toBe(
      'Tools:\n  sum a=<number> [unit=<m|s>]\n      Adds. Both are finite.\n\nResources:\n  file:///notes.txt\n\nPrompts:\n  greet\n',
    );
  });

  test('lists the servers that work, and names those that do not', async () => {
    const sh = shell();
    const config = sh.config({
      math: { url: (await serve(everything)).address },
      bad: CRASH,
      off: { ...CRASH, disabled: true },
    });
    const { status, stdout, stderr } = await sh.run('list', '--tools', '--json', ...config);
    expect(JSON.parse(stdout)).toEqual({ tools: [expect.objectContaining({ name: 'math__sum', server: 'math' })] });
    expect(status).toBe(3);
    expect(stderr).toMatch(/^"bad" is not available: .*exited with code 4.*\nset API_KEY first\n/);
    expect((await sh.run('list', 'maht', ...config)).stderr).toBe('There is no such server. Did you mean math?\n');
    expect(await sh.run('list', 'math', ...config)).toMatchObject({ status: 0, stderr: '' });
    expect((await sh.run('list', 'math__sum', ...config)).stdout).toMatch(
      /Both are finite[^]*The first \*\/\n +a: number;/,
    );
  });
});

test('a list that fails is told, and not taken for an empty one', async () => {
  const server = await serve(everything);
  server.fail('prompts/list', { error: { code: -32603, message: 'no database' } }, 99);
  const told = { status: 3, stderr: expect.stringContaining('no database') };
  expect(await shell().run('list', server.address)).toMatchObject({ ...told, stdout: expect.stringContaining('sum') });
  expect(await shell().run('prompt', 'greet', server.address)).toMatchObject(told);
});

describe('read', () => {
  test('gives a resource as it is, also one whose URI is a web address', async () => {
    const { address } = await serve({ resources: { 'https://example.com/a': 'one\r\n\ttwo' } });
    const sh = shell();
    const expected = { status: 0, stdout: 'one\r\n\ttwo', stderr: '' };
    expect(await sh.run('read', address, 'https://example.com/a')).toEqual(expected);
    expect(await sh.run('read', 'https://example.com/a', ...sh.config({ web: { url: address } }))).toEqual(expected);
  });

  test('gives the bytes of a blob to a file and to a pipe, and fails where there are several', async () => {
    const contentsOf = ({ uri }) => ({ contents: Array(Number(uri.at(-1))).fill({ uri, blob: 'ABv/' }) });
    const { address } = await serve({ methods: { 'resources/read': contentsOf } });
    const sh = shell();
    await sh.inBash((line) => `${line} > copy; ${line} | cat >> copy`, 'read', address, 'file:///1');
    expect([...readFileSync(sh.path('copy'))]).toEqual([0, 27, 255, 0, 27, 255]);
    const failed = { status: 1, stdout: '', stderr: expect.stringContaining('--save FOLDER or --json') };
    expect(await sh.run('read', address, 'file:///2')).toMatchObject(failed);
    expect(await sh.run('watch', address, 'file:///1')).toMatchObject(failed);
  });

  test('suggests the nearest URI, and asks which of two servers is meant', async () => {
    const { address: url } = await serve(everything);
    const sh = shell();
    const config = sh.config({ one: { url }, two: { url } });
    const typo = await sh.run('read', 'file:///note.txt', '--server', 'one', ...config);
    expect(typo).toMatchObject({ status: 1, stderr: expect.stringContaining('Did you mean file:///notes.txt?') });
    const both = await sh.run('read', 'file:///notes.txt', ...config);
    expect(both).toMatchObject({ status: 2, stderr: 'one and two offer that resource. Choose with --server.\n' });
  });

  test('tells why its server does not start', async () => {
    const { status, stderr } = await shell().run('read', 'file:///a', '--', 'no-such-program');
    expect([status, stderr]).toEqual([3, expect.stringContaining('"no-such-program" was not found')]);
  });
});

test('prompt sends its arguments as text, and names the roles of a dialogue', async () => {
  const messages = ['user', 'assistant'].map((role) => ({ role, content: { type: 'text', text: 'hm' } }));
  const { address } = await serve({
    prompts: { greet: ({ name }) => `Hi ${JSON.stringify(name)}`, chat: () => ({ messages }) },
  });
  expect((await shell().run('prompt', address, 'greet', 'name=007')).stdout).toBe('Hi "007"\n');
  expect((await shell().run('prompt', address, 'chat')).stdout).toBe('[user]\nhm\n[assistant]\nhm\n');
});

describe('watch', () => {
  test('prints a resource after each change, also one during an outage', async () => {
    const server = await serve({ resources: { 'file:///a': 'first' } });
    const { child, done, shows } = shell().start('watch', server.address, 'file:///a');
    await shows('first');
    server.update({ resources: { 'file:///a': 'second' } });
    await shows('second');
    server.restart({ resources: { 'file:///a': 'third' } });
    await shows('third');
    child.kill('SIGINT');
    expect(await done).toMatchObject({ status: 130, stdout: 'first\nsecond\nthird\n' });
  });

  test('without a URI prints what changes in the lists', async () => {
    const server = await serve({ tools: { old: () => 0, same: () => 0, sum: () => 0 } });
    const { child, done, shows } = shell().start('watch', server.address);
    await shows('+ tool sum');
    server.update({ tools: { same: () => 0, sum, fresh: () => 0 } });
    await shows('fresh');
    child.kill('SIGINT');
    expect((await done).stdout).toBe('+ tool old\n+ tool same\n+ tool sum\n- tool old\n~ tool sum\n+ tool fresh\n');
  });
});

describe('doctor', () => {
  test('reports on a server that works, with what was tolerated', async () => {
    const sh = shell();
    const { status, stdout } = await sh.run(
      'doctor',
      ...sh.config({ noisy: { ...entry('', 'Listening'), timeout: 30 } }),
    );
    expect(status).toBe(0);
    const rows = [
      /^noisy: ok$/m,
      /transport +stdio$/m,
      /revision +2025-11-25$/m,
      /start-up +\d+ ms$/m,
      /tools +3 tools, 146 B/,
    ];
    for (const row of [...rows, /tolerated .*"timeout".*\n.*Listening/]) expect(stdout).toMatch(row);
  });

  test('says what to do about each failure', async () => {
    const [locked, lost, listless] = await Promise.all([serve({}), serve({}), serve({})]);
    locked.fail('*', { status: 401 }, 99);
    lost.fail('*', { status: 404 }, 99);
    listless.fail('tools/list', { error: { code: -32603, message: 'no database' } }, 99);
    const sh = shell();
    const config = sh.config({
      gone: { command: 'no-such-program' },
      crash: CRASH,
      mute: { command: 'sh', args: ['-c', 'read line; read line; read line'], initializationTimeout: 300 },
      unset: { url: locked.address, headers: { key: '${NOT_SET}' } },
      locked: { url: locked.address },
      lost: { url: lost.address },
      listless: { url: listless.address },
      off: { command: 'x', disabled: true },
    });
    const { status, stdout } = await sh.run('doctor', '--json', ...config);
    const failed = (problem, advice) => ({
      state: 'failed',
      problem: expect.stringContaining(problem),
      advice: expect.stringContaining(advice),
    });
    expect(status).toBe(3);
    expect(JSON.parse(stdout).servers).toMatchObject([
      failed('no-such-program', 'PATH'),
      { ...failed('exited with code 4', '--env'), stderr: ['set API_KEY first'] },
      failed('not ready', '--timeout'),
      failed('NOT_SET', 'Set the variable'),
      failed('login', 'rx-mcp login'),
      failed('404', '/mcp or /sse'),
      { ...failed('no database', '--verbose'), transport: 'http', protocolVersion: '2026-07-28' },
      { state: 'not started' },
    ]);
    expect(stdout).not.toMatch(/login\(\)|initializationTimeout|auth option/);
  });
});

test.each([
  [['lst'], 'Did you mean list?'],
  [['call', 'http://127.0.0.1/mcp?key=hunter2'], 'Usage: rx-mcp call'],
  [['call', 'key=hunter2', '--', ...SERVER], 'There is no tool "key=…"'],
  [['list', '--timeout', 'soon'], 'It takes seconds'],
  [['list', '--config', 'none.json'], 'none.json cannot be read'],
  [['list', '--config', 'a.json', '--', ...SERVER], 'Give only one of'],
  [['list', '--token', 'hunter2', '--', ...SERVER], 'are for a URL'],
  [['list', '--', 'KEY=hunter2', 'node'], 'with --env'],
  [['list', '--', 'node server.js --key hunter2'], 'Leave out the quotes'],
])('%j is a mistake that is told', async (args, words) => {
  const { status, stdout, stderr } = await shell().run(...args);
  expect({ status, stdout, stderr }).toEqual({ status: 2, stdout: '', stderr: expect.stringContaining(words) });
  expect(stderr).not.toContain('hunter2');
});
