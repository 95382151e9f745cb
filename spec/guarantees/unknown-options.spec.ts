// An option that would be ignored is refused, with the name that was meant.
import { InMemoryTransport } from '@modelcontextprotocol/client';
import { McpServer } from '@modelcontextprotocol/server';
import { isObservable, of } from 'rxjs';
import { McpAsyncClient, McpClientSession, SseClientTransport, StdioClientTransport, toAsyncIterable } from 'rx-mcp';
import { mcpTools } from 'rx-mcp/ai-sdk';
import { createWebhookHandler, listEventTypes, unsubscribeWebhook, watchEvents } from 'rx-mcp/events';
import { McpHub, parseConfig } from 'rx-mcp/hub';
import { mcpMiddleware, mcpTools as langchainTools } from 'rx-mcp/langchain';
import { mcpServer } from 'rx-mcp/openai-agents';
import { tracing } from 'rx-mcp/otel';
import { searchable, ToolIndex } from 'rx-mcp/search';
import { listSkills, loadSkill } from 'rx-mcp/skills';
import { FakeServer } from 'rx-mcp/testing';
import { hubOf } from '../hub/fake-server.js';
import { call, connect, failure, fake, get, textOf } from '../support/harness.js';
import { built } from '../sync/support.js';
import { CLIENT_AND_HUB, SUBJECTS } from './subjects.js';

const url = 'http://127.0.0.1:1/mcp';
/** What a hub sends of itself. */
const OPENING = /^server\/discover$|^subscriptions\/listen$|\/list$/;
const never = () => false;
const echo = () => fake({ tools: { echo: () => 'ok' }, prompts: { hi: () => 'Hi' } });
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

async function expectRefusal(name, advice, work) {
  const { kind, message } = await refusalOf(work);
  expect([kind, message.slice(0, name.length + 2)]).toEqual(['config', `"${name}"`]);
  expect(message).toContain(advice);
  expect(message).not.toContain('a-secret');
}

async function expectNotSent(name, work) {
  const message = expect.stringContaining(`"${name}" is not an option`);
  expect(await refusalOf(work)).toMatchObject({ kind: 'config', delivery: 'not-sent', message });
}

describe.each(SUBJECTS)('on %s', (_, open) => {
  test('what an interceptor passes on is checked too', async () => {
    const misspell = (request) => ({ ...request, options: { ...request.options, header: {} } });
    const interceptors = [(request, next) => next(request.method === 'tools/call' ? misspell(request) : request)];
    const refused = await failure(open(echo(), { interceptors }).call('echo', {}, { detach: false }));
    expect(refused.message).toContain('Did you mean "headers"?');
  });

  test("the protocol's own objects, a context and an undefined option may have any name", async () => {
    const clientInfo = { name: 'a', version: '1', title: 'A' };
    const { call } = open(echo(), { clientInfo, capabilities: { tasks: {} }, retyr: undefined });
    expect(await call('echo', {}, { context: { timout: 1 }, meta: { timout: 1 } })).toBe('ok');
  });
});

describe.each(CLIENT_AND_HUB)('on %s', (_, open) => {
  test.each([
    ['requestTimout', '"requestTimeout"?', { requestTimout: 'a-secret' }],
    ['timeout', '"requestTimeout"?', { timeout: 1 }],
    ['headers', "the server's url", { headers: { key: 'a-secret' } }],
    ['reconnect.maxAtempts', '"reconnect.maxAttempts"?', { reconnect: { maxAtempts: 1 } }],
    ['policy.allowURL', '"policy.allowUrl"?', { policy: { allowURL: never } }],
    ['constructor', '', { constructor: 1 }],
  ])('"%s" is refused', (name, advice, options) => expectRefusal(name, advice, () => open(echo(), options)));

  test.each([
    ['timout', (each, prefix) => each.callTool({ name: `${prefix}echo` }, { timout: 1 })],
    [
      'retry.maxAttemps',
      (each, prefix) => each.promises.callTool({ name: `${prefix}echo` }, { retry: { maxAttemps: 1 } }),
    ],
    ['request.args', (each, prefix) => each.callTool({ name: `${prefix}echo`, args: { dryRun: true } })],
    ['request.timeout', (each, prefix) => each.getPrompt({ name: `${prefix}hi`, timeout: 1 })],
    ['outputSchema', (each) => each.listTools({ outputSchema: {} })],
    ['cursor', (each) => each.readResource({ uri: 'x:a' }, { cursor: 'a' })],
  ])('a request with "%s" is not sent', async (name, ask) => {
    const server = echo();
    const { source, prefix } = open(server);
    await expectNotSent(name, () => ask(source, prefix));
    const isHubsOwn = ({ method }) => prefix !== '' && OPENING.test(method);
    expect(server.received().filter((each) => !isHubsOwn(each))).toEqual([]);
  });

  test("a request's args are taken for its arguments", async () => {
    const { source, prefix } = open(echo());
    const { message } = await failure(source.callTool({ name: `${prefix}echo`, args: {} }));
    expect(message).toContain('Did you mean "request.arguments"?');
  });
});

test.each([
  ['authProvider', '"auth"?', client({ url }, { authProvider: {} })],
  ['authProvider', `Give "auth" in a client's options`, client({ url, authProvider: {} })],
  ['requestInit', '"headers"?', client({ url, requestInit: {} })],
  ['policy', 'the options of a client', client({ url, policy: { allowUrl: never } })],
  ['approve', 'the options of a hub', client({ url }, { approve: never })],
  ['evn', '"env"?', client({ command: 'unused', evn: {} })],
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
  ...[mcpTools, langchainTools, mcpMiddleware, mcpServer].map((adapt) => [
    'fitler',
    '"filter"?',
    () => adapt(hubOf({}), { fitler: never }),
  ]),
  ['alwaysload', '"alwaysLoad"?', () => searchable(hubOf({}), { alwaysload: [] })],
  ['limt', '"limit"?', () => new ToolIndex().search('a', { limt: 1 })],
  ['buffersize', '"bufferSize"?', () => toAsyncIterable(of(1), { buffersize: 1 })],
  ['tracer', '', () => tracing({ tracer: {} })],
  ['tool', '"tools"?', () => new FakeServer({ tool: {} })],
  ['onEror', '"onError"?', () => createWebhookHandler({ onEror: never })],
])('"%s" is refused (%#)', expectRefusal);

test.each([
  ['headers', (each) => each.watchResource('x:a', { headers: {} })],
  ['frseh', (each) => listSkills(each, { frseh: true })],
  ['contxt', (each) => loadSkill(each, 'skill://a/SKILL.md', { contxt: 1 })],
  ['contxt', (each) => listEventTypes(each, { contxt: 1 })],
  ['signal', (each) => watchEvents(each, { name: 'a' }, { signal: AbortSignal.abort() })],
  ['request.cursor', (each) => watchEvents(each, { name: 'a', cursor: 'c' })],
  ['ttl', (each) => unsubscribeWebhook(each, { name: 'a', url: 'https://a.test/' }, { ttl: 1 })],
])('a request with "%s" is not sent (%#)', async (name, ask) => {
  const server = echo();
  await expectNotSent(name, () => ask(connect(server)));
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
