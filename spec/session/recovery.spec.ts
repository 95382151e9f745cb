// In virtual time, against a server in memory.
import { jest } from '@jest/globals';
import { NEVER, tap, throwError } from 'rxjs';
import { McpError } from 'rx-mcp';
import { InMemoryTransport } from 'rx-mcp/testing';
import {
  call,
  collect,
  connect,
  ERAS,
  failure,
  fake,
  get,
  HANDSHAKE,
  said,
  STATELESS,
  textOf,
} from '../support/harness.js';

const pass = (ms) => jest.advanceTimersByTimeAsync(ms);
const later = (ms, value?) => new Promise((resolve) => setTimeout(() => resolve(value), ms));
beforeEach(() => void jest.useFakeTimers());

describe.each(ERAS)('in %s', (protocolVersion) => {
  const PING = protocolVersion === STATELESS ? 'server/discover' : 'ping';
  async function start(serverOptions?, options?) {
    const server = fake({ protocolVersion, ...serverOptions });
    const client = connect(server, options);
    await get(client.listTools());
    return { server, client, statuses: collect(client.status$) };
  }

  describe('reconnect', () => {
    test('backs off with jitter up to a cap, gives up, and tries again with the next request', async () => {
      const { server, client, statuses } = await start(
        {},
        { reconnect: { initialDelay: 100, maxDelay: 1000, maxAttempts: 6 } },
      );
      const random = jest.spyOn(Math, 'random').mockReturnValue(0).mockReturnValueOnce(1).mockReturnValueOnce(0.5);
      await server.stop();
      await pass(75 + 175 + 400 + 800 + 1000 + 999);
      expect(statuses.slice(1).map(({ attempt, delay }) => [attempt, delay])).toEqual(
        [75, 175, 400, 800, 1000, 1000].map((delay, at) => [at + 1, delay]),
      );
      random.mockRestore();
      expect(statuses[1].cause.message).toMatch(/closed the connection/);
      await pass(1);
      expect(statuses.at(-1)).toMatchObject({ state: 'error', cause: { message: expect.stringMatching(/stopped/) } });
      await server.restart();
      await pass(3_600_000);
      expect(statuses.at(-1).state).toBe('error');
      await get(client.ping());
      expect(statuses.at(-1)).toEqual({ state: 'connected', transport: 'memory', protocolVersion });
    });

    test.each([
      [true, 'connected'],
      [false, 'error'],
    ])('an authorization failure with transient: %s ends in the state %s', async (transient, state) => {
      const server = fake({ protocolVersion });
      const refusals = [];
      const refuse = () => throwError(() => new McpError('auth', 'no token', { transient }));
      const client = connect({ connect: (context) => refusals.pop()?.() ?? server.connect(context) });
      const statuses = collect(client.status$);
      await get(client.initialize());
      refusals.push(refuse);
      await server.restart();
      await pass(5000);
      expect(statuses.at(-1).state).toBe(state);
    });

    test.each([
      ['a flapping server is given up', 2000, 'error'],
      ['a stable spell clears the count', 12_000, 'connected'],
    ])('%s', async (_, uptime, state) => {
      const { server, statuses } = await start({}, { reconnect: { maxAttempts: 3 } });
      for (let crashes = 0; crashes < 5; crashes++) await server.restart().then(() => pass(uptime));
      expect(statuses.at(-1).state).toBe(state);
    });

    test('a waiting request cuts a long pause short, and its timeout names the cause', async () => {
      const { server, client } = await start({}, { reconnect: { initialDelay: 600_000, maxDelay: 600_000 } });
      await server.stop();
      await pass(1);
      const first = collect(client.ping());
      await pass(10_000);
      expect(first.error).toMatchObject({ kind: 'timeout', delivery: 'not-sent' });
      expect(first.error.message).toMatch(/not back within 10000 ms.*stopped/);
      const second = collect(client.ping());
      await server.restart();
      await pass(1000);
      expect(second).toEqual([{}]);
    });

    test.each(ERAS)('restores roots, log level and subscriptions on a server that comes back in %s', async (era) => {
      const roots = async (_, { ask }) => (await ask('roots/list')).roots.map(({ uri }) => uri).join();
      const { server, client } = await start({ resources: { 'x:1': 'a' } }, { roots: [{ uri: 'file:///1' }] });
      const [tools, versions] = [collect(client.tools$), collect(client.watchResource('x:1'))];
      await get(client.setLoggingLevel('error'));
      await get(client.addRoot({ uri: 'file:///2' }));
      await pass(100);
      await server.stop();
      await pass(5000);
      const before = server.received().length;
      await server.restart({ protocolVersion: era, tools: { roots }, resources: { 'x:1': 'missed' } });
      await pass(20_000);
      server.update({ resources: { 'x:1': 'live' } });
      await pass(2000);
      expect(versions.map(({ contents }) => contents[0].text)).toEqual(['a', 'missed', 'live']);
      expect(tools.at(-1)).toMatchObject([{ name: 'roots' }]);
      expect(textOf(await call(client, 'roots'))).toBe('file:///1,file:///2');
      const levels = server
        .received()
        .slice(before)
        .map(({ params }) => params?.level ?? params?._meta?.['io.modelcontextprotocol/logLevel']);
      expect(levels).toContain('error');
      expect(client.getCurrentInitializationResult().protocolVersion).toBe(era);
    });

    test.each(['connecting', 'connected'])(
      'closing from inside status$ at "%s" leaves nothing behind',
      async (when) => {
        const { server, client } = await start();
        await server.restart();
        await pass(0);
        const pending = collect(client.ping());
        client.status$.subscribe(({ state }) => state === when && client.close());
        await pass(1000);
        expect([pending.error.kind, jest.getTimerCount()]).toEqual(['closed', 0]);
      },
    );
  });

  describe('heartbeat', () => {
    test('replaces a connection that has gone silent', async () => {
      const { server, statuses } = await start();
      for (const method of [PING, 'tools/list']) server.fail(method, 'silence');
      await pass(39_000);
      expect(statuses).toHaveLength(1);
      await pass(32_000);
      expect(statuses.map(({ state }) => state)).toEqual(['connected', 'connecting', 'connected']);
      expect(statuses[1].cause.message).toMatch(/stopped answering/);
    });

    test('keeps a server that ignores the ping, and answers all else', async () => {
      const { server, statuses } = await start();
      server.fail(PING, 'silence', Infinity);
      await pass(300_000);
      expect([statuses.length, server.received(PING).length > 3]).toEqual([1, true]);
    });

    test('takes an error for a sign of life', async () => {
      const { server, statuses } = await start();
      server.fail(PING, { error: { code: -32601, message: 'Method not found' } }, Infinity);
      await pass(300_000);
      expect([statuses.length, server.received(PING).length > 3]).toEqual([1, true]);
    });

    test('spares a server that is busy with a long call', async () => {
      const { server, client, statuses } = await start({ tools: { long: () => later(200_000, 'done') } });
      for (const method of [PING, 'tools/list']) server.fail(method, 'silence', Infinity);
      const result = collect(client.callTool({ name: 'long' }, { timeout: 300_000 }));
      await pass(200_001);
      expect([result, statuses.length]).toMatchObject([[said('done')], 1]);
    });

    test('is off at 0', async () => {
      const { server } = await start({}, { heartbeatInterval: 0 });
      const before = server.received().length;
      await pass(3_600_000);
      expect(server.received()).toHaveLength(before);
    });
  });

  describe('timeouts', () => {
    test('come after 10 s, say how to wait longer, and cancel on the server', async () => {
      const { server, client } = await start({ tools: { wait: () => NEVER } });
      const result = collect(client.callTool({ name: 'wait' }));
      await pass(9999);
      expect(result.error).toBeUndefined();
      await pass(1);
      expect(result.error).toMatchObject({ kind: 'timeout', delivery: 'unknown' });
      expect(result.error.message).toMatch(/tools\/call "wait" failed on the fake server.*requestTimeout/);
      expect(server.received('notifications/cancelled')).toMatchObject([
        { params: { requestId: server.received('tools/call')[0].id } },
      ]);
    });

    test('start again on progress, under maxTotalTimeout', async () => {
      const crawl = async (_, { progress }) => {
        for (const step of [1, 2, 3]) progress(await later(8000, step));
      };
      const { client } = await start({ tools: { crawl } });
      const free = collect(client.callTool({ name: 'crawl' }));
      const bounded = collect(client.callTool({ name: 'crawl' }, { maxTotalTimeout: 20_000 }));
      await pass(24_000);
      expect([free.completed, bounded.error.message]).toEqual([true, expect.stringMatching(/maxTotalTimeout/)]);
    });

    test("do not count the time in a user's handler", async () => {
      const confirm = async (_, { ask }) => (await ask('elicitation/create', { message: '?' })).action;
      const { client } = await start(
        { tools: { confirm } },
        { elicitation: () => later(90_000, { action: 'cancel' }) },
      );
      const result = collect(client.callTool({ name: 'confirm' }, { maxTotalTimeout: 20_000 }));
      await pass(90_001);
      expect(result).toMatchObject([said('cancel')]);
    });
  });

  test('an open question stops only the timeouts of requests that may be waiting for it', async () => {
    const confirm = (_, { ask }) => ask('elicitation/create', { message: '?' });
    const { client } = await start({ tools: { confirm, wait: () => NEVER } }, { elicitation: () => NEVER });
    const asking = collect(client.callTool({ name: 'confirm' }));
    await pass(1000);
    const unrelated = collect(client.callTool({ name: 'wait' }));
    await pass(100_000);
    expect([asking.error, unrelated.error?.kind]).toEqual([undefined, 'timeout']);
  });

  describe('retry', () => {
    const error = { error: { code: -32603, message: 'broke' } };
    test.each([
      ['a lost call', 'plain', 'drop', undefined, 1],
      ['a lost read-only call', 'readOnly', 'drop', undefined, 4],
      ['a lost idempotent call', 'idempotent', 'drop', undefined, 4],
      ['a lost call with repeatUnsafe', 'plain', 'drop', { repeatUnsafe: true, maxAttempts: 2 }, 2],
      ['a lost read-only call with retry off', 'readOnly', 'drop', false, 1],
      ['a timeout', 'readOnly', 'silence', undefined, 1],
      ['a timeout with onTimeout', 'readOnly', 'silence', { onTimeout: true }, 4],
      ['an unsafe timeout with onTimeout', 'plain', 'silence', { onTimeout: true }, 1],
      ["a handler's error", 'readOnly', error, undefined, 1],
      ['what shouldRetry wants', 'plain', error, { shouldRetry: (_, { attempt }) => attempt < 3 }, 3],
      ['what shouldRetry forbids', 'readOnly', 'drop', { shouldRetry: () => false }, 1],
      ['what shouldRetry throws on', 'readOnly', 'drop', { shouldRetry: () => JSON.parse('{') }, 1],
    ])('%s', async (_, name, fault, retry, tries) => {
      const run = () => 1;
      const tools = {
        plain: run,
        readOnly: { run, annotations: { readOnlyHint: true } },
        idempotent: { run, annotations: { idempotentHint: true } },
      };
      const { server, client } = await start({ tools }, { heartbeatInterval: 0 });
      server.fail('tools/call', fault, Infinity);
      const result = collect(client.callTool({ name }, { retry }));
      await pass(60_000);
      const ids = server.received('tools/call').map(({ id }) => id);
      expect([ids.length, new Set(ids).size]).toEqual([tries, tries]);
      expect(result.error).toBeInstanceOf(McpError);
      expect(result.error.delivery).toBe(fault === error ? undefined : 'unknown');
    });

    test('a call that may have run stays "unknown" when its repeat is never sent', async () => {
      const { server, client } = await start({ tools: { t: () => server.stop().then(() => NEVER) } });
      const result = collect(client.callTool({ name: 't' }, { retry: { repeatUnsafe: true } }));
      await pass(20_000);
      expect(result.error).toMatchObject({ kind: 'timeout', delivery: 'unknown' });
    });
  });
});

describe('the start', () => {
  test('has a deadline of its own', async () => {
    const result = collect(connect(new InMemoryTransport(() => undefined)).ping());
    await pass(59_999);
    expect(result.error).toBeUndefined();
    await pass(1);
    expect(result.error).toMatchObject({
      kind: 'timeout',
      delivery: 'not-sent',
      message: expect.stringMatching(/initializationTimeout/),
    });
  });

  test('is shared, and survives the caller that set it off', async () => {
    const server = fake({ protocolVersion: HANDSHAKE });
    const client = connect(server);
    const first = client.ping().subscribe();
    const others = Promise.all([get(client.ping()), get(client.ping())]);
    first.unsubscribe();
    await others;
    expect([server.received('initialize').length, server.received('ping').length]).toEqual([1, 2]);
  });

  test('shakes hands when the probe is ignored for 2 s, and can still replace that connection', async () => {
    const server = fake({ protocolVersion: HANDSHAKE });
    let open = 0;
    const client = connect({
      connect: (context) => server.connect(context).pipe(tap({ subscribe: () => open++, finalize: () => open-- })),
    });
    server.fail('server/discover', 'silence');
    const result = collect(client.ping());
    await pass(1999);
    expect(server.received('initialize')).toEqual([]);
    await pass(1);
    expect(result).toEqual([{}]);
    server.fail('ping', {
      error: { code: -32022, message: 'Unsupported protocol version', data: { supported: [STATELESS] } },
    });
    const again = collect(client.ping());
    await pass(1000);
    expect([again.completed, server.received('initialize').length, open]).toEqual([true, 2, 1]);
  });

  test.each(['drop', 'silence'])('finds a stateless server whose first probe met a %s', async (fault) => {
    const server = fake();
    server.fail('server/discover', fault);
    const result = collect(connect(server).initialize());
    await pass(5000);
    expect(result).toMatchObject([{ protocolVersion: STATELESS }]);
  });

  test.each(['2024-11-05', '2025-03-26', '2025-06-18', HANDSHAKE, STATELESS])(
    'agrees on %s',
    async (protocolVersion) => {
      expect(await get(connect(fake({ protocolVersion })).initialize())).toMatchObject({ protocolVersion });
    },
  );

  test.each([
    [
      { protocolVersion: HANDSHAKE, methods: { initialize: () => ({ protocolVersion: '2099-01-01' }) } },
      undefined,
      /speaks 2099-01-01/,
    ],
    [
      { protocolVersion: HANDSHAKE, methods: { initialize: () => ({ protocolVersion: { toString: 1 } }) } },
      undefined,
      /speaks \{/,
    ],
    [{ protocolVersion: HANDSHAKE }, STATELESS, /pinned to 2026-07-28/],
    [{ protocolVersion: STATELESS }, HANDSHAKE, /speaks 2026-07-28.*pinned/],
  ])('says so when no revision is shared (%#)', async (script, protocolVersion, message) => {
    const error = await failure(connect(fake(script), { protocolVersion }).ping());
    expect(error).toMatchObject({ kind: 'unsupported', message: expect.stringMatching(message) });
  });

  test('a request that cannot be written strands none behind it', async () => {
    const client = connect(fake());
    const broken = failure(
      client.request('x', {
        get field() {
          throw new Error('no value');
        },
      }),
    );
    expect(await get(client.ping())).toEqual({});
    expect(await broken).toMatchObject({ kind: 'config', delivery: 'not-sent' });
  });
});
