import { mkdir, mkdtemp, readFile, realpath, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { McpClient } from 'rx-mcp';
import { eventually, get, textOf } from '../client/helpers.js';

const SCRIPT = fileURLToPath(
  new URL('../../node_modules/@modelcontextprotocol/server-filesystem/dist/index.js', import.meta.url),
);

let folder;
beforeAll(async () => (folder = await realpath(await mkdtemp(join(tmpdir(), 'rx-mcp-')))));
afterAll(() => rm(folder, { recursive: true }));

it('server-filesystem works in the roots that it is given, and follows their changes', async () => {
  const [first, second] = [join(folder, 'first'), join(folder, 'second one')];
  await Promise.all([mkdir(first), mkdir(second)]);
  const uriOf = (path) => pathToFileURL(path).href;
  await using client = McpClient.async({ command: process.execPath, args: [SCRIPT] })
    .roots({ uri: uriOf(first) })
    .build();
  const call = (name, args = {}) => get(client.callTool({ name, arguments: args }));
  const write = (root) => call('write_file', { path: join(root, 'note.txt'), content: 'Hello' });
  const allows = (roots) =>
    eventually(async () =>
      expect(
        textOf(await call('list_allowed_directories'))
          .split('\n')
          .slice(1),
      ).toEqual(roots),
    );

  await allows([first]);
  await write(first);
  expect((await call('read_text_file', { path: join(first, 'note.txt') })).structuredContent).toEqual({
    content: 'Hello',
  });
  expect(await write(second)).toMatchObject({ isError: true });

  await get(client.addRoot({ uri: uriOf(second) }));
  await allows([first, second]);
  await write(second);
  expect(await readFile(join(second, 'note.txt'), 'utf8')).toBe('Hello');

  await get(client.removeRoot(uriOf(first)));
  await allows([second]);
  expect(await write(first)).toMatchObject({ isError: true });
});
