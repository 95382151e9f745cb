// Which calls are one user's, what a user costs, and how long their connection lasts.
import { jest } from '@jest/globals';
import { finalize } from 'rxjs';
import {
  as,
  currentUser,
  fetchWithToken,
  headers,
  listing,
  LOCAL,
  needsToken,
  never,
  pass,
  service,
  SESSIONLESS,
} from '../guarantees/service.js';
import { CLIENT_AND_HUB, SUBJECTS } from '../guarantees/subjects.js';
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
  startEvents,
  STATELESS,
  textOf,
  until,
} from '../support/harness.js';

const MINUTE = 60_000;
const WHERE = { ...listing('where'), 'tools/call': (_params, { user, session }) => said(`${user} in ${session}`) };
const byContext = ({ context }) => context;
const bearing = (token) => ({ authorization: token && `Bearer token-of-${token}` });
const sessionIn = (text) => text.split(' in ')[1];
/** Names each session by its place among them, such as `aab` for two calls in one and a third in another. */
function patternOf(texts) {
  const sessions = [...new Set(texts.map(sessionIn))];
  return texts.map((text) => 'abcdef'[sessions.indexOf(sessionIn(text))]).join('');
}
async function inTurn(items, work) {
  const results = [];
  for (const item of items) results.push(await work(item));
  return results;
}

describe.each(SUBJECTS)('on %s', (_, open) => {
  describe('the option user', () => {
    test('keeps a user in one session although each request has a new token', async () => {
      let issued = 0;
      const headers = ({ context }) => bearing(context && `${context}-${++issued}`);
      const subject = open({ url: (await service(HANDSHAKE, WHERE, needsToken)).url, headers }, { user: byContext });
      const texts = await inTurn(['ann', 'ben', 'ann', 'ben'], (context) => subject.call('where', {}, { context }));
      expect(patternOf(texts)).toBe('abab');
      expect(texts.map((text) => text.split('-')[0])).toEqual(['ann', 'ben', 'ann', 'ben']);
      expect(new Set(texts).size).toBe(4);
    });

    test.each([
      ['parts users who share a token', byContext, 'aba'],
      ['joins users whom it gives one name', () => 'one', 'aaa'],
      ['leaves it to the credentials where it gives no name', () => undefined, 'aaa'],
    ])('%s', async (_, user, pattern) => {
      const subject = open({ url: (await service(HANDSHAKE, WHERE)).url, headers: bearing('all') }, { user });
      const texts = await inTurn(['ann', 'ben', 'ann'], (context) => subject.call('where', {}, { context }));
      expect(patternOf(texts)).toBe(pattern);
    });

    const cause = new Error('no such user');
    test.each([
      ['gives a number', () => 7, {}],
      ['gives an object', () => ({ id: 'ann' }), {}],
      ['gives null', () => null, {}],
      ['is async', async () => 'ann', {}],
      [
        'throws',
        () => {
          throw cause;
        },
        { cause },
      ],
    ])('fails the call unsent if it %s, and no other call', async (_, faulty, more) => {
      const server = await service(HANDSHAKE, WHERE);
      const user = ({ context }) => (context === 'ben' ? context : faulty());
      const subject = open({ url: server.url }, { user });
      const error = await failure(subject.call('where', {}, { context: 'ann' }));
      expect(error).toMatchObject({ kind: 'config', reason: 'bad-option', delivery: 'not-sent', ...more });
      expect(error.message).toContain('user function');
      await subject.call('where', {}, { context: 'ben' });
      expect(server.seen('tools/call')).toHaveLength(1);
    });

    test('starts no further process of a local server', async () => {
      const subject = open(LOCAL, { user: byContext });
      const pids = await Promise.all(['ann', 'ben', undefined].map((context) => subject.call('pid', {}, { context })));
      expect(new Set(pids).size).toBe(1);
    });
  });

  describe('a rotated token', () => {
    async function start(tokenFor) {
      const rotation = { count: 0 };
      const headers = (request) => bearing(tokenFor(request) && `${tokenFor(request)}-${rotation.count}`);
      const subject = open({ url: (await service(HANDSHAKE, WHERE, needsToken)).url, headers });
      const rotating = (work) => (item) => {
        rotation.count++;
        return work(item);
      };
      return { subject, rotating };
    }

    test('keeps the session of a client that has one user', async () => {
      const { subject, rotating } = await start(() => 'me');
      const texts = await inTurn(
        [1, 2, 3, 4],
        rotating(() => subject.call('where')),
      );
      expect(texts).toEqual([1, 2, 3, 4].map((n) => `me-${n} in session-1`));
    });

    test.each([
      ['a name', 'ann', 'ben'],
      ['an object', { name: 'ann' }, { name: 'ben' }],
    ])('keeps the session of each user whose context is %s', async (_, ann, ben) => {
      const { subject, rotating } = await start(({ context }) => context?.name ?? context);
      const texts = await inTurn(
        [ann, ben, ann, ben, ann],
        rotating((context) => subject.call('where', {}, { context })),
      );
      expect(patternOf(texts)).toBe('ababa');
      expect(texts.map((text) => text.split(' ')[0])).toEqual(['ann-1', 'ben-2', 'ann-3', 'ben-4', 'ann-5']);
    });

    test("gets a new session, and never another user's, where nothing says whose it is", async () => {
      const { subject, rotating } = await start(() => currentUser.getStore());
      const texts = await inTurn(
        ['ann', 'ben', 'ann'],
        rotating((user) => as(user, () => subject.call('where'))),
      );
      expect(patternOf(texts)).toBe('abc');
    });
  });

  describe('a custom fetch without the option user', () => {
    async function run(gate?) {
      const server = await service(HANDSHAKE, WHERE, gate);
      const subject = open({ url: server.url, fetch: fetchWithToken });
      const diagnostics = collect(subject.source.diagnostics$);
      const texts = await inTurn(['ann', 'ben', 'ann'], (user) => as(user, () => subject.call('where')));
      expect(texts.map((text) => text.split(' ')[0])).toEqual(['ann', 'ben', 'ann']);
      return { server, subject, texts, advice: diagnostics.filter(({ message }) => message.includes('option `user`')) };
    }

    test("has one session, opened in nobody's name, where the server allows that", async () => {
      const { server, texts, advice } = await run();
      expect([patternOf(texts), server.seen('initialize').map(({ user }) => user), advice]).toEqual([
        'aaa',
        [undefined],
        [],
      ]);
    });

    test('has a session for each call otherwise, deletes each as its user, and says once what to do', async () => {
      const { server, subject, texts, advice } = await run(needsToken);
      expect([patternOf(texts), advice]).toMatchObject(['abc', [{ kind: 'negotiation' }]]);
      await get(subject.source.closeGracefully());
      const sendersOf = (method) =>
        server
          .log()
          .filter((each) => each.endsWith(method) && !each.startsWith('nobody'))
          .map((each) => each.split(' ')[0])
          .sort();
      expect(sendersOf('DELETE')).toEqual(sendersOf('initialize'));
    });
  });
});

describe.each(CLIENT_AND_HUB)('on %s', (_, open) => {
  test.each([
    ['each token is a user', undefined, 'abc'],
    ['the option user says whose they are', byContext, 'aba'],
  ])("with tokens in a call's own headers, %s", async (_, user, pattern) => {
    const subject = open({ url: (await service(HANDSHAKE, WHERE)).url }, { user });
    const tokens = ['ann-1', 'ben-1', 'ann-2'];
    const texts = await inTurn(tokens, (token) =>
      subject.call('where', {}, { context: token.slice(0, 3), headers: bearing(token) }),
    );
    expect([patternOf(texts), texts.map((text) => text.split(' ')[0])]).toEqual([pattern, tokens]);
  });

  describe.each([STATELESS, SESSIONLESS])('with a server that is %s', (era) => {
    const greeting = (_params, { user }) => ({
      supportedVersions: [STATELESS],
      protocolVersion: HANDSHAKE,
      capabilities: { tools: {} },
      instructions: `Hello, ${user}`,
    });

    test('a new user costs no round trip, and initialize still gives what the server says to that user', async () => {
      const server = await service(era, { ...WHERE, [era === STATELESS ? 'server/discover' : 'initialize']: greeting });
      const subject = open({ url: server.url, headers }, { protocolVersion: era === STATELESS ? era : HANDSHAKE });
      await as('ann', () => subject.call('where'));
      await until(() => server.seen('tools/list').length > 0);
      await as('ann', () => subject.names());
      await as('ben', () => subject.call('where'));
      expect(server.log().filter((each) => each.startsWith('ben'))).toEqual(['ben tools/call']);
      const greetingOf = async (user) => (await as(user, () => get(subject.client.initialize()))).instructions;
      expect(await inTurn(['ben', 'cyd', 'ann', 'ben'], greetingOf)).toEqual(
        ['ben', 'cyd', 'ann', 'ben'].map((user) => `Hello, ${user}`),
      );
    });
  });

  test('a user has a notification stream only while something of theirs listens', async () => {
    const streams = new Set();
    const onGet = (response) => streams.add(startEvents(response).on('close', () => streams.delete(response)));
    const server = await service(HANDSHAKE, WHERE, needsToken, onGet);
    const { source, call } = open({ url: server.url, headers });
    for (const user of ['ann', 'ben']) await as(user, () => call('where'));
    const lists = as('ben', () => collect(source.tools$));
    await until(() => lists.length > 0 && streams.size > 0);
    lists.stop();
    await until(() => streams.size === 0);
    expect(server.log().filter((each) => each.endsWith('GET'))).toEqual(['ben GET']);
  });

  describe('in virtual time', () => {
    beforeEach(() => void jest.useFakeTimers());

    /** `connected()` gives the users whose connections are open. */
    async function start(protocolVersion = HANDSHAKE) {
      const server = fake({ protocolVersion, tools: { t: () => 'ok', hang: never }, resources: { 'x:a': 'A' } });
      const connections = new Set();
      function connect(context) {
        const connection = { user: currentUser.getStore() };
        connections.add(connection);
        return server.connect(context).pipe(finalize(() => connections.delete(connection)));
      }
      const subject = open({ connect }, { protocolVersion, user: () => currentUser.getStore() });
      await subject.names();
      return {
        server,
        subject,
        callAs: (user, name = 't') => as(user, () => subject.call(name, {}, { timeout: Infinity })),
        watchAs: (user) =>
          as(user, () => collect(subject.source.watchResource('x:a', ...(subject.prefix ? ['far'] : [])))),
        connected: () => [...connections].flatMap(({ user }) => user ?? []),
      };
    }

    test.each(ERAS)('in %s, a user has a heartbeat only while something of theirs listens', async (era) => {
      const { server, callAs, watchAs } = await start(era);
      const ping = era === STATELESS ? 'server/discover' : 'ping';
      async function pingsIn5Minutes() {
        await pass(MINUTE);
        const before = server.received(ping).length;
        await pass(5 * MINUTE);
        return server.received(ping).length - before;
      }
      const ofNobody = await pingsIn5Minutes();
      for (const user of ['ann', 'ben']) await callAs(user);
      expect(await pingsIn5Minutes()).toBe(ofNobody);
      const watch = watchAs('ann');
      expect(await pingsIn5Minutes()).toBe(ofNobody + 10);
      watch.stop();
      expect(await pingsIn5Minutes()).toBe(ofNobody);
    });

    test('a connection is closed 30 minutes after its last use, unless a call or a stream still uses it', async () => {
      const { subject, callAs, watchAs, connected } = await start();
      await inTurn(['ann', 'ben'], callAs);
      void failure(callAs('busy', 'hang'));
      await pass();
      watchAs('watching');
      await pass(10 * MINUTE);
      await callAs('ben');
      await pass(20 * MINUTE - 1);
      expect(connected()).toEqual(['ann', 'ben', 'busy', 'watching']);
      await pass(1);
      expect(connected()).toEqual(['ben', 'busy', 'watching']);
      await pass(10 * MINUTE);
      expect(connected()).toEqual(['busy', 'watching']);
      expect(await callAs('ann')).toBe('ok');
      await get(subject.source.closeGracefully());
      expect([connected(), jest.getTimerCount()]).toEqual([[], 0]);
    });

    test('a connection that is lost while its user is idle is not opened again until it is needed', async () => {
      const { server, callAs, connected } = await start();
      await callAs('ann');
      await server.restart();
      await pass(MINUTE);
      expect(connected()).toEqual([]);
      expect([await callAs('ann'), connected()]).toEqual(['ok', ['ann']]);
    });

    test('beyond 1,000 users, those who have been idle longest are closed, and no call fails for that', async () => {
      const { callAs, connected } = await start();
      const users = Array.from({ length: 999 }, (_, n) => `user-${n}`);
      void failure(callAs('busy', 'hang'));
      await inTurn([...users, users[0], 'late', 'later'], callAs);
      await pass();
      expect(connected()).toEqual(['busy', users[0], ...users.slice(3), 'late', 'later']);

      const oldAndNew = users.slice(3, 23).flatMap((user) => [`after-${user}`, user]);
      expect(await Promise.all(oldAndNew.map((user) => callAs(user)))).toEqual(oldAndNew.map(() => 'ok'));
      await pass();
      expect(connected()).toHaveLength(1000);
    });
  });
});

test('a capability that the first user lacks is not refused to one who goes on without a handshake', async () => {
  const server = await service(SESSIONLESS, {
    initialize: (_params, { user }) => ({
      protocolVersion: HANDSHAKE,
      capabilities: user === 'ben' ? { tools: {} } : { prompts: {} },
    }),
    ...WHERE,
  });
  const client = connect({ url: server.url, headers }, { protocolVersion: HANDSHAKE });
  expect(await as('ann', () => failure(call(client, 'where')))).toMatchObject({ kind: 'unsupported' });
  expect(textOf(await as('ben', () => call(client, 'where')))).toMatch(/^ben/);
});
