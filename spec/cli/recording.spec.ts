import { entry, serve, SERVER, shell } from './shell.js';

const RECORD = ['--record', 'run.jsonl'];
const REPLAY = ['--replay', 'run.jsonl'];

test('a call replays with the server left out, or named and not started', async () => {
  const { run, read } = shell();
  const server = ['--', ...SERVER, 'journal'];
  const recorded = await run('call', 'echo', 'a=1', ...RECORD, ...server);
  const journal = read('journal');
  expect(recorded).toEqual({ status: 0, stdout: '{"a":"1"}\n', stderr: '' });
  expect(await run('call', 'echo', 'a=1', ...REPLAY)).toEqual(recorded);
  expect(await run('call', 'echo', 'a=1', ...REPLAY, ...server)).toEqual(recorded);
  expect(read('journal')).toBe(journal);
  const other = await run('call', 'echo', 'a=2', ...REPLAY);
  expect(other).toEqual({ status: 1, stdout: '', stderr: expect.stringContaining('was not recorded') });
});

test('a list from a URL replays, and its token is not written', async () => {
  const { run, read } = shell();
  const server = await serve({ tools: { add: { description: 'For made-up-token', run: () => 1 } } });
  const recorded = await run('list', server.address, '--token', 'made-up-token', ...RECORD);
  await server.stop();
  expect(read('run.jsonl')).not.toContain('made-up-token');
  const stdout = recorded.stdout.replace('made-up-token', '[redacted]');
  expect(await run('list', ...REPLAY)).toEqual({ status: 0, stdout, stderr: '' });
});

test("a config's server replays under its name, also where its variables are not set", async () => {
  const { run, config } = shell();
  const recorded = await run('call', 'one__echo', '{}', ...config({ one: entry(), two: entry() }), ...RECORD);
  expect(recorded.status).toBe(0);
  const elsewhere = config({ one: { ...entry(), env: { KEY: '${env:NOT_SET}' } }, two: entry() });
  expect(await run('call', 'one__echo', '{}', ...elsewhere, ...REPLAY)).toEqual(recorded);
});

test.each([
  [['list', ...RECORD], 'A recording is of one server'],
  [['list', ...RECORD, ...REPLAY], 'cannot be used with'],
  [['list', 'one', ...REPLAY, '--session', 'work'], 'cannot be used with'],
  [['list', 'one', ...RECORD, '--session', 'work'], 'cannot be recorded'],
  [['doctor', ...RECORD], "unknown option '--record'"],
  [['call', 'one__echo', '--record', 'missing/run.jsonl'], 'run.jsonl cannot be written'],
  [['call', 'one__echo', ...REPLAY], 'run.jsonl cannot be read'],
])('%j is refused before a server starts', async (words, message) => {
  const { run, config, has } = shell();
  const outcome = await run(...words, ...config({ one: entry('journal'), two: entry('journal') }));
  expect(outcome).toEqual({ status: 2, stdout: '', stderr: expect.stringContaining(message) });
  expect([has('journal'), has('run.jsonl')]).toEqual([false, false]);
});
