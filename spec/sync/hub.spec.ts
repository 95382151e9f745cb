import { pathToFileURL } from 'node:url';
import { inspect } from 'node:util';
import { Subscription } from 'rxjs';
import * as z from 'zod';
import { SAMPLES, env, sample, useFolder } from '../config/folder.js';
import { beBusy, built, fixture, isRunning, thrownBy } from './support.js';

const { McpError, McpSyncClient, StdioClientTransport } = built();
const { loadConfig, loadConfigSync, McpSyncHub, saveConfig } = built('hub');
const { oauth } = built('auth');
const ANSWER = { role: 'assistant', model: 'scripted', content: { type: 'text', text: 'Yes' } };

let hub;
const folder = useFolder();
const open = (mcpServers, options?) => (hub = new McpSyncHub({ mcpServers }, options));
const textOf = (name, args?, options?) => hub.callTool({ name, arguments: args }, options).content[0].text;
const names = () => hub.listTools().tools.map(({ name }) => name);
afterEach(() => hub?.close());

it('lists, calls and reads across its servers, and a broken one fails alone', () => {
  const servers = { a: fixture(), b: fixture(), gone: { command: 'rx-mcp-no-such-command' }, odd: null };
  open(servers, { includeTools: ['echo', 'pid', 'refuse'], startupWait: Infinity });
  expect(names()).toEqual(['a__echo', 'a__pid', 'a__refuse', 'b__echo', 'b__pid', 'b__refuse']);
  expect(hub.resolveName('b__pid')).toStrictEqual({ server: 'b', name: 'pid' });
  expect(hub.listPrompts().prompts.map(({ name }) => name)).toEqual(['a__greet', 'b__greet']);
  expect(hub.getPrompt({ name: 'b__greet' }).messages[0].content.text).toBe('greet');
  expect(hub.listResourceTemplates().resourceTemplates.map(({ server }) => server)).toEqual(['a', 'b']);
  expect(hub.readResource(hub.listResources().resources[1]).contents[0].text).toBe(textOf('b__pid'));
  expect(hub.snapshot()).toMatchObject({ a: { toolCount: 3 }, odd: { state: 'error' } });
  expect(hub.snapshot().gone.lastError.message).toMatch(/rx-mcp-no-such-command/);

  const outputSchema = z.object({ at: z.coerce.date() });
  const { structuredContent } = hub.callTool({ name: 'a__echo', arguments: { at: 0 } }, { outputSchema });
  expect(structuredContent).toEqual({ at: new Date(0) });
  const error = thrownBy(function theCaller() {
    textOf('a__refuse');
  });
  expect(error).toBeInstanceOf(McpError);
  expect(error).toMatchObject({ kind: 'remote', code: -32050, stack: expect.stringContaining('theCaller') });
});

it('gives the same frozen snapshot until something changes', () => {
  open({ a: { ...fixture(), disabled: true } });
  const first = hub.snapshot();
  expect([hub.snapshot() === first, Object.isFrozen(first), Object.isFrozen(first.a)]).toEqual([true, true, true]);
  hub.removeServer('a');
  expect(hub.snapshot()).toEqual({});
});

it('has its streams as iterators, which end when it closes', () => {
  open({ a: { ...fixture(), protocolVersion: '2025-11-25' } });
  const [logs, notifications, progress] = [hub.logs(), hub.notifications(), hub.progress()];
  const [tools, prompts, resources] = [hub.tools(), hub.prompts(), hub.resources()];
  for (const list of [tools, prompts, resources]) expect(list.next().value[0].server).toBe('a');
  textOf('a__log', { count: 1 });
  expect(logs.next().value).toMatchObject({ server: 'a', data: 1 });
  expect(notifications.next().value).toMatchObject({ server: 'a', method: 'notifications/message' });
  const [first] = hub.callToolStream({ name: 'a__hang' });
  expect([first, progress.next().value]).toMatchObject([{ type: 'progress' }, { server: 'a', progress: 1 }]);
  expect(textOf('a__cancelled')).toBe('1');

  const [watch, status] = [hub.watchResource('own://pid', 'a'), hub.status()];
  expect(watch.next().value.contents[0].text).toBe(textOf('a__pid'));
  expect(status.next().value.a.state).toBe('connected');
  hub.removeServer('a');
  expect([tools.next().value, status.next().value, watch.next().done]).toEqual([[], {}, true]);
  hub.close();
  expect([...logs]).toEqual([]);
});

it('changes its servers, and restarts only those whose entry has changed', () => {
  const a = { ...fixture(), sampling: () => ANSWER, loggingConsumer: [() => {}], requestTimeout: Infinity };
  hub = new McpSyncHub();
  hub.addServer('a', a);
  const pid = textOf('a__pid');
  hub.applyConfig({ mcpServers: { a: { ...a, includeTools: ['pid'] }, b: { ...fixture(), disabled: true } } });
  expect([names(), textOf('a__pid')]).toEqual([['a__pid'], pid]);
  hub.applyConfig({ mcpServers: { a: { ...a, sampling: () => ({ ...ANSWER, model: 'other' }) } } });
  expect(textOf('a__sample')).toContain('other');
  expect(isRunning(pid)).toBe(false);

  hub.disableServer('a');
  expect([names(), hub.snapshot().a.state, hub.getClient('a')]).toEqual([[], 'disabled', undefined]);
  expect(() => hub.reconnect('a')).toThrow(/is disabled/);
  hub.enableServer('a');
  expect(names()).toContain('a__pid');
  expect(() => hub.addServer('a', a)).toThrow(/has a server "a" already/);
  expect(() => hub.addServer('c', { ...a, fetch })).toThrow(/"c.fetch" holds a function/);
  expect(Object.keys(hub.snapshot())).toEqual(['a']);
});

it('ends its servers on closing, and keeps a state from which a lazy hub lists', () => {
  open({ a: fixture(), b: fixture() });
  const [listed, pids] = [names(), [textOf('a__pid'), textOf('b__pid')]];
  hub[Symbol.dispose]();
  expect(pids.map(isRunning)).toEqual([false, false]);
  expect(thrownBy(names)).toMatchObject({ kind: 'closed', delivery: 'not-sent' });
  expect([hub.snapshot().a.state, hub.getClient('a')]).toEqual(['disconnected', undefined]);
  open({ a: fixture(), b: fixture() }, { lazy: true, state: hub.saveState() });
  expect([names(), hub.snapshot().a.state]).toEqual([listed, 'disconnected']);
});

it('lets a call that is under way finish when it closes with a drain', () => {
  const asked = [];
  open({ a: fixture() }, { sampling: () => asked.push(1) && ANSWER });
  hub.callToolStream({ name: 'a__sample' });
  hub.closeGracefully({ drain: 20_000 });
  expect(asked).toHaveLength(1);
});

it("gives a server's client, which shares its process and leaves the hub open", () => {
  open({ a: fixture(), b: fixture() }, { excludeTools: ['echo'] });
  const client = hub.getClient('a');
  expect(client).toBeInstanceOf(McpSyncClient);
  expect(client.callTool({ name: 'pid' }).content[0].text).toBe(textOf('a__pid'));
  expect(client.callTool({ name: 'echo', arguments: { text: 'Hi' } }).content[0].text).toBe('Hi');
  hub.disableServer('a');
  expect(() => client.ping()).toThrow(/"a" is not running/);
  client.close();
  hub.getClient('b').close();
  hub.enableServer('a');
  expect(client.ping()).toBeDefined();
});

it('is closed by a Subscription that it was added to, and so is a client', () => {
  const [client, all] = [new McpSyncClient(fixture()), new Subscription()];
  all.add(open({ a: fixture() }));
  all.add(client);
  const pids = [textOf('a__pid'), client.callTool({ name: 'pid' }).content[0].text];
  all.unsubscribe();
  expect(pids.map(isRunning)).toEqual([false, false]);
});

it('passes data options on, such as inheritEnv', () => {
  // Jest's own process.env is a copy, so this takes a variable that the process really has.
  const name = 'JEST_WORKER_ID';
  open({ a: { ...fixture(), inheritEnv: true }, b: fixture() });
  expect([textOf('a__env', { name }), textOf('b__env', { name })]).toEqual([process.env[name], 'undefined']);
});

it('refuses an unknown name of an added server, a request or an iterator', () => {
  open({ a: fixture() });
  expect(() => hub.addServer('b', { ...fixture(), requestTimout: 1 })).toThrow('"mcpServers.b.requestTimeout"?');
  expect(() => textOf('a__pid', {}, { maxTotalTimout: 1 })).toThrow('"maxTotalTimeout"?');
  expect(() => hub.diagnostics({ buferSize: 1 })).toThrow('"bufferSize"?');
  expect(Object.keys(hub.snapshot())).toEqual(['a']);
});

it('shows approve a bigint', () => {
  const asked = [];
  open({ a: fixture() }, { approve: (call) => asked.push(call.arguments) > 0 });
  textOf('a__echo', { text: 'Hi', id: 2n ** 60n });
  expect(asked).toStrictEqual([{ text: 'Hi', id: 2n ** 60n }]);
});

describe('approve', () => {
  it("gets the call and the caller's context, and may use the hub", () => {
    const [asked, context] = [[], new Map()];
    const approve = (call, about) => {
      asked.push({ ...call, ...about, known: hub.snapshot().a.state });
      return true;
    };
    open({ a: fixture() }, { approve });
    expect(textOf('a__echo', { text: 'Hi' }, { context })).toBe('Hi');
    const told = { server: 'a', request: { params: { name: 'echo' } }, signal: { aborted: false } };
    expect(asked).toMatchObject([
      { tool: { name: 'a__echo' }, arguments: { text: 'Hi' }, known: 'connected', ...told },
    ]);
    expect(asked[0].context).toBe(context);
  });

  class Guard {
    #verdict = false;
    approve() {
      return this.#verdict;
    }
  }

  it.each([
    ['returns false', { approve: () => false }, /not approved\.$/],
    ['returns something truthy', { approve: () => ({ toJSON: () => true }) }, /not approved\.$/],
    ['is the method of a class', new Guard(), /not approved\.$/],
    ['throws', { approve: () => JSON.parse('{') }, /not approved: .*JSON/],
    ['returns a Promise', { approve: () => Promise.resolve(true) }, /approve returned a Promise/],
  ])('stops a call when it %s', (_, options, message) => {
    open({ a: fixture() }, options);
    const pidOf = () => hub.getClient('a').callTool({ name: 'pid' }).content[0].text;
    const [pid, request] = [pidOf(), { name: 'a__crash' }];
    const ways = [
      () => hub.callTool(request),
      () => hub.callTool(request, { onProgress() {} }),
      () => [...hub.callToolStream(request)],
    ];
    for (const way of ways)
      expect(thrownBy(way)).toMatchObject({ delivery: 'not-sent', message: expect.stringMatching(message) });
    expect(pidOf()).toBe(pid);
  });
});

it('filters servers and tools on the calling thread, also after that was busy', () => {
  const allowed = new Set(['a', 'a__pid']);
  const options = { serverFilter: (name) => allowed.has(name), toolFilter: ({ name }) => allowed.has(name) };
  open({ a: fixture(), b: fixture() }, options);
  beBusy(500);
  expect([names(), hub.snapshot().b.state]).toEqual([['a__pid'], 'disabled']);
  expect(() => textOf('a__echo')).toThrow(/unknown, gone or excluded/);
  allowed.delete('a__pid');
  expect(() => textOf('a__pid')).toThrow(/unknown, gone or excluded/);
});

it.each([
  [/toolFilter returned a Promise/, { toolFilter: () => Promise.resolve(true) }],
  [/toolFilter function cannot use the client or hub/, { toolFilter: () => hub.snapshot() }],
  [/serverFilter returned a Promise/, { serverFilter: () => Promise.resolve(true) }],
  [/clientOptions returned a Promise/, { clientOptions: () => Promise.resolve({}) }],
  [/"clientOptions\(\).interceptors" holds a function/, { clientOptions: () => ({ interceptors: [() => {}] }) }],
])('offers no tools after %s', (message, options) => {
  open({ a: fixture() }, options);
  expect([names(), hub.snapshot().a.lastError.message]).toEqual([[], expect.stringMatching(message)]);
});

it('runs the handlers and consumers of the hub, of an entry, of clientOptions and of a call', () => {
  const logged = [];
  const as = (who) => ({
    sampling: (_, { server }) => ({ ...ANSWER, model: `${who} ${server}` }),
    loggingConsumer: () => logged.push(who),
  });
  const clientOptions = (name) => (name === 'c' ? { ...as('more'), requestTimeout: Infinity } : undefined);
  open({ a: fixture(), b: { ...fixture(), ...as('entry') }, c: fixture() }, { ...as('hub'), clientOptions });
  const modelOf = (name, options?) => JSON.parse(textOf(`${name}__sample`, {}, options)).result.model;
  expect(['a', 'b', 'c'].map((name) => modelOf(name))).toEqual(['hub a', 'entry b', 'more c']);
  expect(modelOf('a', { sampling: as('call').sampling })).toBe('call a');
  for (const name of ['a', 'b', 'c']) textOf(`${name}__log`, { count: 1 });
  expect(logged).toEqual(['hub', 'entry', 'more']);
});

it.each([
  [/approve is an async function/, {}, { approve: async () => true }],
  [/approve must be a function/, {}, { approve: true }],
  [/toolFilter is an async function/, {}, { toolFilter: async () => true }],
  [/"interceptors" holds a function/, {}, { interceptors: [() => {}] }],
  [/"aprove" is not an option here. Did you mean "approve"/, {}, { aprove: () => false }],
  [/auth must be given for one server/, {}, { auth: oauth() }],
  [/the options must be an object/, {}, null],
  [/"mcpServers.a.approve" .* belongs in the options of a hub/, { a: { ...fixture(), approve: () => false } }, {}],
  [/mcpServers.a.auth: .*"openUrl"/, { a: { ...fixture(), auth: oauth({ openUrl() {} }) } }, {}],
  [/transport instance \("mcpServers.a"\)/, { a: new StdioClientTransport(fixture()) }, {}],
  [/transport instance \("mcpServers.a.transport"\)/, { a: { transport: new StdioClientTransport(fixture()) } }, {}],
  [/A hub needs \{ mcpServers }/, undefined, {}],
])('the constructor refuses with %s', (message, servers, options) => {
  expect(thrownBy(() => open(servers, options))).toMatchObject({
    kind: 'config',
    message: expect.stringMatching(message),
  });
});

it('a browser is told to use the async hub, and parseConfig', async () => {
  const browser = await import('../../src/sync/sync-hub.browser.js');
  const files = await import('../../src/config/files.browser.js');
  expect(() => new browser.McpSyncHub()).toThrow(/McpSyncHub needs Node. Use McpHub/);
  expect(() => files.loadConfigSync('mcp.json')).toThrow(/loadConfigSync needs files.*parseConfig/);
});

describe('loadConfigSync', () => {
  it.each(SAMPLES)('reads %s as loadConfig does', async (name) => {
    const file = pathToFileURL(folder.write(name, sample(name)));
    expect(loadConfigSync(file, { env })).toEqual(await loadConfig(file, { env }));
    expect(loadConfigSync(file, { env }).mcpServers.files.env.API_KEY).toBe(env.API_KEY);
  });

  it.each([
    [/no such file/, () => folder.path('none.json')],
    [/it is a folder/, () => folder.path()],
    [/not valid JSON/, () => folder.write('bad.json', '{ "mcpServers": ')],
    [/must be a string or a file: URL/, () => 0],
  ])('fails as loadConfig does with %s', async (pattern, path) => {
    const { kind, message } = await loadConfig(path()).catch((error) => error);
    expect(message).toMatch(pattern);
    expect(thrownBy(() => loadConfigSync(path()))).toMatchObject({ kind, message });
  });

  it('is named to whoever passes the Promise of loadConfig', async () => {
    const loading = loadConfig(folder.write('mcp.json', '{}'));
    expect(() => new McpSyncHub(loading)).toThrow(/Use loadConfigSync/);
    await loading;
  });

  it("gives a config whose faults and warnings reach the hub, and whose secrets stay out of the hub's words", async () => {
    const a = { ...fixture(), env: { API_KEY: '${API_KEY}', PRICE: '$FEW' } };
    const text = JSON.stringify({ mcpServers: { a, unset: { command: '${NOT_SET}' }, ['__proto__']: fixture() } });
    const config = loadConfigSync(folder.write('mcp.json', text), { env });
    const problemOf = (name) => config.problems.find(({ server }) => server === name).message;
    hub = new McpSyncHub(config);
    const stderr = hub.stderr();
    expect(textOf('a__env', { name: 'API_KEY' })).toBe(env.API_KEY);
    expect(Object.keys(hub.snapshot())).toEqual(['a', 'unset', '__proto__']);
    expect(hub.snapshot()).toMatchObject({
      a: { warnings: [problemOf('a')] },
      unset: { state: 'error', lastError: { message: problemOf('unset') } },
    });
    const shown = [thrownBy(() => textOf('a__leak')), stderr.next().value, hub, hub.saveState(), stderr];
    expect(shown.slice(0, 2)).toMatchObject([{ message: expect.stringContaining('[redacted]') }, { server: 'a' }]);
    expect(inspect(shown, { depth: null, showHidden: true })).not.toContain(env.API_KEY);

    await saveConfig(folder.path('copy.json'), config);
    expect(JSON.parse(folder.read('copy.json')).mcpServers.a.env).toEqual(a.env);
  });
});

it('pauses a call for input, which a blocking client finishes', () => {
  const paused = open({ a: fixture() }).callTool({ name: 'a__sample' }, { allowInputRequired: true });
  expect(paused).toMatchObject({
    resultType: 'input_required',
    inputRequests: { answer: { params: { maxTokens: 1 } } },
  });
  const client = new McpSyncClient(fixture());
  const { content } = client.callTool({ name: 'sample', inputResponses: { answer: ANSWER } });
  client.close();
  expect(JSON.parse(content[0].text)).toEqual({ result: ANSWER });
});
