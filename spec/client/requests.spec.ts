import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { ProtocolError } from '@modelcontextprotocol/server';
import { McpAsyncClient, McpClientSession } from 'rx-mcp';
import {
  all,
  echo,
  eventually,
  failure,
  get,
  hanging,
  names,
  progressOf,
  record,
  sleep,
  text,
  textOf,
} from './helpers.js';
import { closedAfterwards, connect, HANDSHAKE, pinTo, serve, SETUPS, STATELESS } from './sdk-server.js';

describe.each(['stdio', 'http'])('revisions over %s', (transport) => {
  it.each(['2024-11-05', '2025-03-26', '2025-06-18', HANDSHAKE])(
    'settles on %s with a server that has no other',
    async (revision) => {
      const server = await serve(transport, { tools: { echo }, supportedProtocolVersions: [revision] });
      const client = closedAfterwards(new McpAsyncClient(server.address));
      expect(textOf(await get(client.callTool({ name: 'echo', arguments: { text: 'hi' } })))).toBe('hi');
      expect(await get(client.status$)).toEqual({ state: 'connected', transport, protocolVersion: revision });
    },
  );

  it('names both sides when they share none', async () => {
    const script = { supportedProtocolVersions: ['2025-03-26'] };
    const { client } = await connect({ revision: '2025-06-18', transport }, script);
    const error = await failure(client.ping());
    expect(error.kind).toBe('unsupported');
    expect(error.message).toMatch(/2025-03-26.*2025-06-18|2025-06-18.*2025-03-26/);
    expect((await get(client.status$)).state).toBe('error');
  });
});

describe.each(SETUPS)('requests in $revision over $transport', (setup) => {
  const { revision, transport } = setup;

  it('connects with the first request, and describes both sides', async () => {
    const clientInfo = { name: 'host', version: '9' };
    const { client, server } = await connect(setup, { instructions: 'Be kind' }, { clientInfo });
    const status = record(client.status$);
    expect([client.isInitialized(), client.getServerInfo()]).toEqual([false, undefined]);
    expect(await Promise.all([get(client.ping()), get(client.ping())])).toEqual([{}, {}]);
    expect(status.values.map(({ state }) => state)).toEqual(['disconnected', 'connecting', 'connected']);
    expect(await get(client.initialize())).toMatchObject({ protocolVersion: revision });
    expect(client.getCurrentInitializationResult()).toMatchObject({ protocolVersion: revision });
    expect(client.getServerInfo()).toEqual({ name: 'scripted', version: '1.2.3' });
    expect(client.getServerInstructions()).toBe('Be kind');
    expect(client.getServerCapabilities()).toMatchObject({ tools: { listChanged: true } });
    expect([client.isInitialized(), client.getClientInfo()]).toEqual([true, clientInfo]);
    const [{ params }] = server.received;
    expect(params.clientInfo ?? params._meta['io.modelcontextprotocol/clientInfo']).toEqual(clientInfo);
  });

  it('calls tools: once for each subscription, and with a failure of the tool as a value', async () => {
    const broken = { run: () => ({ ...text('No luck'), isError: true }) };
    const { client, server } = await connect(setup, { tools: { echo, broken } });
    const options = { meta: { 'example.com/a': 1 }, headers: { 'x-tenant': 'blue' } };
    const call$ = client.callTool({ name: 'echo', arguments: { text: 'né ☃' } }, options);
    await get(client.ping());
    expect(server.all('tools/call')).toEqual([]);
    expect([...(await all(call$)), ...(await all(call$))].map(textOf)).toEqual(['né ☃', 'né ☃']);
    const [first, second] = server.all('tools/call');
    expect(first.id).not.toBe(second.id);
    expect(first.params._meta).toMatchObject(options.meta);
    expect(first.headers?.['x-tenant']).toBe(transport === 'http' ? 'blue' : undefined);
    expect(await get(client.callTool({ name: 'broken' }))).toMatchObject({ isError: true });
    const error = await failure(client.callTool({ name: 'absent' }));
    expect(error).toMatchObject({ kind: 'remote', code: -32602, message: expect.stringMatching(/"absent".*no tool/) });
    expect(server.all('tools/list')).toHaveLength(1);
  });

  it('gives each of many callers its own answer', async () => {
    const late = {
      run: async ({ n }) => {
        await sleep(20 - n);
        return text(n);
      },
    };
    const { client } = await connect(setup, { tools: { late } });
    const numbers = [...Array(20).keys()];
    const results = await Promise.all(numbers.map((n) => get(client.callTool({ name: 'late', arguments: { n } }))));
    expect(results.map(textOf)).toEqual(numbers.map(String));
  });

  it('reads resources, gets prompts, completes arguments and sends custom methods', async () => {
    const { client, server } = await connect(setup, {
      handlers: {
        'resources/read': ({ uri }) => ({ contents: [{ uri, blob: 'AAE=' }] }),
        'prompts/get': (params) => ({
          messages: [{ role: 'user', content: { type: 'text', text: params.arguments.who } }],
        }),
        'completion/complete': ({ argument }) => ({ completion: { values: [`${argument.value}da`] } }),
      },
      custom: {
        'acme/sum': async ({ a, b }, context) => {
          if (context._meta?.progressToken) await progressOf(context, 1);
          return { sum: a + b };
        },
      },
    });
    const entry = { uri: 'file:///é x', name: 'x', _meta: { 'example.com/theirs': 1 } };
    expect((await get(client.readResource(entry))).contents).toEqual([{ uri: entry.uri, blob: 'AAE=' }]);
    expect(JSON.stringify(server.all('resources/read'))).not.toContain('theirs');
    const { messages } = await get(client.getPrompt({ name: 'greet', arguments: { who: 'Ada' } }));
    expect(messages[0].content.text).toBe('Ada');
    const request = { ref: { type: 'ref/prompt', name: 'greet' }, argument: { name: 'who', value: 'A' } };
    expect((await get(client.completeCompletion(request))).completion.values).toEqual(['Ada']);
    expect(await get(client.request('acme/sum', { a: 1, b: 2 }))).toMatchObject({ sum: 3 });
    expect(await all(client.requestStream('acme/sum', { a: 2, b: 2 }))).toMatchObject([
      { type: 'notification', method: 'notifications/progress' },
      { type: 'result', result: { sum: 4 } },
    ]);
    expect(await failure(client.request('acme/absent'))).toMatchObject({ kind: 'remote', code: -32601 });
  });

  it('lists every page, or the one asked for', async () => {
    const lists = [
      ['listTools', 'tools/list', 'tools'],
      ['listResources', 'resources/list', 'resources'],
      ['listResourceTemplates', 'resources/templates/list', 'resourceTemplates'],
      ['listPrompts', 'prompts/list', 'prompts'],
    ];
    // An empty cursor is a valid one, and a list that grows meanwhile repeats an entry.
    const pages = { start: [['a', 'b'], ''], '': [['b'], 'gap'], gap: [[], 'end'], end: [['c']] };
    const entry = (name) => ({ name, uri: `x:${name}`, uriTemplate: `x:${name}`, inputSchema: { type: 'object' } });
    const pager =
      (field) =>
      ({ cursor = 'start' }) => ({ [field]: pages[cursor][0].map(entry), nextCursor: pages[cursor][1] });
    const handlers = Object.fromEntries(lists.map(([, method, field]) => [method, pager(field)]));
    const { client } = await connect(setup, { handlers });
    for (const [list, , field] of lists) {
      const whole = await get(client[list]());
      expect([names(whole[field]), whole.nextCursor]).toEqual([['a', 'b', 'c'], undefined]);
      expect(await get(client[list]({ cursor: null }))).toMatchObject({ [field]: { length: 2 }, nextCursor: '' });
      expect(names((await get(client[list]('end', { timeout: 20_000 })))[field])).toEqual(['c']);
    }
  });

  it('cancels on the server when the caller unsubscribes, aborts or times out', async () => {
    const hang = hanging();
    const { client, server } = await connect(setup, { tools: { hang: { run: hang.run } } });
    const running = (count) => eventually(() => expect(hang.signals).toHaveLength(count));
    const left = record(client.callTool({ name: 'hang' }));
    await running(1);
    left.stop();

    const controller = new AbortController();
    const aborted = failure(client.callTool({ name: 'hang' }, { signal: controller.signal }));
    await running(2);
    controller.abort('Enough');
    expect(await aborted).toMatchObject({ kind: 'closed', cause: 'Enough', delivery: 'unknown' });
    const refused = await failure(client.callTool({ name: 'hang' }, { signal: controller.signal }));
    expect(refused.delivery).toBe('not-sent');

    const late = await failure(client.callTool({ name: 'hang' }, { timeout: 300 }));
    expect(late).toMatchObject({ kind: 'timeout', message: expect.stringMatching(/300 ms.*requestTimeout/) });

    await eventually(() => expect(hang.signals.map((signal) => signal.aborted)).toEqual([true, true, true]));
    await get(client.ping());
    const byClosing = revision === STATELESS && transport === 'http';
    expect(server.all('notifications/cancelled').map(({ params }) => params.requestId)).toEqual(
      byClosing ? [] : server.all('tools/call').map(({ id }) => id),
    );
  });

  it('waits as long as there is progress, up to the total limit', async () => {
    const steady = {
      async run({ steps }, context) {
        for (let step = 1; step <= steps && !context.signal.aborted; step++) {
          await progressOf(context, step, { total: steps, message: 'Busy' });
          await sleep(50);
        }
        return text('done');
      },
    };
    const { client } = await connect(setup, { tools: { steady } });
    const everyProgress = record(client.progress$);
    const call = (steps, options) => client.callToolStream({ name: 'steady', arguments: { steps } }, options);
    await get(client.listTools());
    const endless = record(call(1e6, { maxTotalTimeout: 300 }));
    const events = await all(call(14, { timeout: 600 }));
    expect(events).toHaveLength(15);
    expect(events[0]).toEqual({ type: 'progress', progress: 1, total: 14, message: 'Busy' });
    expect(textOf(events[14].result)).toBe('done');
    expect(endless.error).toMatchObject({ kind: 'timeout', message: expect.stringContaining('maxTotalTimeout') });
    expect(everyProgress.values.filter(({ total }) => total === 14)).toHaveLength(14);
  });

  it('says which capability the server lacks, without asking it', async () => {
    const { client, server } = await connect(setup, { capabilities: { tools: {} } });
    const uri = 'file:///x';
    const asks = {
      resources: [
        client.listResources(),
        client.listResourceTemplates(),
        client.readResource({ uri }),
        client.resources$,
      ],
      'resources.subscribe': [client.subscribeResource({ uri }), client.watchResource(uri)],
      prompts: [client.listPrompts(), client.getPrompt({ name: 'x' }), client.prompts$],
      completions: [client.completeCompletion({ ref: { type: 'ref/prompt', name: 'x' }, argument: {} })],
      logging: [client.setLoggingLevel('info')],
    };
    for (const [capability, requests] of Object.entries(asks)) {
      for (const request$ of requests) {
        const message = expect.stringContaining(`"${capability}" capability`);
        expect(await failure(request$)).toMatchObject({ kind: 'unsupported', delivery: 'not-sent', message });
      }
    }
    expect(server.received.filter(({ method }) => /^(resources|prompts|completion|logging)/.test(method))).toEqual([]);
  });

  it('fails pending calls and completes streams when it closes', async () => {
    const hang = hanging();
    const { client, server } = await connect(setup, { tools: { hang: { run: hang.run } } });
    const streams = () =>
      ['tools$', 'notifications$', 'logs$', 'progress$', 'status$', 'diagnostics$', 'traffic$', 'stderr$'].map((name) =>
        record(client[name]),
      );
    let open, pending;
    {
      await using scoped = client;
      open = streams();
      pending = failure(scoped.callTool({ name: 'hang' }));
      await eventually(() => expect(hang.signals).toHaveLength(1));
    }
    expect(await pending).toMatchObject({ kind: 'closed', delivery: 'unknown' });
    expect([...open, ...streams()].filter(({ completed }) => !completed)).toEqual([]);
    expect(await failure(client.ping())).toMatchObject({ kind: 'closed', delivery: 'not-sent' });
    expect([client.isInitialized(), await get(client.status$)]).toEqual([false, { state: 'disconnected' }]);
    expect(server.all('DELETE')).toHaveLength(revision === HANDSHAKE && transport === 'http' ? 1 : 0);
    await eventually(() => expect(hang.signals[0].aborted).toBe(true));
  });

  it('lets the process exit once it is closed', async () => {
    const server = await serve(transport, { tools: { echo } });
    const script = `
      import { McpAsyncClient } from 'rx-mcp';
      const client = new McpAsyncClient(...JSON.parse(process.argv[1]));
      client.tools$.subscribe({ next: ([tool]) => (console.log(tool.name), client.close()), complete: () => console.log('over') });`;
    const args = ['--input-type=module', '-e', script, JSON.stringify([server.address, pinTo(revision)])];
    const { stdout } = await promisify(execFile)(process.execPath, args, {
      cwd: fileURLToPath(new URL('../..', import.meta.url)),
      timeout: 25_000,
    });
    expect(stdout).toBe('echo\nover\n');
  });

  it('serves a McpClientSession by itself', async () => {
    const busy = {
      run: async (_args, context) => {
        await progressOf(context, 1);
        return text('done');
      },
    };
    const server = await serve(transport, { tools: { busy } });
    const session = closedAfterwards(new McpClientSession(server.address, pinTo(revision)));
    const notifications = record(session.notifications$);
    expect(textOf(await get(session.request('tools/call', { name: 'busy' })))).toBe('done');
    expect(notifications.values).toMatchObject([{ method: 'notifications/progress' }]);
    expect((await get(session.initialize())).protocolVersion).toBe(revision);
    await get(session.notify('notifications/acme', { n: 1 }));
    await eventually(() => expect(server.all('notifications/acme')).toMatchObject([{ params: { n: 1 } }]));
    expect(server.all('tools/list')).toEqual([]);
  });
});

describe('requests', () => {
  const setup = { revision: HANDSHAKE, transport: 'http' };
  const refusing = (code) => () => Promise.reject(new ProtocolError(code, 'No'));

  it('takes the refusal of a ping as a sign of life', async () => {
    const { client } = await connect(setup, { handlers: { ping: refusing(-32601) } });
    expect(await get(client.ping())).toEqual({});
  });

  it('does not run a tool again for an error code of its own that a later revision reserves', async () => {
    const { client, server } = await connect(setup, { tools: { pay: { run: refusing(-32022) } } });
    expect(await failure(client.callTool({ name: 'pay' }))).toMatchObject({ kind: 'remote', code: -32022 });
    expect(server.all('tools/call')).toHaveLength(1);
  });

  it('ends a list that repeats itself under ever new cursors', async () => {
    let page = 0;
    const handlers = { 'prompts/list': () => ({ prompts: [{ name: 'same' }], nextCursor: `${++page}` }) };
    const { client } = await connect(setup, { handlers });
    const diagnostics = record(client.diagnostics$);
    expect(names((await get(client.listPrompts())).prompts)).toEqual(['same']);
    expect(diagnostics.values).toMatchObject([{ message: expect.stringContaining('loop') }]);
  });

  it.each([
    ['request', (client) => client.callTool('echo')],
    ['the request', (client) => client.readResource('file:///x')],
    ['request', (client) => client.getPrompt('greet')],
    ['the method', (client) => client.request({ method: 'ping' })],
    ['outputSchema', (client) => client.callTool({ name: 'echo' }, { outputSchema: { type: 'object' } })],
    ['timeout', (client) => client.listTools({ timeout: '5s' })],
    ['the level', (client) => client.setLoggingLevel('loud')],
    ['uri', (client) => client.watchResource({ uri: 'file:///x' })],
  ])('says what %s must be, and sends nothing', async (name, ask) => {
    const { client, server } = await connect(setup);
    expect(await failure(ask(client))).toMatchObject({
      kind: 'config',
      message: expect.stringContaining(`${name} must be`),
    });
    expect(server.received).toEqual([]);
  });
});
