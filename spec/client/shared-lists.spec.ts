import { runHost } from '../transport/host.js';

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
