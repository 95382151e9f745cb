import { AsyncLocalStorage } from 'node:async_hooks';
import { fileURLToPath } from 'node:url';
import { EventsError, EventsExtension } from '@modelcontextprotocol/server/ext/events';
import { firstValueFrom } from 'rxjs';
import { listEventTypes, watchEvents } from 'rx-mcp/events';
import * as z from 'zod';
import { connect, reply, serveExtensions } from '../support/extension-server.js';
import { collect, connect as connectTo, fake, until } from '../support/harness.js';

const TICK = { name: 'tick' };
const payloadSchema = z.object({ n: z.number() });

async function start(definition = {}, options = {}) {
  const extension = new EventsExtension({ defaultNextPollMs: 1, checkIntervalMs: 10, ...options });
  const type = extension.registerEvent('tick', { emitOnly: !definition.check, payloadSchema, ...definition });
  const server = await serveExtensions([extension]);
  async function emit(...numbers) {
    for (const n of numbers) await type.emit({ eventId: `id-${n}`, data: { n } });
  }
  return { extension, type, server, emit, client: connect(server) };
}

async function watching(client, options, request = TICK) {
  const seen = collect(watchEvents(client, request, options));
  const of = (type) => seen.filter((update) => update.type === type);
  const story = () => seen.flatMap(({ type, data }) => (type === 'gap' ? 'gap' : (data?.n ?? [])));
  await until(() => of('checkpoint').length > 0 || seen.error);
  return Object.assign(seen, { of, story, reaches: (n) => until(() => story().includes(n) || seen.error) });
}

async function outage(server, seen, meanwhile) {
  await server.cut();
  await until(() => seen.of('interruption').length > 0);
  await meanwhile();
  await server.restore();
}

test('event types are listed', async () => {
  const { client } = await start({ description: 'Counts' });
  expect(await firstValueFrom(listEventTypes(client))).toMatchObject({
    events: [{ name: 'tick', description: 'Counts', delivery: expect.arrayContaining(['push', 'poll']) }],
  });
});

describe.each(['push', 'poll'])('by %s', (delivery) => {
  test('a stream carries on through a cut connection, with nothing lost or doubled', async () => {
    const { server, emit, client } = await start();
    await emit(0);
    const seen = await watching(client, { delivery });
    await emit(1, 2);
    await seen.reaches(2);
    await outage(server, seen, () => emit(3, 4));
    await seen.reaches(4);
    await emit(5);
    await seen.reaches(5);
    expect(seen.story()).toEqual([1, 2, 3, 4, 5]);
    expect(new Set(seen.of('checkpoint').map((update) => update.delivery))).toEqual(new Set([delivery]));
  });

  test('the cursor of any update resumes without loss in another client', async () => {
    const { server, emit, client } = await start();
    const seen = await watching(client, { delivery });
    await emit(1, 2, 3);
    await seen.reaches(3);
    await emit(4);
    for (const { cursor, data } of seen.slice(0, 4)) {
      const resumed = await watching(connect(server), { delivery, cursor });
      await resumed.reaches(4);
      const rest = [1, 2, 3, 4].slice(data?.n ?? 0);
      expect(resumed.story().slice(-rest.length)).toEqual(rest);
    }
  });

  test('duplicates are dropped', async () => {
    const { emit, client } = await start();
    const seen = await watching(client, { delivery });
    await emit(1, 2, 1, 2, 3);
    await seen.reaches(3);
    expect(seen.story()).toEqual([1, 2, 3]);
  });

  test('what the server no longer has is a gap', async () => {
    const { server, emit, client } = await start({}, { emitBuffer: { maxEvents: 2 } });
    const seen = await watching(client, { delivery });
    await outage(server, seen, () => emit(1, 2, 3, 4));
    await seen.reaches(4);
    expect(seen.story()).toEqual(['gap', 3, 4]);
  });

  test('any break in a type without replay is a gap', async () => {
    const { server, emit, client } = await start({ replay: false });
    const seen = await watching(client, { delivery });
    await outage(server, seen, () => {});
    await seen.reaches('gap');
    await emit(1);
    await seen.reaches(1);
    expect(seen.story()).toEqual(['gap', 1]);
  });

  test('a fault in the source is reported, and a backlog follows it in order', async () => {
    let [available, broken] = [0, false];
    function check(_context, _args, cursor) {
      if (broken) throw new Error('source is down');
      const from = Number(cursor ?? available);
      const to = Math.min(from + 2, available);
      const events = Array.from({ length: to - from }, (_, i) => ({ eventId: `${from + i}`, data: { n: from + i } }));
      return { events, cursor: String(to), hasMore: to < available };
    }
    const seen = await watching((await start({ check })).client, { delivery });
    broken = true;
    await until(() => seen.of('interruption').length > 0);
    [available, broken] = [5, false];
    await seen.reaches(4);
    expect(seen.story()).toEqual([0, 1, 2, 3, 4]);
    expect(seen.of('interruption')[0].error.message).toContain('source is down');
  });

  test('arguments are mirrored into headers, also after their schema has changed', async () => {
    const schemaWith = (header) => z.object({ region: z.string().meta({ 'x-mcp-header': header }) });
    const { extension, server, client } = await start({ inputSchema: schemaWith('Region') });
    const seen = await watching(client, { delivery }, { name: 'tick', arguments: { region: 'eu' } });
    const requests = () => server.received(delivery === 'push' ? 'events/stream' : 'events/poll');
    expect(requests()[0].headers).toMatchObject({ 'mcp-name': 'tick', 'mcp-param-region': 'eu' });
    const changed = extension.registerEvent('tick', { emitOnly: true, payloadSchema, inputSchema: schemaWith('Zone') });
    await until(() => seen.of('checkpoint').length > 1 || seen.error);
    await changed.emit({ data: { n: 1 } });
    await seen.reaches(1);
    expect([seen.error, requests().at(-1).headers['mcp-param-zone']]).toEqual([undefined, 'eu']);
  });

  test('a subscription that the server ends is an error', async () => {
    const { type, client } = await start();
    const seen = await watching(client, { delivery });
    await type.terminate(new EventsError('forbidden', 'access revoked'));
    await until(() => seen.error);
    expect(seen.error).toMatchObject({
      kind: 'remote',
      code: -32024,
      message: expect.stringContaining('access revoked'),
    });
  });

  test('closing the client completes the stream', async () => {
    const { client } = await start();
    const seen = await watching(client, { delivery });
    client.close();
    expect([seen.completed, seen.error]).toEqual([true, undefined]);
  });
});

test('a stream carries on when a stdio server crashes', async () => {
  const args = [fileURLToPath(new URL('crashing-server.mjs', import.meta.url))];
  const seen = await watching(connectTo({ command: process.execPath, args }, { protocolVersion: '2026-07-28' }));
  await seen.reaches(5);
  expect(seen.story().slice(0, 5)).toEqual([1, 2, 3, 4, 5]);
  expect(seen.of('interruption')[0].error.kind).toBe('transport');
});

test('unsubscribing ends the subscription on the server', async () => {
  let ended = 0;
  const { server, client } = await start({ onUnsubscribe: () => void ended++ });
  (await watching(client)).stop();
  await until(() => ended === 1);
  expect([server.received('events/stream').length, server.received('events/poll').length]).toEqual([1, 0]);
});

test.each([
  ['is not offered', { delivery: { push: false } }, () => false],
  ['is refused', {}, (body, response) => reply(response, body, { error: { code: -32601, message: 'No' } })],
  ['is held back by a proxy', {}, () => true],
  ['keeps breaking', {}, (_body, response) => response.writeHead(502).end()],
])('polling takes over if push %s', async (_why, definition, onStream) => {
  const { server, emit, client } = await start(definition);
  server.intercept = (body, response) => body.method === 'events/stream' && onStream(body, response);
  const seen = await watching(client, { heartbeatInterval: 200 });
  await emit(1);
  await seen.reaches(1);
  expect([seen.story(), seen.of('checkpoint')[0].delivery]).toEqual([[1], 'poll']);
});

test('a stream that falls silent is opened again at its cursor', async () => {
  const { server, client } = await start();
  server.intercept = (body, response) => {
    if (body.method !== 'events/stream') return false;
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    for (const [kind, cursor] of Object.entries({ active: 'a', heartbeat: 'b' }))
      response.write(
        `data: ${JSON.stringify({ jsonrpc: '2.0', method: `notifications/events/${kind}`, params: { cursor } })}\n\n`,
      );
    return true;
  };
  const seen = await watching(client, { heartbeatInterval: 200, delivery: 'push' });
  await until(() => server.received('events/stream').at(-1).params.cursor === 'b');
  expect(seen.of('interruption')[0].error.kind).toBe('timeout');
});

test('a slower heartbeat than was asked for is adopted', async () => {
  const { server, client } = await start();
  await watching(client, { heartbeatInterval: 2000 });
  await until(() => server.received('events/stream').length === 2);
  expect(server.received('events/stream').map(({ params }) => params.heartbeatMs)).toEqual([2000, 5000]);
});

test('maxAge leaves older events out, as a gap', async () => {
  const log = [3_600_000, 0].map((age, n) => ({
    eventId: `${n}`,
    timestamp: new Date(Date.now() - age).toISOString(),
    data: { n },
  }));
  const { client } = await start({ check: (_context, _args, cursor) => ({ events: log.slice(+cursor), cursor: '2' }) });
  const seen = await watching(client, { cursor: '0', maxAge: 60_000 });
  await seen.reaches(1);
  expect(seen.story()).toEqual(['gap', 1]);
});

test.each([
  [{ name: 'tock' }, {}, 'unsupported', 'It offers: tick'],
  [TICK, { delivery: 'push' }, 'unsupported', 'not delivered by push'],
  [{ name: 'tick', arguments: { every: 'x' } }, {}, 'remote', 'every'],
  ['tick', {}, 'config', 'must be an object'],
  [TICK, { delivery: 'webhook' }, 'config', 'delivery'],
  [TICK, { maxAge: -1 }, 'config', 'maxAge'],
])('%j with %j is an error', async (request, options, kind, words) => {
  const { client } = await start({
    delivery: { push: false },
    inputSchema: z.object({ every: z.number().optional() }),
  });
  const failure = { kind, message: expect.stringContaining(words) };
  await expect(firstValueFrom(watchEvents(client, request, options))).rejects.toMatchObject(failure);
});

test('a server without events says so', async () => {
  const client = connect(await serveExtensions([]));
  await expect(firstValueFrom(watchEvents(client, TICK))).rejects.toMatchObject({ kind: 'unsupported' });
});

describe.each(['context', 'headers', 'async context'])("a user's stream, named by %s,", (naming) => {
  const users = new AsyncLocalStorage();

  async function startShared(reconnect) {
    const server = fake({
      capabilities: { extensions: { 'io.modelcontextprotocol/events': {} } },
      methods: {
        'events/list': () => ({ events: [{ name: 'tick', delivery: ['poll'] }] }),
        'events/poll': () => ({ events: [], cursor: '1', nextPollMs: 1 }),
      },
    });
    const headers = ({ context }) => ({ authorization: context ?? users.getStore() });
    const client = connectTo({ url: await server.listen(), headers }, { reconnect });
    const options = { context: { context: 'ann' }, headers: { headers: { authorization: 'ann' } } }[naming];
    return { server, client, watch: () => users.run(options ? undefined : 'ann', () => watching(client, options)) };
  }

  test("outlasts an interruption although nobody's connection has failed before", async () => {
    const { server, client, watch } = await startShared({ initialDelay: 1, maxAttempts: 1 });
    await server.stop();
    await expect(client.promises.ping({ retry: false })).rejects.toMatchObject({ kind: 'transport' });
    await server.restart();
    const seen = await watch();
    server.fail('events/poll', { status: 503 });
    await until(() => seen.of('checkpoint').length > 1 || seen.error);
    expect(seen.error).toBeUndefined();
    expect(server.received('events/poll').at(-1).headers.authorization).toBe('ann');
  });

  test('fails when its own connection is given up', async () => {
    const { server, watch } = await startShared({ initialDelay: 200, maxAttempts: 2 });
    const seen = await watch();
    await server.stop();
    await until(() => seen.error);
    expect(seen.error).toMatchObject({ kind: 'transport' });
  });
});
