import { jest } from '@jest/globals';
import { McpHub, parseConfig } from 'rx-mcp/hub';
import { never, pass } from '../guarantees/service.js';
import { hubOf } from '../services/sources.js';
import { cleanUp, collect, connect, failure, fake, get, said } from '../support/harness.js';
import { lastValueFrom } from 'rxjs';

describe('toolTimeouts', () => {
  const silent = () => fake({ tools: { build_all: never, build_docs: never, status: never } });
  async function timeOf(source, name, options?) {
    const startedAt = Date.now();
    const ended = failure(source.callTool({ name }, options)).then(() => Date.now() - startedAt);
    await pass(200_000);
    return ended;
  }
  beforeEach(() => jest.useFakeTimers());

  test("a tool's own name goes before a pattern, and a call's timeout before both", async () => {
    const toolTimeouts = { 'build_*': 120_000, build_docs: 30_000 };
    const client = connect(silent(), { toolTimeouts, heartbeatInterval: 0 });
    expect(await timeOf(client, 'build_all')).toBe(120_000);
    expect(await timeOf(client, 'build_docs')).toBe(30_000);
    expect(await timeOf(client, 'status')).toBe(10_000);
    expect(await timeOf(client, 'build_all', { timeout: 500 })).toBe(500);
  });

  test("an entry's go before the hub's, which may name the server", async () => {
    const mcpServers = { ci: { transport: silent(), toolTimeouts: { 'build_a*': '2m' } }, other: silent() };
    const hub = new McpHub({ mcpServers }, { toolTimeouts: { ci__status: 1000, 'build_*': 20_000 } });
    cleanUp(() => hub.close());
    const times = [];
    for (const name of ['ci__build_all', 'ci__build_docs', 'ci__status', 'other__status'])
      times.push(await timeOf(hub, name));
    expect(times).toEqual([120_000, 20_000, 1000, 10_000]);
  });

  test.each([[{ a: -1 }], [{ a: '5' }], [5], [new Map([['a', 5]])]])('%j is refused', (toolTimeouts) => {
    expect(() => connect(silent(), { toolTimeouts })).toThrow(/toolTimeouts must be/);
  });

  test('a config names the tool whose time it cannot read', () => {
    const entry = (toolTimeouts) => ({ command: 'make', toolTimeouts });
    const text = JSON.stringify({ mcpServers: { good: entry({ 'a.*': '90s', b: 0 }), bad: entry({ slow: 'long' }) } });
    const { good, bad } = parseConfig(text).mcpServers;
    expect(good.toolTimeouts).toEqual({ 'a.*': 90_000, b: 0 });
    expect(bad.error).toMatch(/"toolTimeouts.slow" must be a time/);
  });
});

test('snapshot() is frozen, and the same object until something changes', async () => {
  const hub = hubOf({ one: fake(), two: fake() });
  await get(hub.listTools());
  const before = hub.snapshot();
  await get(hub.listTools());
  expect(hub.snapshot()).toBe(before);
  expect([before, before.one].map(Object.isFrozen)).toEqual([true, true]);

  const seen = [];
  hub.status$.subscribe(() => seen.push(hub.snapshot().two?.state));
  hub.disableServer('two');
  hub.removeServer('two');
  expect(seen).toEqual(['connected', 'disabled', undefined]);
  expect([before.two.state, hub.snapshot().one === before.one]).toEqual(['connected', true]);
});

test("traffic$ has each server's messages under its name", async () => {
  const hub = hubOf({ one: fake({ tools: { a: () => '' } }), two: fake() });
  await get(hub.listTools());
  const traffic = collect(hub.traffic$);
  await get(hub.callTool({ name: 'one__a' }));
  expect(traffic).toMatchObject([
    { server: 'one', direction: 'sent', message: { method: 'tools/call' } },
    { server: 'one', direction: 'received' },
  ]);
});

test('a task is watched and cancelled on the server that is named', async () => {
  const task = { createdAt: '2026-01-01T00:00:00Z', lastUpdatedAt: '2026-01-01T00:00:00Z', ttlMs: null };
  const methods = {
    'tasks/get': ({ taskId }) => ({ ...task, taskId, status: 'completed', result: said('built') }),
    'tasks/cancel': () => ({}),
  };
  const [ci, other] = [fake({ methods }), fake({ methods })];
  const hub = hubOf({ other, ci });
  expect(await lastValueFrom(hub.watchTask('t1', 'ci'))).toMatchObject({ type: 'result', result: said('built') });
  await hub.promises.cancelTask('t2', 'ci');
  expect(ci.received('tasks/cancel')).toMatchObject([{ params: { taskId: 't2' } }]);
  expect([...other.received('tasks/get'), ...other.received('tasks/cancel')]).toEqual([]);
  expect((await failure(hub.cancelTask('t2', 'nowhere'))).reason).toBe('unknown-server');
});
