// The client comes back, whatever kept it away.
import { jest } from '@jest/globals';
import {
  call,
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
  textOf,
  until,
} from '../support/harness.js';
import { scripted } from '../transport/scripted.js';
import { form, service } from './service.js';

const pass = (ms) => jest.advanceTimersByTimeAsync(ms);
const names = (lists) => lists.map((tools) => tools.map(({ name }) => name).join());

describe.each(ERAS)('in virtual time, in %s', (protocolVersion) => {
  beforeEach(() => void jest.useFakeTimers());

  test('a silent attempt holds a reconnect up for one request timeout, not for that of a first start', async () => {
    const server = fake({ protocolVersion });
    const client = connect(server, { protocolVersion, requestTimeout: 1000 });
    await get(client.ping());
    await server.restart();
    server.fail('*', 'silence');
    await pass(1000);
    expect(client.isInitialized()).toBe(false);
    await pass(500);
    expect(client.isInitialized()).toBe(true);
  });

  test('tools$ outlasts an outage of hours', async () => {
    const server = fake({ protocolVersion, tools: { before: () => '' } });
    const lists = collect(connect(server).tools$);
    await pass(1000);
    await server.stop();
    await pass(3 * 3600_000);
    await server.restart({ tools: { after: () => '' } });
    await pass(61_000);
    expect([names(lists), lists.error]).toEqual([['before', 'after'], undefined]);
  });

  test('tools$ fails, rather than fall silent, at a limit that the user has set', async () => {
    const server = fake({ protocolVersion });
    const lists = collect(connect(server, { reconnect: { maxAttempts: 3 } }).tools$);
    await pass(1000);
    await server.stop();
    await pass(10_000);
    expect(lists.error).toMatchObject({ kind: 'transport', message: expect.stringMatching(/stopped/) });
  });

  test('a frozen server is replaced although calls keep coming', async () => {
    const server = fake({ protocolVersion, tools: { t: () => 'ok' } });
    const client = connect(server, { requestTimeout: 1000, heartbeatInterval: 2000 });
    await call(client, 't');
    const statuses = collect(client.status$);
    server.fail('*', 'silence', Infinity);
    for (let calls = 0; calls < 30; calls++) {
      collect(client.callTool({ name: 't' }));
      await pass(300);
    }
    expect(statuses[1]).toMatchObject({
      state: 'connecting',
      cause: { message: expect.stringMatching(/stopped answering/) },
    });
  });
});

test('a subscription that the server never acknowledges is asked for again', async () => {
  jest.useFakeTimers();
  const server = fake({ tools: { before: () => '' } });
  server.fail('subscriptions/listen', 'silence');
  const lists = collect(connect(server, { requestTimeout: 1000 }).tools$);
  await pass(1000);
  server.update({ tools: { after: () => '' } });
  await pass(2000);
  expect(names(lists)).toEqual(['before', 'after']);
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

test('a socket that the server closes while it is idle fails no call', async () => {
  const { url, server, seen } = await scripted();
  const client = connect({ url }, { retry: false });
  for (let calls = 0; calls < 20; calls++) {
    expect(textOf(await call(client, 'pay'))).toBe('ok');
    server.closeIdleConnections();
  }
  expect(seen('tools/call')).toHaveLength(20);
});

test('an answer that meets a 429 is sent again', async () => {
  let refusals = 2;
  const server = await service(
    HANDSHAKE,
    { 'tools/call': async (_params, { ask }) => said((await ask(form('Sure?'))).action) },
    ({ method, response }) => method === undefined && refusals-- > 0 && response.writeHead(429).end(),
  );
  const elicitation = jest.fn(() => ({ action: 'decline' }));
  expect(textOf(await call(connect({ url: server.url }, { elicitation }), 't'))).toBe('decline');
  expect([elicitation.mock.calls.length, server.seen(undefined).length]).toEqual([1, 3]);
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

test("a call's stream is resumed through a 429, and the call is not sent again", async () => {
  let [callId, refusals] = [undefined, 1];
  const { url, seen } = await scripted(({ what, id, request, response }) => {
    if (what === 'tools/call') {
      callId = id;
      return startEvents(response).end('id: 7\nretry: 1\ndata:\n\n');
    }
    if (request.headers['last-event-id'] !== '7') return false;
    return refusals-- > 0
      ? response.writeHead(429).end()
      : startEvents(response).end(`data: ${reply(callId, said('late'))}\n\n`);
  });
  expect([textOf(await call(connect({ url }), 'pay')), seen('tools/call').length]).toEqual(['late', 1]);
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
