import { setTimeout as sleep } from 'node:timers/promises';
import { bearer } from 'rx-mcp/auth';
import { tool, service, rpcError } from '../guarantees/service.js';
import { call, connect, fake, get, HANDSHAKE, said, sendJson, STATELESS, textOf, until } from '../support/harness.js';
import { scripted } from '../transport/scripted.js';
import { SOURCES } from './sources.js';

const METHODS = {
  'tools/list': () => ({ tools: [tool('echo')] }),
  'tools/call': () => said('ok'),
};
const methodsOf = (server, from = 0) =>
  server
    .received()
    .slice(from)
    .map(({ method }) => method);

describe.each(Object.keys(SOURCES))('a %s', (kind) => {
  const { open, prefix } = SOURCES[kind];

  test('asks a stateless server for its tools before the probe is answered, and calls without another list', async () => {
    const { promise: listed, resolve } = withResolvers();
    const server = await service(STATELESS, {
      'server/discover': () =>
        listed.then(() => ({ supportedVersions: [STATELESS], capabilities: { tools: { listChanged: true } } })),
      'tools/list'() {
        resolve();
        return server.seen('tools/list').length === 1 ? METHODS['tools/list']() : undefined;
      },
      'subscriptions/listen': () => undefined,
      'tools/call': METHODS['tools/call'],
    });
    expect(textOf(await call(open({ url: server.url }), `${prefix}echo`, { text: 'hi' }))).toBe('ok');
  });

  test('starts with the handshake where this process has met the server, and finds out when it has changed', async () => {
    const server = fake({ protocolVersion: HANDSHAKE, tools: { echo: () => 'ok' } });
    const url = await server.listen();
    const first = open({ url });
    await call(first, `${prefix}echo`);
    await get(first.closeGracefully({ drain: 0 }));
    const before = server.received().length;
    const second = open({ url });
    await call(second, `${prefix}echo`);
    expect(methodsOf(server, before).slice(0, 2)).toEqual(['initialize', 'notifications/initialized']);

    await get(second.closeGracefully());
    await server.restart({ protocolVersion: STATELESS });
    expect(textOf(await call(open({ url }, { retry: false, reconnect: false }), `${prefix}echo`))).toBe('ok');
  });

  test.each([HANDSHAKE, STATELESS])('with handshake-first opens with initialize, and still reaches %s', async (era) => {
    const server = fake({ protocolVersion: era, tools: { echo: () => 'ok' } });
    await call(open({ url: await server.listen() }, { negotiation: 'handshake-first' }), `${prefix}echo`);
    expect(methodsOf(server)[0]).toBe('initialize');
    expect(methodsOf(server).includes('server/discover')).toBe(era === STATELESS);
  });
});

function withResolvers() {
  let resolve;
  const promise = new Promise((given) => (resolve = given));
  return { promise, resolve };
}

describe('a server that takes only the usual spelling of the media type', () => {
  const turnsAway = ({ response }) =>
    response.req.headers['content-type'] !== 'application/json' && response.writeHead(415).end();

  test('never reads a method that it does not know, if it is of the handshake era', async () => {
    const read = [];
    const server = await service(
      HANDSHAKE,
      METHODS,
      (exchange) => turnsAway(exchange) || void read.push(exchange.method),
    );
    await call(connect({ url: server.url }), 'echo');
    expect(read).toContain('tools/call');
    expect(read).not.toContain('server/discover');
  });

  test.each([{}, { protocolVersion: STATELESS }])(
    'is still found to be stateless, with the options %j',
    async (options) => {
      const methods = {
        ...METHODS,
        ping: (_, { id, response }) => void sendJson(response, rpcError(id, -32601, 'Method not found'), 404),
        initialize: () => ({ protocolVersion: HANDSHAKE, capabilities: {} }),
      };
      const client = connect({ url: (await service(STATELESS, methods, turnsAway)).url }, options);
      await call(client, 'echo');
      expect(client.getCurrentInitializationResult().protocolVersion).toBe(STATELESS);
    },
  );
});

test.each([
  [{}, 1],
  [{ enableCallToolSchemaCaching: false }, 0],
  [{ auth: bearer('a-token') }, 0],
])('initialize() with %j takes %d list along for the first call', async (options, lists) => {
  const discover = () =>
    until(() => server.seen('tools/list').length === lists).then(() => ({
      supportedVersions: [STATELESS],
      capabilities: { tools: {} },
    }));
  const server = await service(STATELESS, { ...METHODS, 'server/discover': discover });
  const client = connect({ url: server.url }, options);
  await get(client.initialize());
  expect(server.seen('tools/list')).toHaveLength(lists);
  await call(client, 'echo');
  expect(server.seen('tools/list').length).toBeLessThan(2);
});

test('initialize() asks an older server for no list in its session, and a call beside it still gets one', async () => {
  const server = await scripted();
  const listsInSession = () => server.seen('tools/list').filter(({ headers }) => headers['mcp-session-id']).length;
  const client = connect({ url: server.url });
  await get(client.initialize());
  await get(client.ping());
  expect(listsInSession()).toBe(0);
  const other = connect({ url: `${server.url}?other` });
  await Promise.all([get(other.initialize()), call(other, 't')]);
  await until(() => listsInSession() === 1);
});

test('a server that answers the handshake with the stateless revision is probed', async () => {
  const { url } = await service(STATELESS);
  const { protocolVersion } = await get(connect({ url }, { negotiation: 'handshake-first' }).initialize());
  expect(protocolVersion).toBe(STATELESS);
});

test('a session that the server opens for a request which it refuses is deleted', async () => {
  let opened = 0;
  const server = await scripted(({ what, session, response }) => {
    if (session || what === 'initialize') return false;
    return sendJson(response, rpcError('server-error', -32600, 'No id'), 400, {
      'mcp-session-id': `stray-${++opened}`,
    });
  });
  const client = connect({ url: server.url });
  await get(client.ping());
  await get(client.closeGracefully());
  expect(
    server
      .seen('DELETE')
      .map(({ headers }) => headers['mcp-session-id'])
      .sort(),
  ).toEqual(['session-1', 'stray-1']);
});

test('a list that has gone ahead does not time out while the server is still starting', async () => {
  const started = sleep(300);
  const server = await service(STATELESS, {
    'server/discover': () => started.then(() => ({ supportedVersions: [STATELESS], capabilities: {} })),
    'tools/list': () => METHODS['tools/list'](),
  });
  expect((await get(connect({ url: server.url }, { requestTimeout: 100 }).listTools())).tools).toHaveLength(1);
});
