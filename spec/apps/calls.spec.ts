import { InMemoryTransport } from '@modelcontextprotocol/client';
import { App } from '@modelcontextprotocol/ext-apps';
import { AppBridge } from '@modelcontextprotocol/ext-apps/app-bridge';
import { appOf } from 'rx-mcp/apps';
import { fingerprint } from 'rx-mcp/hub';
import { hubOf } from '../hub/fake-server.js';
import {
  cleanUp,
  collect,
  ERAS,
  failure,
  fake,
  HANDSHAKE,
  reply,
  said,
  sendJson,
  serve,
  textOf,
  until,
} from '../support/harness.js';
import { called, mimeType, refused, shopOf, SOURCES, tool, TOOLS, ui, uri } from './shop.js';

const refresh = { name: 'refresh' };
const never = () => new Promise(() => {});

/** Resolves once the source has heard that `refresh` is now for the model only. */
async function hideRefresh(shop, source) {
  const lists = collect(source.tools$);
  await until(() => lists.length > 0);
  shop.update({ tools: { ...TOOLS, refresh: TOOLS.refund } });
  await until(() => lists.length > 1);
}

describe.each(SOURCES)('on a %s', (_kind, sourceOf, order) => {
  async function open(options?, appOptions?) {
    const shop = shopOf(options);
    const source = sourceOf(shop);
    return { shop, source, app: await appOf(source, order, appOptions) };
  }

  test.each(ERAS)('an app calls what is visible to apps now (%s)', async (protocolVersion) => {
    const { shop, source, app } = await open({ protocolVersion });
    for (const name of ['refresh', 'plain']) expect(textOf(await app.callTool({ name }))).toBe('ran');
    expect(await failure(app.callTool({ name: 'refund' }))).toMatchObject(refused('denied'));
    expect(await failure(app.callTool({ name: 'shop__plain' }))).toMatchObject(refused('unknown-tool'));
    await hideRefresh(shop, source);
    expect(await failure(app.callTool(refresh))).toMatchObject(refused('denied'));
    expect(called(shop)).toEqual(['refresh', 'plain']);
  });

  test('a tool that was added unannounced is found', async () => {
    const tools = { ...TOOLS };
    const { app } = await open({ tools });
    tools.late = () => 'late';
    expect(textOf(await app.callTool({ name: 'late' }))).toBe('late');
  });

  test("a page's other fields are not sent, and it gives no options", async () => {
    const { shop, app } = await open({ protocolVersion: HANDSHAKE });
    const more = { server: 'files', _meta: { user: 'admin' }, task: {}, requestState: 'admin', context: 'admin' };
    await app.callTool({ ...refresh, arguments: { a: 1 }, ...more });
    await app.readResource({ uri: 'shop://stock', ...more });
    const { _meta, ...params } = shop.received('tools/call')[0].params;
    expect(params).toEqual({ ...refresh, arguments: { a: 1 } });
    expect(JSON.stringify(shop.received())).not.toMatch(/admin|files/);
    await expect(app.callTool(refresh, { context: 'admin' })).rejects.toThrow('"context" is not an option');
    for (const request of [null, { name: ['refresh'] }])
      await expect(app.callTool(request)).rejects.toThrow('request must be');
    await expect(app.readResource({})).rejects.toThrow('request must be');
  });

  test("a call's signal cancels it, and the app's cancels all", async () => {
    const [one, all] = [new AbortController(), new AbortController()];
    const { shop, app } = await open({ tools: { ...TOOLS, slow: never } }, { signal: all.signal });
    const calls = [{ signal: one.signal }, {}].map((options) => failure(app.callTool({ name: 'slow' }, options)));
    await shop.waitFor('tools/call', 2);
    one.abort();
    expect((await calls[0]).reason).toBe('aborted');
    all.abort();
    expect((await calls[1]).reason).toBe('aborted');
    expect(await failure(app.callTool(refresh))).toMatchObject(refused('aborted'));
    expect(called(shop)).toEqual(['slow', 'slow']);
  });

  test('its functions are the handlers of an AppBridge', async () => {
    const { shop, app } = await open({ protocolVersion: HANDSHAKE, tools: { ...TOOLS, slow: never } });
    const info = { name: 'test', version: '1' };
    const bridge = new AppBridge(null, info, { serverTools: {}, serverResources: {} });
    bridge.oncalltool = app.callTool;
    bridge.onreadresource = app.readResource;
    const view = new App(info, {}, { autoResize: false });
    const [hostSide, viewSide] = InMemoryTransport.createLinkedPair();
    await bridge.connect(hostSide);
    await view.connect(viewSide);
    cleanUp(() => view.close());

    expect(textOf(await view.callServerTool(refresh))).toBe('ran');
    expect((await view.readServerResource({ uri })).contents[0].text).toBe('<p>Cart</p>');
    await expect(view.callServerTool({ name: 'refund' })).rejects.toThrow('not visible to apps');
    const leaving = new AbortController();
    const slow = failure(view.callServerTool({ name: 'slow' }, { signal: leaving.signal }));
    const { id } = await shop.waitFor('tools/call', 2);
    leaving.abort();
    await slow;
    expect((await shop.waitFor('notifications/cancelled')).params.requestId).toBe(id);
  });

  test("each user's own list decides, and each request is in that user's name", async () => {
    const { url, requests } = await serve(({ message, headers: { user = 'nobody' } }, response) => {
      if (message?.id === undefined) return response.writeHead(message ? 202 : 405).end();
      const listed = (name, fields) => ({ name, inputSchema: { type: 'object' }, ...ui(fields) });
      const visibility = [user === 'bob' ? 'model' : 'app'];
      const results = {
        initialize: {
          protocolVersion: HANDSHAKE,
          capabilities: { tools: {}, resources: {} },
          serverInfo: { name: 'shop', version: '1' },
        },
        'tools/list': { tools: [listed('order', { resourceUri: `ui://${user}` }), listed('refresh', { visibility })] },
        'resources/read': { contents: [{ uri: `ui://${user}`, mimeType, text: user, ...ui({}) }] },
        'tools/call': said(user),
      };
      sendJson(response, reply(message.id, results[message.method] ?? {}));
    });
    const source = sourceOf(
      { url, headers: ({ context }) => (context ? { user: context } : {}) },
      { protocolVersion: HANDSHAKE },
    );
    const [ann, bob] = await Promise.all(['ann', 'bob'].map((context) => appOf(source, order, { context })));
    expect([ann.html, bob.html]).toEqual(['ann', 'bob']);
    expect(textOf(await ann.callTool(refresh))).toBe('ann');
    expect(await failure(bob.callTool(refresh))).toMatchObject(refused('denied'));
    expect(requests.filter(({ message }) => message?.method === 'tools/call')).toHaveLength(1);
  });
});

describe('in a hub', () => {
  async function open(options?, tools = {}) {
    const shop = shopOf({ tools: { ...TOOLS, ...tools } });
    const files = fake({ tools: { wipe: () => 'wiped' }, resources: { 'file:///notes': 'notes' } });
    const hub = hubOf({ shop, files }, options);
    return { shop, files, hub, app: await appOf(hub, 'shop__order', { context: 'ann' }) };
  }

  test("an app uses its server's own names, and never reaches another server", async () => {
    const { shop, files, app } = await open({ lazy: true }, { 'a.b': () => '', 'a-b': TOOLS.refund, a_b: () => '' });
    for (const name of ['wipe', 'files__wipe'])
      expect(await failure(app.callTool({ name }))).toMatchObject(refused('unknown-tool'));
    expect(await failure(app.callTool({ name: 'a-b' }))).toMatchObject(refused('denied'));
    shop.update({ tools: { 'a.b': () => '', files__wipe: () => '' } });
    for (const name of ['a.b', 'files__wipe']) await app.callTool({ name });
    await app.readResource({ uri: 'file:///notes', server: 'files' });
    expect(called(shop)).toEqual(['a.b', 'files__wipe']);
    expect(files.received()).toEqual([]);
  });

  test('filters and pins hold, also for the tool that has the app', async () => {
    const pinOf = (fields) => fingerprint({ name: '', inputSchema: { type: 'object' }, ...ui(fields) });
    const pinnedTools = { shop__order: pinOf({}), shop__plain: pinOf({}) };
    const { shop, hub, app } = await open({ pinnedTools, excludeTools: ['plain'] });
    expect(app.toolNames).toEqual(['order']);
    for (const [name, reason] of [
      ['plain', 'unknown-tool'],
      ['refresh', 'denied'],
    ]) {
      expect(await failure(app.callTool({ name }))).toMatchObject(refused(reason));
      expect(await failure(appOf(hub, `shop__${name}`))).toMatchObject(refused(reason));
    }
    expect(called(shop)).toEqual([]);
  });

  test('approve is asked about what the app may call, and each call leaves one record', async () => {
    const asked = [];
    const approve = ({ tool: { name } }, { context }) => asked.push([name, context]) === 1;
    const { shop, hub, app } = await open({ approve });
    const records = collect(hub.calls$);
    for (const name of ['refresh', 'plain', 'refund', 'wipe']) await app.callTool({ name }).catch(() => {});
    expect(asked).toEqual([
      ['shop__refresh', 'ann'],
      ['shop__plain', 'ann'],
    ]);
    expect(called(shop)).toEqual(['refresh']);
    expect(records.map(({ server, name, context, error }) => [server, name, context, error?.reason])).toEqual([
      ['shop', 'shop__refresh', 'ann', undefined],
      ['shop', 'shop__plain', 'ann', 'denied'],
      ['shop', 'shop__refund', 'ann', 'denied'],
      ['shop', 'wipe', 'ann', 'unknown-tool'],
    ]);
  });

  test('a tool that is hidden while its call awaits approval is refused', async () => {
    const approve = () => hideRefresh(shop, hub).then(() => true);
    const { shop, hub, app } = await open({ approve });
    expect(await failure(app.callTool(refresh))).toMatchObject(refused('denied'));
    expect(called(shop)).toEqual([]);
  });

  test('a call waits for its turn, and is judged again then', async () => {
    let finish;
    const slow = tool({}, () => new Promise((resolve) => (finish = resolve)));
    const { shop, hub, app } = await open({ maxConcurrency: 1 }, { slow });
    const first = hub.promises.callTool({ name: 'shop__slow' });
    await until(() => finish);
    const second = failure(app.callTool(refresh));
    await hideRefresh(shop, hub);
    finish('done');
    await first;
    expect(await second).toMatchObject(refused('denied'));
    expect(called(shop)).toEqual(['slow']);
  });

  test('an app outlasts new credentials for its server, and does not follow its entry to another URL', async () => {
    const [first, second] = [shopOf(), shopOf()];
    const url = await first.listen();
    const hub = hubOf({ shop: { url } });
    const app = await appOf(hub, 'shop__order');
    hub.applyConfig({ mcpServers: { shop: { url, headers: { authorization: 'Bearer rotated' } } } });
    expect(textOf(await app.callTool(refresh))).toBe('ran');
    hub.applyConfig({ mcpServers: { shop: { url: await second.listen() } } });
    const errors = await Promise.all([failure(app.callTool(refresh)), failure(app.readResource({ uri }))]);
    expect([errors, called(second)]).toMatchObject([[refused('closed'), refused('closed')], []]);
  });

  test('an app rests while its server is disabled, and does not pass to a new server of that name', async () => {
    const { hub, app } = await open();
    const both = () => Promise.all([failure(app.callTool(refresh)), failure(app.readResource({ uri }))]);
    hub.disableServer('shop');
    expect(await both()).toMatchObject([refused('closed'), refused('closed')]);
    hub.enableServer('shop');
    expect(textOf(await app.callTool(refresh))).toBe('ran');
    hub.removeServer('shop');
    hub.addServer('shop', shopOf());
    expect(await both()).toMatchObject([refused('closed'), refused('closed')]);
  });
});
