// However a client or a hub's server is closed, the calls that it has running are cancelled on the server.
import { hubOf } from '../services/sources.js';
import {
  call,
  cleanUp,
  collect,
  connect,
  failure,
  fake,
  get,
  HANDSHAKE,
  STATELESS,
  until,
} from '../support/harness.js';
import { withoutSessions } from '../support/sessionless.js';
import { never } from './service.js';

const CANCELLED = 'notifications/cancelled';

async function sessionless(server) {
  const front = await withoutSessions(await server.listen());
  cleanUp(front.stop);
  return { url: front.url };
}
const over = (type) => async (server) => ({ type, url: await server.listen(type) });
const onPipe = (server) => server;

/** The last column says whether a notification cancels. Otherwise the end of the call's own stream does. */
const SERVERS = [
  ['HTTP without sessions', '2025-06-18', sessionless, true],
  ['HTTP with a session', HANDSHAKE, over('http'), true],
  ['HTTP+SSE', '2024-11-05', over('sse'), true],
  ['a pipe', HANDSHAKE, onPipe, true],
  ['a pipe', STATELESS, onPipe, true],
  ['HTTP', STATELESS, over('http'), false],
];

const client = (address) => [connect(address), 'work'];
const hub = (address) => [hubOf({ far: address }), 'far__work'];
const WAYS = [
  ["a client's close", client, (source) => source.close()],
  ["a client's closeGracefully", client, (source) => get(source.closeGracefully())],
  ["a hub's close", hub, (source) => source.close()],
  ["a hub's closeGracefully", hub, (source) => get(source.closeGracefully())],
  ['removeServer', hub, (source) => source.removeServer('far')],
  ['disableServer', hub, (source) => source.disableServer('far')],
];

function workingServer(protocolVersion) {
  const signals = [];
  function work(_input, { signal }) {
    signals.push(signal);
    return never();
  }
  return { server: fake({ protocolVersion, tools: { work } }), signals };
}

describe.each(SERVERS)('over %s in %s', (_, protocolVersion, reach, isNotified) => {
  const expectCancelled = async (server, signals) => {
    await until(() => signals.every(({ aborted }) => aborted));
    const ids = isNotified ? server.received('tools/call').map(({ id }) => id) : [];
    const cancelled = server.received(CANCELLED).map(({ params }) => params.requestId);
    expect(cancelled.sort()).toEqual(ids.sort());
  };

  test.each(WAYS)('%s cancels each running call once', async (_way, open, close) => {
    const { server, signals } = workingServer(protocolVersion);
    const [source, name] = open(await reach(server));
    const failures = [failure(call(source, name)), failure(call(source, name))];
    await until(() => signals.length === 2);
    await close(source);
    for (const error of await Promise.all(failures))
      expect(error).toMatchObject({ kind: 'closed', delivery: 'unknown' });
    await expectCancelled(server, signals);
  });

  test('a cancellation from just before the close still arrives', async () => {
    const { server, signals } = workingServer(protocolVersion);
    const source = connect(await reach(server));
    const running = collect(source.callTool({ name: 'work' }));
    await until(() => signals.length === 1);
    running.stop();
    source.close();
    await expectCancelled(server, signals);
  });
});

test('a server that never takes the cancellation does not keep the client from closing', async () => {
  const { server, signals } = workingServer(HANDSHAKE);
  const stalled = [];
  function stalling(url, init) {
    if (!init.body?.includes(CANCELLED)) return fetch(url, init);
    stalled.push(init);
    return never();
  }
  const source = connect({ url: await server.listen() }, { fetch: stalling, requestTimeout: Infinity });
  const failed = failure(call(source, 'work'));
  await until(() => signals.length === 1);
  await get(source.closeGracefully());
  expect(await failed).toMatchObject({ kind: 'closed' });
  expect(stalled.map(({ signal }) => signal.aborted)).toEqual([true]);
  // The session was deleted all the same.
  expect(signals[0].aborted).toBe(true);
});
