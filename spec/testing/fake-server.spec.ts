import { NEVER, of } from 'rxjs';
import { FakeServer, InMemoryTransport } from 'rx-mcp/testing';
import { call, collect, connect, ERAS, failure, fake, get, reply, said, textOf, until } from '../support/harness.js';

describe.each(ERAS.flatMap((era) => ['memory', 'http', 'sse'].map((way) => [era, way])).slice(0, 5))(
  '%s over %s',
  (protocolVersion, way) => {
    async function start(options, clientOptions?) {
      const server = fake({ protocolVersion, ...options });
      return { server, client: connect(way === 'memory' ? server : { url: await server.listen(way) }, clientOptions) };
    }

    test('serves tools, resources and prompts, and records what it got', async () => {
      const { server, client } = await start({
        name: 'shop',
        pageSize: 2,
        tools: {
          add: ({ a, b }) => a + b,
          point: { description: 'A point', run: () => of({ x: 1 }) },
          broken: () => Promise.reject(new Error('out of stock')),
        },
        resources: { 'file:///a': 'A' },
        prompts: { greet: ({ name }) => `Hi ${name}` },
      });
      expect(await call(client, 'add', { a: 1, b: 2 })).toMatchObject(said('3'));
      expect((await call(client, 'point')).structuredContent).toEqual({ x: 1 });
      expect(await call(client, 'broken')).toMatchObject({ isError: true, ...said('out of stock') });
      expect(await failure(call(client, 'toString'))).toMatchObject({ kind: 'remote', code: -32602 });
      const { tools } = await get(client.listTools());
      expect(tools.map(({ name }) => name)).toEqual(['add', 'point', 'broken']);
      expect(tools[1]).toEqual({ name: 'point', description: 'A point', inputSchema: { type: 'object' } });
      expect((await get(client.readResource({ uri: 'file:///a' }))).contents[0].text).toBe('A');
      const prompt = await get(client.getPrompt({ name: 'greet', arguments: { name: 'you' } }));
      expect(prompt.messages[0].content.text).toBe('Hi you');
      expect(client.getCurrentInitializationResult()).toMatchObject({ protocolVersion, serverInfo: { name: 'shop' } });
      expect(server.received('tools/call')[0].params.arguments).toEqual({ a: 1, b: 2 });
      expect(server.received('tools/call')[0].headers?.['content-type']).toBe(
        way === 'memory' ? undefined : 'application/json',
      );
    });

    test('lets a handler report progress and ask the client twice', async () => {
      const interview = async (_, { progress, ask }) => {
        const { roots } = await ask('roots/list');
        const { action } = await ask('elicitation/create', { message: '?', requestedSchema: { type: 'object' } });
        progress(1, 2);
        return `${roots[0].uri} ${action}`;
      };
      const { client } = await start(
        { tools: { interview } },
        { roots: [{ uri: 'file:///r' }], elicitation: () => ({ action: 'decline' }) },
      );
      const events = collect(client.callToolStream({ name: 'interview' }));
      await until(() => events.completed);
      expect(events).toMatchObject([{ progress: 1, total: 2 }, { result: said('file:///r decline') }]);
    });

    test('tells a handler that the client has cancelled', async () => {
      let signal;
      const { server, client } = await start({
        tools: {
          wait: (_, context) => {
            ({ signal } = context);
            return NEVER;
          },
        },
      });
      const waiting = client.callTool({ name: 'wait' }).subscribe();
      await server.waitFor('tools/call');
      await until(() => signal);
      expect(signal.aborted).toBe(false);
      waiting.unsubscribe();
      await until(() => signal.aborted);
    });

    test('announces updates', async () => {
      const { server, client } = await start({ tools: { a: () => 1 }, resources: { 'x:1': 'old' } });
      const [tools, versions] = [collect(client.tools$), collect(client.watchResource('x:1'))];
      await until(() => tools.length && versions.length);
      server.update({ tools: { b: () => 2 }, resources: { 'x:1': 'new' } });
      await until(() => tools.at(-1)[0].name === 'b' && versions.at(-1).contents[0].text === 'new');
      expect(tools[0][0].name).toBe('a');
    });

    test('uses up faults in order', async () => {
      let runs = 0;
      const { server, client } = await start({ tools: { count: () => ++runs } });
      server.fail('tools/call', { error: { code: 7, message: 'no' } }, 2);
      server.fail('tools/call', { raw: (id) => reply(id, said('raw')) });
      server.fail('tools/call', 'drop');
      server.fail('tools/call', 'drop-after-running');
      server.fail('tools/call', 'silence');
      expect((await failure(call(client, 'count'))).code).toBe(7);
      expect((await failure(call(client, 'count'))).code).toBe(7);
      expect(textOf(await call(client, 'count'))).toBe('raw');
      expect([(await failure(call(client, 'count'))).delivery, runs]).toEqual(['unknown', 0]);
      expect([(await failure(call(client, 'count'))).delivery, runs]).toEqual(['unknown', 1]);
      await get(client.ping());
      const unanswered = client.callTool({ name: 'count' }).subscribe();
      await server.waitFor('tools/call', 6);
      expect([textOf(await call(client, 'count')), unanswered.closed]).toEqual(['2', false]);
      unanswered.unsubscribe();
      server.fail('tools/call', { status: 500, body: 'oops' });
      expect((await failure(call(client, 'count'))).message).toMatch(way === 'memory' ? /needs HTTP/ : /500: oops/);
    });

    test('stops, and comes back at the same address', async () => {
      const { server, client } = await start({ name: 'first' });
      await get(client.ping());
      await server.stop();
      expect((await failure(client.ping({ timeout: 100 }))).kind).toBe('timeout');
      await server.restart({ name: 'second' });
      await get(client.ping());
      expect(client.getServerInfo().name).toBe('second');
    });
  },
);

test('refuses a script that it cannot follow', async () => {
  expect(() => new FakeServer({ protocolVersion: '1999' })).toThrow(/protocolVersion must be '2026-07-28' or/);
  expect(() => new FakeServer({ pageSize: 0 })).toThrow(/pageSize/);
  expect(() => new FakeServer().fail('ping', 'explode')).toThrow(/fault must be/);
  expect(() => new InMemoryTransport()).toThrow(/must be a function/);
  await expect(new FakeServer().listen('ws')).rejects.toThrow(/'http' or 'sse'/);
});
