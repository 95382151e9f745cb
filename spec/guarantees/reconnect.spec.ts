// The connection comes back, whatever kept it away.
import { jest } from '@jest/globals';
import {
  collect,
  connect,
  ERAS,
  failure,
  fake,
  get,
  HANDSHAKE,
  reply,
  said,
  startEvents,
  STATELESS,
  until,
} from '../support/harness.js';
import { scripted } from '../transport/scripted.js';
import { form, listing, LOCAL, pass, QUICK, service } from './service.js';
import { inEachEra, SUBJECTS } from './subjects.js';

const HOUR = 3_600_000;
const gapsIn = (times) => times.slice(1).map((time, at) => time - times[at]);

describe.each(inEachEra(SUBJECTS))('on %s in %s, in virtual time', (_, protocolVersion, open) => {
  const PING = protocolVersion === STATELESS ? 'server/discover' : 'ping';
  beforeEach(() => void jest.useFakeTimers());

  /** `tries` are the times at which the server was tried, after the first connection. */
  async function start(options?, tools = { t: () => 'ok' }) {
    const server = fake({ protocolVersion, tools });
    const tries = [];
    const subject = open({ connect: (context) => tries.push(Date.now()) && server.connect(context) }, options);
    await subject.names();
    tries.length = 0;
    const statuses = collect(subject.client.status$);
    const pings = server.received(PING).length;
    return {
      server,
      subject,
      tries,
      statuses,
      states: () => statuses.map(({ state }) => state),
      pings: () => server.received(PING).length - pings,
    };
  }

  describe('the pause between tries', () => {
    test('doubles up to maxDelay, less a quarter at most, and the tries end at maxAttempts', async () => {
      const { server, tries, statuses } = await start({
        reconnect: { initialDelay: 100, maxDelay: 1000, maxAttempts: 6 },
      });
      jest.spyOn(Math, 'random').mockReturnValue(0).mockReturnValueOnce(1).mockReturnValueOnce(0.5);
      const lostAt = Date.now();
      await server.stop();
      await pass(HOUR);
      const pauses = [75, 175, 400, 800, 1000, 1000];
      expect(gapsIn([lostAt, ...tries])).toEqual(pauses);
      expect(statuses.slice(1)).toMatchObject([
        ...pauses.map((delay, at) => ({ state: 'connecting', attempt: at + 1, delay, cause: { kind: 'transport' } })),
        { state: 'error', cause: { kind: 'transport' } },
      ]);
    });

    test('starts at 100 ms, and grows to 30 s', async () => {
      const { server, tries } = await start();
      jest.spyOn(Math, 'random').mockReturnValue(0);
      const lostAt = Date.now();
      await server.stop();
      await pass(120_000);
      expect(gapsIn([lostAt, ...tries])).toEqual([
        100, 200, 400, 800, 1600, 3200, 6400, 12_800, 25_600, 30_000, 30_000,
      ]);
    });

    test.each([
      [9000, [100, 200, 400]],
      [11_000, [100, 100, 100]],
    ])('after connections that each last %i ms is %j', async (uptime, pauses) => {
      const { server, statuses } = await start();
      jest.spyOn(Math, 'random').mockReturnValue(0);
      for (let crashes = 0; crashes < pauses.length; crashes++) await server.restart().then(() => pass(uptime));
      expect(statuses.flatMap(({ delay }) => delay ?? [])).toEqual(pauses);
    });

    test('is a second at most while a call waits', async () => {
      const { server, subject, tries } = await start({ reconnect: { initialDelay: HOUR, maxDelay: HOUR } });
      await server.stop();
      await pass(1);
      const result = subject.call('t');
      await pass(3500);
      await server.restart();
      await pass(1000);
      expect([await result, gapsIn(tries)]).toEqual(['ok', [1000, 1000, 1000]]);
    });
  });

  test('after maxAttempts, the next call starts afresh', async () => {
    const { server, subject, statuses } = await start({ reconnect: { maxAttempts: 2 } });
    await server.stop();
    await pass(10_000);
    await server.restart();
    await pass(HOUR);
    expect(statuses.at(-1).state).toBe('error');
    expect(await subject.call('t')).toBe('ok');
    expect(statuses.at(-1)).toEqual({ state: 'connected', transport: 'memory', protocolVersion });
  });

  test('a silent attempt holds a reconnect up for one request timeout, not for that of a first start', async () => {
    const { server, states } = await start({ protocolVersion, requestTimeout: 1000 });
    await server.restart();
    server.fail('*', 'silence');
    await pass(1000);
    expect(states().at(-1)).toBe('connecting');
    await pass(500);
    expect(states().at(-1)).toBe('connected');
  });

  test('a live list outlasts an outage of hours', async () => {
    const { server, subject } = await start();
    const names = subject.follow();
    await pass(1000);
    await server.stop();
    await pass(3 * HOUR);
    await server.restart({ tools: { after: () => '' } });
    await pass(61_000);
    expect(await names()).toEqual(['after']);
  });

  describe('the heartbeat', () => {
    test('asks a quiet server every 30 s, and one that is heard from never', async () => {
      const { subject, pings } = await start();
      for (let calls = 0; calls < 10; calls++) await pass(20_000).then(() => subject.call('t'));
      await pass(29_999);
      expect(pings()).toBe(0);
      await pass(30_001);
      expect(pings()).toBe(1);
      await pass(300_000);
      expect(pings()).toBe(11);
    });

    test('replaces a connection once a ping has gone unanswered for requestTimeout', async () => {
      const { server, statuses, states, pings } = await start({ heartbeatInterval: 5000, requestTimeout: 2000 });
      for (const method of [PING, 'tools/list']) server.fail(method, 'silence');
      while (pings() === 0) await pass(1000);
      await pass(1999);
      expect(states()).toEqual(['connected']);
      await pass(500);
      expect(states()).toEqual(['connected', 'connecting', 'connected']);
      expect(statuses[1].cause).toMatchObject({ kind: 'transport', cause: { kind: 'timeout' } });
    });

    test('keeps a server that ignores the ping, and answers all else', async () => {
      const { server, states, pings } = await start();
      server.fail(PING, 'silence', Infinity);
      await pass(300_000);
      expect([states(), pings() > 3]).toEqual([['connected'], true]);
    });

    test('takes an error for a sign of life', async () => {
      const { server, states, pings } = await start();
      server.fail(PING, { error: { code: -32601, message: 'Method not found' } }, Infinity);
      await pass(300_000);
      expect([states(), pings() > 3]).toEqual([['connected'], true]);
    });

    test('spares a server that is busy with a long call', async () => {
      const long = () => new Promise((resolve) => setTimeout(resolve, 200_000, 'done'));
      const { server, subject, states } = await start({}, { long });
      for (const method of [PING, 'tools/list']) server.fail(method, 'silence', Infinity);
      const result = get(subject.source.callTool({ name: `${subject.prefix}long` }, { timeout: 300_000 }));
      await pass(200_001);
      expect([await result, states()]).toMatchObject([said('done'), ['connected']]);
    });

    test('replaces a frozen server although calls keep coming', async () => {
      const { server, subject, statuses } = await start({ requestTimeout: 1000, heartbeatInterval: 2000 });
      server.fail('*', 'silence', Infinity);
      for (let calls = 0; calls < 30; calls++) {
        void failure(subject.call('t'));
        await pass(300);
      }
      expect(statuses[1]).toMatchObject({
        state: 'connecting',
        cause: { kind: 'transport', cause: { kind: 'timeout' } },
      });
    });

    test('is off at 0', async () => {
      const { pings } = await start({ heartbeatInterval: 0 });
      await pass(HOUR);
      expect(pings()).toBe(0);
    });
  });
});

describe.each(SUBJECTS)('on %s', (_, open) => {
  const listsPay = ({ what, id, response }) =>
    what === 'tools/list' && startEvents(response).end(`data: ${reply(id, listing('pay')['tools/list']())}\n\n`);

  test('a local server that has died is started again', async () => {
    const subject = open(LOCAL, QUICK);
    const before = await subject.call('pid');
    await failure(subject.call('exit'));
    expect(await subject.call('pid')).not.toBe(before);
  });

  test('an expired session gets one new handshake, which all calls share', async () => {
    const server = await service(HANDSHAKE, { ...listing('t'), 'tools/call': (_params, { session }) => said(session) });
    const subject = open({ url: server.url }, QUICK);
    await subject.call('t');
    server.forgetSessions();
    expect(await Promise.all([1, 2, 3].map(() => subject.call('t')))).toEqual(Array(3).fill('session-2'));
    expect(server.seen('initialize')).toHaveLength(2);
  });

  test('a subscription that the server never acknowledges is asked for again', async () => {
    jest.useFakeTimers();
    const server = fake({ tools: { before: () => '' } });
    server.fail('subscriptions/listen', 'silence');
    const names = open(server, { requestTimeout: 1000 }).follow();
    await pass(1000);
    expect(await names()).toEqual(['before']);
    server.update({ tools: { after: () => '' } });
    await pass(2000);
    expect(await names()).toEqual(['after']);
  });

  test('a socket that the server closes while it is idle fails no call', async () => {
    const { url, server, seen } = await scripted(listsPay);
    const subject = open({ url }, { retry: false });
    for (let calls = 0; calls < 20; calls++) {
      expect(await subject.call('pay')).toBe('ok');
      server.closeIdleConnections();
    }
    expect(seen('tools/call')).toHaveLength(20);
  });

  test('an answer that meets a 429 is sent again', async () => {
    let refusals = 2;
    const server = await service(
      HANDSHAKE,
      { ...listing('t'), 'tools/call': async (_params, { ask }) => said((await ask(form('Sure?'))).action) },
      ({ method, response }) => method === undefined && refusals-- > 0 && response.writeHead(429).end(),
    );
    const elicitation = jest.fn(() => ({ action: 'decline' }));
    expect(await open({ url: server.url }, { elicitation }).call('t')).toBe('decline');
    expect([elicitation.mock.calls.length, server.seen(undefined).length]).toEqual([1, 3]);
  });

  test("a call's stream is resumed through a 429, and the call is not sent again", async () => {
    let [callId, refusals] = [undefined, 1];
    const { url, seen } = await scripted(({ what, id, request, response }) => {
      if (what === 'tools/call') {
        callId = id;
        return startEvents(response).end('id: 7\nretry: 1\ndata:\n\n');
      }
      if (request.headers['last-event-id'] !== '7') return listsPay({ what, id, response });
      return refusals-- > 0
        ? response.writeHead(429).end()
        : startEvents(response).end(`data: ${reply(callId, said('late'))}\n\n`);
    });
    expect([await open({ url }).call('pay'), seen('tools/call').length]).toEqual(['late', 1]);
  });
});

describe('on a client', () => {
  test.each(ERAS)('in %s, tools$ fails, rather than fall silent, at a limit that the user has set', async (era) => {
    jest.useFakeTimers();
    const server = fake({ protocolVersion: era });
    const lists = collect(connect(server, { reconnect: { maxAttempts: 3 } }).tools$);
    await pass(1000);
    await server.stop();
    await pass(10_000);
    expect(lists.error).toMatchObject({ kind: 'transport', reason: 'connection-failed' });
  });

  test('over HTTP, a probe that is answered after initialize was refused still decides the era', async () => {
    let answerProbe;
    const server = await service(STATELESS, {
      'server/discover': () => new Promise((resolve) => (answerProbe = resolve)),
      initialize: (_params, { id, write, response }) => {
        write({ id, error: { code: -32601, message: 'Method not found' } });
        response.end(() => answerProbe({ supportedVersions: [STATELESS], capabilities: {} }));
      },
    });
    expect(await get(connect({ url: server.url }).initialize())).toMatchObject({ protocolVersion: STATELESS });
  });

  test('the notification stream keeps its position through a 429', async () => {
    const log = (n) =>
      `id: ${n}\ndata: ${JSON.stringify({ jsonrpc: '2.0', method: 'notifications/message', params: { data: n } })}\n\n`;
    const answers = [
      (response) => startEvents(response).end(log(1)),
      (response) => response.writeHead(429).end(),
      (response) => {
        startEvents(response).write(log(2));
        return true;
      },
    ];
    const { url, seen } = await scripted(({ what, response }) => what === 'GET' && answers.shift()(response));
    const client = connect({ url }, { reconnect: { initialDelay: 1 } });
    const logs = collect(client.logs$);
    await get(client.ping());
    await until(() => logs.length === 2);
    expect(seen('GET').map(({ headers }) => headers['last-event-id'])).toEqual([undefined, '1', '1']);
  });

  test('a capability that the server gains is found once its description has expired', async () => {
    const capabilities = { tools: {} };
    const server = await service(STATELESS, {
      'server/discover': () => ({ supportedVersions: [STATELESS], capabilities, ttlMs: 0 }),
      'prompts/list': () => ({ prompts: [] }),
    });
    const client = connect({ url: server.url });
    expect(await failure(client.listPrompts())).toMatchObject({ kind: 'unsupported', delivery: 'not-sent' });
    capabilities.prompts = {};
    expect(await get(client.listPrompts())).toEqual({ prompts: [] });
  });
});
