// Identity providers that want a request written in their own way.
import { clientCredentials, memoryStore, oauth } from 'rx-mcp/auth';
import { call, connect, failure, login, visit, world } from './world.js';

const refuse = (error, error_description?) => ({ status: 400, body: { error, error_description } });
const isRefresh = ({ grant_type }) => grant_type === 'refresh_token';

/** Each gives its refusal of a token request, if any. Logins ask for "read write", and are granted "read". */
const QUIRKS = {
  'wants a scope in a refresh': (form) => isRefresh(form) && !form.scope && refuse('invalid_request'),
  'wants a scope with the code too': (form) => !form.scope && refuse('invalid_request'),
  'wants just the granted scope': (form) => isRefresh(form) && form.scope !== 'read' && refuse('invalid_scope'),
  'says so under invalid_grant': (form) => isRefresh(form) && !form.scope && refuse('invalid_grant', 'No scope given'),
  'says nothing but invalid_grant': (form) => isRefresh(form) && !form.scope && refuse('invalid_grant'),
  'answers 422 to a missing scope': (form) => isRefresh(form) && !form.scope && { status: 422, body: { detail: [] } },
  'denies access for a resource in a refresh': (form) => isRefresh(form) && form.resource && refuse('access_denied'),
  'takes no scope in a refresh': (form) => isRefresh(form) && form.scope && refuse('invalid_scope'),
  'takes no resource in a refresh': (form) => isRefresh(form) && form.resource && refuse('invalid_target'),
  'wants a scope and no resource in a refresh': (form) =>
    isRefresh(form) && (!form.scope || form.resource) && refuse('invalid_request'),
  'takes the secret in the form only': (form) => !form.client_secret && refuse('invalid_client'),
  'wants Basic, and the id in the form': (form, headers) =>
    !(form.client_id && headers.authorization) && refuse('invalid_request'),
  'refuses to find the id twice': (form, headers) =>
    form.client_id && headers.authorization && refuse('invalid_request'),
};

test.each(Object.keys(QUIRKS))(
  'expiries cost no login at a provider that %s, and the form is found once',
  async (quirk) => {
    const { idp, url } = await world();
    idp.on('/register', async (request, usual) => ({
      body: { ...(await usual(request)).body, token_endpoint_auth_method: undefined, client_secret: 'a-secret' },
    }));
    idp.on(
      '/token',
      async (request, usual) =>
        QUIRKS[quirk](request.params, request.headers) || { body: { ...(await usual(request)).body, scope: 'read' } },
    );
    const options = { store: memoryStore(), scopes: ['read', 'write'] };
    let requests;
    for (let expiries = 0; expiries < 3; expiries++) {
      requests = idp.grants().length;
      expect(await call(connect(url, login(options)))).toBe('echo');
      idp.accessTokens.clear();
    }
    expect([idp.logins().length, idp.grants().length - requests]).toEqual([1, 1]);
  },
);

test('an outage in the middle of trying forms is a passing fault, whatever it speaks of', async () => {
  const { idp, url } = await world();
  const outage = { status: 503, body: { message: 'The client database is down' } };
  idp.on('/token', ({ params }) => (params.client_secret ? outage : refuse('invalid_client')));
  const auth = clientCredentials({ issuer: idp.origin, clientId: 'robot', clientSecret: 'a-secret' });
  expect(await failure(call(connect(url, auth)))).toMatchObject({ transient: true, data: { status: 503 } });
});

test('a refresh without the resource shows in the diagnostics', async () => {
  const { idp, url } = await world();
  idp.on('/token', ({ params }) => QUIRKS['takes no resource in a refresh'](params) || undefined);
  const client = connect(url, login());
  const diagnostics = [];
  client.diagnostics$.subscribe(({ message }) => diagnostics.push(message));
  await call(client);
  idp.accessTokens.clear();
  await call(client);
  expect(diagnostics).toContainEqual(expect.stringContaining('no "resource" in a refresh'));
});

describe('a provider that refuses the resource', () => {
  const FLOWS = {
    'on its login page': [login, '/authorize'],
    'with the code': [login, '/token'],
    'in a machine flow': [
      (options) => clientCredentials({ clientId: 'robot', clientSecret: 'a-secret', ...options }),
      '/token',
    ],
  };

  test.each(Object.keys(FLOWS))('%s gets none only by the override that the error names', async (where) => {
    const [make, path] = FLOWS[where];
    const { idp, url } = await world();
    idp.on(path, ({ params: { resource, redirect_uri, state } }) => {
      if (!resource) return undefined;
      const location = `${redirect_uri}?${new URLSearchParams({ state, error: 'invalid_target' })}`;
      return path === '/token' ? refuse('invalid_target') : { status: 302, headers: { location } };
    });
    expect((await failure(call(connect(url, make({ issuer: idp.origin }))))).message).toContain(
      `overrides: { "${url}": { resource: false } }`,
    );
    expect(idp.at(path).every(({ params }) => params.resource === url)).toBe(true);

    idp.requests.length = 0;
    const client = connect(url, make({ issuer: idp.origin, overrides: { [url]: { resource: false } } }));
    await call(client);
    idp.accessTokens.clear();
    expect(await call(client)).toBe('echo');
    expect(idp.requests.filter(({ params }) => 'resource' in params)).toEqual([]);
  });
});

test('a refused scope names the option', async () => {
  const { idp, url } = await world();
  idp.redirectParams = { error: 'invalid_scope' };
  expect((await failure(call(connect(url, login())))).message).toContain('The option "scopes"');
});

describe('a registration that is forgotten', () => {
  test.each([400, 200])('costs one dead login page, which has the status %d', async (status) => {
    const { idp, url } = await world();
    const isKnown = ({ client_id }) => idp.clients.has(client_id);
    idp.on('/authorize', ({ params }) => (isKnown(params) ? undefined : { status, body: 'dead' }));
    const pages = [];
    const store = memoryStore();
    await call(connect(url, login({ store })));
    for (const forgotten of [idp.clients, idp.accessTokens, idp.refreshTokens]) forgotten.clear();

    const gaveUp = new AbortController();
    const openUrl = async (page) => pages.push(await visit(page)) && pages.at(-1) === 'dead' && gaveUp.abort();
    await failure(oauth({ store, openUrl }).login(url, { signal: gaveUp.signal }));
    expect(await call(connect(url, oauth({ store, openUrl })))).toBe('echo');
    expect(pages.filter((page) => page === 'dead')).toHaveLength(1);
  });
});

describe('a login asks for nothing that was not allowed', () => {
  test.each([
    [{}, 'read offline_access', 'consent'],
    [{ clientId: 'app' }, 'read offline_access', undefined],
    [{ scopes: ['read'] }, 'read', undefined],
  ])('with %j it has the scope "%s" and the prompt %s', async (options, scope, prompt) => {
    const { idp, server, url } = await world();
    server.metadata.scopes_supported = ['read'];
    idp.metadata.scopes_supported = ['read', 'offline_access'];
    await call(connect(url, login(options)));
    expect(idp.logins().map((params) => [params.scope, params.prompt])).toEqual([[scope, prompt]]);
  });

  test('a refused consent names the way out', async () => {
    const { idp, url } = await world();
    idp.redirectParams = { error: 'consent_required' };
    expect((await failure(call(connect(url, login())))).advice).toContain('prompt');
  });

  test('no refresh grant is registered where the provider has none', async () => {
    const { idp, url } = await world();
    idp.metadata.grant_types_supported = ['authorization_code'];
    await call(connect(url, login()));
    expect(idp.at('/register')[0].params.grant_types).toEqual(['authorization_code']);
  });
});

test("a login's requests have the user agent, and the server's headers only within its origin", async () => {
  const { idp, server, url } = await world();
  await call(connect({ url, headers: { 'x-gate': 'gate-key' } }, login()));
  const seen = (requests) => new Set(requests.map(({ headers }) => `${headers['user-agent']} ${headers['x-gate']}`));
  expect(seen(server.requests)).toEqual(new Set(['rx-mcp gate-key']));
  expect(seen(idp.requests.filter(({ path }) => path !== '/authorize'))).toEqual(new Set(['rx-mcp undefined']));
});

test("a date in the authorization server's Retry-After counts", async () => {
  const { idp, url } = await world();
  idp.on('/token', () => ({ status: 503, headers: { 'retry-after': new Date(Date.now() + 3_600_000).toUTCString() } }));
  const auth = clientCredentials({ issuer: idp.origin, clientId: 'robot', clientSecret: 'a-secret' });
  expect((await failure(call(connect(url, auth)))).retryAfter).toBeGreaterThan(3_000_000);
});
