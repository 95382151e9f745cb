import * as Two from '@modelcontextprotocol/client';
import { StdioClientTransport as StdioTwo } from '@modelcontextprotocol/client/stdio';
import { SSEClientTransport as SseOne } from '@modelcontextprotocol/sdk/client/sse.js';
import { StdioClientTransport as StdioOne } from '@modelcontextprotocol/sdk/client/stdio.js';
import { StreamableHTTPClientTransport as HttpOne } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { McpAsyncClient, textOf } from 'rx-mcp';
import { fromSdkTransport } from 'rx-mcp/sdk';
import { FakeServer } from 'rx-mcp/testing';
import { everythingOverStdio } from '../support/everything.js';
import { closing, until } from '../serve/support.js';

const HttpTwo = Two.StreamableHTTPClientTransport;
const clientOn = (create, options?) => closing(new McpAsyncClient(fromSdkTransport(create), options));

test.each([
  ['1', StdioOne],
  ['2', StdioTwo],
])("version %s's stdio transport carries a call, and its process ends with the client", async (_, Stdio) => {
  const made = [];
  const client = clientOn(() => made[made.push(new Stdio({ ...everythingOverStdio, stderr: 'ignore' })) - 1]);
  expect(textOf(await client.promises.callTool({ name: 'echo', arguments: { message: 'hi' } }))).toBe('Echo: hi');
  const { pid } = made.at(-1);
  await client.promises.closeGracefully();
  expect(() => process.kill(pid, 0)).toThrow('ESRCH');
});

describe.each([
  ['1, HTTP+SSE', SseOne, '2024-11-05', 'sse'],
  ['1, HTTP', HttpOne, '2025-11-25', 'http'],
  ['2, HTTP', HttpTwo, '2025-11-25', 'http'],
  ['2, HTTP', HttpTwo, '2026-07-28', 'http'],
])('version %s (%#)', (_, Transport, protocolVersion, type) => {
  let server, client, waiting;
  beforeEach(async () => {
    waiting = undefined;
    const tools = {
      count: (_, { progress }) => progress(1, 2) ?? 'counted',
      wait: (_, { signal }) => new Promise(() => (waiting = signal)),
    };
    server = closing(new FakeServer({ protocolVersion, tools }));
    const url = new URL(await server.listen(type));
    client = clientOn(async () => new Transport(url));
  });

  test('carries progress, cancelling and list changes', async () => {
    const steps = [];
    const sizes = [];
    client.tools$.subscribe({ next: (tools) => sizes.push(tools.length), error() {} });
    await client.promises.callTool({ name: 'count' }, { onProgress: (step) => steps.push(step) });
    expect(steps).toEqual([{ progress: 1, total: 2 }]);
    expect(client.getCurrentInitializationResult().protocolVersion).toBe(protocolVersion);

    const call = client.callTool({ name: 'wait' }).subscribe();
    await until(() => waiting && sizes.length);
    call.unsubscribe();
    await until(() => waiting.aborted);
    server.update({ tools: {} });
    await until(() => sizes.at(-1) === 0);
  });

  if (type === 'sse') return;
  test('does not repeat a call that may have run', async () => {
    server.fail('tools/call', { status: 502 });
    await expect(client.promises.callTool({ name: 'count' })).rejects.toMatchObject({
      delivery: 'unknown',
      status: 502,
    });
    expect(server.received('tools/call')).toHaveLength(1);
  });

  test('comes back after the server has restarted', async () => {
    await client.promises.ping();
    await server.restart();
    await client.promises.ping();
    expect(textOf(await client.promises.callTool({ name: 'count' }))).toBe('counted');
  });
});

test('a transport in place of a function, or a function that gives none, is refused', async () => {
  expect(() => fromSdkTransport(new HttpTwo(new URL('http://127.0.0.1/mcp')))).toThrow(
    'a function that makes a transport',
  );
  await expect(clientOn(() => ({})).promises.ping()).rejects.toMatchObject({ kind: 'config', delivery: 'not-sent' });
});

test('an onProgress that throws is reported, and the request goes on', async () => {
  const client = closing(
    new McpAsyncClient(new FakeServer({ prompts: { slow: (_, { progress }) => progress(1) ?? 'text' } })),
  );
  const told = [];
  client.diagnostics$.subscribe(({ kind }) => told.push(kind));
  const { messages } = await client.promises.getPrompt({ name: 'slow' }, { onProgress: () => JSON.parse('') });
  expect(messages).toHaveLength(1);
  expect(told).toContain('handler');
});
