import { execFile } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { promisify } from 'node:util';
import { loadConfig, saveConfig } from 'rx-mcp/hub';
import { useFolder } from './folder.js';

const folder = useFolder();
const servers = () => JSON.parse(folder.read('a.json')).mcpServers;

/** Two holders load the file before either saves. */
async function twoHolders() {
  const path = folder.write(
    'a.json',
    JSON.stringify({ mcpServers: { a: { command: 'a', env: { A: '1' } }, b: { command: 'b' } } }),
  );
  const holders = await Promise.all([loadConfig(path), loadConfig(path)]);
  return holders.map((config) => (change) => {
    change(config.mcpServers);
    return saveConfig(path, config);
  });
}

it('keeps the changes of both, also within one server, through further saves', async () => {
  const [first, second] = await twoHolders();
  await first((all) => {
    all.a.env.B = '2';
    delete all.b;
  });
  await second(({ a }) => (a.disabled = true));
  await second(({ a }) => (a.env.A = '3'));
  await first((all) => (all.c = { command: 'c' }));
  expect(servers()).toEqual({ a: { command: 'a', env: { A: '3', B: '2' }, disabled: true }, c: { command: 'c' } });
});

it('lets a holder undo what it saved', async () => {
  const [first] = await twoHolders();
  await first(({ b }) => (b.command = 'other'));
  await first(({ b }) => (b.command = 'b'));
  expect(servers().b).toEqual({ command: 'b' });
});

it.each([
  ['one field', ({ a }) => (a.env.A = '2'), ({ a }) => (a.env.A = '3'), /server "a": "env.A" was changed both/],
  ['a server that is gone', (all) => delete all.b, ({ b }) => (b.command = 'x'), /server "b" was changed both/],
  ['a server by removing it', ({ b }) => (b.command = 'x'), (all) => delete all.b, /server "b" was changed both/],
  [
    'one new name',
    (all) => (all.c = { command: 'x' }),
    (all) => (all.c = { command: 'y' }),
    /server "c" was changed both/,
  ],
])('refuses the second change to %s', async (_what, one, other, message) => {
  const [first, second] = await twoHolders();
  await first(one);
  const saved = servers();
  await expect(second(other)).rejects.toThrow(message);
  expect(servers()).toEqual(saved);
});

it('loses no server that processes add at the same time', async () => {
  const path = folder.write('a.json', '{}');
  const script = `
    import { loadConfig, saveConfig } from 'rx-mcp/hub';
    const [, path, name] = process.argv;
    for (let count = 0; count < 15; count++) {
      const config = await loadConfig(path);
      config.mcpServers[name + count] = { command: 'a' };
      await saveConfig(path, config);
    }`;
  const add = (name) => promisify(execFile)(process.execPath, ['--input-type=module', '-e', script, path, name]);
  await Promise.all(['x', 'y', 'z'].map(add));
  expect(Object.keys(servers())).toHaveLength(45);
  expect(readdirSync(folder.path())).toEqual(['a.json']);
}, 60_000);

it('refuses a change to a field whose new value the holder has not seen, though it has saved since', async () => {
  const [first, second] = await twoHolders();
  await first(({ a }) => (a.args = ['theirs']));
  await second(({ a }) => (a.env.A = '2'));
  await expect(second(({ a }) => (a.args = ['mine']))).rejects.toThrow(/"args" was changed both/);
});
