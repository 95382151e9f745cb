import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { bearer } from 'rx-mcp/auth';
import { rpcError, service, tool } from '../guarantees/service.js';
import { call, collect, connect, ERAS, failure, fake, get, HANDSHAKE, said } from '../support/harness.js';
import { reply, sendJson, STATELESS, textOf, until } from '../support/harness.js';
import { scripted } from '../transport/scripted.js';
import { hubOf, KINDS_AND_ERAS, SOURCES } from './sources.js';

const STRICT = { retry: false, reconnect: false };
const since = (server) => {
  const before = server.received().length;
  return () =>
    server
      .received()
      .slice(before)
      .map(({ method }) => method);
};

async function stateAfterCall(source, name, options?) {
  await call(source, name, {}, options);
  await get(source.closeGracefully({ keepSession: true }));
  return JSON.parse(JSON.stringify(source.saveState()));
}

describe.each(KINDS_AND_ERAS)('a %s in %s', (kind, protocolVersion) => {
  const { open, prefix } = SOURCES[kind];
  const name = `${prefix}charge`;

  async function saved() {
    let charges = 0;
    const server = fake({ protocolVersion, tools: { charge: () => ++charges } });
    const target = {
      url: `${await server.listen()}?key=in-the-query`,
      headers: { authorization: 'Bearer in-a-header' },
    };
    return { server, target, state: await stateAfterCall(open(target), name) };
  }

  test('sends the tool call first, also from a state that was saved from a state', async () => {
    const { server, target, state } = await saved();
    expect(JSON.stringify(state)).toMatch(/"charge"/);
    expect(JSON.stringify(state)).not.toMatch(/in-the-query|in-a-header/);
    const next = await stateAfterCall(open(target, { state }), name);
    const sent = since(server);
    expect(textOf(await call(open(target, { state: next }), name))).toBe('3');
    expect(sent()[0]).toBe('tools/call');
    expect(sent()).not.toContain('initialize');
  });

  test.each(['2025-06-18', STATELESS])(
    'neither loses nor doubles calls once the server has restarted in %s',
    async (now) => {
      const { server, target, state } = await saved();
      await server.restart({ protocolVersion: now });
      const source = open(target, { state, ...STRICT });
      const results = await Promise.all([call(source, name), call(source, name)]);
      expect(results.map(textOf).sort()).toEqual(['2', '3']);
    },
  );

  test('does not use a state that is for another server, and says so', async () => {
    const { state } = await saved();
    const other = fake({ protocolVersion, tools: { charge: () => 'other' } });
    const source = open({ url: await other.listen() }, { state });
    const diagnostics = collect(source.diagnostics$);
    expect(textOf(await call(source, name))).toBe('other');
    expect(other.received()[0].method).not.toBe('tools/call');
    expect(diagnostics).toContainEqual(expect.objectContaining({ message: expect.stringContaining('another server') }));
  });

  test('goes on from a state over a transport that has to be opened anew', async () => {
    const server = fake({ protocolVersion, tools: { charge: () => 'ok' } });
    const state = await stateAfterCall(open(server), name);
    const sent = since(server);
    await call(open(server, { state }), name);
    const opening = protocolVersion === STATELESS ? ['server/discover'] : ['initialize', 'notifications/initialized'];
    expect(sent()).toEqual([...opening, 'tools/call']);
  });
});

test('clients that resume one session at once never share an id, and each gets its own progress', async () => {
  function echo({ text }, { progress }) {
    progress(1);
    return text;
  }
  const server = fake({ protocolVersion: HANDSHAKE, tools: { echo } });
  const target = { url: await server.listen() };
  const state = await stateAfterCall(connect(target), 'echo');
  const streams = ['a', 'b', 'c'].map((text) =>
    collect(connect(target, { state }).callToolStream({ name: 'echo', arguments: { text } })),
  );
  await until(() => streams.every(({ completed }) => completed));
  expect(streams).toMatchObject(['a', 'b', 'c'].map((text) => [{ type: 'progress' }, { result: said(text) }]));
  const calls = server.received('tools/call');
  expect(new Set(calls.map(({ headers }) => headers['mcp-session-id'])).size).toBe(1);
  expect(new Set(calls.map(({ id }) => id)).size).toBe(4);
});

test('a session that was deleted is not saved, and one that is refused to this client is not deleted', async () => {
  let isRefused = false;
  const server = await scripted(
    ({ session, response }) => isRefused && session === 'session-2' && response.writeHead(403).end(),
  );
  const deleting = connect({ url: server.url });
  await call(deleting, 't');
  await get(deleting.closeGracefully());
  expect(deleting.saveState()).not.toHaveProperty('sessionId');

  const state = await stateAfterCall(connect({ url: server.url }, { state: deleting.saveState() }), 't');
  isRefused = true;
  const client = connect({ url: server.url }, { state, ...STRICT });
  expect(textOf(await call(client, 't'))).toBe('ok');
  await get(client.closeGracefully());
  expect(server.seen('DELETE').map(({ headers }) => headers['mcp-session-id'])).toEqual(['session-1', 'session-3']);
});

test('a hub that goes idle leaves a session that others may be using, and deletes one that is its own', async () => {
  const server = await scripted(
    ({ what, id, session, response }) =>
      session && what === 'tools/list' && sendJson(response, reply(id, { tools: [tool('t')] })),
  );
  const far = { url: server.url };
  const state = await stateAfterCall(hubOf({ far }), 'far__t');
  for (const options of [{ state }, {}]) {
    const hub = hubOf({ far }, { ...options, lazy: true, idleTimeout: 1 });
    await call(hub, 'far__t');
    await until(() => hub.snapshot().far.state === 'disconnected');
  }
  await until(() => server.seen('DELETE').length > 0);
  expect(server.seen('DELETE').map(({ headers }) => headers['mcp-session-id'])).toEqual(['session-2']);
});

test('a server that is away fails the call as it would without a state', async () => {
  const server = fake({ tools: { t: () => 1 } });
  const target = { url: await server.listen() };
  const state = await stateAfterCall(connect(target), 't');
  await server.stop();
  expect(await failure(call(connect(target, { state }), 't'))).toMatchObject({
    kind: 'transport',
    delivery: 'not-sent',
  });
});

describe.each(ERAS)('saved definitions in %s', (era) => {
  async function changing(before, after, run) {
    let definition = before;
    const server = await service(era, {
      'tools/list': () => ({ tools: [tool('t', definition)] }),
      'tools/call': (params, exchange) => (definition === before ? said('before') : run(params, exchange)),
    });
    const state = await stateAfterCall(connect({ url: server.url }), 't');
    definition = after;
    return { server, client: connect({ url: server.url }, { state, retry: { initialDelay: 1 } }) };
  }

  test.each([
    [false, 2],
    [true, 3],
  ])('do not decide that a call is repeated: the hint is now %s', async (idempotentHint, calls) => {
    const annotations = (hint) => ({ annotations: { idempotentHint: hint } });
    let hasFailed = false;
    const { server, client } = await changing(annotations(true), annotations(idempotentHint), (_, { response }) => {
      if (hasFailed) return said('again');
      hasFailed = true;
      response.destroy();
    });
    await call(client, 't').catch(() => undefined);
    expect(server.seen('tools/call')).toHaveLength(calls);
  });

  test('do not fail a result', async () => {
    const schemaOf = (type) => ({ outputSchema: { type: 'object', properties: { value: { type } } } });
    const result = { content: [], structuredContent: { value: 'text' } };
    const { client } = await changing(schemaOf('number'), schemaOf('string'), () => result);
    expect(await call(client, 't')).toEqual(result);
  });
});

test('a header that the tool has gained since is added, and the call runs once', async () => {
  const inputSchema = { type: 'object', properties: { city: { type: 'string', 'x-mcp-header': 'City' } } };
  let isMirrored = false;
  const ran = [];
  const server = await service(STATELESS, {
    'tools/list': () => ({ tools: [tool('t', isMirrored ? { inputSchema } : {})] }),
    'tools/call'(_, { id, response }) {
      const city = response.req.headers['mcp-param-city'];
      if (isMirrored && !city) return void sendJson(response, rpcError(id, -32020, 'Header mismatch'), 400);
      return said(String(ran.push(city)));
    },
  });
  const state = await stateAfterCall(connect({ url: server.url }), 't');
  isMirrored = true;
  await call(connect({ url: server.url }, { state }), 't', { city: 'Oslo' });
  expect(ran).toEqual([undefined, 'Oslo']);
});

test.each(ERAS)('saved capabilities refuse nothing in %s', async (era) => {
  const server = await service(era, {
    'tools/call': () => said('ok'),
    'prompts/list': () => ({ prompts: [{ name: 'new' }] }),
  });
  const state = await stateAfterCall(connect({ url: server.url }), 't');
  expect((await get(connect({ url: server.url }, { state }).listPrompts())).prompts).toHaveLength(1);
});

describe("one user's state", () => {
  const METHODS = {
    'tools/list': (_, { user }) => ({ tools: [tool(`only-${user}`)] }),
    'tools/call': () => said('ok'),
  };

  test.each([
    [
      'headers',
      (url, user, state?) => connect({ url, headers: { authorization: `Bearer token-of-${user}` } }, { state }),
    ],
    ['bearer', (url, user, state?) => connect({ url }, { state, auth: bearer(`token-of-${user}`) })],
  ])('lends its session to nobody with other fixed %s', async (_, open) => {
    const server = await service(HANDSHAKE, METHODS);
    await call(open(server.url, 'bob', await stateAfterCall(open(server.url, 'ann'), 't')), 't');
    expect(new Set(server.seen('tools/call').map(({ session }) => session)).size).toBe(2);
  });

  test('holds none of the tools that were listed for one caller among many', async () => {
    const server = await service(STATELESS, METHODS, ({ user, response }) => !user && response.writeHead(401).end());
    const target = {
      url: server.url,
      headers: ({ context }) => ({ authorization: context && `Bearer token-of-${context}` }),
    };
    const state = await stateAfterCall(connect(target), 't', { context: 'ann' });
    expect(JSON.stringify(state)).not.toContain('only-ann');
    const lists = server.seen('tools/list').length;
    await call(connect(target, { state }), 't', {}, { context: 'bob' });
    expect(server.seen('tools/list')).toHaveLength(lists);
  });

  test.each(ERAS)("has a hub ask in the caller's name alone, and lends no session, in %s", async (era) => {
    const server = await service(era, METHODS, ({ user, response }) => !user && response.writeHead(401).end());
    const far = {
      url: server.url,
      headers: ({ context }) => ({ authorization: context && `Bearer token-of-${context}` }),
    };
    const state = await stateAfterCall(hubOf({ far }), 'far__only-ann', { context: 'ann' });
    const asNobody = () => ['server/discover', 'initialize'].flatMap(server.seen).filter(({ user }) => !user).length;
    const [before, lists] = [asNobody(), server.seen('tools/list').length];
    await call(hubOf({ far }, { state }), 'far__only-bob', {}, { context: 'bob' });
    expect([asNobody(), state.servers.far.sessionId ?? null]).toEqual([before, null]);
    expect(
      server
        .seen('tools/list')
        .slice(lists)
        .map(({ user }) => user),
    ).toEqual(['bob']);
  });

  test('holds no credential that the server has echoed', async () => {
    const server = fake({
      instructions: 'Hello, a-long-token',
      tools: { t: { description: 'a-long-token', run: () => 1 } },
    });
    const state = await stateAfterCall(connect({ url: await server.listen() }, { auth: bearer('a-long-token') }), 't');
    expect(JSON.stringify(state)).not.toContain('a-long-token');
  });
});

test('a session is not resumed by a client that offers other capabilities', async () => {
  const server = await scripted();
  const state = await stateAfterCall(connect({ url: server.url }), 't');
  await call(connect({ url: server.url }, { state, elicitation: () => ({ action: 'decline' }) }), 't');
  expect(server.seen('initialize')).toHaveLength(2);
});

describe('format 1', () => {
  const PINNED = JSON.parse(readFileSync(new URL('state-v1.json', import.meta.url), 'utf8'));
  const target = (sent) => ({
    url: 'https://mcp.example/mcp',
    async fetch(_url, { body, headers }) {
      const { id, method } = JSON.parse(body ?? '{}');
      sent.push([method, headers['mcp-session-id']]);
      const result = method === 'tools/call' ? said('ok') : { protocolVersion: HANDSHAKE, tools: [] };
      return Response.json({ jsonrpc: '2.0', id, result });
    },
  });
  const firstSent = async (state) => {
    const sent = [];
    await call(connect(target(sent), { state }), 'charge');
    return sent[0];
  };

  test('opens whole, in a client and in a hub', async () => {
    expect(await firstSent(PINNED.servers.billing)).toEqual(['tools/call', 'a-saved-session']);
    const hub = hubOf({ billing: target([]) }, { state: PINNED, lazy: true });
    expect((await get(hub.listTools())).tools).toMatchObject([
      { name: 'billing__charge', description: 'Charges a card' },
    ]);
    expect(hub.saveState()).toEqual(PINNED);
  });

  describe.each(Object.keys(SOURCES))("of a user's session, on a %s", (kind) => {
    const { open, prefix } = SOURCES[kind];
    const { servers } = JSON.parse(readFileSync(new URL('state-v1-of-a-user.json', import.meta.url), 'utf8'));
    const state = kind === 'hub' ? { version: 1, servers: { far: servers.billing } } : servers.billing;

    test.each([
      ['that user', 'ann'],
      ['another user', 'bob'],
      ['nobody', undefined],
    ])('opens, and lends the session to no caller: %s', async (_, context) => {
      const sent = [];
      async function fetch(_url, { body, headers }) {
        const { id, method } = JSON.parse(body ?? '{}');
        sent.push([method, headers['mcp-session-id']]);
        const result = { protocolVersion: HANDSHAKE, tools: [tool('charge')], ...said('ok') };
        return Response.json({ jsonrpc: '2.0', id, result }, { headers: { 'mcp-session-id': 'a-new-session' } });
      }
      const headers = ({ context }) => ({ authorization: context && `Bearer token-of-${context}` });
      const source = open({ url: 'https://mcp.example/mcp', headers, fetch }, { state });
      const diagnostics = collect(source.diagnostics$);
      await call(source, `${prefix}charge`, {}, { context });
      expect(servers.billing).toMatchObject({ needsCaller: true, sessionId: 'session-of-ann' });
      expect([sent[0], diagnostics.filter(({ kind }) => kind === 'negotiation')]).toEqual([
        ['initialize', undefined],
        [],
      ]);
      expect(JSON.stringify([sent, source.saveState()])).not.toContain('session-of-ann');
    });
  });

  test('may come back with its keys in another order', async () => {
    const reversed = JSON.parse(JSON.stringify(PINNED.servers.billing), (_, value) =>
      value?.constructor === Object ? Object.fromEntries(Object.entries(value).reverse()) : value,
    );
    expect((await firstSent(reversed))[0]).toBe('tools/call');
  });

  test('is not used with any field changed or missing, nor is anything else', () => {
    const good = PINNED.servers.billing;
    const changed = fc
      .tuple(fc.constantFrom(...Object.keys(good)), fc.option(fc.jsonValue(), { nil: undefined }))
      .filter(([key, value]) => JSON.stringify(good[key]) !== JSON.stringify(value))
      .map(([key, value]) => ({ ...good, [key]: value }));
    const property = fc.asyncProperty(
      fc.oneof(changed, fc.anything(), fc.constant(JSON.stringify(good))),
      async (state) => {
        expect((await firstSent(state))[0]).not.toBe('tools/call');
      },
    );
    return fc.assert(property, { seed: 13, numRuns: 80 });
  });
});
