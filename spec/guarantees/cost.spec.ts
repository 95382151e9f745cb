// What a server or a caller can make the client spend is bounded.
import { jest } from '@jest/globals';
import { call, collect, connect, ERAS, failure, fake, get } from '../support/harness.js';
import { runHost } from '../transport/host.js';

test('watches that come one by one cost traffic about in proportion, and all stay live', async () => {
  jest.useFakeTimers();
  const uris = Array.from({ length: 400 }, (_, n) => `note:${n}`);
  const texts = (text) => Object.fromEntries(uris.map((uri) => [uri, text]));
  const server = fake({ resources: texts('old') });
  const client = connect(server);
  const watches = [];
  for (const uri of uris) {
    watches.push(collect(client.watchResource(uri)));
    await jest.advanceTimersByTimeAsync(5);
  }
  const sent = server
    .received('subscriptions/listen')
    .flatMap(({ params }) => params.notifications.resourceSubscriptions);
  expect(sent.length).toBeLessThan(uris.length * 25);
  server.update({ resources: texts('new') });
  await jest.advanceTimersByTimeAsync(1000);
  expect(new Set(watches.map((seen) => seen.map(({ contents }) => contents[0].text).join()))).toEqual(
    new Set(['old,new']),
  );
});

test.each(ERAS)('in %s, results that never fit their schema do not cost a list each', async (protocolVersion) => {
  jest.useFakeTimers();
  const server = fake({
    protocolVersion,
    tools: { t: { outputSchema: { type: 'object', required: ['n'] }, run: () => ({}) } },
  });
  const client = connect(server);
  await get(client.listTools());
  for (let calls = 0; calls < 100; calls++) expect((await failure(call(client, 't'))).message).toMatch(/does not fit/);
  expect(server.received('tools/list').length).toBeLessThan(12);
});

// The host's heap is too small to keep the message, or even the bookkeeping of its lines.
test.each([
  ['one line', `'{"jsonrpc":"2.0","id":' + id + ',"result":{"a":"'`, `'x'`, `'"}}\\n'`],
  [
    'millions of lines',
    `'{\\n "jsonrpc": "2.0",\\n "id": ' + id + ',\\n "result": {"a": [\\n'`,
    `' 1,\\n'`,
    `' 1]}\\n}\\n'`,
  ],
])('a message over the limit in %s fails its request in little memory', async (_, head, filling, tail) => {
  const server = `readline.createInterface({ input: process.stdin }).on('line', (line) => {
    const { id, method } = JSON.parse(line);
    if (method === 'tools/call') process.stdout.write(${head} + ${filling}.repeat(5e7 / ${filling}.length) + ${tail});
    else if (id) console.log(JSON.stringify({ jsonrpc: '2.0', id, result: { protocolVersion: '2025-11-25', tools: [] } }));
  })`;
  const script = `
    const client = new McpAsyncClient({ command: process.execPath, args: ['-e', ${JSON.stringify(server)}] }, { maxMessageBytes: 8e6 });
    console.log(await call(client, 't').catch((error) => error.message), await firstValueFrom(client.ping({ timeout: Infinity })));`;
  expect(await runHost(script, { NODE_OPTIONS: '--max-old-space-size=48' })).toMatch(/maxMessageBytes.* \{\}$/);
});
