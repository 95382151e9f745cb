// One client, many users: nothing of one caller's reaches another.
import { mergeMap, of, ReplaySubject, take } from 'rxjs';
import {
  call,
  collect,
  connect,
  ERAS,
  failure,
  fake,
  get,
  HANDSHAKE,
  said,
  STATELESS,
  textOf,
  until,
} from '../support/harness.js';
import { as, currentUser, form, headers, service, tool } from './service.js';

const USERS = ['ann', 'ben', 'cyd', 'dov'];
const QUICK = { retry: { initialDelay: 1 }, reconnect: { initialDelay: 1 } };
const forEach = (work) => Promise.all(USERS.map((user) => as(user, () => work(user))));
const whoAmI = { 'tools/call': (_params, { user }) => said(user) };
const nameOnWire = (client) => call(client, 'who').then(textOf);
const withToken = (url, init) => {
  const { authorization } = headers();
  return fetch(url, { ...init, headers: { ...init.headers, ...(authorization && { authorization }) } });
};
const WAYS = [
  ['a headers function', { headers }],
  ['a custom fetch', { fetch: withToken }],
];

describe.each(ERAS)('in %s', (era) => {
  describe.each(WAYS)('with %s', (_, credentials) => {
    test('each call has its own token, at the first connection and after a lost session', async () => {
      const server = await service(era, whoAmI);
      const client = connect({ url: server.url, ...credentials }, QUICK);
      expect(await forEach(() => nameOnWire(client))).toEqual(USERS);
      server.forgetSessions();
      expect(await forEach(() => nameOnWire(client))).toEqual(USERS);
    });

    test('a server that takes nothing without a token is reached, and a bad token fails its owner alone', async () => {
      const refuse = ({ user, response }) => (!user || user === 'ann') && response.writeHead(401).end();
      const server = await service(era, whoAmI, refuse);
      const client = connect({ url: server.url, ...credentials }, QUICK);
      const outcomes = await forEach(() => nameOnWire(client).catch(({ kind }) => kind));
      expect(outcomes).toEqual(['auth', 'ben', 'cyd', 'dov']);
    });

    test('a tool that is read-only for one user is not repeated for another', async () => {
      const server = await service(era, {
        'tools/list': (_params, { user }) => ({
          tools: [tool('sync', { annotations: { readOnlyHint: user === 'ann' } })],
        }),
        'tools/call': (_params, { response }) => void response.writeHead(502).end(),
      });
      const client = connect({ url: server.url, ...credentials }, QUICK);
      await as('ann', () => get(client.listTools()));
      await forEach(() => failure(call(client, 'sync')));
      const runs = USERS.map((name) => server.seen('tools/call').filter(({ user }) => user === name).length);
      expect(runs).toEqual([4, 1, 1, 1]);
    });

    test("one user's output schema does not fail another's result", async () => {
      const server = await service(era, {
        'tools/list': (_params, { user }) => ({
          tools: [tool('row', { outputSchema: { type: 'object', required: [user] } })],
        }),
        'tools/call': ({ arguments: row }) => ({ content: [], structuredContent: row }),
      });
      const client = connect({ url: server.url, ...credentials });
      await as('ann', () => get(client.listTools()));
      const rows = await forEach((user) => call(client, 'row', { [user]: 1 }));
      expect(rows.map(({ structuredContent }) => Object.keys(structuredContent)[0])).toEqual(USERS);
      expect((await as('ben', () => failure(call(client, 'row', {})))).message).toMatch(/does not fit.*ben/);
    });

    test("a private result and a live list are each user's own", async () => {
      const hints = { ttlMs: 60_000, cacheScope: 'private' };
      const server = await service(era, {
        'resources/read': ({ uri }, { user }) => ({ contents: [{ uri, text: user }], ...hints }),
        'tools/list': (_params, { user }) => ({ tools: [tool(user)], ...hints }),
      });
      const client = connect({ url: server.url, ...credentials });
      for (const user of USERS)
        expect((await as(user, () => get(client.readResource({ uri: 'mail:inbox' })))).contents[0].text).toBe(user);
      expect(await forEach(async () => (await get(client.tools$))[0].name)).toEqual(USERS);
    });
  });

  test('a handler runs as the user whose call asks, and the answer has their token', async () => {
    const server = await service(era, {
      'tools/call': async (_params, { ask, user }) => said((await ask(form(user))).content.seen),
    });
    const elicitation = ({ message }) => ({
      action: 'accept',
      content: { seen: `${message} ${currentUser.getStore()}` },
    });
    const client = connect({ url: server.url, headers }, { elicitation });
    expect(await forEach(() => nameOnWire(client))).toEqual(USERS.map((user) => `${user} ${user}`));
    for (const { user, message } of server.seen(undefined)) expect(message.result.content.seen).toBe(`${user} ${user}`);
  });

  test('what a subscriber does next is done as that user', async () => {
    const server = await service(era, whoAmI);
    const client = connect({ url: server.url, headers });
    const twice$ = client.ping().pipe(mergeMap(() => client.callTool({ name: 'who' })));
    expect((await forEach(() => get(twice$))).map(textOf)).toEqual(USERS);
  });

  test('an interceptor that holds requests back does not swap their users', async () => {
    const server = await service(era, whoAmI);
    const go = new ReplaySubject();
    const hold = (request, next) =>
      (request.method === 'tools/call' ? go : of(0)).pipe(
        take(1),
        mergeMap(() => next(request)),
      );
    const client = connect({ url: server.url, headers }, { interceptors: [hold] });
    const names = forEach(() => nameOnWire(client));
    as('the operator', () => go.next(0));
    expect(await names).toEqual(USERS);
  });

  test('progress stays with its call, whatever tokens the callers choose', async () => {
    let arrived = 0;
    async function work({ step }, { progress }) {
      arrived++;
      await until(() => arrived === 5);
      progress(step);
      return 'done';
    }
    const client = connect(fake({ protocolVersion: era, tools: { work } }));
    const shown = collect(client.progress$);
    const tokens = ['same', 'same', 2 ** 30 + 8, 5, undefined];
    const streams = tokens.map((progressToken, step) =>
      collect(client.callToolStream({ name: 'work', arguments: { step } }, { meta: { progressToken } })),
    );
    await until(() => streams.every(({ completed }) => completed));
    expect(streams.map((events) => events.slice(0, -1).map(({ progress }) => progress))).toEqual([
      [0],
      [1],
      [2],
      [3],
      [4],
    ]);
    for (const { progress, progressToken } of shown) expect(progressToken).toBe(tokens[progress] ?? progressToken);
  });
});

test("on a shared channel, a question that names no call is answered in nobody's name", async () => {
  const ask = async (_input, call) => (await call.ask('elicitation/create', form('Who?'))).content.user;
  const elicitation = () => ({ action: 'accept', content: { user: currentUser.getStore() ?? 'nobody' } });
  const client = connect(fake({ protocolVersion: HANDSHAKE, tools: { who: ask } }), { elicitation });
  expect(await forEach(() => nameOnWire(client))).toEqual(USERS.map(() => 'nobody'));
});

test('a capability that one user lacks is still found for another', async () => {
  const server = await service(STATELESS, {
    'server/discover': (_params, { user }) => ({
      supportedVersions: [STATELESS],
      capabilities: { tools: {}, ...(user === 'ben' && { prompts: {} }) },
      ttlMs: 60_000,
      cacheScope: 'private',
    }),
    'prompts/list': () => ({ prompts: [] }),
  });
  const client = connect({ url: server.url, headers });
  const outcomes = await forEach(() =>
    get(client.listPrompts()).then(
      () => 'listed',
      ({ kind }) => kind,
    ),
  );
  expect(outcomes).toEqual(['unsupported', 'listed', 'unsupported', 'unsupported']);
});
