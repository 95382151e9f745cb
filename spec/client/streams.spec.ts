import { jest } from '@jest/globals';
import { ProtocolError } from '@modelcontextprotocol/server';
import { McpAsyncClient, toAsyncIterable } from 'rx-mcp';
import { FakeServer } from 'rx-mcp/testing';
import { eventually, failure, get, hanging, names, progressOf, record, text } from './helpers.js';
import { closedAfterwards, connect, HANDSHAKE, SETUPS, STATELESS } from './sdk-server.js';

const KINDS = ['tools', 'resources', 'prompts'];

/** The script of a server whose lists and files a case can change. */
function changing() {
  const entries = ['a'];
  const files = { 'file:///a': 'one', 'file:///b': 'uno' };
  const entry = (name) => ({ name, uri: `file:///${name}`, inputSchema: { type: 'object' } });
  const handlers = {
    ...Object.fromEntries(KINDS.map((kind) => [`${kind}/list`, () => ({ [kind]: entries.map(entry) })])),
    'resources/read'({ uri }) {
      if (!files[uri]) throw new ProtocolError(-32602, 'No such resource');
      return { contents: [{ uri, text: files[uri] }] };
    },
  };
  return { entries, files, handlers };
}

const texts = ({ values }) => values.map(({ contents }) => contents[0].text);

/** A list does not wait long for its notifications, so on a slow machine its first value may come before they flow. */
const listening = (server) =>
  eventually(() => expect(server.address.command || server.listens.size || server.all('GET').length).toBeTruthy());

describe.each(SETUPS)('streams in $revision over $transport', (setup) => {
  const isStateless = setup.revision === STATELESS;

  it('shares one fetch of each list, and coalesces a burst of changes', async () => {
    const { entries, handlers } = changing();
    const { client, server } = await connect(setup, { handlers });
    const streams = KINDS.flatMap((kind) => [record(client[`${kind}$`]), record(client[`${kind}$`])]);
    const allShow = (expected) =>
      eventually(() => streams.forEach(({ values }) => expect(names(values.at(-1))).toEqual(expected)));
    await allShow(['a']);
    await listening(server);
    expect(names(await get(client.tools$))).toEqual(['a']);
    // A first value that came before the notifications flowed is fetched once more, for all subscribers.
    expect(server.all('tools/list').length).toBeLessThanOrEqual(2);
    expect(streams[0].values).toHaveLength(1);

    entries.push('b');
    for (let burst = 0; burst < 30; burst++) KINDS.forEach((kind) => server.listChanged(kind));
    await allShow(['a', 'b']);
    for (const kind of KINDS) expect(server.all(`${kind}/list`).length).toBeLessThan(6);
    await eventually(() => expect(server.listens.size).toBe(isStateless ? 1 : 0));
    streams.forEach(({ stop }) => stop());
    await eventually(() => expect(server.listens.size).toBe(0));
  });

  it('follows a resource, and is subscribed on the server only while someone listens', async () => {
    const { files, handlers } = changing();
    const { client, server } = await connect(setup, { handlers });
    const [first, second, other] = ['file:///a', 'file:///a', 'file:///b'].map((uri) =>
      record(client.watchResource(uri)),
    );
    await eventually(() =>
      expect([first, second, other].map((each) => texts(each).at(-1))).toEqual(['one', 'one', 'uno']),
    );
    await listening(server);
    expect(server.watched).toEqual(['file:///a', 'file:///b']);
    expect(server.all('resources/read')).toHaveLength(first.values.length + other.values.length);

    first.stop();
    other.stop();
    await eventually(() => expect(server.watched).toEqual(['file:///a']));
    files['file:///a'] = 'two';
    server.updated('file:///a');
    await eventually(() => expect(texts(second).at(-1)).toBe('two'));

    delete files['file:///a'];
    server.updated('file:///a');
    await eventually(() => expect(second.error).toMatchObject({ kind: 'remote', code: -32602 }));
    await eventually(() => expect(server.watched).toEqual([]));
  });

  it('holds an explicit subscription until it is ended', async () => {
    const { handlers } = changing();
    const contents = [];
    const { client, server } = await connect(
      setup,
      { handlers },
      { resourcesUpdateConsumer: (each) => contents.push(each) },
    );
    const uri = 'file:///a';
    const headers = { 'x-tenant': 'blue' };
    await get(client.subscribeResource({ uri }, { headers }));
    const [asked] = server.all(isStateless ? 'subscriptions/listen' : 'resources/subscribe');
    expect(asked.headers?.['x-tenant']).toBe(setup.transport === 'http' ? 'blue' : undefined);
    await listening(server);
    server.updated(uri);
    await eventually(() => expect(contents).toEqual([[{ uri, text: 'one' }]]));
    await get(client.unsubscribeResource({ uri }, { headers }));
    await eventually(() => expect(server.watched).toEqual([]));
  });

  it('keeps an explicit subscription when a watch of the same resource ends', async () => {
    const { client, server } = await connect(setup, { handlers: changing().handlers });
    const uri = 'file:///a';
    await get(client.subscribeResource({ uri }));
    await get(client.watchResource(uri));
    await get(client.ping());
    expect(server.watched).toEqual([uri]);
  });

  it('gives logs of the level that was set', async () => {
    const chatty = {
      run: async (_args, { log }) => {
        await log('debug', 'detail');
        await log('error', { n: 1 }, 'db');
        return text('');
      },
    };
    const { client } = await connect(setup, { tools: { chatty } });
    const [logs, same] = [record(client.logs$), record(client.logs$)];
    await get(client.callTool({ name: 'chatty' }));
    await get(client.setLoggingLevel('warning'));
    await get(client.callTool({ name: 'chatty' }));
    const error = { level: 'error', logger: 'db', data: { n: 1 } };
    expect(logs.values).toMatchObject([{ level: 'debug', data: 'detail' }, error, error]);
    expect(same.values).toEqual(logs.values);
  });

  it('feeds the consumers with changes only, even if one throws', async () => {
    const { entries, handlers } = changing();
    const heard = {};
    const hear = (name) => [
      () => Promise.reject(new Error('Clumsy')),
      (value) => {
        heard[name] = [...(heard[name] ?? []), value];
      },
    ];
    const options = Object.fromEntries(
      ['toolsChange', 'resourcesChange', 'promptsChange', 'logging', 'progress'].map((name) => [
        `${name}Consumer`,
        hear(name),
      ]),
    );
    const grow = {
      async run(_args, context) {
        if (setup.transport === 'http') await listening(server);
        entries.push('b');
        await Promise.all([
          context.log('info', 'Growing'),
          progressOf(context, 1),
          ...KINDS.map((kind) => server.listChanged(kind)),
        ]);
        return text('');
      },
    };
    const { client, server } = await connect(setup, { handlers, tools: { grow } }, options);
    const diagnostics = record(client.diagnostics$);
    await get(client.callTool({ name: 'grow' }));
    await eventually(() => KINDS.forEach((kind) => expect(names(heard[`${kind}Change`][0])).toEqual(['a', 'b'])));
    expect(heard).toMatchObject({ logging: [{ data: 'Growing' }], progress: [{ progress: 1 }] });
    expect(diagnostics.values).toContainEqual({ kind: 'handler', message: 'toolsChangeConsumer failed: Clumsy' });
  });

  it('ends a call whose `for await` loop is left', async () => {
    const hang = hanging();
    const slow = {
      run: async (args, context) => {
        await progressOf(context, 1);
        return hang.run(args, context);
      },
    };
    const { client } = await connect(setup, { tools: { slow } });
    for await (const event of toAsyncIterable(client.callToolStream({ name: 'slow' }))) {
      expect(event).toEqual({ type: 'progress', progress: 1 });
      break;
    }
    await eventually(() => expect(hang.signals).toMatchObject([{ aborted: true }]));
  });
});

describe('streams', () => {
  const setup = { revision: HANDSHAKE, transport: 'http' };

  it('are the same object each time, as templates and effect hooks need', async () => {
    const { client } = await connect(setup);
    for (const name of ['tools$', 'notifications$', 'logs$', 'progress$', 'status$', 'diagnostics$', 'traffic$'])
      expect(client[name]).toBe(client[name]);
  });

  it('hear of what a request changes that is sent straight after subscribing', async () => {
    const grow = {
      run: async () => {
        await server.listChanged('tools');
        return text('');
      },
    };
    const { client, server } = await connect({ revision: STATELESS, transport: 'stdio' }, { tools: { grow } });
    await get(client.listTools());
    const notifications = record(client.notifications$);
    await get(client.callTool({ name: 'grow' }));
    await eventually(() =>
      expect(notifications.values).toMatchObject([{ method: 'notifications/tools/list_changed' }]),
    );
  });

  it('outlast a refresh that fails', async () => {
    const outcomes = [[], new Error('Busy'), [{ name: 'new' }]];
    const list = () =>
      outcomes[0] instanceof Error ? Promise.reject(outcomes.shift()) : { prompts: outcomes.shift() };
    const { client, server } = await connect({ ...setup, transport: 'stdio' }, { handlers: { 'prompts/list': list } });
    const prompts = record(client.prompts$);
    await get(client.prompts$);
    server.listChanged('prompts');
    await eventually(() => expect(prompts.values.map(names)).toEqual([[], ['new']]));
  });

  it('fail when the server never takes up the subscription', async () => {
    const { client } = await connect(
      setup,
      { handlers: { 'resources/subscribe': hanging().run } },
      { requestTimeout: 300 },
    );
    expect(await failure(client.watchResource('file:///a'))).toMatchObject({ kind: 'timeout' });
  });

  it('outlast a server that is slow to take up the subscription after a reconnect', async () => {
    const server = new FakeServer({ resources: { 'file:///a': 'one' } });
    const client = closedAfterwards(new McpAsyncClient(server));
    jest.useFakeTimers();
    try {
      const watch = record(client.watchResource('file:///a'));
      await jest.advanceTimersByTimeAsync(100);
      void server.restart();
      server.fail('subscriptions/listen', 'silence');
      await jest.advanceTimersByTimeAsync(20_000);
      expect([texts(watch), server.received('subscriptions/listen').length]).toEqual([['one'], 2]);
      void server.restart({ resources: { 'file:///a': 'two' } });
      await jest.advanceTimersByTimeAsync(1000);
      expect([texts(watch), watch.error]).toEqual([['one', 'two'], undefined]);
    } finally {
      jest.useRealTimers();
    }
  });
});
