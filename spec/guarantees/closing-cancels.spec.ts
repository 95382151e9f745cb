// However a client or a hub's server is closed, the calls that it has running are cancelled on the server.
import { cleanUp, collect, failure, fake, get, HANDSHAKE, STATELESS, until } from '../support/harness.js';
import { withoutSessions } from '../support/sessionless.js';
import { never } from './service.js';
import { CLIENT_AND_HUB, onHub, SUBJECTS } from './subjects.js';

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

const WAYS = [
  ...SUBJECTS.flatMap(([name, open]) => [
    [`close on ${name}`, open, (source) => source.close()],
    [`closeGracefully on ${name}`, open, (source) => get(source.closeGracefully())],
  ]),
  ['removeServer', onHub, (hub) => hub.removeServer('far')],
  ['disableServer', onHub, (hub) => hub.disableServer('far')],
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
    const { source, call } = open(await reach(server));
    const failures = [failure(call('work')), failure(call('work'))];
    await until(() => signals.length === 2);
    await close(source);
    for (const error of await Promise.all(failures))
      expect(error).toMatchObject({ kind: 'closed', delivery: 'unknown' });
    await expectCancelled(server, signals);
  });

  test.each(SUBJECTS)('on %s, a cancellation from just before the close still arrives', async (_name, open) => {
    const { server, signals } = workingServer(protocolVersion);
    const { source, call } = open(await reach(server));
    const controller = new AbortController();
    const failed = failure(call('work', {}, { signal: controller.signal }));
    await until(() => signals.length === 1);
    controller.abort();
    source.close();
    expect(await failed).toMatchObject({ reason: 'aborted' });
    await expectCancelled(server, signals);
  });

  test.each(CLIENT_AND_HUB)('on %s, so does one by unsubscribing', async (_name, open) => {
    const { server, signals } = workingServer(protocolVersion);
    const { source, prefix } = open(await reach(server));
    const running = collect(source.callTool({ name: `${prefix}work` }));
    await until(() => signals.length === 1);
    running.stop();
    source.close();
    await expectCancelled(server, signals);
  });
});

test.each(SUBJECTS)('a server that never takes the cancellation does not keep %s from closing', async (_, open) => {
  const { server, signals } = workingServer(HANDSHAKE);
  const stalled = [];
  function stalling(url, init) {
    if (!init.body?.includes(CANCELLED)) return fetch(url, init);
    stalled.push(init);
    return never();
  }
  const { source, call } = open({ url: await server.listen(), fetch: stalling }, { requestTimeout: Infinity });
  const failed = failure(call('work'));
  await until(() => signals.length === 1);
  await get(source.closeGracefully());
  expect(await failed).toMatchObject({ kind: 'closed' });
  expect(stalled.map(({ signal }) => signal.aborted)).toEqual([true]);
  // The session was deleted all the same.
  expect(signals[0].aborted).toBe(true);
});
