import { InMemoryTransport } from '@modelcontextprotocol/client';
import { McpServer } from '@modelcontextprotocol/server';
import { isObservable, of } from 'rxjs';
import { McpAsyncClient, McpClientSession, SseClientTransport, StdioClientTransport, toAsyncIterable } from 'rx-mcp';
import { createWebhookHandler, listEventTypes, unsubscribeWebhook, watchEvents } from 'rx-mcp/events';
import { McpHub, parseConfig } from 'rx-mcp/hub';
import { tracing } from 'rx-mcp/otel';
import { searchable, ToolIndex } from 'rx-mcp/search';
import { listSkills, loadSkill } from 'rx-mcp/skills';
import { FakeServer } from 'rx-mcp/testing';
import { hubOf } from '../hub/fake-server.js';
import { call, connect, failure, fake, get, textOf } from '../support/harness.js';
import { built } from '../sync/support.js';

const url = 'http://127.0.0.1:1/mcp';
const never = () => false;
const echo = () => fake({ tools: { echo: () => 'ok' } });
const client = (server, options?) => () => new McpAsyncClient(server, options);
const hub = (entry, options?) => () => new McpHub({ mcpServers: { a: entry } }, { lazy: true, ...options });

/** Whether it is thrown, or is the error of an Observable. */
function refusalOf(work) {
  return failure(
    Promise.resolve()
      .then(work)
      .then((made) => (isObservable(made) ? get(made) : made)),
  );
}

test.each([
  ['requestTimout', '"requestTimeout"?', client({ url }, { requestTimout: 'a-secret' })],
  ['timeout', '"requestTimeout"?', client({ url }, { timeout: 1 })],
  ['authProvider', '"auth"?', client({ url }, { authProvider: {} })],
  ['authProvider', `Give "auth" in a client's options`, client({ url, authProvider: {} })],
  ['requestInit', '"headers"?', client({ url, requestInit: {} })],
  ['policy', 'the options of a client', client({ url, policy: { allowUrl: never } })],
  ['approve', 'the options of a hub', client({ url }, { approve: never })],
  ['headers', "the server's url", client({ url }, { headers: { key: 'a-secret' } })],
  ['reconnect.maxAtempts', '"reconnect.maxAttempts"?', client({ url }, { reconnect: { maxAtempts: 1 } })],
  ['policy.allowURL', '"policy.allowUrl"?', client({ url }, { policy: { allowURL: never } })],
  ['evn', '"env"?', client({ command: 'unused', evn: {} })],
  ['constructor', '', client({ url }, { constructor: 1 })],
  ['inheritEnvs', '"inheritEnv"?', () => new StdioClientTransport({ command: 'unused', inheritEnvs: true })],
  ['allowedOrigin', '"allowedOrigins"?', () => new SseClientTransport({ url, allowedOrigin: [] })],
  ['interceptors', 'the options of a client', () => new McpClientSession({ url }, { interceptors: [] })],
  ['exludeTools', '"excludeTools"?', hub({ url }, { exludeTools: ['wipe'] })],
  ['mcpServers.a.approve', 'the options of a hub', hub({ url, approve: never })],
  ['mcpServers.a.excludeTool', '"mcpServers.a.excludeTools"?', hub({ url, excludeTool: ['wipe'] })],
  ['mcpServers.a.sandboxEnabled', '', hub({ command: 'unused', sandboxEnabled: true })],
  ['approve', 'second argument', () => new McpHub({ mcpServers: {}, approve: never })],
  ['mcpServers.a.arg', '"mcpServers.a.args"?', () => hubOf({}).addServer('a', { command: 'unused', arg: [] })],
  ['headers', '', () => hubOf({}).listTools({ headers: {} })],
  ['contxt', '"context"?', () => hubOf({}).watchResource('x:a', 'a', { contxt: 1 })],
  ['drian', '"drain"?', () => hubOf({}).closeGracefully({ drian: 1 })],
  ['alwaysload', '"alwaysLoad"?', () => searchable(hubOf({}), { alwaysload: [] })],
  ['limt', '"limit"?', () => new ToolIndex().search('a', { limt: 1 })],
  ['buffersize', '"bufferSize"?', () => toAsyncIterable(of(1), { buffersize: 1 })],
  ['tracer', '', () => tracing({ tracer: {} })],
  ['tool', '"tools"?', () => new FakeServer({ tool: {} })],
  ['onEror', '"onError"?', () => createWebhookHandler({ onEror: never })],
])('"%s" is refused (%#)', async (name, advice, work) => {
  const { kind, message } = await refusalOf(work);
  expect([kind, message.slice(0, name.length + 2)]).toEqual(['config', `"${name}"`]);
  expect(message).toContain(advice);
  expect(message).not.toContain('a-secret');
});

test.each([
  ['timout', (each) => each.callTool({ name: 'echo' }, { timout: 1 })],
  ['retry.maxAttemps', (each) => each.promises.callTool({ name: 'echo' }, { retry: { maxAttemps: 1 } })],
  ['request.args', (each) => each.callTool({ name: 'echo', args: { dryRun: true } })],
  ['request.timeout', (each) => each.getPrompt({ name: 'hi', timeout: 1 })],
  ['outputSchema', (each) => each.listTools({ outputSchema: {} })],
  ['cursor', (each) => each.readResource({ uri: 'x:a' }, { cursor: 'a' })],
  ['headers', (each) => each.watchResource('x:a', { headers: {} })],
  ['frseh', (each) => listSkills(each, { frseh: true })],
  ['contxt', (each) => loadSkill(each, 'skill://a/SKILL.md', { contxt: 1 })],
  ['contxt', (each) => listEventTypes(each, { contxt: 1 })],
  ['signal', (each) => watchEvents(each, { name: 'a' }, { signal: AbortSignal.abort() })],
  ['request.cursor', (each) => watchEvents(each, { name: 'a', cursor: 'c' })],
  ['ttl', (each) => unsubscribeWebhook(each, { name: 'a', url: 'https://a.test/' }, { ttl: 1 })],
])('a request with "%s" is not sent (%#)', async (name, ask) => {
  const server = echo();
  const message = expect.stringContaining(`"${name}" is not an option`);
  expect(await refusalOf(() => ask(connect(server)))).toMatchObject({ kind: 'config', delivery: 'not-sent', message });
  expect(server.received()).toEqual([]);
});

test("options in the official SDK's third place are refused, not lost", async () => {
  const server = echo();
  const blocking = new (built().McpSyncClient)({ url });
  for (const source of [connect(server), hubOf({ a: server }).promises, blocking]) {
    const refused = await refusalOf(() => source.callTool({ name: 'a__echo' }, undefined, { timeout: 1 }));
    expect(refused).toMatchObject({ kind: 'config', message: expect.stringContaining('its options second') });
  }
  blocking.close();
  expect(server.received('tools/call')).toEqual([]);
});

test("a request's args are taken for its arguments", async () => {
  const { message } = await failure(connect(echo()).callTool({ name: 'echo', args: {} }));
  expect(message).toContain('Did you mean "request.arguments"?');
});

test('what an interceptor passes on is checked too', async () => {
  const interceptors = [(request, next) => next({ ...request, options: { ...request.options, header: {} } })];
  const refused = await failure(call(connect(echo(), { interceptors }), 'echo', {}, { detach: false }));
  expect(refused.message).toContain('Did you mean "headers"?');
});

test("the protocol's own objects, a context and an undefined option may have any name", async () => {
  const open = { clientInfo: { name: 'a', version: '1', title: 'A' }, capabilities: { tasks: {} }, retyr: undefined };
  const options = { context: { timout: 1 }, meta: { timout: 1 } };
  expect(textOf(await call(connect(echo(), open), 'echo', {}, options))).toBe('ok');
});

describe('a hub', () => {
  test("takes a host's spellings and harmless keys, and what a file has beside its servers", async () => {
    const entry = { url: await echo().listen(), 'request-timeout': '5s', enabled: true, disabledTools: [] };
    const a = { ...entry, description: 'A', autoApprove: [], always_allow: [] };
    const loaded = parseConfig('{ "mcpServers": { "bad": { "url": 5 }, "off": { "disabled": true } } }');
    const own = new McpHub({ ...loaded, $schema: 'x', mcpServers: { ...loaded.mcpServers, a } });
    expect(textOf(await call(own, 'a__echo'))).toBe('ok');
    expect(Object.values(own.snapshot()).map(({ state }) => state)).toEqual(['error', 'disabled', 'connected']);
    await get(own.closeGracefully());
  });

  test('keeps its servers when a new config is refused', async () => {
    const own = hubOf({ a: echo() });
    expect(() => own.applyConfig({ mcpServers: { b: echo(), c: { url, aprove: never } } })).toThrow('aprove');
    expect(Object.keys(own.snapshot())).toEqual(['a']);
  });

  test('starts no server whose clientOptions have an unknown name', async () => {
    const server = echo();
    const refused = await failure(call(hubOf({ a: server }, { clientOptions: () => ({ polcy: {} }) }), 'a__echo'));
    expect([refused.message, server.received()]).toEqual([expect.stringContaining('"policy"?'), []]);
  });
});

describe('what is neither a server nor a transport', () => {
  test.each([
    ['server', () => new McpServer({ name: 'a', version: '1' })],
    ['transport', () => InMemoryTransport.createLinkedPair()[0]],
  ])("is refused at once if it is the official SDK's %s", async (_, make) => {
    for (const work of [client(make()), hub(make()), hub({ transport: make() })])
      expect(await refusalOf(work)).toMatchObject({ kind: 'config', message: expect.stringContaining('official SDK') });
  });

  test.each([
    ['a promise that fails', () => Promise.reject(new Error('not mine'))],
    ['nothing', () => undefined],
    ['no connection', () => of({})],
  ])('fails its request if connect() gives %s', async (_, open) => {
    expect(await failure(connect({ connect: open }).ping())).toMatchObject({ kind: 'config', delivery: 'not-sent' });
  });
});
