// One client, many users: nothing of one user's reaches another, and no user's trouble is another's.
import { mergeMap, of, ReplaySubject, take } from 'rxjs';
import { bearer } from 'rx-mcp/auth';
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
import {
  as,
  currentUser,
  fetchWithToken,
  form,
  headers,
  listing,
  LOCAL,
  needsToken,
  never,
  QUICK,
  service,
  tool,
} from './service.js';
import { CLIENT_AND_HUB, inEachEra, SUBJECTS } from './subjects.js';

const USERS = ['ann', 'ben', 'cyd'];
const WHO = { ...listing('who'), 'tools/call': (_params, { user }) => said(String(user)) };
const OWN_TOOLS = { ...WHO, 'tools/list': (_params, { user = 'nobody' }) => ({ tools: [tool('who'), tool(user)] }) };
const forEach = (work) => Promise.all(USERS.map((user) => as(user, () => work(user))));
const tokenOf = (context) => context && `token-of-${context}`;
const byContext = ({ context }) => ({ authorization: context && `Bearer ${tokenOf(context)}` });
const answer = (by) => ({ action: 'accept', content: { by } });

/** The ways in which a call gets its user's token. `given` makes the call's options. */
const WAYS = [
  ['a headers function', { entry: { headers } }],
  [
    'a bearer function and context',
    { options: { auth: bearer(({ context }) => tokenOf(context)) }, given: (context) => ({ context }) },
  ],
  ['a custom fetch and user', { entry: { fetch: fetchWithToken }, options: { user: () => currentUser.getStore() } }],
  ['a custom fetch alone', { entry: { fetch: fetchWithToken }, isHidden: true }],
];

describe.each(inEachEra(SUBJECTS))('on %s in %s', (_, era, open) => {
  describe.each(WAYS)('with %s', (_, { entry, options, given = () => undefined, isHidden }) => {
    async function start(methods, gate?) {
      const server = await service(era, methods, gate);
      const subject = open({ url: server.url, ...entry }, { ...QUICK, ...options });
      return {
        server,
        callAs: (user, name, input = {}) => as(user, () => subject.call(name, input, given(user))),
        namesOf: (user) => as(user, () => subject.names(given(user))),
      };
    }

    test('each call has its own token: at first, on a retry and after a lost session', async () => {
      const seen = new Set();
      const isFirstTry = ({ method, user, response }) =>
        method === 'tools/call' && !seen.has(user) && seen.add(user) && response.writeHead(429).end();
      const { server, callAs } = await start(WHO, isFirstTry);
      expect(await forEach((user) => callAs(user, 'who'))).toEqual(USERS);
      server.forgetSessions();
      expect(await forEach((user) => callAs(user, 'who'))).toEqual(USERS);
      expect(JSON.stringify(server.seen('tools/call').map(({ message }) => message))).not.toMatch(/ann|ben|cyd/);
    });

    test('a server that takes nothing without a token lists for each user, and a bad token fails its owner alone', async () => {
      const refuse = ({ user, response }) => (!user || user === 'ann') && response.writeHead(401).end();
      const { callAs, namesOf } = await start(OWN_TOOLS, refuse);
      const outcomes = () => forEach((user) => callAs(user, 'who').catch(({ kind }) => kind));
      for (let rounds = 0; rounds < 2; rounds++) expect(await outcomes()).toEqual(['auth', 'ben', 'cyd']);
      expect(await Promise.all(['ben', 'cyd'].map(namesOf))).toEqual([
        ['who', 'ben'],
        ['who', 'cyd'],
      ]);
    });

    test('a tool that is read-only for one user is not repeated for another', async () => {
      const { server, callAs, namesOf } = await start({
        'tools/list': (_params, { user = 'ann' }) => ({
          tools: [tool('sync', { annotations: { readOnlyHint: user === 'ann' } })],
        }),
        'tools/call': (_params, { response }) => void response.writeHead(502).end(),
      });
      await namesOf('ann');
      await forEach((user) => failure(callAs(user, 'sync')));
      expect(USERS.map((name) => server.seen('tools/call').filter(({ user }) => user === name).length)).toEqual([
        4, 1, 1,
      ]);
    });

    test("one user's output schema does not fail another's result", async () => {
      const { callAs, namesOf } = await start({
        'tools/list': (_params, { user = 'ann' }) => ({
          tools: [tool('row', { outputSchema: { type: 'object', required: [user] } })],
        }),
        'tools/call': ({ arguments: row }) => ({ ...said(JSON.stringify(row)), structuredContent: row }),
      });
      await namesOf('ann');
      expect(await forEach((user) => callAs(user, 'row', { [user]: 1 }))).toEqual(USERS.map((user) => `{"${user}":1}`));
      // An adapter hands the model such a result, with a note.
      const misfit = await callAs('ben', 'row').catch(({ reason }) => reason);
      expect(misfit).toMatch(/^bad-output$|does not fit/);
    });

    if (era === HANDSHAKE)
      test.each([
        ['takes nothing without a token', needsToken],
        // There the client cannot know that its callers differ.
        ...(isHidden ? [] : [['takes anyone', undefined]]),
      ])("a server that %s shows no user another's cart", async (_, gate) => {
        const carts = {};
        function add({ arguments: { item } }, { session }) {
          carts[session] = (carts[session] ?? '') + item;
          return said(carts[session]);
        }
        const { callAs } = await start({ ...listing('add'), 'tools/call': add }, gate);
        const addOwn = (user) => callAs(user, 'add', { item: user });
        expect(await forEach(addOwn)).toEqual(USERS);
        expect(await forEach(addOwn)).toEqual(USERS.map((user) => (isHidden ? user : user + user)));
      });
  });

  test.each([
    ['is over their rate limit', (response) => response.writeHead(429, { 'retry-after': '3600' }).end(), 'transport'],
    ['has an expired token', (response) => response.writeHead(401).end(), 'auth'],
  ])('a first user who %s fails alone', async (_, refuse, kind) => {
    const gate = (exchange) => (exchange.user === 'ann' ? refuse(exchange.response) : needsToken(exchange));
    const subject = open({ url: (await service(era, WHO, gate)).url, headers }, { initializationTimeout: 5000 });
    const outcomes = () => forEach(() => subject.call('who').catch((error) => error.kind));
    for (let rounds = 0; rounds < 2; rounds++) expect(await outcomes()).toEqual([kind, 'ben', 'cyd']);
  });

  test("a first user's slow token lookup holds up no other", async () => {
    const lookUp = () => (currentUser.getStore() === 'ann' ? never() : headers());
    const subject = open(
      { url: (await service(era, WHO, needsToken)).url, headers: lookUp },
      { requestTimeout: Infinity },
    );
    const stuck = as('ann', () => failure(subject.call('who')));
    expect(await as('ben', () => subject.call('who'))).toBe('ben');
    subject.source.close();
    expect(await stuck).toMatchObject({ kind: 'closed', delivery: 'not-sent' });
  });

  test("one that is made inside a user's request does nothing in that user's name", async () => {
    const server = await service(era, OWN_TOOLS);
    const subject = as('ann', () => open({ url: server.url, headers }));
    expect(await subject.names()).toEqual(['who', 'nobody']);
    expect(await as('ben', () => subject.names())).not.toContain('ann');
    expect(await as('ben', () => subject.call('who'))).toBe('ben');
    expect(server.log().filter((each) => each.startsWith('ann'))).toEqual([]);
  });

  test("a live list is its user's own", async () => {
    const subject = open({ url: (await service(era, OWN_TOOLS, needsToken)).url, headers });
    const lists = USERS.map((user) => as(user, () => subject.follow()));
    const names = () => Promise.all(lists.map((namesNow) => namesNow()));
    await until(async () => (await names()).every(({ length }) => length > 0));
    expect(await names()).toEqual(USERS.map((user) => ['who', user]));
  });

  test("a user's list that fails is an error or a diagnostic, and another's is whole", async () => {
    const gate = (exchange) =>
      exchange.user === 'ann' && exchange.method === 'tools/list'
        ? exchange.response.writeHead(503).end()
        : needsToken(exchange);
    const subject = open({ url: (await service(era, OWN_TOOLS, gate)).url, headers }, QUICK);
    const diagnostics = collect(subject.source.diagnostics$);
    const sign = await as('ann', () => subject.names()).then(
      () => diagnostics.findLast(({ kind }) => kind === 'background'),
      (error) => error,
    );
    expect(sign.message).toContain('503');
    expect(await as('ben', () => subject.names())).toEqual(['who', 'ben']);
  });

  test("the names that one user's model makes up hide no tool of another's", async () => {
    const subject = open({ url: (await service(era, OWN_TOOLS)).url, headers });
    for (let n = 0; n < 20; n++) await as('ann', () => subject.call(`made_up_${n}`).catch(() => undefined));
    expect(await as('ben', () => subject.call('ben'))).toBe('ben');
  });

  test('a handler runs as the user whose call asks, and the answer has their token', async () => {
    const server = await service(era, {
      ...listing('who'),
      'tools/call': async (_params, { ask, user }) => said((await ask(form(user))).content.by),
    });
    const elicitation = ({ message }) => answer(`${message} ${currentUser.getStore()}`);
    const subject = open({ url: server.url, headers }, { elicitation });
    expect(await forEach(() => subject.call('who'))).toEqual(USERS.map((user) => `${user} ${user}`));
    for (const { user, message } of server.seen(undefined)) expect(message.result.content.by).toBe(`${user} ${user}`);
  });

  test('an interceptor that holds requests back does not swap their users', async () => {
    const go = new ReplaySubject();
    let held = 0;
    const hold = (request, next) =>
      (request.method === 'tools/call' && ++held ? go : of(0)).pipe(
        take(1),
        mergeMap(() => next(request)),
      );
    const subject = open({ url: (await service(era, WHO)).url, headers }, { interceptors: [hold] });
    const names = forEach(() => subject.call('who'));
    await until(() => held === USERS.length);
    as('the operator', () => go.next(0));
    expect(await names).toEqual(USERS);
  });

  test('interceptors get the context, and one may name another', async () => {
    const seen = [];
    const interceptors = [
      (request, next) => next({ ...request, options: {} }),
      (request, next) => {
        if (request.method !== 'tools/call') return next(request);
        seen.push(request.options.context);
        return next({ ...request, options: { context: `${request.options.context}-as-admin` } });
      },
    ];
    const subject = open({ url: (await service(era, WHO)).url, headers: byContext }, { interceptors });
    const names = await Promise.all(USERS.map((context) => subject.call('who', {}, { context })));
    expect([names, seen.sort()]).toEqual([USERS.map((user) => `${user}-as-admin`), USERS]);
  });
});

describe.each(SUBJECTS)('on %s', (_, open) => {
  test('a cancellation goes out in the name of its caller', async () => {
    const server = await service(HANDSHAKE, { ...listing('slow'), 'tools/call': () => undefined });
    const controller = new AbortController();
    const options = { context: 'ann', signal: controller.signal };
    void failure(open({ url: server.url, headers: byContext }).call('slow', {}, options));
    await until(() => server.seen('tools/call').length);
    controller.abort();
    await until(() => server.seen('notifications/cancelled').length);
    expect(server.seen('notifications/cancelled')[0].user).toBe('ann');
  });
});

describe.each(inEachEra(CLIENT_AND_HUB))('on %s in %s', (_, era, open) => {
  test("a private result is each user's own, also behind a custom fetch", async () => {
    const read = ({ uri }, { user }) => ({ contents: [{ uri, text: user }], ttlMs: 60_000, cacheScope: 'private' });
    const { url } = await service(era, { 'resources/read': read });
    for (const entry of [{ headers }, { fetch: fetchWithToken }]) {
      const { source, prefix } = open({ url, ...entry });
      const request = { uri: 'mail:inbox', ...(prefix && { server: 'far' }) };
      for (const user of USERS)
        expect((await as(user, () => get(source.readResource(request)))).contents[0].text).toBe(user);
    }
  });

  test("a watched resource is read in each watcher's name, also once the first user's token has expired", async () => {
    const server = fake({ protocolVersion: era, resources: { 'note://a': 'old' } });
    const url = await server.listen();
    const expired = new Set();
    const lookUp = (request) =>
      expired.has(request.context) ? Promise.reject(new Error('expired')) : byContext(request);
    const { source, prefix } = open({ url, headers: lookUp }, QUICK);
    const watch = (context) => source.watchResource('note://a', ...(prefix ? ['far'] : []), { context });
    await get(watch('ann'));
    const versions = collect(watch('ben'));
    await until(() => versions.length > 0);
    expired.add('ann');
    await server.restart({ resources: { 'note://a': 'new' } });
    await until(() => versions.at(-1).contents[0].text === 'new');
    const [first, ...later] = server.received('resources/read').map(({ headers }) => headers.authorization);
    expect([first, ...new Set(later)]).toEqual(['Bearer token-of-ann', 'Bearer token-of-ben']);
  });

  test('what a subscriber does next is done as that user', async () => {
    const { source, prefix } = open({ url: (await service(era, WHO)).url, headers });
    const who$ = source.callTool({ name: `${prefix}who` });
    expect((await forEach(() => get(who$.pipe(mergeMap(() => who$))))).map(textOf)).toEqual(USERS);
  });

  test("a call's own handler goes first, and the client's is told whose call asks", async () => {
    const server = await service(era, {
      ...listing('ask'),
      'tools/call': async (_params, { ask }) => said((await ask(form('Name?'))).content.by),
    });
    const told = [];
    const elicitation = (_params, about) => told.push(about) && answer(about.context.user);
    const subject = open({ url: server.url }, { elicitation });
    const context = { user: 'ann' };
    const options = [{ context }, { elicitation: () => answer('ben') }];
    expect(await Promise.all(options.map((own) => subject.call('ask', { n: 1 }, own)))).toEqual(['ann', 'ben']);
    const request = { method: 'tools/call', params: { name: 'ask', arguments: { n: 1 } } };
    expect(told).toEqual([
      { signal: expect.any(AbortSignal), context, server: subject.prefix ? 'far' : server.url, request },
    ]);
    expect(told[0].context).toBe(context);
  });

  test('progress stays with its call, whatever tokens the callers choose', async () => {
    const tokens = ['same', 'same', 2 ** 30 + 8, 5, undefined];
    let arrived = 0;
    async function work({ step }, { progress }) {
      arrived++;
      await until(() => arrived === tokens.length);
      progress(step);
      return 'done';
    }
    const { source, prefix } = open(fake({ protocolVersion: era, tools: { work } }));
    const shown = collect(source.progress$);
    const streams = tokens.map((progressToken, step) =>
      collect(source.callToolStream({ name: `${prefix}work`, arguments: { step } }, { meta: { progressToken } })),
    );
    await until(() => streams.every(({ completed }) => completed));
    const steps = streams.map((events) => events.slice(0, -1).map(({ progress }) => progress));
    expect(steps).toEqual(tokens.map((_token, step) => [step]));
    for (const { progress, progressToken } of shown) expect(progressToken).toBe(tokens[progress] ?? progressToken);
  });
});

describe('on stdio before 2026-07-28, where an elicitation names no call', () => {
  const REFUSED = expect.stringMatching(/^refused: .*which call/);
  const own = { context: 'ben', elicitation: () => answer("ben's own handler") };

  /** Its handler tells whose `context` and async context it has. `hang` leaves a call pending, and returns the way to give it up. */
  function start(open, options?) {
    const elicitation = (_params, { context }) =>
      answer(`${context ?? 'nobody'} as ${currentUser.getStore() ?? 'nobody'}`);
    const subject = open(LOCAL, { elicitation, ...options });
    async function hang(context?) {
      const controller = new AbortController();
      const failed = failure(subject.call('hang', {}, { context, signal: controller.signal }));
      await until(async () => (await subject.call('hanging')) === '1');
      return () => {
        controller.abort();
        return failed;
      };
    }
    return {
      subject,
      hang,
      ask: (user, options = { context: user }) => as(user, () => subject.call('ask', {}, options)),
    };
  }

  describe.each(SUBJECTS)('on %s', (_, open) => {
    test("it is the only pending call's, and with several it is nobody's", async () => {
      const { ask, hang } = start(open);
      expect(await ask('ann')).toBe('ann as ann');
      await hang('ann');
      expect(await ask('ben')).toBe('nobody as nobody');
    });

    test("a call that was given up may be the one that asks, so no other user's gets it", async () => {
      const { ask, hang } = start(open);
      await (
        await hang('ann')
      )();
      expect([await ask('ben'), await ask('ann')]).toEqual(['nobody as nobody', 'ann as ann']);
    });

    test.each([
      ['the option user', { user: () => currentUser.getStore() }],
      ['the async context', {}],
    ])('%s tells whose call was given up', async (_, options) => {
      const { ask, hang } = start(open, options);
      await (
        await as('ann', hang)
      )();
      expect([await ask('ben', {}), await ask('ann', {})]).toEqual(['nobody as nobody', 'nobody as ann']);
    });
  });

  describe.each(CLIENT_AND_HUB)("on %s, a call's own handler", (_, open) => {
    test('gets it if that call alone is pending', async () => {
      expect(await start(open).ask('ben', own)).toBe("ben's own handler");
    });

    test("is not overruled: it is refused while another user's call is pending, or was given up", async () => {
      const { subject, ask, hang } = start(open);
      const diagnostics = collect(subject.source.diagnostics$);
      const giveUp = await hang('ann');
      expect(await ask('ben', own)).toEqual(REFUSED);
      await giveUp();
      expect(await ask('ben', own)).toEqual(REFUSED);
      expect(diagnostics.filter(({ kind }) => kind === 'handler')).toHaveLength(2);
    });
  });
});

describe('on a client', () => {
  test.each(ERAS)("in %s, tools$ is each subscriber's own, also behind a custom fetch", async (era) => {
    const { url } = await service(era, OWN_TOOLS);
    for (const entry of [{ headers }, { fetch: fetchWithToken }]) {
      const client = connect({ url, ...entry });
      expect(await forEach(async () => (await get(client.tools$))[1].name)).toEqual(USERS);
    }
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
    expect(outcomes).toEqual(['unsupported', 'listed', 'unsupported']);
  });

  test('in the stateless era a call declares its own handlers, for itself alone', async () => {
    const server = await service(STATELESS, WHO);
    const client = connect({ url: server.url });
    await call(client, 'who', {}, { sampling: () => ({}), urlElicitation: () => ({}) });
    await call(client, 'who');
    const declared = server
      .seen('tools/call')
      .map(({ params }) => params._meta['io.modelcontextprotocol/clientCapabilities']);
    expect(declared.map(({ sampling, elicitation }) => [sampling, elicitation])).toEqual([
      [{}, { url: {} }],
      [undefined, undefined],
    ]);
  });

  test('after a handshake, a handler that the server was not offered is reported', async () => {
    const client = connect({ url: (await service(HANDSHAKE, WHO)).url }, { capabilities: { sampling: {} } });
    const diagnostics = collect(client.diagnostics$);
    await call(client, 'who', {}, { sampling: () => ({}), elicitation: () => ({}) });
    expect(diagnostics.map(({ message }) => message).filter((each) => each.includes('handler'))).toEqual([
      expect.stringContaining('capabilities: { elicitation: {} }'),
    ]);
  });
});

test.each(ERAS)("in %s, a client's lookup that hangs without a user holds up no user who has a name", async (era) => {
  const lookUp = () => (currentUser.getStore() ? headers() : never());
  const { url } = await service(era, WHO, needsToken);
  const client = connect({ url, headers: lookUp }, { requestTimeout: Infinity, user: () => currentUser.getStore() });
  expect(textOf(await as('ben', () => get(client.callTool({ name: 'who' }))))).toBe('ben');
});
