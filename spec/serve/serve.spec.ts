import { once } from 'node:events';
import { createServer } from 'node:http';
import { StreamableHTTPClientTransport as HttpTwo } from '@modelcontextprotocol/client';
import { toNodeHandler } from '@modelcontextprotocol/node';
import { StreamableHTTPClientTransport as HttpOne } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { McpAsyncClient, textOf } from 'rx-mcp';
import { McpHub } from 'rx-mcp/hub';
import { searchable } from 'rx-mcp/search';
import { serve } from 'rx-mcp/server';
import { FakeServer } from 'rx-mcp/testing';
import { CAPABILITIES, closing, official, until } from './support.js';

const FORM = { message: 'City?', requestedSchema: { type: 'object', properties: { city: { type: 'string' } } } };
const LINK = { mode: 'url', message: 'Pay', url: 'https://shop.example/pay', elicitationId: '1' };
const OSLO = { action: 'accept', content: { city: 'Oslo' } };

function shopOf(protocolVersion = '2026-07-28') {
  const signals = [];
  const shop = new FakeServer({
    protocolVersion,
    capabilities: {
      tools: { listChanged: true },
      prompts: { listChanged: true },
      resources: { listChanged: true, subscribe: true },
      completions: {},
    },
    tools: {
      async order(_, { ask }) {
        const { content } = await ask('elicitation/create', FORM);
        const card = await ask('sampling/createMessage', { messages: [], maxTokens: 9 });
        return `${card.content.text} to ${content.city}`;
      },
      count: (_, { progress }) => {
        progress(1, 2);
        return new Promise((resolve) => setTimeout(resolve, 50, 'counted'));
      },
      wait: (_, { signal }) => new Promise(() => signals.push(signal)),
      wipe: () => 'wiped',
      typeless: {
        inputSchema: { properties: { region: { type: 'string', 'x-mcp-header': 'Region' } } },
        run: () => 'ran',
      },
    },
    resources: { 'shop://stock': 'three' },
    prompts: { greet: ({ name }) => `Hello, ${name}` },
    methods: {
      'resources/templates/list': () => ({ resourceTemplates: [{ name: 'item', uriTemplate: 'shop://item/{id}' }] }),
      'completion/complete': ({ ref }) => ({ completion: { values: [ref.name ?? ref.uri] } }),
    },
  });
  return Object.assign(closing(shop), { signals });
}

const hubOf = (shop, options?) =>
  new McpHub({ mcpServers: { shop } }, { capabilities: CAPABILITIES, excludeTools: ['wipe'], ...options });

async function listening(served) {
  const server = createServer(toNodeHandler({ fetch: (request) => served.fetch(request) }));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  closing({ close: () => server.close().closeAllConnections() });
  return new URL(`http://127.0.0.1:${server.address().port}/mcp`);
}

const pairings = ['1', '2, legacy', '2, modern'].flatMap((kind) =>
  ['memory', 'HTTP'].flatMap((way) => ['2025-11-25', '2026-07-28'].map((revision) => [kind, way, revision])),
);

describe.each(pairings)('official client %s, by %s, to a server of %s', (kind, way, revision) => {
  let shop, served, host, approved;
  beforeEach(async () => {
    shop = shopOf(revision);
    approved = [];
    served = closing(serve(hubOf(shop, { approve: ({ tool }) => approved.push(tool.name) > 0 })));
    const transport =
      way === 'memory' ? served.transport() : new (kind === '1' ? HttpOne : HttpTwo)(await listening(served));
    host = await official(kind, transport, { elicit: () => OSLO });
  });

  test('lists, reads, prompts and completes', async () => {
    const { client } = host;
    const { tools } = await client.listTools();
    expect(tools.map(({ name }) => name)).toEqual(['shop__order', 'shop__count', 'shop__wait', 'shop__typeless']);
    expect(tools[3].inputSchema).toEqual({ type: 'object', properties: { region: { type: 'string' } } });
    await expect(host.call('shop__wipe')).rejects.toMatchObject({ code: -32602 });
    expect(shop.received('tools/call')).toEqual([]);
    expect((await client.listResources()).resources).toMatchObject([{ uri: 'shop://stock' }]);
    expect((await client.listResourceTemplates()).resourceTemplates).toHaveLength(1);
    expect((await client.readResource({ uri: 'shop://stock' })).contents).toMatchObject([{ text: 'three' }]);
    const { messages } = await client.getPrompt({ name: 'shop__greet', arguments: { name: 'Ann' } });
    expect(messages[0].content.text).toBe('Hello, Ann');
    const complete = async (ref) =>
      (await client.complete({ ref, argument: { name: 'id', value: '' } })).completion.values;
    expect(await complete({ type: 'ref/prompt', name: 'shop__greet' })).toEqual(['greet']);
    expect(await complete({ type: 'ref/resource', uri: 'shop://item/{id}' })).toEqual(['shop://item/{id}']);
  });

  test('is asked for input, in a call that is approved once; gets progress; cancels', async () => {
    expect(await host.text('shop__order')).toBe('a poem to Oslo');
    expect(approved).toEqual(['shop__order']);
    const steps = [];
    await host.call('shop__count', {}, { onprogress: (step) => steps.push(step) });
    expect(steps).toMatchObject([{ progress: 1, total: 2 }]);

    const cancel = new AbortController();
    const call = host.call('shop__wait', {}, { signal: cancel.signal }).catch(() => {});
    await until(() => shop.signals.length);
    cancel.abort();
    await call;
    await until(() => shop.signals[0].aborted);
  });

  test('hears of changed lists and resources', async () => {
    const { client, heard } = host;
    const uri = 'shop://stock';
    const all = { toolsListChanged: true, promptsListChanged: true, resourcesListChanged: true };
    if (kind === '2, modern') await client.listen({ ...all, resourceSubscriptions: [uri] });
    else await client.subscribeResource({ uri });
    await Promise.all([client.listTools(), client.listPrompts(), client.listResources()]);
    shop.update({ tools: {}, prompts: {}, resources: { [uri]: 'two', 'shop://new': '' } });
    const changes = ['tools/list_changed', 'prompts/list_changed', 'resources/list_changed', 'resources/updated'];
    await until(() => changes.every((change) => heard.includes(`notifications/${change}`)), heard);
  });

  test('is told that a call may have run, and gets the result of one that a drain waits for', async () => {
    shop.fail('tools/call', 'drop-after-running');
    await expect(host.call('shop__count')).rejects.toMatchObject({
      code: -32603,
      message: expect.stringContaining('may have run'),
      data: { delivery: 'unknown' },
    });
    const call = host.text('shop__count');
    await shop.waitFor('tools/call', 2);
    await served.close({ drain: 5000 });
    expect(await call).toBe('counted');
  });
});

/** Our own client, which lets a test choose each request's context. */
function clientAs(served, contextOf, options?) {
  const fetch = (url, init) => served.fetch(new Request(url, init), { context: contextOf() });
  return closing(
    new McpAsyncClient({ url: 'http://127.0.0.1/mcp', fetch, headers: { authorization: 'Bearer incoming' } }, options),
  );
}

describe.each(['2025-11-25', '2026-07-28'])('the users of fetch, on %s', (protocolVersion) => {
  test('each have their own credentials at the server, and never those that they came with', async () => {
    const shop = shopOf();
    const headers = ({ context }) => ({ authorization: context && `Bearer of-${context.id}` });
    const served = closing(serve(hubOf({ url: await shop.listen(), headers })));
    for (const id of ['ann', 'bob'])
      await clientAs(served, () => ({ id }), { protocolVersion }).promises.callTool(
        { name: 'shop__count' },
        { meta: { role: 'admin' } },
      );
    expect(shop.received('tools/call').map(({ headers }) => headers.authorization)).toEqual([
      'Bearer of-ann',
      'Bearer of-bob',
    ]);
    expect(JSON.stringify(shop.received())).not.toMatch(/incoming|admin/);
  });

  test.each([
    ['bob', undefined],
    ['ann', 'a poem to Oslo'],
  ])("as %s, answering what ann's call asks gives %s", async (answerer, expected) => {
    let [id, serial] = ['ann', 0];
    const served = closing(serve(hubOf(shopOf()), { user: ({ context }) => context.id }));
    const client = clientAs(served, () => ({ id, serial: serial++ }), {
      protocolVersion,
      elicitation: () => {
        id = answerer;
        return OSLO;
      },
      sampling: () => ({ role: 'assistant', model: 'm', content: { type: 'text', text: 'a poem' } }),
    });
    expect(
      await client.promises.callTool({ name: 'shop__order' }, { maxTotalTimeout: 3000 }).then(textOf, () => undefined),
    ).toBe(expected);
  });
});

test.each([-32601, -32600, -32020, -32022])(
  "a legacy server's code %i does not reach a modern client as a refusal",
  async (code) => {
    const shop = shopOf('2025-11-25');
    const client = clientAs(closing(serve(hubOf(shop))), () => undefined);
    shop.fail('tools/call', { error: { code, message: 'after the work' } });
    await expect(client.promises.callTool({ name: 'shop__count' })).rejects.toMatchObject({ code: -32603 });
    expect(shop.received('tools/call')).toHaveLength(1);
  },
);

test("a client gets neither the library's advice nor a server's code in a message", async () => {
  const shop = shopOf();
  const host = await official('1', closing(serve(hubOf(shop))).transport());
  shop.fail('tools/call', { error: { code: -32050, message: 'Sold out' } });
  const endingIn = (pattern) => ({ message: expect.stringMatching(pattern) });
  await expect(host.call('shop__count')).rejects.toMatchObject({ code: -32050, ...endingIn(/: Sold out$/) });
  await expect(host.client.readResource({ uri: 'other://a' })).rejects.toMatchObject(endingIn(/No server offers \S+$/));
});

test("a legacy server's demand for a visit becomes a modern client's URL elicitation", async () => {
  const shop = shopOf('2025-11-25');
  const visited = [];
  const elicit = ({ url }) => {
    visited.push(url);
    return { action: 'accept' };
  };
  const host = await official('2, modern', closing(serve(hubOf(shop))).transport(), { elicit });
  shop.fail('tools/call', { error: { code: -32042, message: 'Pay first', data: { elicitations: [LINK] } } });
  expect(await host.text('shop__count')).toBe('counted');
  expect(visited).toEqual([LINK.url]);
});

test("the hub's own handlers answer for a client that cannot", async () => {
  const sampling = () => ({ role: 'assistant', model: 'm', content: { type: 'text', text: 'a card' } });
  const served = closing(serve(hubOf(shopOf(), { elicitation: () => OSLO, sampling })));
  const host = await official('1', served.transport(), { capabilities: {} });
  expect(await host.text('shop__order')).toBe('a card to Oslo');
});

test('a client is served under its own names, with empty lists of what it lacks', async () => {
  const server = new FakeServer({
    capabilities: { tools: {} },
    tools: { pair: { outputSchema: { type: 'array' }, run: () => ({ content: [], structuredContent: [1, 2] }) } },
  });
  const { client, call } = await official(
    '1',
    closing(serve(new McpAsyncClient(server), { instructions: 'Be kind' })).transport(),
  );
  expect((await client.listTools()).tools).toMatchObject([{ name: 'pair' }]);
  expect((await call('pair')).structuredContent).toEqual({ result: [1, 2] });
  expect((await client.listPrompts()).prompts).toEqual([]);
  expect(client.getInstructions()).toBe('Be kind');
});

test("a searchable is served with its two tools, and its hub's prompts", async () => {
  const { client, text } = await official('1', closing(serve(searchable(hubOf(shopOf())))).transport());
  expect((await client.listTools()).tools.map(({ name }) => name)).toEqual(['search_tools', 'call_tool']);
  expect(await text('call_tool', { name: 'shop__count' })).toBe('counted');
  expect((await client.listPrompts()).prompts).toHaveLength(1);
});

test('what is no source, no option or no Request is refused, and so is all after a close', async () => {
  const served = serve(new McpHub());
  expect(() => serve({ mcpServers: {} })).toThrow('the source to serve');
  expect(() => served.transport({ contxt: 1 })).toThrow('contxt');
  await expect(served.fetch({ url: '/mcp' })).rejects.toThrow('a Request');
  await served.close();
  expect((await served.fetch(new Request('http://127.0.0.1/mcp'))).status).toBe(503);
  expect(() => served.transport()).toThrow('closed');
});
