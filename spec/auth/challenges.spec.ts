import { jest } from '@jest/globals';
import { firstValueFrom } from 'rxjs';
import { bearer, clientCredentials, enterpriseManaged, jwtBearer, oauth } from 'rx-mcp/auth';
import { call, connect, failure, login, replyTo, RESOURCE_METADATA, tokenOf, until, world } from './world.js';

const header = (params = '') => ({ 'www-authenticate': `Bearer ${params}` });
const isCall = ({ params }) => params.method === 'tools/call';

const WRAPPINGS = [
  [401, header('error="invalid_token"')],
  [401, header('error="insufficient_scope"')],
  [403, header('error="invalid_token"')],
  [403, header('error="insufficient_scope"')],
  [403, header('error="token_expired"')],
  [403, header()],
  [403, { 'x-amzn-remapped-www-authenticate': 'Bearer error="invalid_token"' }],
  [400, header('error="invalid_token"')],
  [302, { ...header(), location: '/sign-in' }],
  [302, { 'www-authenticate': `Access-Proxy resource_metadata="${RESOURCE_METADATA}"`, location: '/sign-in' }],
  [307, { ...header('error="invalid_token"'), location: '/sign-in' }],
];

describe.each(WRAPPINGS)('a challenge under %d %j', (status, headers) => {
  async function gateway() {
    const { idp, server, url } = await world();
    server.on('/mcp', (request) => (idp.accessTokens.has(tokenOf(request)) ? undefined : { status, headers }));
    return { idp, server, url };
  }

  test('leads to one login, and then to a refresh for each expiry', async () => {
    const { idp, server, url } = await gateway();
    const client = connect(url, login());
    for (let expiries = 0; expiries < 3; expiries++) {
      expect(await call(client)).toBe('echo');
      idp.accessTokens.clear();
    }
    expect([idp.grants(), server.at('/sign-in')]).toEqual([
      ['authorization_code', 'refresh_token', 'refresh_token'],
      [],
    ]);
  });

  test('is an auth error without a provider', async () => {
    expect(await failure(call(connect((await gateway()).url)))).toMatchObject({ kind: 'auth', status });
  });
});

test('a bearer function hears of a token that is refused under 403, but not of a missing scope', async () => {
  const { idp, server, url } = await world();
  idp.accessTokens.set('new-token', []);
  server.on('/mcp', (request) =>
    tokenOf(request) === 'old-token' ? { status: 403, headers: header('error="invalid_token"') } : undefined,
  );
  const rejections = [];
  const client = connect(
    url,
    bearer(({ rejected }) =>
      ((rejected && rejections.push(rejected)) ?? rejections.length) ? 'new-token' : 'old-token',
    ),
  );
  expect(await call(client)).toBe('echo');
  await failure(call(client, 'files:write'));
  expect(rejections).toEqual(['old-token']);
});

test.each([
  [401, 'invalid_token'],
  [401, 'insufficient_scope'],
  [403, 'invalid_token'],
  [403, 'access_denied'],
  [302, 'invalid_request'],
])('a scope that is named under %d %s is asked for', async (status, error) => {
  const { idp, server, url } = await world();
  server.on('/mcp', (request) =>
    request.params.params?.name === 'write' && !idp.accessTokens.get(tokenOf(request)).includes('write')
      ? { status, headers: header(`error="${error}", scope="write"`) }
      : undefined,
  );
  const client = connect(url, login());
  await call(client);
  expect(await call(client, 'write')).toBe('write');
  expect(idp.logins().map(({ scope }) => scope)).toEqual([undefined, 'write']);
});

test.each([
  [{}, []],
  [header('error="access_denied"'), ['refresh_token']],
])('a tool that is simply forbidden, with %j, costs no login and at most one refresh', async (headers, grants) => {
  const { idp, server, url } = await world();
  server.on('/mcp', ({ params }) => (params.params?.name === 'admin' ? { status: 403, headers } : undefined));
  const client = connect(url, login());
  await call(client);
  for (let calls = 0; calls < 3; calls++)
    expect(await failure(call(client, 'admin'))).toMatchObject({ kind: 'auth', status: 403 });
  expect(idp.grants()).toEqual(['authorization_code', ...grants]);
});

test.each([{}, header()])(
  'a gateway that answers the probe alone with 401 %j costs no further login',
  async (headers) => {
    const { idp, server, url } = await world();
    server.on('/mcp', ({ params }) => (params.method === 'server/discover' ? { status: 401, headers } : undefined));
    const auth = login();
    for (let clients = 0; clients < 2; clients++) expect(await call(connect(url, auth))).toBe('echo');
    expect(idp.logins()).toHaveLength(1);
  },
);

test.each([
  [401, header(), false],
  [403, header('error="insufficient_scope", scope="discover"'), true],
])('a refusal of the probe alone with %d %j opens no login', async (status, headers, hasToken) => {
  const { idp, server, url } = await world();
  const auth = login();
  if (hasToken) await auth.login(url);
  server.on('/mcp', ({ params }) => {
    if (params.method === 'server/discover') return { status, headers };
    return params.id === undefined ? { status: 202 } : { body: replyTo(params) };
  });
  expect(await call(connect(url, auth))).toBe('echo');
  expect(idp.logins()).toHaveLength(hasToken ? 1 : 0);
});

test.each([
  [401, () => login()],
  [403, () => login()],
  [403, (idp) => bearer(() => [...idp.accessTokens.set(`token-${idp.accessTokens.size}`, []).keys()].at(-1))],
])('a result that comes with a challenge under %d has run, and is not sent again: %#', async (status, makeAuth) => {
  const { idp, server, url } = await world();
  server.on('/mcp', (request) =>
    isCall(request) ? { status, headers: header('error="invalid_token"'), body: replyTo(request.params) } : undefined,
  );
  expect(await call(connect(url, makeAuth(idp), { retry: {} }))).toBe('echo');
  expect(server.requests.filter(isCall)).toHaveLength(1);
});

test('a session that is lost under 401 costs a handshake, and no login', async () => {
  const { idp, server, url } = await world();
  let isLost = false;
  server.on('/mcp', ({ headers, params }) => {
    if (params.method === 'initialize') isLost = false;
    const body = { jsonrpc: '2.0', id: params.id, error: { code: -32000, message: 'No valid session' } };
    if (isLost && headers['mcp-session-id']) return { status: 401, headers: header('error="invalid_token"'), body };
  });
  const client = connect(url, login(), { retry: {} });
  await call(client);
  isLost = true;
  expect([await call(client), idp.logins().length]).toEqual(['echo', 1]);
});

test('a reconnect that no request waits for opens no login, and goes on with the next one', async () => {
  const { idp, server, url } = await world();
  let isLost = false;
  server.on('/mcp', ({ headers }) => (isLost && headers['mcp-session-id'] ? { status: 404 } : undefined));
  const client = connect(url, login(), { heartbeatInterval: 10 });
  const diagnostics = [];
  client.diagnostics$.subscribe(({ message }) => diagnostics.push(message));
  await call(client);
  for (const tokens of [idp.accessTokens, idp.refreshTokens]) tokens.clear();
  isLost = true;
  await until(() => diagnostics.some((message) => message.includes('connection waits')));
  expect(idp.logins()).toHaveLength(1);
  isLost = false;
  expect(await call(client)).toBe('echo');
});

describe("a challenge in a tool's error result", () => {
  const SIGN_IN = { content: [{ type: 'text', text: 'Sign in' }], isError: true };

  async function open(params = 'error="insufficient_scope"', text = `Bearer ${params}`) {
    const { idp, server, url } = await world();
    server.on('/mcp', (request) => {
      if (request.method !== 'POST') return { status: 405 };
      if (request.params.id === undefined) return { status: 202 };
      if (!isCall(request) || idp.accessTokens.has(tokenOf(request))) return { body: replyTo(request.params) };
      const _meta = { 'mcp/www_authenticate': [text] };
      return { body: { jsonrpc: '2.0', id: request.params.id, result: { ...SIGN_IN, _meta } } };
    });
    return { idp, url, calls: () => server.requests.filter(isCall).length };
  }

  test.each(['error="insufficient_scope"', 'error="invalid_token", scope="read"'])(
    '%s gets tokens for the next call, and no tool is called twice',
    async (params) => {
      const { idp, url, calls } = await open(params);
      const client = connect(url, login());
      for (let expiries = 0; expiries < 2; expiries++) {
        expect(await Promise.all([call(client), call(client), call(client)])).toEqual([
          'Sign in',
          'Sign in',
          'Sign in',
        ]);
        expect(await call(client)).toBe('echo');
        idp.accessTokens.clear();
      }
      expect([calls(), idp.grants()]).toEqual([8, ['authorization_code', 'refresh_token']]);
    },
  );

  test('is met each time, also where the answer comes within the millisecond', async () => {
    const { idp, url } = await open('error="invalid_token"');
    const client = connect(url, login());
    const clock = jest.spyOn(Date, 'now').mockReturnValue(Date.now());
    try {
      for (let expiries = 0; expiries < 3; expiries++) {
        expect([await call(client), await call(client)]).toEqual(['Sign in', 'echo']);
        idp.accessTokens.clear();
      }
    } finally {
      clock.mockRestore();
    }
    expect(idp.grants()).toEqual(['authorization_code', 'refresh_token', 'refresh_token']);
  });

  test('that no token cures costs a refresh and one more login, however often it comes', async () => {
    const { idp, url } = await open('error="invalid_token"');
    idp.accessTokens.set = () => undefined;
    const client = connect(url, login());
    for (let calls = 0; calls < 4; calls++) expect(await call(client)).toBe('Sign in');
    expect(idp.grants()).toEqual(['authorization_code']);

    const auth = login();
    await auth.login(url);
    const other = connect(url, auth);
    for (let calls = 0; calls < 5; calls++) await call(other);
    expect(idp.grants().slice(2)).toEqual(['refresh_token', 'authorization_code']);
  });

  test.each([
    [`'Bearer scope="write"'`, ['write']],
    ['Basic realm="db"', []],
  ])('is read from %s', async (text, scopes) => {
    const { idp, url } = await open('', text);
    await call(connect(url, login()));
    expect(idp.logins().map(({ scope }) => scope)).toEqual(scopes);
  });

  test('is handed over as it is if the login fails, or the call has credentials of its own', async () => {
    const { idp, url } = await open();
    expect(await call(connect(url, oauth({ openUrl() {}, loginTimeout: 1 })))).toBe('Sign in');
    expect(await call(connect(url, login()), 'echo', { headers: { Authorization: 'Bearer own' } })).toBe('Sign in');
    expect(await call(connect({ url, headers: () => ({ authorization: 'Bearer own' }) }, login()))).toBe('Sign in');
    expect(idp.logins()).toEqual([]);
  });

  test('fails the call where nobody may be asked, with the result and no claim that it did not run', async () => {
    const { url, calls } = await open('scope="read"');
    const error = await failure(call(connect(url, oauth({ interactive: false }), { retry: {} })));
    expect(error).toMatchObject({ kind: 'auth', data: { error: 'login_required', scopes: ['read'], result: SIGN_IN } });
    expect([error.delivery, calls()]).toEqual([undefined, 1]);
  });
});

describe('in 2026-07-28', () => {
  async function stateless() {
    const { idp, server, url } = await world();
    const discovered = { supportedVersions: ['2026-07-28'], capabilities: { tools: { listChanged: true } } };
    const answer = ({ params }) =>
      params.method === 'server/discover' ? { jsonrpc: '2.0', id: params.id, result: discovered } : replyTo(params);
    return { idp, server, url, answer };
  }

  test.each(['server/discover', 'tools/list'])(
    'a login that %s needs first leaves the client in that revision',
    async (first) => {
      const { idp, server, url, answer } = await stateless();
      server.on('/mcp', (request) => {
        const isOpen = first === 'tools/list' && request.params.method === 'server/discover';
        return isOpen || tokenOf(request) ? { body: answer(request) } : undefined;
      });
      const client = connect(url, login());
      await firstValueFrom(client.listTools());
      expect([client.getCurrentInitializationResult().protocolVersion, idp.logins().length]).toEqual(['2026-07-28', 1]);
    },
  );

  test('the notification stream opens no login, and goes on after one', async () => {
    const { idp, server, url, answer } = await stateless();
    const listens = () => server.requests.filter(({ params }) => params.method === 'subscriptions/listen');
    server.on('/mcp', (request) => {
      const needsToken = request.params.method === 'subscriptions/listen' || request.params.params?.name === 'private';
      return needsToken && !tokenOf(request) ? undefined : { body: answer(request) };
    });
    const client = connect(url, login());
    const diagnostics = [];
    client.diagnostics$.subscribe(({ message }) => diagnostics.push(message));
    await firstValueFrom(client.initialize());
    client.tools$.subscribe({ error() {} });
    await until(() => diagnostics.some((message) => message.includes('stream waits')));
    expect(idp.logins()).toEqual([]);
    await call(client, 'private');
    await until(() => listens().some(tokenOf));
  });

  test.each([
    ['oauth-client-credentials', (identity) => clientCredentials(identity)],
    [
      'enterprise-managed-authorization',
      (identity) =>
        enterpriseManaged({ ...identity, identityProvider: { issuer: identity.issuer }, identityToken: 'id' }),
    ],
    ['tasks', (identity) => jwtBearer({ ...identity, assertion: 'jwt' })],
  ])('a machine flow declares %s', async (extension, make) => {
    const { idp, server, url, answer } = await stateless();
    server.on('/mcp', (request) => tokenOf(request) && { body: answer(request) });
    const capabilities = { extensions: { 'example.com/own': {} } };
    await call(
      connect(url, make({ issuer: idp.origin, clientId: 'robot', clientSecret: 'a-secret' }), { capabilities }),
    );
    const { extensions } =
      server.requests.findLast(isCall).params.params._meta['io.modelcontextprotocol/clientCapabilities'];
    expect(extensions).toEqual({
      'io.modelcontextprotocol/tasks': {},
      [`io.modelcontextprotocol/${extension}`]: {},
      'example.com/own': {},
    });
  });
});

test('a DPoP proof is made anew for the URL that a redirect leads to', async () => {
  const { server, url } = await world();
  server.on('/mcp/', (request) => (tokenOf(request) ? { body: replyTo(request.params) } : { status: 401 }));
  server.on('/mcp', () => ({ status: 307, headers: { location: '/mcp/' } }));
  expect(await call(connect(url, login({ dpop: true })))).toBe('echo');
  const proofs = server.requests
    .filter(({ headers }) => headers.dpop)
    .map(({ path, headers }) => ({ path, ...JSON.parse(Buffer.from(headers.dpop.split('.')[1], 'base64url')) }));
  expect(proofs.map(({ htu }) => new URL(htu).pathname)).toEqual(proofs.map(({ path }) => path));
  expect(new Set(proofs.map(({ jti }) => jti)).size).toBe(proofs.length);
  expect(proofs.map(({ path }) => path)).toContain('/mcp/');
});

test("a user's cookie outlasts a refresh, and not a logout", async () => {
  const { idp, server, url } = await world();
  server.on(
    '/mcp',
    ({ params, response }) => void (params.method === 'tools/call' && response.setHeader('set-cookie', 'route=one')),
  );
  const auth = login();
  const client = connect(url, auth);
  await call(client);
  idp.accessTokens.clear();
  await call(client);
  expect(server.requests.findLast(isCall).headers.cookie).toBe('route=one');
  await auth.logout(url);
  const before = server.requests.length;
  await call(client);
  expect(
    server.requests
      .slice(before)
      .filter(isCall)
      .map(({ headers }) => headers.cookie),
  ).toEqual([undefined, undefined]);
});
