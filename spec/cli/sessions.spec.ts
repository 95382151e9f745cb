import { readFileSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { isRunning, shell, until } from './shell.js';

const COUNTER = { command: process.execPath, args: [resolve('spec/cli/counter.mjs')] };
const FOLDER = '~/.config/rx-mcp/sessions';

/** Closes its sessions whatever the test does, while their folder is still there. */
function inShell(name, run) {
  test(
    name,
    async () => {
      const rx = shell();
      const sessions = async () => JSON.parse((await rx.run('sessions', '--json')).stdout);
      const config = rx.config({ counter: COUNTER });
      const count = (...more) =>
        rx.run('call', 'counter__count', ...config, ...more).then((done) => ({ ...done, stdout: done.stdout.trim() }));
      try {
        await run({ rx, sessions, config, count });
      } finally {
        for (const { session } of await sessions()) await rx.run('close', session);
      }
    },
    90_000,
  );
}
const WORK = ['--session', 'work'];

inShell(
  'commands of one session share a server, even if they start together, until it is closed',
  async ({ rx, count }) => {
    const together = await Promise.all([count(...WORK), count(...WORK)]);
    const [pid] = together[0].stdout.split(' ');
    expect(together.map(({ stdout }) => stdout).sort()).toEqual([`${pid} 1`, `${pid} 2`]);
    expect((await count('--session', 'other')).stdout).toMatch(/ 1$/);
    expect((await rx.run('sessions')).stdout).toBe('other: counter is running\nwork: counter is running\n');
    expect(statSync(rx.path(FOLDER)).mode & 0o777).toBe(0o700);

    expect(await rx.run('close', 'work')).toEqual({ status: 0, stdout: '', stderr: '' });
    expect(isRunning(pid)).toBe(false);
    expect(await rx.run('close', 'work')).toMatchObject({ status: 2, stderr: expect.stringContaining('other') });
  },
);

inShell(
  'a changed config, and a session that has died, are errors until it is closed',
  async ({ rx, count, sessions }) => {
    await count(...WORK);
    rx.config({ counter: { ...COUNTER, env: { A: '1' } } });
    expect(await count(...WORK)).toMatchObject({
      status: 3,
      stdout: '',
      stderr: expect.stringContaining('has changed'),
    });
    rx.config({ counter: COUNTER });
    const [pid, calls] = (await count(...WORK)).stdout.split(' ');
    expect(calls).toBe('2');

    process.kill((await sessions())[0].pid, 'SIGKILL');
    expect(await count(...WORK)).toMatchObject({
      status: 3,
      stderr: expect.stringMatching(/has died.*rx-mcp close work/),
    });
    await until(() => !isRunning(pid));
    await rx.run('close', 'work');
    expect((await count(...WORK)).stdout).toMatch(/ 1$/);
  },
);

inShell('a session ends when it is idle, and the next command says so', async ({ count }) => {
  const [pid] = (await count(...WORK, '--idle', '2s')).stdout.split(' ');
  await until(() => !isRunning(pid));
  expect(await count(...WORK)).toMatchObject({ status: 3, stderr: expect.stringContaining('idle') });
});

inShell('a record of version 1 opens, and one of a later version is refused', async ({ rx, count }) => {
  const record = JSON.parse(readFileSync('spec/cli/session-v1.json', 'utf8'));
  const file = rx.write(`${FOLDER}/${record.id}.json`, record);
  rx.config({ counter: { command: 'counter' } });
  expect((await rx.run('sessions')).stdout).toBe('work: counter has ended after being idle\n');
  expect(await count(...WORK)).toMatchObject({ status: 3, stderr: expect.stringContaining('after being idle') });

  rx.write(file, { ...record, version: 2 });
  expect(await count(...WORK)).toMatchObject({ status: 3, stderr: expect.stringContaining('another version') });
});

inShell('a server that exits is not started again', async ({ rx, config, count }) => {
  const crash = await rx.run('call', 'counter__crash', ...config, ...WORK);
  expect(crash).toMatchObject({ status: 3, stderr: expect.stringContaining('may have run') });
  expect(await count(...WORK)).toMatchObject({ status: 3, stderr: expect.stringContaining('lost its server') });
});

inShell('a server that cannot start is told as such, and leaves no session', async ({ rx, count, sessions }) => {
  rx.config({ counter: { command: 'no-such-program' } });
  expect(await count(...WORK)).toMatchObject({ status: 3, stderr: expect.stringMatching(/was not found.*PATH/s) });
  while ((await sessions()).length > 0);
});

inShell(
  "mcporter's keep-alive needs no flag, and the entry's filters and secrets hold",
  async ({ rx, config, count }) => {
    const env = { API_KEY: 'a-long-secret-key' };
    rx.config({ counter: { ...COUNTER, env, lifecycle: { mode: 'keep-alive' }, excludeTools: ['crash'] } });
    await count();
    expect((await count()).stdout).toMatch(/ 2$/);
    expect((await rx.run('call', 'counter__crash', ...config)).status).toBe(2);
    const complaint = await rx.run('call', 'counter__complain', ...config);
    expect(complaint).toMatchObject({ status: 1, stderr: expect.stringContaining('bad key') });
    expect(complaint.stderr).not.toContain(env.API_KEY);
  },
);
