// What adapters share and what they do not. The mechanism is the same for all, so each spec takes the handiest.
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { AsyncLocalStorage } from 'node:async_hooks';
import { mcpTools } from 'rx-mcp/ai-sdk';
import { mcpMiddleware, mcpTools as langchainTools } from 'rx-mcp/langchain';
import { mcpServer } from 'rx-mcp/openai-agents';
import { searchable } from 'rx-mcp/search';
import { hubOf } from '../hub/fake-server.js';
import { as, openShop } from '../hub/shop.js';
import { call, collect, connect, failure, fake, HANDSHAKE, until } from '../support/harness.js';

const clientOf = ({ entry: { protocolVersion = HANDSHAKE, ...server } }) => connect(server, { protocolVersion });

describe.each([
  ['a client', clientOf, ''],
  ['a hub', ({ entry }) => hubOf({ shop: entry }), 'shop__'],
])('%s whose server lists for each user apart', (_, sourceOf, prefix) => {
  const named = (...names) => names.map((name) => prefix + name);

  it("gives each adapter its maker's tools, also after a change", async () => {
    const shop = await openShop(() => false);
    const source = sourceOf(shop);
    const ann = await as('ann', () => mcpTools(source));
    const bob = await as('bob', () => mcpTools(source));
    expect([ann, bob].map(Object.keys)).toEqual([named('echo', 'of_ann'), named('echo', 'of_bob')]);
    await until(shop.isHeard);
    shop.add('new');
    await until(() => [ann, bob].every((tools) => `${prefix}new` in tools));
    expect([ann, bob].map(Object.keys)).toEqual([named('echo', 'of_ann', 'new'), named('echo', 'of_bob', 'new')]);
  });

  it('lists, finds and calls for the `context` that it is given', async () => {
    const { entry } = await openShop(() => false);
    const headers = ({ context }) => (context ? { authorization: `Bearer token-of-${context}` } : {});
    const source = searchable(sourceOf({ entry: { ...entry, headers } }));
    for (const context of ['ann', 'bob']) {
      const server = await mcpServer(source, { context });
      const [found] = await server.callTool('search_tools', { query: 'of_ann of_bob' });
      const [said] = await server.callTool('call_tool', { name: `${prefix}echo` });
      expect([found.text.match(/of_\w+/g), said.text]).toEqual([[`of_${context}`], context]);
      const direct = await call(source, 'search_tools', { query: 'of_ann of_bob' }, { context });
      expect(direct.content[0].text).toBe(found.text);
    }
  });

  it('calls a tool as whoever calls it', async () => {
    const source = sourceOf(await openShop(() => false));
    const server = await as('ann', () => mcpServer(source));
    expect([...(await as('bob', () => server.callTool(`${prefix}echo`, {})))]).toEqual([{ type: 'text', text: 'bob' }]);
  });

  it('lets go of an adapter, even one that its own async context refers to', async () => {
    setFlagsFromString('--expose-gc');
    const collectGarbage = runInNewContext('gc');
    const shop = await openShop(() => false);
    const source = sourceOf(shop);
    const kept = await as('ann', () => mcpTools(source));
    const webRequest = new AsyncLocalStorage();
    const handle = async () => {
      webRequest.getStore().tools = await mcpTools(source);
      return new WeakRef(webRequest.getStore());
    };
    const requests = [];
    for (let n = 0; n < 20; n++) requests.push(await as('bob', () => webRequest.run({}, handle)));
    // A kept-alive socket remembers the context that used it last.
    const alive = () => requests.filter((request) => request.deref()).length;
    await until(() => {
      collectGarbage();
      return alive() <= 5;
    });
    await until(shop.isHeard);
    shop.add('new');
    await until(() => `${prefix}new` in kept);
    expect(Object.keys(kept)).toEqual(named('echo', 'of_ann', 'new'));
  });
});

it('lists once for all adapters where the credentials are fixed, and gives each its own schemas', async () => {
  const server = fake({ protocolVersion: HANDSHAKE, tools: { echo: () => 'hi' } });
  const client = connect(server);
  const [spoilt] = await langchainTools(client);
  spoilt.schema.properties.extra = {};
  const [other] = await langchainTools(client);
  const [listed] = await (await mcpServer(client)).listTools();
  expect([other.schema.properties, listed.inputSchema.properties]).toEqual([{}, {}]);
  expect(server.received('tools/list')).toHaveLength(1);
});

it('gives a schema that a framework can write out, with its first levels whole', async () => {
  const written = ({ $ref, properties = {} }, $defs) =>
    Object.values($ref ? [$defs[$ref.split('/').pop()]] : properties).reduce(
      (sum, each) => sum + written(each, $defs),
      1,
    );
  for (const [levels, names] of [
    [17, ['a', 'b']],
    [3000, ['a']],
  ]) {
    const level = (n) => ({ properties: Object.fromEntries(names.map((name) => [name, { $ref: `#/$defs/d${n}` }])) });
    const $defs = Object.fromEntries(Array.from({ length: levels }, (_, n) => [`d${n}`, level(n + 1)]));
    const tools = { big: { inputSchema: { ...level(0), $defs }, run: () => '' } };
    const [{ schema }] = await langchainTools(connect(fake({ tools })));
    expect(written(schema, schema.$defs)).toBeLessThan(10_000);
    expect(schema.$defs.d3).toMatchObject(level(4));
  }
});

it('follows the list again once a client that had given up is connected', async () => {
  const server = fake({ protocolVersion: HANDSHAKE, tools: { old: () => 'hi' } });
  const client = connect(server, { reconnect: { maxAttempts: 1, initialDelay: 1 } });
  const tools = await mcpTools(client);
  const statuses = collect(client.status$);
  await server.stop();
  await until(() => statuses.at(-1).state === 'error');
  await server.restart({ tools: { fresh: () => 'hi' } });
  await call(client, 'fresh');
  await until(() => 'fresh' in tools);
  expect(Object.keys(tools)).toEqual(['fresh']);
});

it('refuses a source that was closed after it had served an adapter', async () => {
  for (const source of [connect(fake()), hubOf({}), clientOf(await openShop())]) {
    await mcpTools(source);
    source.close();
    expect(await failure(mcpTools(source))).toMatchObject({ kind: 'closed' });
  }
});

it.each([
  ['tools', mcpTools, []],
  ['needsApproval', mcpTools, true],
  ['filter', langchainTools, ['echo']],
  ['signal', mcpMiddleware, {}],
  ['maxResultChars', mcpServer, 0],
  ['name', mcpServer, 5],
  ['onProgress', mcpServer, 'log'],
])('names a wrong %s', async (name, adapt, value) => {
  const error = await failure(adapt(hubOf({}), { [name]: value }));
  expect(error).toMatchObject({ kind: 'config', message: expect.stringContaining(`${name} must be`) });
});
