import { createMCPTools, mcpAppClientCapabilities } from '@ai-sdk/mcp';
import { mcpTools } from 'rx-mcp/ai-sdk';
import { APP_CAPABILITIES, appOf } from 'rx-mcp/apps';
import { searchable } from 'rx-mcp/search';
import { hubOf } from '../hub/fake-server.js';
import { connect, failure, HANDSHAKE, textOf } from '../support/harness.js';
import { mimeType, refused, shopOf, SOURCES, tool, TOOLS, ui, uri } from './shop.js';

const csp = { connectDomains: ['https://shop.example'] };

describe.each(SOURCES)('on a %s', (_kind, sourceOf, order) => {
  const load = (options?) => appOf(sourceOf(shopOf(options)), order);

  test('an app has its page, and what that asks for', async () => {
    const asked = { csp, permissions: { camera: {} } };
    const meta = { ...asked, prefersBorder: true };
    const toolNames = ['order', 'refresh', 'plain'];
    expect(await load({ page: ui(meta) })).toMatchObject({
      uri,
      mimeType,
      html: '<p>Cart</p>',
      ...asked,
      meta,
      toolNames,
    });
  });

  test('a tool may have none, and an unknown tool is an error', async () => {
    expect(await load({ tools: { order: () => '' } })).toBeUndefined();
    expect(await failure(load({ tools: {} }))).toMatchObject(refused('unknown-tool'));
  });

  test('the flat key counts unless there is a nested one', async () => {
    const uriOf = async (_meta) => (await load({ tools: { order: { _meta, run() {} } } })).uri;
    expect(await uriOf({ 'ui/resourceUri': 'ui://flat' })).toBe('ui://flat');
    expect(await uriOf({ 'ui/resourceUri': 'ui://flat', ui: { resourceUri: uri } })).toBe(uri);
  });

  test('a blob is read as UTF-8', async () => {
    const page = { text: undefined, blob: Buffer.from('<p>5 €</p>').toString('base64') };
    expect((await load({ page })).html).toBe('<p>5 €</p>');
  });

  test.each([
    [mimeType, { page: { mimeType: 'text/html' } }],
    ['its URI', { page: { uri: 'ui://other' } }],
    ['base64', { page: { text: undefined, blob: '<p>' } }],
    ['ui://', { tools: { order: tool({ resourceUri: 'https://shop.example/?key=a-secret' }) } }],
  ])('a faulty page is refused, naming %s', async (words, options) => {
    const { kind, message } = await failure(load(options));
    expect([kind, message]).toEqual(['protocol', expect.stringContaining(words)]);
    expect(message).not.toContain('a-secret');
  });

  test("the list's entry counts only if the contents say nothing", async () => {
    const methods = { 'resources/list': () => ({ resources: [{ uri, name: 'cart', ...ui({ csp }) }] }) };
    expect((await load({ methods })).csp).toEqual(csp);
    expect((await load({ methods, page: ui({ prefersBorder: true }) })).csp).toBeUndefined();
  });

  test('a server need not list its resources', async () => {
    const shop = shopOf();
    shop.fail('resources/list', { error: { code: -32601, message: 'no' } }, Infinity);
    expect(await appOf(sourceOf(shop), order)).toMatchObject({ html: '<p>Cart</p>', csp: undefined });
  });

  test('only single sources and known permissions are kept', async () => {
    const good = ['https://*.shop.example:8443', 'wss://shop.example/live', 'blob:'];
    const bad = ['a; script-src *', 'a b', 'a,b', 'a\n', "'unsafe-eval'", '"><b>', '', 7];
    const permissions = { camera: {}, microphone: false, 'usb *': {} };
    const app = await load({ page: ui({ csp: { frameDomains: [...bad, ...good], other: ['a'] }, permissions }) });
    expect(app.meta).toEqual({ csp: { frameDomains: good }, permissions: { camera: {} } });
    expect(app).toMatchObject(app.meta);
  });

  test('searchable has the apps of its tools, and none of its own', async () => {
    const search = searchable(sourceOf(shopOf()));
    expect(textOf(await (await appOf(search, order)).callTool({ name: 'refresh' }))).toBe('ran');
    expect(await appOf(search, 'call_tool')).toBeUndefined();
  });
});

test('the capability reaches the server', async () => {
  const shop = shopOf({ protocolVersion: HANDSHAKE });
  await appOf(hubOf({ shop }, { capabilities: APP_CAPABILITIES }), 'shop__order');
  expect(shop.received('initialize')[0].params.capabilities).toMatchObject(mcpAppClientCapabilities);
});

test.each([
  ['the source of the tools must be', () => appOf({}, 'order')],
  ['toolName must be a string', () => appOf(hubOf({}), { name: 'order' })],
  ['Did you mean "context"?', () => appOf(hubOf({}), 'order', { contxt: 1 })],
])('bad input is told: %s', (words, work) => expect(work()).rejects.toThrow(words));

describe("the AI SDK's metadata.app", () => {
  test.each([
    { ui: { resourceUri: uri } },
    { ui: { resourceUri: uri, visibility: ['app', 'other', 'model'], more: 1 } },
    { 'ui/resourceUri': uri },
    { ui: { visibility: ['model'] } },
  ])('is that of its own client for %j', async (_meta) => {
    const theirs = createMCPTools([{ name: 'order', inputSchema: { type: 'object' }, _meta }]);
    const ours = await mcpTools(connect(shopOf({ tools: { order: { _meta, run() {} } } })));
    expect(ours.order.metadata.app).toEqual(theirs.order.metadata.app);
  });

  test('is on a tool that searchable always loads, and on none with a faulty URI', async () => {
    const shop = shopOf({ tools: { ...TOOLS, odd: tool({ resourceUri: 'https://shop.example' }) } });
    const tools = await mcpTools(searchable(hubOf({ shop }), { alwaysLoad: ['order', 'odd'] }));
    expect(tools.shop__order.metadata.app).toEqual({ resourceUri: uri, mimeType });
    expect(tools.shop__odd.metadata).not.toHaveProperty('app');
  });
});
