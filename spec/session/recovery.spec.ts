// In virtual time, against a server in memory.
import { jest } from '@jest/globals';
import { tap, throwError } from 'rxjs';
import { McpError } from 'rx-mcp';
import { InMemoryTransport } from 'rx-mcp/testing';
import { call, collect, connect, ERAS, failure, fake, get, HANDSHAKE, STATELESS, textOf } from '../support/harness.js';

const pass = (ms) => jest.advanceTimersByTimeAsync(ms);
beforeEach(() => void jest.useFakeTimers());

describe.each(ERAS)('in %s', (protocolVersion) => {
  async function start(serverOptions?, options?) {
    const server = fake({ protocolVersion, ...serverOptions });
    const client = connect(server, options);
    await get(client.listTools());
    return { server, client, statuses: collect(client.status$) };
  }

  describe('reconnect', () => {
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
