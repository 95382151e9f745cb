// Nothing is sent that the caller did not mean, and nothing twice.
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
  sendJson,
  textOf,
  until,
} from '../support/harness.js';
import { rpcError, service } from './service.js';
import { stalling } from './stalling.js';

const QUICK = { retry: { initialDelay: 1 }, reconnect: { initialDelay: 1 } };

describe.each(ERAS)('in %s', (protocolVersion) => {
  test('a request goes out as it was at subscription, through the queue and a retry', async () => {
    const server = fake({ protocolVersion, tools: { pay: ({ to }) => to.name } });
    const client = connect({ url: await server.listen() }, QUICK);
    server.fail('tools/call', { status: 429 }, 3);
    const [input, options] = [{ to: { name: '' } }, { headers: {}, meta: { tags: [] } }];
    const payments = ['ann', 'ben', 'cyd'].map((name) => {
      input.to.name = name;
      options.headers['x-payee'] = name;
      options.meta.tags[0] = name;
      return call(client, 'pay', input, options);
    });
    expect((await Promise.all(payments)).map(textOf)).toEqual(['ann', 'ben', 'cyd']);
    for (const { params, headers } of server.received('tools/call'))
      expect([headers['x-payee'], params._meta.tags[0]]).toEqual(Array(2).fill(params.arguments.to.name));
  });

  test('changing a listed tool changes nothing for the client or for another subscriber', async () => {
    const server = fake({ protocolVersion, tools: { pay: { run: () => 'paid', annotations: {} } } });
    const client = connect(server, QUICK);
    const lists = [collect(client.tools$), collect(client.tools$)];
    await until(() => lists.every(({ length }) => length > 0));
    for (const [listed] of [lists[0][0], (await get(client.listTools())).tools])
      listed.annotations.idempotentHint = true;
    expect(lists[1][0][0].annotations).toEqual({});
    server.fail('tools/call', 'drop-after-running');
    expect(await failure(call(client, 'pay'))).toMatchObject({ delivery: 'unknown' });
    expect(server.received('tools/call')).toHaveLength(1);
  });

  test("what getters and streams hand out is the taker's own", async () => {
    const server = fake({
      protocolVersion,
      tools: {
        say: (_input, { log }) => {
          log('info', { n: 1 });
          return '';
        },
      },
    });
    const client = connect(server, { roots: [{ uri: 'file:///a' }] });
    client.logs$.subscribe(({ data }) => data.n++);
    const logs = collect(client.logs$);
    (await get(client.initialize())).capabilities.tools = undefined;
    client.getServerCapabilities().tools = undefined;
    client.getRoots()[0].uri = 'file:///b';
    (await get(client.status$)).state = 'error';
    await call(client, 'say');
    expect([logs[0].data, client.getRoots(), (await get(client.status$)).state]).toEqual([
      { n: 1 },
      [{ uri: 'file:///a' }],
      'connected',
    ]);
  });

  test.each([
    [200, -32000, 'Your checkout session has expired'],
    [200, -32001, 'Session not found'],
    [200, -32603, 'Server not initialized'],
    [400, -32000, 'No valid session for this basket'],
    [500, -32000, 'Unsupported protocol version of the card reader'],
  ])("a tool's own error (%i, %i, %s) is neither repeated nor called rejected", async (status, code, words) => {
    const server = await service(protocolVersion, {
      'tools/call': (_params, { id, response }) => void sendJson(response, rpcError(id, code, words), status),
    });
    const error = await failure(call(connect({ url: server.url }, QUICK), 'pay'));
    expect([error.kind, error.delivery, server.seen('tools/call').length]).toEqual(['remote', undefined, 1]);
  });
});

test.each([-32020, -32021, -32022])("before 2026-07-28, the code %i is a handler's own", async (code) => {
  const server = await service(HANDSHAKE, {
    'tools/call': (_params, { id, response }) => void sendJson(response, rpcError(id, code, 'Card declined'), 400),
  });
  const error = await failure(call(connect({ url: server.url }, QUICK), 'pay'));
  expect([error.code, error.delivery, server.seen('tools/call').length]).toEqual([code, undefined, 1]);
});

test.each([
  ['is empty', () => ''],
  ['is an error with the id of the request', (id) => rpcError(id, -32603, 'Something went wrong')],
])('a 404 to a session is a lost session when its body %s', async (_, body) => {
  const isLost = ({ session, id, method, response }) =>
    session === 'session-1' && !method.startsWith('notifications/') && sendJson(response, body(id), 404);
  const server = await service(HANDSHAKE, { 'tools/call': (_params, { session }) => said(session) }, isLost);
  expect(textOf(await call(connect({ url: server.url }, QUICK), 'pay'))).toBe('session-2');
});

test('a call that is given up while it waits for a full stdin is never written', async () => {
  const { server, resume } = stalling();
  const client = connect(server, { enableCallToolSchemaCaching: false });
  await call(client, 'stall');
  const ballast = 'x'.repeat(2 ** 21);
  const errors = await Promise.all(
    [1, 2, 3, 4].map(() => failure(call(client, 'count', { ballast }, { timeout: 100 }))),
  );
  expect(errors.map(({ delivery }) => delivery)).toEqual(['unknown', 'not-sent', 'not-sent', 'not-sent']);
  resume();
  expect(textOf(await call(client, 'count'))).toBe('2');
});
