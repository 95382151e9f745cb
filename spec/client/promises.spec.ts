import { AsyncLocalStorage } from 'node:async_hooks';
import { inspect } from 'node:util';
import { isObservable, NEVER, Subscription } from 'rxjs';
import { McpAsyncClient } from 'rx-mcp';
import { McpHub } from 'rx-mcp/hub';
import { cleanUp, collect, connect, failure, fake, HANDSHAKE, textOf, until } from '../support/harness.js';

function hubOf(server, options?) {
  const hub = new McpHub({ mcpServers: { a: server } }, options);
  cleanUp(() => hub.promises.closeGracefully());
  return hub;
}

/** They emit more than once. */
const NO_PROMISE = ['callToolStream', 'requestStream', 'watchResource', 'watchTask'];

describe.each([
  ['a client', McpAsyncClient, connect, ''],
  ['a hub', McpHub, hubOf, 'a__'],
])('%s', (_name, Class, open, prefix) => {
  test('has a promise for each method that gives an Observable of one value', () => {
    const source = open(fake());
    source.close();
    const givesObservable = (method) => {
      try {
        return isObservable(method.call(source, 'name', 'name'));
      } catch {
        return false;
      }
    };
    const requests = Object.entries(Object.getOwnPropertyDescriptors(Class.prototype))
      .filter(([name, { value }]) => !NO_PROMISE.includes(name) && value && givesObservable(value))
      .map(([name]) => name);
    expect(Object.keys(source.promises).sort()).toEqual(requests.sort());
  });

  test('sends a request at once and only once, also from a method that was taken off', async () => {
    const server = fake({ tools: { echo: ({ text }) => text } });
    const { callTool, listTools } = open(server).promises;
    const result = callTool({ name: `${prefix}echo`, arguments: { text: 'hi' } });
    await server.waitFor('tools/call');
    expect([textOf(await result), textOf(await result)]).toEqual(['hi', 'hi']);
    expect([(await listTools({ fresh: true })).tools.length, server.received('tools/call').length]).toEqual([1, 1]);
  });

  test('rejects, and never throws', async () => {
    const { promises } = open(fake({ prompts: { known: () => 'hi' } }));
    expect(await failure(promises.listTools({ maxTotalTimeout: 'soon' }))).toMatchObject({ kind: 'config' });
    expect(await failure(promises.callTool())).toMatchObject({ kind: 'config' });
    expect((await failure(promises.getPrompt({ name: `${prefix}other` }))).message).toMatch(/other/);
    await promises.closeGracefully();
    expect(await failure(promises.listPrompts())).toMatchObject({ kind: 'closed' });
  });

  test('cancels on the server when the signal aborts', async () => {
    const server = fake({ protocolVersion: HANDSHAKE, tools: { slow: () => NEVER } });
    const controller = new AbortController();
    const result = open(server).promises.callTool({ name: `${prefix}slow` }, { signal: controller.signal });
    const { id } = await server.waitFor('tools/call');
    controller.abort();
    expect(await failure(result)).toMatchObject({ kind: 'closed' });
    expect((await server.waitFor('notifications/cancelled')).params.requestId).toBe(id);
  });

  test("makes each request in its caller's async context", async () => {
    const user = new AsyncLocalStorage();
    const url = await fake({ tools: { echo: ({ text }) => text } }).listen();
    const seen = [];
    const note = (request, next) => {
      if (request.method === 'tools/call') seen.push([request.params.arguments.text, user.getStore()]);
      return next(request);
    };
    const { callTool } = open({ url }, { interceptors: [note] }).promises;
    const as = (text) => user.run(text, () => callTool({ name: `${prefix}echo`, arguments: { text } }));
    await Promise.all(['ann', 'bob'].map(as));
    expect(seen.sort()).toEqual([
      ['ann', 'ann'],
      ['bob', 'bob'],
    ]);
  });

  test('shows no secret to one who inspects its promises', async () => {
    const { promises } = open({ url: await fake().listen(), headers: { authorization: 'Bearer very-secret-token' } });
    const shown = inspect(promises, { depth: Infinity, showHidden: true, getters: true });
    expect(shown).toContain('callTool');
    expect(shown).not.toContain('very-secret-token');
  });

  test('is closed with a Subscription that it was added to', async () => {
    const source = open(fake({ tools: { echo: () => 'hi' } }));
    const all = new Subscription();
    all.add(source);
    const lists = collect(source.tools$);
    await until(() => lists.length > 0);
    all.unsubscribe();
    expect(lists.completed).toBe(true);
    expect(await failure(source.promises.listTools())).toMatchObject({ kind: 'closed' });
  });
});

test('a request without a result resolves', async () => {
  const { promises } = connect(fake({ protocolVersion: HANDSHAKE, resources: { 'a:b': 'text' } }), { roots: [] });
  const steps = [
    () => promises.addRoot({ uri: 'file:///a' }),
    () => promises.subscribeResource({ uri: 'a:b' }),
    () => promises.unsubscribeResource({ uri: 'a:b' }),
    () => promises.setLoggingLevel('debug'),
    () => promises.rootsListChangedNotification(),
    () => promises.removeRoot('file:///a'),
    () => promises.closeGracefully({ drain: 10 }),
    () => promises.closeGracefully(),
  ];
  for (const step of steps) await expect(step()).resolves.toBeUndefined();
});
