// What every transport must do, as a transport and under a client.
import { once } from 'node:events';
import { createServer } from 'node:net';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { lastValueFrom, NEVER, toArray } from 'rxjs';
import { SseClientTransport, StdioClientTransport, StreamableHttpClientTransport } from 'rx-mcp';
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
  textOf,
  until,
} from '../support/harness.js';

async function overStdio(server) {
  const bridge = createServer({ noDelay: true }, (socket) => {
    const open = server.connect().subscribe((connection) => {
      connection.incoming$.subscribe({
        next: (message) => socket.write(`${JSON.stringify(message)}\n`),
        complete: () => socket.end(),
      });
      createInterface({ input: socket })
        .on('line', (line) => collect(connection.send(JSON.parse(line))))
        .on('error', () => socket.destroy());
    });
    socket.on('close', () => open.unsubscribe()).on('error', () => socket.destroy());
  });
  await once(bridge.listen(0, '127.0.0.1'), 'listening');
  cleanUp(() => bridge.close());
  const script = fileURLToPath(new URL('stdio-bridge.mjs', import.meta.url));
  return new StdioClientTransport({ command: process.execPath, args: [script, String(bridge.address().port)] });
}

const TRANSPORTS = {
  memory: async (server) => server,
  stdio: overStdio,
  sse: async (server) => new SseClientTransport({ url: await server.listen('sse') }),
  http: async (server) => new StreamableHttpClientTransport({ url: await server.listen() }),
};
const AWKWARD = 'line\nbreak\r\n\u2028 "quoted" \\ \0 naïve 日本語 🎉 \ud800 \n\ndata: x\nid: 7';

describe.each(Object.keys(TRANSPORTS))('the %s transport', (kind) => {
  const opening = { jsonrpc: '2.0', id: 'first', method: 'initialize', params: {} };

  test('opens on each subscription, sends on subscription, and refuses to send once closed', async () => {
    const server = fake({ protocolVersion: HANDSHAKE });
    const connection$ = (await TRANSPORTS[kind](server)).connect();
    for (const round of [1, 2]) {
      const opened = collect(connection$);
      await until(() => opened.length);
      const [connection] = opened;
      const incoming = collect(connection.incoming$);
      connection.send({ ...opening, id: 'never subscribed' });
      const own = await lastValueFrom(connection.send(opening).pipe(toArray()));
      await until(() => own.length + incoming.length);
      expect([...own, ...incoming]).toMatchObject([{ id: 'first', result: { protocolVersion: HANDSHAKE } }]);
      expect([connection.kind, own.length > 0]).toEqual([kind, Boolean(connection.streamPerRequest)]);

      await lastValueFrom(connection.close(), { defaultValue: undefined });
      await until(() => incoming.completed);
      expect((await failure(connection.send(opening))).delivery).toBe('not-sent');
      expect(server.received()).toHaveLength(round);
      opened.stop();
    }
  });

  describe.each(kind === 'sse' ? [HANDSHAKE] : [HANDSHAKE, STATELESS])('under a client of %s', (protocolVersion) => {
    async function start(tools, options?) {
      const server = fake({ protocolVersion, tools });
      const client = connect(await TRANSPORTS[kind](server), { reconnect: { initialDelay: 5 }, ...options });
      await get(client.listTools());
      return { server, client };
    }

    test('carries any text, large messages, progress in order, and replies in any order', async () => {
      const waiting = [];
      const { client } = await start({
        echo: ({ text }) => text,
        count: (_, { progress }) => [1, 2, 3].forEach((step) => progress(step)),
        last: ({ n }) =>
          new Promise((resolve) => {
            if (waiting.unshift(() => resolve(n)) === 20) waiting.forEach((answer) => answer());
          }),
      });
      for (const text of [AWKWARD, 'é🎉'.repeat(200_000)])
        expect(textOf(await call(client, 'echo', { text })) === text).toBe(true);
      const events = await lastValueFrom(client.callToolStream({ name: 'count' }).pipe(toArray()));
      expect(events.map(({ type, progress }) => progress ?? type)).toEqual([1, 2, 3, 'result']);
      const numbers = [...Array(20).keys()];
      const results = await Promise.all(numbers.map((n) => call(client, 'last', { n })));
      expect(results.map(textOf)).toEqual(numbers.map(String));
    });

    test('fails alone a request that cannot be written, is cancelled, or is pending at close', async () => {
      const signals = [];
      const { client } = await start({
        wait: (_, { signal }) => {
          signals.push(signal);
          return NEVER;
        },
      });
      const pending = failure(call(client, 'wait'));
      await until(() => signals.length === 1);
      expect(await failure(call(client, 'wait', { n: NaN }))).toMatchObject({ kind: 'config', delivery: 'not-sent' });
      const cancelled = client.callTool({ name: 'wait' }).subscribe();
      await until(() => signals.length === 2);
      cancelled.unsubscribe();
      await until(() => signals[1].aborted);
      expect(signals[0].aborted).toBe(false);
      await get(client.closeGracefully());
      expect(await pending).toMatchObject({ kind: 'closed', delivery: 'unknown' });
      await until(() => signals[0].aborted);
      expect(await failure(client.ping())).toMatchObject({ kind: 'closed', delivery: 'not-sent' });
    });

    test('repeats a lost read but no lost write, and catches up after a restart', async () => {
      const runs = { read: 0, write: 0 };
      const { server, client } = await start(
        { read: { annotations: { readOnlyHint: true }, run: () => ++runs.read }, write: () => ++runs.write },
        { requestTimeout: Infinity },
      );
      server.fail('tools/call', 'drop-after-running');
      expect(textOf(await call(client, 'read'))).toBe('2');
      server.fail('tools/call', 'drop-after-running');
      expect(await failure(call(client, 'write'))).toMatchObject({ kind: 'transport', delivery: 'unknown' });
      const lists = collect(client.tools$);
      await until(() => lists.length);
      await server.restart({ tools: { fresh: () => 'new' } });
      await until(() => lists.at(-1)[0].name === 'fresh');
      expect([textOf(await call(client, 'fresh')), runs, lists.error]).toEqual([
        'new',
        { read: 2, write: 1 },
        undefined,
      ]);
    });

    test('refuses a message over the limit, and goes on', async () => {
      const { client } = await start({ blob: ({ size }) => 'x'.repeat(size) }, { maxMessageBytes: 10_000 });
      expect((await failure(call(client, 'blob', { size: 20_000 }))).message).toMatch(/10000 bytes.*maxMessageBytes/);
      expect(textOf(await call(client, 'blob', { size: 9000 }))).toHaveLength(9000);
    });
  });
});
