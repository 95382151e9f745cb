// What a server or a caller can make the client spend is bounded.
import { jest } from '@jest/globals';
import { call, collect, connect, ERAS, failure, fake, get, HANDSHAKE, STATELESS } from '../support/harness.js';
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

// Nothing is timed here: work that grows with the square shows as a test that is slow, or runs out of time.
test('the calls of 2,000 users fail together, and no error shows a token', async () => {
  const users = Array.from({ length: 2000 }, (_, n) => `user-${n}`);
  const refusals = [];
  const fetch = (_url, { body, headers }) =>
    new Promise((resolve) => {
      const { id, method } = JSON.parse(body);
      const answer = (fields) => resolve(Response.json({ jsonrpc: '2.0', id, ...fields }));
      if (method !== 'tools/call')
        return answer({ result: { supportedVersions: [STATELESS], capabilities: { tools: {} } } });
      refusals.push(() => answer({ error: { code: -32000, message: `down for ${headers.authorization}.` } }));
      if (refusals.length === users.length) for (const refuse of refusals) refuse();
    });
  const headers = ({ context }) => ({ authorization: `Bearer token-of-${context}` });
  const options = { enableCallToolSchemaCaching: false, requestTimeout: Infinity };
  const client = connect({ url: 'https://mcp.example/mcp', headers, fetch }, options);
  await get(client.initialize());
  const errors = await Promise.all(users.map((context) => failure(call(client, 't', {}, { context }))));
  expect(new Set(errors.map(({ message }) => /down for (.*)\./.exec(message)[1]))).toEqual(new Set(['[redacted]']));
});

test('among 2,000 watches, each update reads its own resource alone', async () => {
  jest.useFakeTimers();
  const uris = Array.from({ length: 2000 }, (_, n) => `note:${n}`);
  const read = ({ uri }) => ({ contents: [{ uri, text: String(Date.now()) }] });
  const server = fake({ protocolVersion: HANDSHAKE, methods: { 'resources/read': read } });
  const client = connect(server);
  const watches = uris.map((uri) => collect(client.watchResource(uri)));
  await jest.advanceTimersByTimeAsync(100);
  for (const uri of uris.slice(1)) server.notify('notifications/resources/updated', { uri });
  await Promise.resolve().then(() => jest.advanceTimersByTime(100));
  await jest.advanceTimersByTimeAsync(100);
  expect(watches.map(({ length }) => length)).toEqual(uris.map((_, n) => (n === 0 ? 1 : 2)));
});

test('users with equal lists share their memory', async () => {
  const script = `
    import { FakeServer } from 'rx-mcp/testing';
    let lists = 0;
    const tools = (role) => [{ name: 't', description: String(role).repeat(500_000), inputSchema: { type: 'object' } }];
    const server = new FakeServer({ methods: { 'tools/list': () => ({ tools: tools(lists++ % 3) }) } });
    const client = new McpAsyncClient(server, { user: ({ context }) => context });
    for (let n = 0; n < 120; n++) await firstValueFrom(client.listTools({ context: 'user-' + n }));
    console.log(lists);`;
  expect(await runHost(script, { NODE_OPTIONS: '--max-old-space-size=48' })).toBe('120');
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
