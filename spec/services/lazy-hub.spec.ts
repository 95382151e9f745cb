import { jest } from '@jest/globals';
import { Subject, tap } from 'rxjs';
import { call, collect, ERAS, failure, fake, get, textOf } from '../support/harness.js';
import { hubOf } from './sources.js';

const IDLE = 60_000;
const pass = (ms) => jest.advanceTimersByTimeAsync(ms);
const namesOf = async (hub, options?) => (await get(hub.listTools(options))).tools.map(({ name }) => name);

/** A server that counts its starts, and knows whether it runs. */
function counted(options) {
  const server = fake({ tools: { echo: () => 'ok' }, ...options });
  const life = { starts: 0, isRunning: false };
  const count = tap({
    subscribe: () => Object.assign(life, { starts: life.starts + 1, isRunning: true }),
    finalize: () => (life.isRunning = false),
  });
  return Object.assign(life, { server, transport: { connect: (context) => server.connect(context).pipe(count) } });
}

beforeEach(() => jest.useFakeTimers());

describe.each(ERAS)('in %s', (protocolVersion) => {
  async function resumed(serverOptions = {}, options = {}) {
    const [a, b] = [counted({ protocolVersion, ...serverOptions }), counted({ protocolVersion })];
    const servers = { a: a.transport, b: b.transport };
    const first = hubOf(servers);
    await namesOf(first);
    await get(first.closeGracefully());
    a.starts = 0;
    b.starts = 0;
    return { a, b, hub: hubOf(servers, { state: first.saveState(), lazy: true, idleTimeout: IDLE, ...options }) };
  }

  test('a server starts at its first call, stops when idle, and starts again, with its tools listed throughout', async () => {
    const { a, b, hub } = await resumed();
    const lists = collect(hub.tools$);
    const client = hub.getClient('a');
    await pass(IDLE);
    expect([a.starts, hub.snapshot().a]).toEqual([0, { state: 'disconnected', toolCount: 1 }]);
    for (const starts of [1, 2]) {
      expect(textOf(await call(hub, 'a__echo'))).toBe('ok');
      await pass(IDLE - 1);
      expect(a).toMatchObject({ starts, isRunning: true });
      await pass(1000);
      expect([a.isRunning, hub.snapshot().a.state]).toEqual([false, 'disconnected']);
    }
    expect([b.starts, lists.length, hub.getClient('a')]).toEqual([0, 1, client]);
  });

  test('without a state, a call starts its own server, and a list starts those that are not known', async () => {
    const [a, b] = [counted({ protocolVersion }), counted({ protocolVersion })];
    const hub = hubOf({ a: a.transport, b: b.transport }, { lazy: true, idleTimeout: 1 });
    await call(hub, 'a__echo');
    await pass(1000);
    expect([a.starts, b.starts]).toEqual([1, 0]);
    expect(await namesOf(hub)).toEqual(['a__echo', 'b__echo']);
    await pass(1000);
    expect([a, b]).toMatchObject(Array(2).fill({ starts: 1, isRunning: false }));
  });

  test('a tool that is newer than the state can be called, and the list catches up', async () => {
    const { a, hub } = await resumed();
    a.server.update({ tools: { newer: () => 'new' } });
    expect(textOf(await call(hub, 'a__newer'))).toBe('new');
    expect(await namesOf(hub)).toEqual(['a__newer', 'b__echo']);
  });

  test('a fresh list asks the servers that are stopped', async () => {
    const { a, hub } = await resumed();
    a.server.update({ tools: { newer: () => 'new' } });
    expect(await namesOf(hub, { fresh: true })).toEqual(['a__newer', 'b__echo']);
  });

  test('approve is asked about the tool as it is now', async () => {
    const echo = (readOnlyHint) => ({ echo: { annotations: { readOnlyHint }, run: () => 'ok' } });
    const { a, hub } = await resumed({ tools: echo(true) }, { approve: ({ tool }) => tool.annotations.readOnlyHint });
    a.server.update({ tools: echo(false) });
    expect((await failure(call(hub, 'a__echo'))).message).toMatch(/not approved/);
  });

  test('a call is not judged by the saved definition when the server fails to list', async () => {
    const { a, hub } = await resumed({}, { approve: () => true });
    a.server.fail('tools/list', { error: { code: -32603, message: 'no list today' } }, 100);
    const message = expect.stringContaining('no list today');
    expect(await failure(call(hub, 'a__echo'))).toMatchObject({ delivery: 'not-sent', message });
    expect(a.server.received('tools/call')).toEqual([]);
  });

  test('a server that has not started keeps its saved tools when it is switched off and on', async () => {
    const { a, hub } = await resumed();
    hub.disableServer('a');
    hub.enableServer('a');
    expect([await namesOf(hub), a.starts]).toEqual([['a__echo', 'b__echo'], 0]);
  });

  test('a list of resources starts only the servers that have any', async () => {
    const { a, b, hub } = await resumed({ capabilities: { tools: {} } });
    await get(hub.listResources());
    await get(hub.listResourceTemplates());
    expect([a.starts, b.starts]).toEqual([0, 1]);
  });

  const task = { resultType: 'complete', taskId: 't', status: 'working', ttlMs: null };
  const USES = {
    'a call': (hub) => collect(hub.callTool({ name: 'a__slow' }, { timeout: Infinity })).stop,
    "a call on the server's own client": (hub) =>
      collect(hub.getClient('a').callTool({ name: 'slow' }, { timeout: Infinity })).stop,
    'a watch': (hub) => collect(hub.watchResource('note://a', 'a')).stop,
    async 'a subscription'(hub) {
      await get(hub.getClient('a').subscribeResource({ uri: 'note://a' }));
      return () => hub.getClient('a').unsubscribeResource({ uri: 'note://a' }).subscribe();
    },
    'a task': (hub) => collect(hub.getClient('a').watchTask('t', { detach: false })).stop,
    async 'a task that has been left to run'(hub) {
      await get(hub.getClient('a').watchTask('t'));
      return () => hub.getClient('a').cancelTask('t').subscribe();
    },
  };

  test.each(Object.keys(USES))('a server does not stop under %s', async (use) => {
    const { a, hub } = await resumed({
      tools: { slow: () => new Subject() },
      resources: { 'note://a': 'text' },
      methods: { 'tasks/get': () => ({ ...task, pollIntervalMs: 2 * IDLE }), 'tasks/cancel': () => ({}) },
    });
    const [stop] = await Promise.all([USES[use](hub), pass(3 * IDLE)]);
    expect(a).toMatchObject({ starts: 1, isRunning: true });
    stop();
    await pass(IDLE + 1000);
    expect(a.isRunning).toBe(false);
  });

  test('a server does not stop under a task that has ended, until its result is collected', async () => {
    const done = { ...task, status: 'completed', result: { content: [] } };
    const { a, hub } = await resumed({ methods: { 'tasks/get': () => done } });
    await Promise.all([get(hub.getClient('a').watchTask('t')), pass(3 * IDLE)]);
    expect(a.isRunning).toBe(true);
    collect(hub.getClient('a').watchTask('t'));
    await pass(IDLE + 1000);
    expect(a.isRunning).toBe(false);
  });

  test('a server does not stop while a call waits for approval', async () => {
    const verdict$ = new Subject();
    const { a, hub } = await resumed({}, { approve: () => verdict$ });
    const result = call(hub, 'a__echo');
    await pass(3 * IDLE);
    verdict$.next(true);
    await result;
    expect(a.starts).toBe(1);
  });
});

describe('reconnect', () => {
  const SLOW = { initialDelay: 3_600_000, maxDelay: 3_600_000 };

  test.each([
    ['has been given up', { reconnect: false }, false],
    ['has never started, and waits for its next try', { reconnect: SLOW }, false],
    ['was lost, and waits for its next try', { reconnect: SLOW }, true],
  ])('tries a server now that %s', async (_, options, wasUp) => {
    const { server, transport } = counted({});
    if (!wasUp) await server.stop();
    const hub = hubOf({ a: transport }, options);
    await pass(100);
    await server.stop();
    await pass(10_000);
    await server.restart();
    hub.reconnect('a');
    await pass(10);
    expect(hub.snapshot().a).toMatchObject({ state: 'connected', toolCount: 1 });
  });

  test('starts a lazy server, leaves one alone that works, and refuses one that is disabled or unknown', async () => {
    const a = counted({});
    const hub = hubOf({ a: a.transport, off: { transport: a.transport, disabled: true } }, { lazy: true });
    for (let times = 0; times < 2; times++) {
      hub.reconnect('a');
      await pass(10);
      expect([a.starts, hub.snapshot().a.state]).toEqual([1, 'connected']);
    }
    expect(() => hub.reconnect('off')).toThrow(/disabled/);
    expect(() => hub.reconnect('other')).toThrow(/no server "other"/);
  });
});
