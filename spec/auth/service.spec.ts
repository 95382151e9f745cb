// Logins as a web service runs them: begun by the application, finished on any replica, for many users.
import { jest } from '@jest/globals';
import { firstValueFrom } from 'rxjs';
import { clientCredentials, memoryStore, oauth, perUser } from 'rx-mcp/auth';
import { McpHub } from 'rx-mcp/hub';
import { cleanUp } from '../support/harness.js';
import {
  call,
  connect,
  failure,
  gate,
  login,
  redirectOf,
  replyTo,
  RESOURCE_METADATA,
  tokenOf,
  until,
  visit,
  world,
} from './world.js';

const redirectUri = 'https://app.example/callback';
const replica = (options) => oauth({ redirectUri, interactive: false, ...options });
const LOGIN_REQUIRED = {
  kind: 'auth',
  data: { error: 'login_required' },
  message: expect.stringMatching(/login.*is needed/),
};

const skipTime = (ms) => {
  const now = Date.now() + ms;
  jest.spyOn(Date, 'now').mockReturnValue(now);
};
afterEach(() => jest.restoreAllMocks());

async function logIn(url, options, loginOptions?) {
  const page = await replica(options).beginLogin(url, loginOptions);
  return replica(options).finishLogin(await redirectOf(page));
}

describe('login()', () => {
  test('logs in now, also where there are tokens, and a call then needs none', async () => {
    const { idp, url } = await world();
    const auth = login({ interactive: false });
    await auth.login(url);
    await auth.login(new URL(url), { scopes: ['files:write'] });
    expect(await call(connect(url, auth), 'files:write')).toBe('files:write');
    expect(idp.logins().map(({ scope }) => scope)).toEqual([undefined, 'files:write']);
  });

  test('is the one that a call waits for meanwhile', async () => {
    const { idp, server, url } = await world();
    const page = gate();
    const auth = oauth({ openUrl: page.open });
    const loggedIn = auth.login(url);
    await page;
    const called = call(connect(url, auth));
    await until(() => server.requests.some(({ params }) => params.method === 'server/discover'));
    await visit(await page);
    expect([await loggedIn, await called, idp.logins().length]).toEqual([undefined, 'echo', 1]);
  });

  test('goes by a challenge that alone names the metadata and the scope, and leaves no session', async () => {
    const { idp, server, url } = await world();
    server.on(RESOURCE_METADATA, () => ({ status: 404 }));
    server.on('/elsewhere', () => ({ body: server.metadata }));
    const headers = {
      'www-authenticate': 'Bearer resource_metadata="/elsewhere", scope="read"',
      'mcp-session-id': 'stray',
    };
    server.on('/mcp', () => ({ status: 401, headers }));
    await login().login(url);
    expect(idp.logins()).toMatchObject([{ scope: 'read', resource: url }]);
    expect(server.at('/mcp').at(-1)).toMatchObject({ method: 'DELETE', headers: { 'mcp-session-id': 'stray' } });
  });

  test.each([
    [
      'behind a redirect',
      ({ path }) => (path === '/mcp' ? { status: 307, headers: { location: '/mcp/' } } : undefined),
    ],
    ['on the GET of HTTP+SSE', ({ method }) => (method === 'POST' ? { status: 405 } : undefined)],
  ])('finds a challenge %s', async (_, answer) => {
    const { idp, server, url } = await world();
    const challenge = { status: 401, headers: { 'www-authenticate': 'Bearer scope="read"' } };
    for (const path of ['/mcp', '/mcp/']) server.on(path, (request) => answer(request) ?? challenge);
    await login().login(url);
    expect(idp.logins()).toMatchObject([{ scope: 'read' }]);
  });

  test("adds its scopes to the server's, and those that a call has lacked only once", async () => {
    const { idp, server, url } = await world();
    server.metadata.scopes_supported = ['read'];
    const auth = login({ interactive: false });
    await auth.login(url, { scopes: ['more'] });
    await failure(call(connect(url, auth), 'be:admin'));
    idp.redirectParams = { error: 'invalid_scope' };
    await failure(auth.login(url));
    idp.redirectParams = {};
    await auth.login(url);
    expect(idp.logins().map(({ scope }) => scope)).toEqual(['read more', 'read more be:admin', 'read more']);
  });

  test('ends with its signal, and stops listening', async () => {
    const { url } = await world();
    const [page, controller] = [gate(), new AbortController()];
    const failed = failure(oauth({ openUrl: page.open }).login(url, { signal: controller.signal }));
    const callback = new URL(await page).searchParams.get('redirect_uri');
    controller.abort();
    expect((await failed).kind).toBe('closed');
    await until(() =>
      visit(callback).then(
        () => false,
        () => true,
      ),
    );
  });
});

test.each([
  [(auth) => auth.login('not a URL'), /login\(\) needs the URL/],
  [(auth, fetch) => auth.beginLogin('https://mcp.example/mcp', { fetch }), /needs the option "redirectUri"/],
  [(auth, fetch) => auth.login('https://mcp.example/mcp', { fetch, scope: 'read' }), /"scope" is not an option/],
  [(auth, fetch) => auth.logout('https://mcp.example/mcp', { fetch, revoke: 'yes' }), /revoke must be/],
  [(auth, fetch) => auth.login('http://mcp.example/mcp', { fetch }), /neither https nor loopback/],
  [async () => oauth({ policy: { privateAddresses: 'no' } }), /policy.privateAddresses must be/],
  [async () => perUser({}), /takes a function/],
])('a mistake is named before anything is sent: %#', async (work, message) => {
  const fetch = jest.fn();
  expect(await failure(work(oauth(), fetch))).toMatchObject({
    kind: 'config',
    message: expect.stringMatching(message),
  });
  expect(fetch).not.toHaveBeenCalled();
});

describe('with interactive: false', () => {
  test('a call fails at once, and works after a login on two other replicas', async () => {
    const { idp, url } = await world();
    const store = memoryStore();
    const client = connect(url, replica({ store }));
    expect(await failure(call(client))).toMatchObject({ ...LOGIN_REQUIRED, delivery: 'not-sent' });
    expect(idp.requests).toEqual([]);
    expect(await logIn(url, { store })).toBe(url);
    expect(await call(client)).toBe('echo');
  });

  test('tokens are still refreshed, also if they were never used, and a dead refresh token needs a login', async () => {
    const { idp, url } = await world();
    const store = memoryStore();
    await logIn(url, { store });
    idp.accessTokens.clear();
    const client = connect(url, replica({ store }));
    expect(await call(client)).toBe('echo');
    idp.accessTokens.clear();
    idp.refreshTokens.clear();
    expect(await failure(call(client))).toMatchObject({ ...LOGIN_REQUIRED, delivery: 'rejected' });
  });

  test('the error names the scopes that are missing, and the next login adds them', async () => {
    const { idp, url } = await world();
    const store = memoryStore();
    await logIn(url, { store }, { scopes: ['files:read'] });
    const client = connect(url, replica({ store }));
    const { data } = await failure(call(client, 'files:write'));
    await logIn(url, { store }, { scopes: data.scopes });
    expect([await call(client, 'files:write'), idp.logins()[1].scope]).toEqual([
      'files:write',
      'files:read files:write',
    ]);
  });

  test.each(['error="insufficient_scope", scope="admin"', 'error="access_denied"'])(
    'a refusal with %s that no login cures is not said to need one',
    async (params) => {
      const { idp, server, url } = await world();
      idp.on('/token', async (request, usual) => ({
        body: { ...(await usual(request)).body, refresh_token: undefined },
      }));
      server.on('/mcp', (request) =>
        request.params.method === 'tools/call'
          ? { status: 403, headers: { 'www-authenticate': `Bearer ${params}` } }
          : undefined,
      );
      const store = memoryStore();
      await logIn(url, { store }, { scopes: ['admin'] });
      const error = await failure(
        call(
          connect(
            url,
            perUser(() => replica({ store })),
          ),
        ),
      );
      expect(error).toMatchObject({ kind: 'auth', status: 403 });
    },
  );

  test('a server that bars only the probe and the calls can still be listed', async () => {
    const { server, url } = await world();
    server.on('/mcp', ({ method, params }) => {
      if (method !== 'POST' || ['server/discover', 'tools/call'].includes(params.method)) return undefined;
      return params.id === undefined ? { status: 202 } : { body: replyTo(params) };
    });
    const client = connect(url, replica());
    expect((await firstValueFrom(client.listTools())).tools).toEqual([]);
    expect(await failure(call(client))).toMatchObject(LOGIN_REQUIRED);
  });
});

describe.each(['the connection', 'the list'])("a hub's server that needs a login for %s", (what) => {
  async function waiting() {
    const { server, url } = await world();
    server.on('/mcp', (request) => {
      const { id, method } = request.params;
      if (method === 'tools/list')
        return (
          tokenOf(request) && { body: { jsonrpc: '2.0', id, result: { tools: [{ name: 'echo', inputSchema: {} }] } } }
        );
      if (what === 'the list' && request.method === 'POST')
        return id === undefined ? { status: 202 } : { body: replyTo(request.params) };
    });
    const store = memoryStore();
    const auth = replica({ store });
    const hub = new McpHub({ mcpServers: { shop: { url, auth } } });
    cleanUp(() => firstValueFrom(hub.closeGracefully()));
    expect(await failure(call(hub, 'shop__echo'))).toMatchObject(LOGIN_REQUIRED);
    expect((await firstValueFrom(hub.listTools())).tools).toEqual([]);
    expect(hub.snapshot().shop).toMatchObject({ state: 'error', lastError: { kind: 'auth' } });
    return { server, url, store, auth, hub };
  }

  test('comes back by itself after a login in this process, or in another', async () => {
    const here = await waiting();
    await here.auth.finishLogin(await redirectOf(await here.auth.beginLogin(here.url)));
    const there = await waiting();
    await logIn(there.url, { store: there.store });
    for (const { hub } of [here, there]) await until(() => hub.snapshot().shop.toolCount === 1);
    expect(there.hub.snapshot().shop.state).toBe('connected');
  });

  test.each([
    ['call', (hub) => call(hub, 'shop__echo'), 'echo'],
    ['list', async (hub) => (await firstValueFrom(hub.listTools())).tools[0].name, 'shop__echo'],
  ])('is there for the first %s after a login elsewhere, and is left alone until then', async (_, use, expected) => {
    const { server, url, store, hub } = await waiting();
    const before = server.requests.length;
    for (let lists = 0; lists < 3; lists++) await firstValueFrom(hub.listTools());
    expect(server.requests).toHaveLength(before);
    await logIn(url, { store });
    expect(await use(hub)).toBe(expected);
  });
});

describe('many users', () => {
  function application() {
    const registrationStore = memoryStore();
    const stores = new Map();
    const optionsOf = (user) => ({
      registrationStore,
      store: stores.get(user) ?? stores.set(user, memoryStore()).get(user),
    });
    return { optionsOf, auth: perUser(({ context }) => context && replica(optionsOf(context))) };
  }

  test('share one registration, however many log in at once, walk away or click twice', async () => {
    const { idp, url } = await world();
    let pages = [];
    idp.on('/authorize', ({ response }) =>
      pages?.includes(idp.origin + response.req.url) ? undefined : { body: 'a form' },
    );
    const { optionsOf } = application();
    const users = Array.from({ length: 12 }, (_, at) => `user-${at}`);
    pages = await Promise.all([...users, users[0]].map((user) => replica(optionsOf(user)).beginLogin(url)));
    await replica(optionsOf(users[5])).finishLogin(await redirectOf(pages[5]));
    await replica(optionsOf(users[7])).beginLogin(url);
    expect(idp.at('/register')).toHaveLength(1);
  });

  test.each([
    [400, 'invalid_grant', ['ann', 'bob'], 1],
    [200, 'invalid_client', ['ann', 'bob'], 1],
    [403, 'invalid_request', ['ann', 'bob'], 1],
    [200, 'invalid_grant', ['ann', 'ann', 'ann'], 2],
  ])(
    'get past a forgotten registration whose page has the status %d, and whose codes get %s',
    async (status, error, users, deadPages) => {
      const { idp, url } = await world();
      idp.on('/authorize', ({ params }) => (idp.clients.has(params.client_id) ? undefined : { status }));
      const { optionsOf } = application();
      await logIn(url, optionsOf('eve'));
      idp.clients.clear();
      idp.on('/token', () => ({ status: 400, body: { error } }));
      const redirects = [];
      for (const user of users) redirects.push(await redirectOf(await replica(optionsOf(user)).beginLogin(url)));
      expect(redirects).toEqual([...Array(deadPages).fill(null), expect.stringContaining(redirectUri)]);
    },
  );

  test("cannot finish each other's logins", async () => {
    const { url } = await world();
    const { optionsOf } = application();
    const callback = await redirectOf(await replica(optionsOf('eve')).beginLogin(url));
    expect((await failure(replica(optionsOf('ann')).finishLogin(callback))).message).toMatch(/No login is waiting/);
  });

  test('call through one client or hub with their own tokens, and one without a login fails alone', async () => {
    const { idp, server, url } = await world();
    const { optionsOf, auth } = application();
    server.on('/mcp', (request) => {
      const { id, method } = request.params;
      const scopes = idp.accessTokens.get(tokenOf(request));
      const result = {
        'tools/call': { content: [{ type: 'text', text: scopes?.[0] }] },
        'tools/list': { tools: [{ name: 'who', inputSchema: {} }] },
      }[method];
      return scopes && result && { body: { jsonrpc: '2.0', id, result } };
    });
    for (const user of ['ann', 'bob']) await logIn(url, optionsOf(user), { scopes: [user] });
    const hub = new McpHub({ mcpServers: { shop: { url, auth } } });
    cleanUp(() => firstValueFrom(hub.closeGracefully()));
    for (const [source, name] of [
      [connect(url, auth), 'who'],
      [hub, 'shop__who'],
    ]) {
      idp.accessTokens.clear();
      const as = (context) => call(source, name, { context });
      expect(await Promise.all([failure(as('eve')), as('ann'), as('bob'), as('ann')])).toMatchObject([
        LOGIN_REQUIRED,
        'ann',
        'bob',
        'ann',
      ]);
    }
    expect(idp.grants().filter((grant) => grant === 'refresh_token')).toHaveLength(4);
  });
});

describe('a policy', () => {
  test.each([
    ['/register', (auth, url) => auth.beginLogin(url)],
    ['/token', async (auth, url) => auth.finishLogin(await redirectOf(await auth.beginLogin(url)))],
  ])('keeps the provider from %s', async (path, work) => {
    const { idp, url } = await world();
    const auth = replica({ policy: { allowUrl: ({ pathname }) => pathname !== path } });
    expect(await failure(work(auth, url))).toMatchObject({
      kind: 'config',
      message: expect.stringContaining('allowUrl'),
    });
    expect(idp.at(path)).toEqual([]);
  });

  test('keeps it from private addresses', async () => {
    const { server, url } = await world();
    expect((await failure(replica({ policy: { privateAddresses: false } }).beginLogin(url))).kind).toBe('config');
    expect(server.requests).toEqual([]);
  });

  test("of the client's alone does not let a login begin that would be finished without it", async () => {
    const { url } = await world();
    const client = connect(url, oauth({ redirectUri, openUrl: visit }), { policy: { allowUrl: () => true } });
    expect((await failure(call(client))).message).toMatch(/Give oauth\(\) the same policy/);
  });
});

describe('logout with revoke', () => {
  async function loggedIn(answer = (_form) => ({}), options = {}) {
    const { idp, url } = await world();
    idp.metadata.revocation_endpoint = `${idp.origin}/revoke`;
    idp.on('/revoke', ({ params }) => answer(params));
    const given = { issuer: idp.origin, store: memoryStore(), ...options };
    await logIn(url, given);
    const isLoggedOut = async () =>
      expect(await failure(call(connect(url, replica(given))))).toMatchObject(LOGIN_REQUIRED);
    return { idp, url, given, auth: replica(given), isLoggedOut };
  }

  test('ends both tokens as their client, on any replica, and only when asked to', async () => {
    const { idp, url, auth, isLoggedOut } = await loggedIn();
    await auth.logout(url, { revoke: true });
    await auth.logout(url, { revoke: true });
    const [client_id] = idp.clients.keys();
    expect(idp.at('/revoke').map(({ params }) => params)).toEqual([
      { client_id, token_type_hint: 'refresh_token', token: [...idp.refreshTokens.keys()][0] },
      { client_id, token_type_hint: 'access_token', token: [...idp.accessTokens.keys()][0] },
    ]);
    await isLoggedOut();

    const plain = await loggedIn();
    await plain.auth.logout(plain.url);
    expect(plain.idp.at('/revoke')).toEqual([]);
  });

  test('sends a secret as the token endpoint took it, and does without revoking the access token', async () => {
    const answer = ({ token_type_hint }) =>
      token_type_hint === 'access_token' ? { status: 400, body: { error: 'unsupported_token_type' } } : {};
    const { idp, url, auth } = await loggedIn(answer, { clientId: 'app', clientSecret: 'a-secret' });
    await auth.logout(url, { revoke: true });
    expect(idp.at('/revoke')[0].headers.authorization).toBe(`Basic ${btoa('app:a-secret')}`);
  });

  test('sends no secret to an issuer that only the stored tokens name', async () => {
    const { idp, url, given } = await loggedIn(undefined, { clientId: 'app', clientSecret: 'a-secret' });
    const { message } = await failure(replica({ ...given, issuer: undefined }).logout(url, { revoke: true }));
    expect([message, idp.at('/revoke')]).toEqual([expect.stringMatching(/not revoked.*need an "issuer"/), []]);
  });

  test.each([
    ['is down', () => {}, { kind: 'auth', transient: true }],
    ['has no endpoint for it', (idp) => delete idp.metadata.revocation_endpoint, { kind: 'unsupported' }],
  ])('forgets them and says so if the provider %s', async (_, change, expected) => {
    const { idp, url, auth, isLoggedOut } = await loggedIn(({ token }) => ({ status: 503, body: { message: token } }));
    change(idp);
    const error = await failure(auth.logout(url, { revoke: true }));
    expect(error).toMatchObject({ ...expected, message: expect.stringContaining('forgotten, but not revoked') });
    expect(error.message).not.toContain('rt-');
    await isLoggedOut();
  });
});

describe('tokens that could not be stored', () => {
  async function stranded() {
    const { idp, url } = await world();
    const inner = memoryStore();
    const line = { isUp: true };
    const store = {
      ...inner,
      set: (key, value) => (line.isUp ? inner.set(key, value) : Promise.reject(new Error('down'))),
    };
    await logIn(url, { store });
    line.isUp = false;
    idp.accessTokens.clear();
    const client = connect(url, replica({ store }));
    expect((await failure(call(client))).message).toContain('store failed: down');
    return { idp, url, inner, line, client, stored: () => inner.get(`tokens oauth - ${url}`) };
  }

  test('are stored once the store is back, so another replica needs no login', async () => {
    const { idp, url, inner, line, stored } = await stranded();
    line.isUp = true;
    await until(() => idp.refreshTokens.has(stored().refreshToken));
    idp.accessTokens.clear();
    expect(await call(connect(url, replica({ store: inner })))).toBe('echo');
  });

  test('do not undo a logout on another replica', async () => {
    const { url, inner, line, client, stored } = await stranded();
    await replica({ store: inner }).logout(url);
    line.isUp = true;
    await until(() =>
      call(client).then(
        () => false,
        () => true,
      ),
    );
    expect(stored()).toBeUndefined();
  });
});

describe('with a provider and a store object for each request', () => {
  async function service() {
    const { idp, server, url } = await world();
    const rows = memoryStore();
    const line = { takesWrites: true };
    const set = (key, value) => (line.takesWrites ? rows.set(key, value) : Promise.reject(new Error('down')));
    const optionsOf = () => ({ store: { ...rows, set } });
    await logIn(url, optionsOf());
    const client = connect(
      url,
      perUser(() => replica(optionsOf())),
    );
    await call(client);
    const refreshes = () => idp.grants().filter((grant) => grant === 'refresh_token').length;
    return { idp, server, line, client, refreshes, stored: () => rows.get(`tokens oauth - ${url}`) };
  }
  const twenty = (work) => Promise.all(Array.from({ length: 20 }, work));

  test('a refresh token goes out once, though the store has no lock', async () => {
    const { idp, client, refreshes } = await service();
    idp.accessTokens.clear();
    expect([await twenty(() => call(client)), refreshes()]).toEqual([Array(20).fill('echo'), 1]);
  });

  test('a refresh token goes out once, though the tokens that it gave could not be stored', async () => {
    const { idp, line, client, refreshes, stored } = await service();
    line.takesWrites = false;
    for (const expiries of [1, 2]) {
      idp.accessTokens.clear();
      expect((await failure(call(client))).message).toContain('down');
      expect([await call(client), refreshes()]).toEqual(['echo', expiries]);
    }
    line.takesWrites = true;
    await until(() => idp.refreshTokens.has(stored().refreshToken));
  });

  test('forbidden calls cost one refresh, together or in turn', async () => {
    const { server, client, refreshes } = await service();
    const forbidden = { status: 403, headers: { 'www-authenticate': 'Bearer error="access_denied"' } };
    server.on('/mcp', ({ params }) => (params.params?.name === 'admin' ? forbidden : undefined));
    skipTime(120_000);
    const errors = await twenty(() => failure(call(client, 'admin')));
    for (let calls = 0; calls < 20; calls++) errors.push(await failure(call(client, 'admin')));
    expect([errors.map(({ status }) => status), refreshes()]).toEqual([Array(40).fill(403), 1]);
  });
});

describe('a provider that is kept', () => {
  async function kept() {
    const { url } = await world();
    const rows = memoryStore();
    const get = jest.fn(rows.get);
    await logIn(url, { store: rows });
    const client = connect(url, replica({ store: { ...rows, get } }));
    await call(client);
    return { url, rows, get, client };
  }

  test('follows a logout on another replica after a second, with one read for many calls', async () => {
    const { url, rows, get, client } = await kept();
    skipTime(1100);
    get.mockClear();
    await Promise.all([call(client), call(client), call(client)]);
    expect(get).toHaveBeenCalledTimes(1);
    await replica({ store: rows }).logout(url);
    skipTime(1100);
    expect(await failure(call(client))).toMatchObject(LOGIN_REQUIRED);
  });

  test.each([
    ['is down', () => Promise.reject(new Error('down'))],
    ['is silent', () => gate()],
  ])('goes on with its tokens while the store %s', async (_, answer) => {
    const { get, client } = await kept();
    get.mockImplementation(answer);
    skipTime(1100);
    expect(await call(client)).toBe('echo');
  });
});

describe('accounts in one store', () => {
  test("keep a hub's two entries with one URL apart, through logins and logouts", async () => {
    const { idp, server, url } = await world();
    server.on('/mcp', (request) => {
      const { id, method } = request.params;
      const results = {
        'tools/list': { tools: [{ name: 'token', inputSchema: { type: 'object' } }] },
        'tools/call': { content: [{ type: 'text', text: tokenOf(request) }] },
      };
      return results[method] && { body: { jsonrpc: '2.0', id, result: results[method] } };
    });
    const store = memoryStore();
    const authOf = (account?) => login({ store, account, interactive: false });
    const tokensInUse = () => {
      const mcpServers = { work: { url }, home: { url } };
      const hub = new McpHub({ mcpServers }, { clientOptions: (name) => ({ auth: authOf(name) }) });
      cleanUp(() => hub.close());
      return Promise.all(['work__token', 'home__token'].map((name) => call(hub, name).catch(String)));
    };

    for (const account of ['work', 'home', undefined]) await authOf(account).login(url);
    const [work, home] = idp.accessTokens.keys();
    expect(await tokensInUse()).toEqual([work, home]);
    await authOf('work').logout(url);
    expect(await tokensInUse()).toEqual([expect.stringMatching(/login.*is needed/), home]);
  });

  test("do not finish each other's logins", async () => {
    const { url } = await world();
    const store = memoryStore();
    const redirect = await redirectOf(await replica({ store, account: 'work' }).beginLogin(url));
    for (const account of ['home', undefined])
      expect((await failure(replica({ store, account }).finishLogin(redirect))).message).toMatch(/No login is waiting/);
    expect(await replica({ store, account: 'work' }).finishLogin(redirect)).toBe(url);
  });
});

test("a machine's saved state is not another's", async () => {
  const { idp, url } = await world();
  const open = (clientId, state?) =>
    connect(url, clientCredentials({ issuer: idp.origin, clientId, clientSecret: 'a-secret' }), { state });
  const first = open('one');
  await call(first);
  const report = jest.fn();
  const second = open('other', first.saveState());
  second.diagnostics$.subscribe(({ message }) => report(message));
  await call(second);
  expect(report).toHaveBeenCalledWith(expect.stringContaining('saved with other credentials'));
});

test("one user's login does not stop the clock of a request that the server has", async () => {
  const { url, server } = await world();
  const consent = gate();
  const providers = { ann: login({ openUrl: (page) => consent.then(() => visit(page)) }), ben: login() };
  const client = connect(
    url,
    perUser(({ context }) => providers[context as string]),
  );
  await call(client, 'echo', { context: 'ben' });
  server.on('/mcp', ({ params }) => (params.params?.name === 'hang' ? gate() : undefined));
  const loggingIn = call(client, 'echo', { context: 'ann', timeout: 1500 });
  expect(await failure(call(client, 'hang', { context: 'ben', timeout: 1600 }))).toMatchObject({ kind: 'timeout' });
  consent.open();
  expect(await loggingIn).toBe('echo');
});
