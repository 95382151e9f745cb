// The option `context` says whose call it is, to all that acts on that call's behalf and to nothing else.
import { bearer } from 'rx-mcp/auth';
import { McpHub } from 'rx-mcp/hub';
import { call, cleanUp, collect, connect, ERAS, fake, get, HANDSHAKE, said, STATELESS } from '../support/harness.js';
import { textOf, until } from '../support/harness.js';
import { form, service, tool } from './service.js';

const USERS = ['ann', 'bob', 'cy'];
const tokenOf = (context) => context && `token-of-${context.user}`;
const headers = ({ context }) => ({ authorization: context && `Bearer ${tokenOf(context)}` });
const answer = (name) => ({ action: 'accept', content: { name } });

function hubOf(server, options?) {
  const hub = new McpHub({ mcpServers: { crm: server } }, options);
  cleanUp(() => get(hub.closeGracefully()));
  return hub;
}

const SOURCES = {
  client: ({ auth, ...server }, options?) => ({ source: connect(server, { ...options, auth }), prefix: '' }),
  hub: (server, options?) => ({ source: hubOf(server, options), prefix: 'crm__' }),
};

const CRM = {
  'tools/list': () => ({ tools: [tool('whoami'), tool('ask')] }),
  'tools/call': async ({ name }, { user, ask }) =>
    said(name === 'ask' ? (await ask(form('Name?'))).content.name : user),
};

describe.each(ERAS.flatMap((era) => Object.keys(SOURCES).map((kind) => [kind, era])))('on a %s in %s', (kind, era) => {
  const open = SOURCES[kind];
  const each = (source, name) =>
    Promise.all(USERS.map(async (user) => textOf(await call(source, name, {}, { context: { user } }))));

  test.each([
    ['headers', { headers }],
    ['bearer', { auth: bearer(({ context }) => tokenOf(context)) }],
  ])('%s gets it through the queue and a retry, and it is never sent', async (_, credentials) => {
    const refused = new Set();
    const server = await service(era, CRM, ({ method, user, response }) => {
      if (method !== 'tools/call' || refused.has(user)) return false;
      refused.add(user);
      return response.writeHead(429).end();
    });
    const { source, prefix } = open({ url: server.url, ...credentials }, { retry: { initialDelay: 1 } });
    expect(await each(source, `${prefix}whoami`)).toEqual(USERS);
    expect(JSON.stringify(server.seen('tools/call').map(({ message }) => message))).not.toMatch(/ann|bob|cy/);
  });

  test('a server that takes nobody without a token is reached with those of the callers', async () => {
    const server = await service(era, CRM, ({ user, response }) => !user && response.writeHead(401).end());
    const { source, prefix } = open({ url: server.url, headers });
    expect(await each(source, `${prefix}whoami`)).toEqual(USERS);
    expect((await get(source.listTools({ context: { user: 'ann' } }))).tools).toHaveLength(2);
  });

  test("a call's own handler goes first, and the client's is told whose call asks", async () => {
    const server = await service(era, CRM);
    const told = [];
    const elicitation = (_, about) => {
      told.push(about);
      return answer(about.context.user);
    };
    const { source, prefix } = open({ url: server.url }, { elicitation });
    const context = { user: 'ann' };
    const options = [{ context }, { elicitation: () => answer('bob') }];
    const results = await Promise.all(options.map((own) => call(source, `${prefix}ask`, { n: 1 }, own)));
    expect(results.map(textOf)).toEqual(['ann', 'bob']);
    expect(told).toEqual([
      {
        signal: expect.any(AbortSignal),
        context,
        server: kind === 'hub' ? 'crm' : server.url,
        request: { method: 'tools/call', params: { name: 'ask', arguments: { n: 1 } } },
      },
    ]);
    expect(told[0].context).toBe(context);
  });

  test('interceptors get it, and one may name another', async () => {
    const server = await service(era, CRM);
    const seen = [];
    const interceptors = [
      (request, next) => next({ ...request, options: {} }),
      (request, next) => {
        if (request.method !== 'tools/call') return next(request);
        seen.push(request.options.context.user);
        return next({ ...request, options: { context: { user: `${request.options.context.user}-as-admin` } } });
      },
    ];
    const { source, prefix } = open({ url: server.url, headers }, { interceptors });
    expect(await each(source, `${prefix}whoami`)).toEqual(USERS.map((user) => `${user}-as-admin`));
    expect(seen.sort()).toEqual(USERS);
  });
});

test("the hub's approve gets it", async () => {
  const asked = [];
  const hub = hubOf(fake({ tools: { pay: () => 1 } }), { approve: (_, about) => asked.push(about) > 0 });
  await call(hub, 'crm__pay', { sum: 5 }, { context: 'ann' });
  expect(asked).toMatchObject([
    {
      context: 'ann',
      server: 'crm',
      request: { method: 'tools/call', params: { name: 'pay', arguments: { sum: 5 } } },
    },
  ]);
});

test('in the stateless era a call declares its own handlers, for itself alone', async () => {
  const server = await service(STATELESS, CRM);
  const client = connect({ url: server.url });
  await call(client, 'whoami', {}, { sampling: () => ({}), urlElicitation: () => ({}) });
  await call(client, 'whoami');
  const declared = server
    .seen('tools/call')
    .map(({ params }) => params._meta['io.modelcontextprotocol/clientCapabilities']);
  expect(declared.map(({ sampling, elicitation }) => [sampling, elicitation])).toEqual([
    [{}, { url: {} }],
    [undefined, undefined],
  ]);
});

test('after a handshake, a handler that the server was not offered is reported', async () => {
  const client = connect({ url: (await service(HANDSHAKE, CRM)).url }, { capabilities: { sampling: {} } });
  const diagnostics = collect(client.diagnostics$);
  await call(client, 'whoami', {}, { sampling: () => ({}), elicitation: () => ({}) });
  expect(diagnostics.map(({ message }) => message).filter((each) => each.includes('handler'))).toEqual([
    expect.stringContaining('capabilities: { elicitation: {} }'),
  ]);
});

test('a cancellation goes out in the name of its caller', async () => {
  const server = await service(HANDSHAKE, { 'tools/call': () => undefined });
  const running = collect(
    connect({ url: server.url, headers }).callTool({ name: 'slow' }, { context: { user: 'ann' } }),
  );
  await until(() => server.seen('tools/call').length);
  running.stop();
  await until(() => server.seen('notifications/cancelled').length);
  expect(server.seen('notifications/cancelled')[0].user).toBe('ann');
});

test.each(Object.keys(SOURCES))('a %s reads a watched resource in the name of each watcher', async (kind) => {
  const server = fake({ resources: { 'note://a': 'text' } });
  const { source } = SOURCES[kind]({ url: await server.listen(), headers });
  const place = kind === 'hub' ? ['note://a', 'crm'] : ['note://a'];
  await Promise.all(USERS.map((user) => get(source.watchResource(...place, { context: { user } }))));
  const readers = server.received('resources/read').map((each) => each.headers.authorization);
  expect(readers.sort()).toEqual(USERS.map((user) => `Bearer token-of-${user}`));
});
