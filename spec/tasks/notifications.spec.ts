import { event, service, tool } from '../guarantees/service.js';
import { call, collect, connect, ERAS, failure, get, HANDSHAKE, said } from '../support/harness.js';
import { sendJson, startEvents, STATELESS, textOf, until } from '../support/harness.js';

/** No poll is due while a test runs, so only news can end the call. */
const RARELY = 3_600_000;
const times = { createdAt: '2026-01-01T00:00:00Z', lastUpdatedAt: '2026-01-01T00:00:00Z' };

async function stateless({ pollIntervalMs = RARELY, refusesToListen = false } = {}) {
  let task = { taskId: 'one', status: 'working', pollIntervalMs, ...times };
  const streams = [];
  const server = await service(STATELESS, {
    'server/discover': () => ({
      supportedVersions: [STATELESS],
      capabilities: { tools: {}, extensions: { 'io.modelcontextprotocol/tasks': {} } },
    }),
    'tools/call': () => ({ resultType: 'task', ...task }),
    'tasks/get': () => ({ resultType: 'complete', ...task }),
    'tasks/cancel': () => ({}),
    'subscriptions/listen'({ notifications }, { id, response }) {
      if (refusesToListen)
        return void sendJson(response, { jsonrpc: '2.0', id, error: { code: -32601, message: 'No' } });
      const _meta = { 'io.modelcontextprotocol/subscriptionId': id };
      const tell = (method, params) => response.write(event({ method, params: { ...params, _meta } }));
      startEvents(response);
      tell('notifications/subscriptions/acknowledged', { notifications });
      streams.push({ tell, response });
    },
  });
  const change = (fields) => (task = { ...task, ...fields });
  const tell = (fields) => streams.at(-1).tell('notifications/tasks', change(fields));
  const isFollowed = () => streams.length > 0 && server.seen('tasks/get').length > 0;
  return { ...server, streams, change, tell, isFollowed };
}

async function handshake() {
  let task = { taskId: 'one', status: 'working', pollInterval: RARELY, ttl: null, ...times };
  let tell;
  const capabilities = { tools: {}, tasks: { cancel: {}, requests: { tools: { call: {} } } } };
  const server = await service(
    HANDSHAKE,
    {
      initialize: () => ({ protocolVersion: HANDSHAKE, capabilities }),
      'tools/list': () => ({ tools: [tool('work', { execution: { taskSupport: 'required' } })] }),
      'tools/call': () => ({ task }),
      'tasks/get': () => task,
      'tasks/result': () => said('done'),
      'tasks/cancel': () => task,
    },
    () => undefined,
    (response) => {
      startEvents(response);
      tell = (fields) => {
        task = { ...task, ...fields, result: undefined };
        response.write(event({ method: 'notifications/tasks/status', params: task }));
      };
    },
  );
  return { ...server, tell: (fields) => tell(fields), isFollowed: () => tell !== undefined };
}

const SERVERS = { [STATELESS]: stateless, [HANDSHAKE]: handshake };
const DONE = { status: 'completed', result: said('done') };

describe.each(ERAS)('a task in %s', (era) => {
  test('follows the notifications, and no poll has to come due', async () => {
    const server = await SERVERS[era]();
    const events = collect(connect({ url: server.url }).callToolStream({ name: 'work' }));
    await until(() => events.length > 0 && server.isFollowed());
    server.tell({ statusMessage: 'halfway' });
    await until(() => events.length > 1);
    server.tell(DONE);
    await until(() => events.completed);
    expect(events.map(({ task, result }) => (task ? `${task.status} ${task.statusMessage}` : textOf(result)))).toEqual([
      'working undefined',
      'working halfway',
      'completed halfway',
      'done',
    ]);
  });

  test('is cancelled when the time of a drain is up', async () => {
    const server = await SERVERS[era]();
    const client = connect({ url: server.url });
    const events = collect(client.callToolStream({ name: 'work' }));
    await until(() => events.length > 0);
    await get(client.closeGracefully({ drain: 10 }));
    expect(events.error).toMatchObject({ kind: 'closed', delivery: 'unknown' });
    expect(server.seen('tasks/cancel').map(({ params }) => params.taskId)).toEqual(['one']);
  });
});

describe('in 2026-07-28', () => {
  test("the stream names the task, has its caller's credentials, and ends with it", async () => {
    const server = await stateless();
    const headers = ({ context }) => ({ authorization: context && `Bearer token-of-${context}` });
    const result = call(connect({ url: server.url, headers }), 'work', {}, { context: 'ann' });
    await until(server.isFollowed);
    server.tell(DONE);
    await result;
    expect(server.seen('subscriptions/listen')).toMatchObject([
      { user: 'ann', params: { notifications: { taskIds: ['one'] } } },
    ]);
    await until(() => server.streams[0].response.closed);
  });

  test("another task's news is not taken", async () => {
    const server = await stateless();
    const failed = failure(call(connect({ url: server.url }), 'work'));
    await until(server.isFollowed);
    server.streams[0].tell('notifications/tasks', { taskId: 'other', ...DONE });
    server.tell({ status: 'failed', error: { code: -32603, message: 'disk full' } });
    expect((await failed).message).toContain('disk full');
  });

  test('an end that falls into a broken stream is found by a poll', async () => {
    const server = await stateless();
    const result = call(connect({ url: server.url }), 'work');
    await until(server.isFollowed);
    server.change(DONE);
    server.streams[0].response.destroy();
    expect(textOf(await result)).toBe('done');
  });

  test('a server that refuses the stream is polled', async () => {
    const server = await stateless({ pollIntervalMs: 10, refusesToListen: true });
    const result = call(connect({ url: server.url }), 'work');
    await until(() => server.seen('tasks/get').length > 3);
    server.change(DONE);
    expect(textOf(await result)).toBe('done');
  });
});
