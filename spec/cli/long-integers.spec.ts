import { resolve } from 'node:path';
import { shell } from './shell.js';

const ID = '1234567890123456789';
const SERVER = ['--', process.execPath, resolve('spec/cli/long-integers.mjs')];

test.each([
  [[`id=${ID}`, `ids=-${ID}`, `name=${ID}`], '', `{"id":${ID},"ids":[-${ID}],"name":"${ID}"}`],
  [[`ids=[${ID}]`], '', `{"ids":[${ID}]}`],
  [[`id:=${ID}`, `name:="${ID}"`], '', `{"id":${ID},"name":"${ID}"}`],
  [[`{"ids":[1,${ID}]}`], '', `{"ids":[1,${ID}]}`],
  [[], `{"id":${ID}}`, `{"id":${ID}}`],
])('the operands %j and the input %j go out with their digits', async (operands, input, sent) => {
  expect((await shell().feed(input, 'call', 'show', ...operands, ...SERVER)).stdout).toContain(`"arguments":${sent}`);
});

test('a spelling that is rounded when it is read is refused', async () => {
  const outcome = await shell().run('call', 'show', `id=${ID}.0`, ...SERVER);
  expect(outcome).toEqual({ status: 2, stdout: '', stderr: expect.stringContaining('beyond 2^53') });
});

test('an answer to a form goes out with its digits', async () => {
  const { answer, done } = shell().onTerminal(['call', 'ask', ...SERVER]);
  await answer('id:', `${ID}\n`);
  expect((await done).stdout).toContain(`"content":{"id":${ID}}`);
});

test('a result has its digits, with and without --json', async () => {
  const find = async (...options) => JSON.parse((await shell().run('call', 'find', ...options, ...SERVER)).stdout);
  expect([await find(), (await find('--json')).structuredContent]).toEqual([{ id: ID }, { id: ID }]);
});
