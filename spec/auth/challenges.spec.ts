import { firstValueFrom } from 'rxjs';
import { bearer, clientCredentials, enterpriseManaged, jwtBearer, oauth } from 'rx-mcp/auth';
import { call, connect, failure, login, replyTo, tokenOf, until, world } from './world.js';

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

describe("a challenge in a tool's error result", () => {
  const SIGN_IN = { content: [{ type: 'text', text: 'Sign in' }], isError: true };

  async function open(params = 'error="insufficient_scope"') {
    const { idp, server, url } = await world();
    server.on('/mcp', (request) => {
      if (request.method !== 'POST') return { status: 405 };
      if (request.params.id === undefined) return { status: 202 };
      if (!isCall(request) || idp.accessTokens.has(tokenOf(request))) return { body: replyTo(request.params) };
      const _meta = { 'mcp/www_authenticate': [`Bearer ${params}`] };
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

  test('is handed over as it is if the login fails, or the call has credentials of its own', async () => {
    const { idp, url } = await open();
    expect(await call(connect(url, oauth({ openUrl() {}, loginTimeout: 1 })))).toBe('Sign in');
    expect(await call(connect(url, login()), 'echo', { headers: { Authorization: 'Bearer own' } })).toBe('Sign in');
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

test("a user's cookie outlasts a refresh", async () => {
  const { idp, server, url } = await world();
  server.on(
    '/mcp',
    ({ params, response }) => void (params.method === 'tools/call' && response.setHeader('set-cookie', 'route=one')),
  );
  const client = connect(url, login());
  await call(client);
  idp.accessTokens.clear();
  await call(client);
  expect(server.requests.findLast(isCall).headers.cookie).toBe('route=one');
});
