import { jest } from '@jest/globals';
import { concatMap, NEVER, timer } from 'rxjs';
import { McpError } from 'rx-mcp';
import { InMemoryTransport } from 'rx-mcp/testing';
import { call, failure, FakeServer, hubOf, namesOf, record } from './fake-server.js';

const pass = (ms = 0) => jest.advanceTimersByTimeAsync(ms);
const HOUR = 3_600_000;

beforeEach(() => jest.useFakeTimers({ doNotFake: ['queueMicrotask', 'nextTick'] }));
afterEach(() => jest.useRealTimers());

describe('maxAttempts', () => {
  it.each([0, 1, 3, 10])('%i bounds the further tries of all starts together', async (maxAttempts) => {
    const refuse = jest.fn(() => {
      throw new McpError('transport', 'not listening', { transient: true });
    });
    const reconnect = { maxAttempts, initialDelay: 20, maxDelay: 50 };
    const hub = hubOf({ a: { transport: new InMemoryTransport(refuse), reconnect } });
    [hub.tools$, hub.prompts$, hub.notifications$].forEach(record);
    await pass(HOUR);
    expect([refuse.mock.calls.length, hub.snapshot().a.state]).toEqual([1 + maxAttempts, 'error']);
  });

  it('bounds them after a loss too, although a list is failing', async () => {
    const a = new FakeServer(['echo'], { prompts: ['hi'] });
    a.failing.add('prompts/list');
    const hub = hubOf({ a: { transport: a, reconnect: { maxAttempts: 3 } } });
    [hub.tools$, hub.prompts$].forEach(record);
    await pass(20_000);
    const lists = a.sent('prompts/list').length;
    expect(lists).toBeGreaterThan(1);
    a.crash('down');
    await pass(HOUR);
    expect([a.connects, a.sent('prompts/list').length]).toEqual([1 + 3, lists]);
  });
});

describe('lists', () => {
  it('all follow changes again after a long outage', async () => {
    const a = new FakeServer(['old'], { prompts: ['old'], resources: ['x:old'] });
    const hub = hubOf({ a });
    const lists = [hub.tools$, hub.prompts$, hub.resources$].map(record);
    const names = () => lists.map(({ values }) => values.at(-1).map(({ name }) => name));
    await pass();
    a.crash('down');
    await pass(3 * HOUR);
    expect(names()).toEqual([[], [], []]);
    Object.assign(a, { state: 'up', tools: ['new'], extras: { prompts: ['new'], resources: ['x:new'] } });
    await pass(30_000);
    expect(names()).toEqual([['a__new'], ['a__new'], ['x:new']]);
    a.setTools(['newer']);
    await pass(1000);
    expect(names()[0]).toEqual(['a__newer']);
  });

  it('do not wait for a server that each list kills', async () => {
    const a = new FakeServer();
    const interceptors = [
      (request, next) => {
        if (request.method !== 'tools/list') return next(request);
        queueMicrotask(() => a.crash());
        return NEVER;
      },
    ];
    const list = record(hubOf({ a: { transport: a, interceptors } }).listTools());
    await pass(2000);
    expect(list.values).toEqual([{ tools: [] }]);
  });

  it('do not wait out an outage, whether they are first wanted early in it or late', async () => {
    const a = new FakeServer(['echo'], { prompts: ['hi'], resources: ['x:a'] });
    const hub = hubOf({ a });
    await pass();
    a.crash('silent');
    await pass();
    const early = record(hub.listPrompts());
    await pass(5000);
    const late = record(hub.listResources());
    await pass();
    expect([early.values, late.values]).toEqual([[{ prompts: [] }], [{ resources: [] }]]);
  });
});

describe('unknown names', () => {
  async function flooded(nameOf) {
    const a = new FakeServer();
    const hub = hubOf({ a });
    await pass();
    for (let round = 0; round < 100; round++) {
      const calls = [0, 1, 2, 3, 4].map((n) => failure(call(hub, nameOf(round * 5 + n))));
      for (const error of await Promise.all(calls))
        expect(error).toMatchObject({ kind: 'config', delivery: 'not-sent' });
      await pass(100);
    }
    return { a, hub, lists: a.sent('tools/list').length };
  }

  it('cost few lists, and one that is repeated does not hide a new tool', async () => {
    const { a, hub, lists } = await flooded(() => 'a__missing');
    expect(lists).toBeLessThan(15);
    a.tools = ['new'];
    expect((await call(hub, 'a__new')).structuredContent.tool).toBe('new');
  });

  it('cost few lists when they all differ, and hide a new tool for 5 s at most', async () => {
    const { a, hub, lists } = await flooded((n) => `a__missing_${n}`);
    expect(lists).toBeLessThan(15);
    a.tools = ['new'];
    await pass(5000);
    expect((await call(hub, 'a__new')).structuredContent.tool).toBe('new');
  });

  it('never hide a tool that was announced', async () => {
    const { a, hub } = await flooded((n) => `a__missing_${n}`);
    a.setTools(['new']);
    expect((await call(hub, 'a__new')).structuredContent.tool).toBe('new');
  });

  it('are looked up again for those who wait, when the caller who asked leaves', async () => {
    const a = new FakeServer();
    const hub = hubOf({ a });
    await pass();
    a.tools = ['new'];
    const leavers = [1, 2].map(() => hub.callTool({ name: 'a__new' }).subscribe());
    const stayer = call(hub, 'a__new');
    leavers.forEach((leaver) => leaver.unsubscribe());
    expect((await stayer).structuredContent.tool).toBe('new');
    expect(await namesOf(hub)).toEqual(['a__new']);
  });
});

it('keeps the place of a call whose server is restarted before its first list', async () => {
  const restarted = new FakeServer(['first', 'second']);
  const slow = { connect: () => timer(100).pipe(concatMap(() => restarted.connect())) };
  const hub = hubOf({ a: { connect: () => NEVER } }, { maxConcurrency: 1 });
  const first = call(hub, 'a__first');
  await pass();
  hub.applyConfig({ mcpServers: { a: slow } });
  await pass(50);
  const second = call(hub, 'a__second');
  await Promise.all([first, second, pass(1000)]);
  expect(restarted.sent('tools/call').map(({ name }) => name)).toEqual(['first', 'second']);
});
