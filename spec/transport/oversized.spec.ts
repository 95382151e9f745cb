import { runHost } from './host.js';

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
