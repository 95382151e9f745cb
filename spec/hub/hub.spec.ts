import { jest } from '@jest/globals';
import { firstValueFrom, NEVER, throwError } from 'rxjs';
import { McpHub } from 'rx-mcp/hub';
import { call, failure, FakeServer, hubOf, loginDown, namesOf, record, until } from './fake-server.js';

const pass = (ms = 0) => jest.advanceTimersByTimeAsync(ms);
const inState = (state) => Object.assign(new FakeServer(), { state });
const HOLD = { hold: true };

beforeEach(() => jest.useFakeTimers({ doNotFake: ['queueMicrotask', 'nextTick'] }));
afterEach(() => jest.useRealTimers());

describe('connecting', () => {
  it('lists the tools of the servers that work, and gives the status of each', async () => {
    const hub = hubOf({
      good: new FakeServer(['a', 'b']),
      down: inState('down'),
      bare: new FakeServer(null),
      off: { transport: new FakeServer(), disabled: true },
      bad: { args: [] },
      unexpanded: { command: 'a', env_vars: ['KEY'] },
      unfit: { transport: new FakeServer(), retry: 3 },
    });
    const { tools } = await firstValueFrom(hub.listTools());
    expect(tools[1]).toEqual({ name: 'good__b', server: 'good', originalName: 'b', inputSchema: { type: 'object' } });
    const connected = { state: 'connected', transport: 'fake', protocolVersion: '2025-11-25' };
    const failed = (kind, text) => ({
      state: 'error',
      toolCount: 0,
      lastError: { kind, reason: expect.any(String), message: expect.stringContaining(text) },
    });
    expect(hub.snapshot()).toEqual({
      good: { ...connected, toolCount: 2 },
      down: failed('transport', 'it is down'),
      bare: { ...connected, toolCount: 0 },
      off: { state: 'disabled', toolCount: 0 },
      bad: failed('config', 'server "bad": "command" is missing'),
      unexpanded: failed('config', '"env_vars" works only through loadConfig'),
      unfit: failed('config', 'server "unfit": retry must be'),
    });
    expect(await firstValueFrom(hub.status$)).toEqual(hub.snapshot());
    expect((await failure(call(hub, 'down__echo'))).message).toMatch(/"down" is not available.*it is down/);
    expect((await failure(call(hub, 'off__echo'))).message).toMatch(/"off" is disabled/);
  });

  it('waits for a slow server once, and never for a call to another', async () => {
    const hub = hubOf({ slow: inState('silent'), quick: new FakeServer() });
    const [list, live] = [record(hub.listTools()), record(hub.tools$)];
    await call(hub, 'quick__echo');
    await pass(4999);
    expect([list.values, live.values]).toEqual([[], []]);
    await pass(1);
    expect([list.values[0].tools.length, live.values[0].length]).toEqual([1, 1]);
    expect(await namesOf(hub)).toEqual(['quick__echo']);
    expect(hub.snapshot().slow.state).toBe('connecting');
  });

  it('tries a server that never came up again, with backoff, until it joins', async () => {
    const late = inState('down');
    const hub = hubOf({ late });
    const live = record(hub.tools$);
    await pass(60_000);
    expect(late.connects).toBeGreaterThan(5);
    expect(late.connects).toBeLessThan(10);
    late.state = 'up';
    await pass(30_000);
    expect(live.values.map(({ length }) => length)).toEqual([0, 1]);
  });

  it('does not insist where it is told not to, or where a login was refused', async () => {
    const [once, thrice, locked] = [inState('down'), inState('down'), inState('locked')];
    hubOf({
      once: { transport: once, reconnect: false },
      thrice: { transport: thrice, reconnect: { maxAttempts: 2 } },
      locked,
    });
    await pass(120_000);
    expect([once.connects, thrice.connects, locked.connects]).toEqual([1, 3, 1]);
  });

  it('outlasts an identity provider that is down at the start, at a reconnect or at a list', async () => {
    const [start, later, list] = [inState('login-down'), new FakeServer(), new FakeServer()];
    let isDown = true;
    const interceptors = [(request, next) => (isDown ? throwError(loginDown) : next(request))];
    const hub = hubOf({ start, later, list: { transport: list, interceptors } });
    expect(await Promise.all([namesOf(hub), pass(10_000)])).toEqual([['later__echo'], undefined]);
    later.crash('login-down');
    await pass(120_000);
    expect(await namesOf(hub)).toEqual([]);
    [start.state, later.state, isDown] = ['up', 'up', false];
    await pass(30_000);
    expect(await namesOf(hub)).toEqual(['start__echo', 'later__echo', 'list__echo']);
  });

  it('lists again after a list has failed', async () => {
    const a = new FakeServer();
    a.failing.add('tools/list');
    const hub = hubOf({ a });
    expect(await namesOf(hub)).toEqual([]);
    expect(hub.snapshot().a).toMatchObject({ state: 'error', lastError: { kind: 'remote' } });
    a.failing.clear();
    await pass(500);
    expect(await namesOf(hub)).toEqual(['a__echo']);
  });

  it('hides a short restart, drops the tools in a long outage, and has them back after any', async () => {
    const a = new FakeServer();
    const hub = hubOf({ a });
    const live = record(hub.tools$);
    await pass();
    a.crash();
    const during = call(hub, 'a__echo');
    await pass(10_000);
    expect((await during).structuredContent.tool).toBe('echo');
    expect(live.values).toHaveLength(1);
    a.crash('down');
    await pass(5000);
    expect(await namesOf(hub)).toEqual([]);
    await pass(3_600_000);
    a.state = 'up';
    await pass(30_000);
    expect(live.values.map(({ length }) => length)).toEqual([1, 0, 1]);
  });
});

describe('the catalogue', () => {
  it("spends work on a server's change for that server only", async () => {
    const [a, b] = [new FakeServer(), new FakeServer()];
    const toolFilter = jest.fn(() => true);
    const live = record(hubOf({ a, b }, { toolFilter }).tools$);
    await pass();
    toolFilter.mockClear();
    a.setTools(['echo', 'new']);
    await pass(100);
    const [before, after] = live.values;
    expect(after.map(({ name }) => name)).toEqual(['a__echo', 'a__new', 'b__echo']);
    expect(after[2]).toBe(before[1]);
    expect(b.sent('tools/list')).toHaveLength(1);
    expect(toolFilter).toHaveBeenCalledTimes(2);
  });

  it('finds a tool that its server did not announce', async () => {
    const a = new FakeServer();
    const hub = hubOf({ a });
    await pass();
    a.tools = ['one'];
    expect(await namesOf(hub, { fresh: true })).toEqual(['a__one']);
    a.tools = ['two'];
    expect((await call(hub, 'a__two')).structuredContent.tool).toBe('two');
    expect(await failure(call(hub, 'a__one'))).toMatchObject({ kind: 'config', delivery: 'not-sent' });
  });

  it('merges and routes resources and prompts, and asks for them only when wanted', async () => {
    const a = new FakeServer([], { label: 'A', resources: ['x:both', 'x:a'], prompts: ['hi'] });
    const b = new FakeServer([], {
      label: 'B',
      resources: ['x:both'],
      resourceTemplates: [{ name: 't', uriTemplate: 'y:{id}' }],
    });
    const hub = hubOf({ a, b, none: new FakeServer(), down: inState('down') });
    await pass();
    expect(a.sent('resources/list')).toEqual([]);
    const read = async (request) => (await firstValueFrom(hub.readResource(request))).contents[0].text;
    const { resources } = await firstValueFrom(hub.listResources());
    expect(await Promise.all([...resources, { uri: 'x:a' }, { uri: 'y:1' }].map(read))).toEqual([
      'A',
      'A',
      'B',
      'A',
      'B',
    ]);
    await expect(read({ uri: 'x:both' })).rejects.toThrow('a, b all offer x:both');
    await expect(read({ uri: 'z:1' })).rejects.toThrow('No server offers z:1');
    expect((await firstValueFrom(hub.watchResource('x:a'))).contents[0].text).toBe('A');
    expect((await firstValueFrom(hub.listResourceTemplates())).resourceTemplates).toMatchObject([{ server: 'b' }]);

    expect((await firstValueFrom(hub.getPrompt({ name: 'a__hi' }))).description).toBe('A hi');
    const prompts = record(hub.prompts$);
    a.extras.prompts = [];
    a.notify('prompts/list_changed');
    await pass(100);
    expect(prompts.values).toEqual([[{ name: 'a__hi', server: 'a', originalName: 'hi' }], []]);
  });

  it('tags notifications by server, also for one added later', async () => {
    const [a, b] = [new FakeServer(), new FakeServer()];
    const hub = hubOf({ a });
    const [logs, all] = [record(hub.logs$), record(hub.notifications$)];
    hub.addServer('b', b);
    await pass();
    for (const server of [b, a]) server.notify('message', { level: 'info', data: 1, server: 'forged' });
    await pass();
    expect(logs.values).toEqual(['b', 'a'].map((server) => ({ server, level: 'info', data: 1 })));
    expect(all.values.map(({ server }) => server)).toEqual(['b', 'a']);
  });
});

describe('changes at run time', () => {
  it('touches only what a new config changes, and shows it in one step', async () => {
    const [same, filtered, retimed, gone, added] = Array.from({ length: 5 }, () => new FakeServer(['x', 'y']));
    const config = {
      same: { transport: same, roots: [] },
      filtered: { transport: filtered },
      retimed: { transport: retimed },
      gone,
    };
    const hub = hubOf(config);
    const live = record(hub.tools$);
    await pass();
    const running = call(hub, 'filtered__x', HOLD);
    config.filtered.excludeTools = ['y'];
    config.retimed.requestTimeout = 5;
    hub.applyConfig({ mcpServers: { ...config, same: { roots: [], transport: same }, gone: undefined, added } });
    expect(live.values[1].map(({ name }) => name)).toEqual(['same__x', 'same__y', 'filtered__x']);
    expect(await namesOf(hub)).toHaveLength(7);
    expect([same, filtered, retimed, added].map(({ connects }) => connects)).toEqual([1, 1, 2, 1]);
    expect([gone.open.size, retimed.open.size]).toEqual([0, 1]);
    filtered.release();
    await running;
  });

  it('lets a running call finish on the old client of a server that a new config changes', async () => {
    const [before, after] = ['before', 'after'].map((label) => new FakeServer(['echo'], { label }));
    const hub = hubOf({ a: before });
    const running = call(hub, 'a__echo', HOLD);
    await pass();
    hub.applyConfig({ mcpServers: { a: after } });
    expect((await call(hub, 'a__echo')).structuredContent.label).toBe('after');
    await pass(5000);
    expect(before.open.size).toBe(1);
    before.release();
    expect((await running).structuredContent.label).toBe('before');
    await pass();
    expect([before.open.size, before.sent('tools/call').length, after.open.size]).toEqual([0, 1, 1]);
  });

  it('does not hold new calls behind such a call after a second change', async () => {
    const before = new FakeServer();
    const hub = hubOf({ a: before });
    const running = call(hub, 'a__echo', HOLD);
    await pass();
    for (const label of ['second', 'third'])
      hub.applyConfig({ mcpServers: { a: new FakeServer(['echo'], { label }) } });
    await pass();
    const { state } = hub.snapshot().a;
    before.release();
    await running;
    expect(state).toBe('connected');
    expect((await call(hub, 'a__echo')).structuredContent.label).toBe('third');
  });

  it('stops a lazy server in the same tick in which it was added', async () => {
    const hub = hubOf({ a: new FakeServer() }, { lazy: true });
    hub.disableServer('a');
    hub.enableServer('a');
    expect(await namesOf(hub)).toEqual(['a__echo']);
    hub.addServer('b', new FakeServer());
    await hub.promises.closeGracefully();
  });

  it.each([
    ['is closed', (hub) => hub.close()],
    ['removes the server', (hub) => hub.removeServer('a')],
    ['disables the server', (hub) => hub.disableServer('a')],
  ])('ends such a call, and its client, when it %s', async (_, end) => {
    const before = new FakeServer();
    const hub = hubOf({ a: before });
    const running = failure(call(hub, 'a__echo', HOLD));
    await pass();
    hub.applyConfig({ mcpServers: { a: new FakeServer() } });
    await pass();
    end(hub);
    expect(await running).toMatchObject({ kind: 'closed', delivery: 'unknown' });
    await pass(1000);
    expect(before.open.size).toBe(0);
  });

  it('disables, enables and removes a server', async () => {
    const a = new FakeServer();
    const hub = hubOf({ a: { transport: a, maxConcurrency: 1 } });
    const calls = [1, 2].map(() => failure(call(hub, 'a__echo', HOLD)));
    await pass();
    hub.disableServer('a');
    expect(await Promise.all(calls)).toMatchObject([{ delivery: 'unknown' }, { kind: 'closed', delivery: 'not-sent' }]);
    await pass(60_000);
    expect([await namesOf(hub), a.open.size, hub.getClient('a')]).toEqual([[], 0, undefined]);
    hub.enableServer('a');
    await call(hub, 'a__echo');
    expect(() => hub.addServer('a', a)).toThrow('already');
    hub.removeServer('a');
    expect(hub.snapshot()).toEqual({});
    expect(() => hub.enableServer('a')).toThrow('no server "a"');
  });

  it('starts no more servers when a caller closes it in the middle of a new config', async () => {
    const [hub, next] = [hubOf({ a: new FakeServer() }), new FakeServer()];
    hub.callTool({ name: 'a__echo', arguments: HOLD }).subscribe({ error: () => hub.close() });
    await pass();
    hub.applyConfig({ mcpServers: { next } });
    await pass();
    expect(next.connects).toBe(0);
  });

  it('can be changed from inside a subscriber', async () => {
    const hub = hubOf({ a: new FakeServer(), b: inState('down') });
    hub.status$.subscribe(({ b }) => b?.state === 'error' && hub.removeServer('b'));
    await until(hub.status$, (status) => !status.b);
    expect(await namesOf(hub)).toEqual(['a__echo']);
  });

  it('fails what waits, completes the streams and leaves no timer when it is closed', async () => {
    const a = new FakeServer();
    const hub = hubOf({ a, down: inState('down'), slow: inState('silent') }, { approve: () => NEVER });
    const streams = [hub.tools$, hub.prompts$, hub.status$, hub.logs$].map(record);
    const waits = [namesOf(hub), call(hub, 'a__echo'), call(hub, 'slow__echo')].map(failure);
    await pass(100);
    await hub[Symbol.asyncDispose]();
    waits.push(failure(namesOf(hub)), failure(call(hub, 'a__echo')));
    for (const error of await Promise.all(waits)) expect(error).toMatchObject({ kind: 'closed', delivery: 'not-sent' });
    expect(streams.map(({ completed }) => completed)).toEqual([true, true, true, true]);
    expect([a.open.size, jest.getTimerCount(), hub.snapshot().a.state]).toEqual([0, 0, 'disconnected']);
    expect(() => hub.addServer('b', a)).toThrow('closed');
  });
});

describe('selection and approval', () => {
  it('neither lists nor calls what is excluded', async () => {
    const [a, b, c] = [
      new FakeServer(['read_a', 'read_b', 'read_c', 'read_d', 'read_e', 'write']),
      new FakeServer(),
      new FakeServer(),
    ];
    const toolFilter = ({ originalName }) => (originalName === 'read_d' ? JSON.parse('') : originalName !== 'read_c');
    const hub = hubOf(
      { a: { transport: a, includeTools: ['read_*'], excludeTools: ['read_e'] }, b, c },
      { excludeTools: ['a__*_b'], toolFilter, excludeServers: ['b'], serverFilter: (name) => name !== 'c' },
    );
    expect(await namesOf(hub)).toEqual(['a__read_a']);
    for (const tool of a.tools.slice(1))
      await expect(call(hub, `a__${tool}`)).rejects.toMatchObject({ reason: 'unknown-tool' });
    expect([a.sent('tools/call'), b.connects, c.connects]).toEqual([[], 0, 0]);
    expect(hub.snapshot().a.lastError.message).toMatch(/toolFilter failed on a__read_d/);
    expect(() => hub.enableServer('b')).toThrow('exclude');
    expect(await namesOf(hubOf({ a }, { toolFilter: async () => false }))).toEqual([]);
    expect(await namesOf(hubOf({ a }, { serverFilter: async () => false }))).toEqual([]);
  });

  it('bars a tool by the name that a model may see', async () => {
    const gh = new FakeServer(['delete-repo', 'repo.wipe', 'read']);
    expect(await namesOf(hubOf({ gh }, { excludeTools: ['gh__delete_repo', 'repo_wipe'] }))).toEqual(['gh__read']);
  });

  it('matches server__tool also where the name that it hands out has a digest', async () => {
    const servers = { my_db: new FakeServer(['query', 'drop']), fs: new FakeServer(['files.read', 'files.rm']) };
    const options = { includeTools: ['my_db__*', 'fs__files.*'], excludeTools: ['my_db__drop', 'fs__files.rm'] };
    const { tools } = await firstValueFrom(hubOf(servers, options).listTools());
    expect(tools.map(({ originalName }) => originalName)).toEqual(['query', 'files.read']);
  });

  it("does not match a tool pattern on the server's name", async () => {
    const reader = { transport: new FakeServer(['read', 'write']), includeTools: ['read*'] };
    expect(await namesOf(hubOf({ reader }))).toEqual(['reader__read']);
  });

  it('sends a call only on a clear yes', async () => {
    const a = new FakeServer();
    const approve = jest.fn(async ({ arguments: { verdict } }) =>
      verdict === 'throw' ? Promise.reject(new Error('busy')) : verdict,
    );
    const hub = hubOf({ a }, { approve });
    for (const verdict of [false, undefined, 'no'])
      await expect(call(hub, 'a__echo', { verdict })).rejects.toMatchObject({ reason: 'denied' });
    await expect(
      firstValueFrom(hub.callToolStream({ name: 'a__echo', arguments: { verdict: 'throw' } })),
    ).rejects.toThrow('not approved: busy');
    expect(a.sent('tools/call')).toEqual([]);
    await call(hub, 'a__echo', { verdict: true });
    expect(approve.mock.lastCall[0].tool).toMatchObject({ server: 'a', originalName: 'echo' });
    expect(approve.mock.lastCall[1].signal.aborted).toBe(false);
  });

  it('withdraws the question on abort, and checks the selection again after a late yes', async () => {
    const a = new FakeServer();
    const asked = [];
    const hub = hubOf(
      { a },
      { approve: (_call, { signal }) => new Promise((answer) => asked.push({ answer, signal })) },
    );
    const controller = new AbortController();
    const calls = [call(hub, 'a__echo', {}, { signal: controller.signal }), call(hub, 'a__echo')].map(failure);
    await pass(60_000);
    controller.abort();
    hub.applyConfig({ mcpServers: { a: { transport: a, excludeTools: ['echo'] } } });
    expect(asked.map(({ signal }) => signal.aborted)).toEqual([true, false]);
    for (const { answer } of asked) answer(true);
    expect(await Promise.all(calls)).toMatchObject([{ kind: 'closed' }, { kind: 'config' }]);
    expect(a.sent('tools/call')).toEqual([]);
  });
});

describe('limits and options', () => {
  it("queues calls in order beyond a server's limit, without holding up another server", async () => {
    const [a, b] = [new FakeServer(), new FakeServer()];
    const hub = hubOf({ a: { transport: a, maxConcurrency: 2 }, b }, { maxConcurrency: 1 });
    const running = [0, 1, 2, 3, 4].map((n) =>
      hub.callTool({ name: 'a__echo', arguments: { ...HOLD, n } }).subscribe({ error() {} }),
    );
    const impatient = failure(call(hub, 'a__echo', {}, { maxTotalTimeout: 50 }));
    const started = async () => {
      await pass(100);
      return a.sent('tools/call').map((params) => params.arguments.n);
    };
    expect(await started()).toEqual([0, 1]);
    expect(await impatient).toMatchObject({ kind: 'timeout', delivery: 'not-sent' });
    await call(hub, 'b__echo');
    running[2].unsubscribe();
    a.release();
    expect(await started()).toEqual([0, 1, 3]);
    running[1].unsubscribe();
    expect(await started()).toEqual([0, 1, 3, 4]);
    expect(a.received.at(-2).method).toBe('notifications/cancelled');
  });

  it('layers the options of the hub, the entry and clientOptions', async () => {
    const order = [];
    const interceptors = (label) => [
      (request, next) => {
        if (request.method === 'tools/call') order.push(label);
        return next(request);
      },
    ];
    const hub = hubOf(
      {
        a: new FakeServer(),
        b: { transport: new FakeServer(), requestTimeout: 200, interceptors: interceptors('entry') },
        c: new FakeServer(),
      },
      {
        requestTimeout: 100,
        interceptors: interceptors('hub'),
        clientOptions: (name) => (name === 'c' ? { requestTimeout: 300 } : undefined),
      },
    );
    await call(hub, 'b__echo');
    expect(order).toEqual(['hub', 'entry']);
    const calls = ['a', 'b', 'c'].map((server) => failure(call(hub, `${server}__echo`, HOLD)));
    await pass(300);
    expect((await Promise.all(calls)).map(({ message }) => /(\d+) ms/.exec(message)[1])).toEqual(['100', '200', '300']);
  });

  it('passes options and events through, and sends nothing until subscribed', async () => {
    const a = new FakeServer();
    const hub = hubOf({ a });
    const call$ = hub.callToolStream({ name: 'a__echo', arguments: HOLD }, { meta: { k: 1 } });
    await pass();
    expect(a.sent('tools/call')).toEqual([]);
    const events = record(call$);
    await pass();
    const [{ _meta }] = a.sent('tools/call');
    a.notify('progress', { progressToken: _meta.progressToken, progress: 1 });
    a.release();
    await pass();
    expect([_meta.k, events.values.map(({ type }) => type), events.completed]).toEqual([
      1,
      ['progress', 'result'],
      true,
    ]);
  });

  it.each([
    [Promise.resolve({}), {}, 'awaited loadConfig'],
    [{ mcpServers: {} }, { auth: {} }, 'one server'],
    [{ mcpServers: {} }, { excludeTools: 'rm' }, 'excludeTools must be an array'],
    [{ mcpServers: {} }, { maxConcurrency: 0 }, 'maxConcurrency'],
  ])('refuses the config %j with the options %j', (config, options, message) => {
    expect(() => new McpHub(config, options)).toThrow(message);
  });
});
