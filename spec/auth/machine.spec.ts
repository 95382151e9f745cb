import { jest } from '@jest/globals';
import { AsyncLocalStorage } from 'node:async_hooks';
import { createHash, generateKeyPairSync } from 'node:crypto';
import { decodeJwt, EmbeddedJWK, jwtVerify } from 'jose';
import { of } from 'rxjs';
import {
  bearer,
  clientCredentials,
  enterpriseManaged,
  fileStore,
  jwtBearer,
  memoryStore,
  oauth,
  postgresStore,
  redisStore,
  webStore,
} from 'rx-mcp/auth';
import {
  call,
  connect,
  failure,
  identityProvider,
  login,
  RESOURCE_METADATA,
  tempFile,
  tokenOf,
  world,
} from './world.js';

const secret = { clientId: 'robot', clientSecret: 'p@ss: wörd' };
const KEY = generateKeyPairSync('ed25519').privateKey.export({ format: 'pem', type: 'pkcs8' });

describe('bearer', () => {
  test('sends a static token to one origin only', async () => {
    const { idp, url } = await world();
    const other = await world(idp);
    idp.accessTokens.set('my-token', []);
    const auth = bearer('Bearer my-token\n');
    expect(await call(connect(url, auth))).toBe('echo');
    expect(await failure(call(connect(other.url, auth)))).toMatchObject({ kind: 'config', delivery: 'not-sent' });
    expect(other.server.requests).toEqual([]);
  });

  test('asks a function once for all requests that were refused together', async () => {
    const { idp, url } = await world();
    idp.accessTokens.set('token-1', []);
    let version = 1;
    const client = connect(
      url,
      bearer(({ rejected }) => of(`token-${rejected ? ++version : version}`)),
    );
    await call(client);
    idp.accessTokens = new Map([['token-2', []]]);
    await Promise.all(Array.from({ length: 20 }, () => call(client)));
    expect(version).toBe(2);
  });

  test("never hands one user's new token to another who was refused with the same one", async () => {
    const { idp, url, server } = await world();
    const user = new AsyncLocalStorage();
    const tokens = new Map();
    const auth = bearer(({ rejected }) => {
      if (rejected) tokens.set(user.getStore(), `token-of-${user.getStore()}`);
      return tokens.get(user.getStore()) ?? 'guest';
    });
    idp.accessTokens.set('guest', []);
    const client = connect(url, auth);
    await call(client);
    idp.accessTokens = new Map(['token-of-ann', 'token-of-ben'].map((token) => [token, []]));
    await Promise.all(['ann', 'ben'].map((name) => user.run(name, () => call(client))));
    const last = server.requests.map(tokenOf).filter((token) => token !== 'guest');
    expect(new Set(last)).toEqual(new Set(['token-of-ann', 'token-of-ben']));
  });

  test('reports a refusal, and a function that fails', async () => {
    const { url } = await world();
    expect(await failure(call(connect(url, bearer('wrong-token'))))).toMatchObject({ kind: 'auth', status: 401 });
    const error = await failure(
      call(
        connect(
          url,
          bearer(() => Promise.reject(new Error('vault is sealed'))),
        ),
      ),
    );
    expect(error).toMatchObject({ kind: 'auth', message: expect.stringContaining('vault is sealed') });
  });
});

test("a server's own Authorization header is left alone", async () => {
  const { idp, url } = await world();
  const server = { url, headers: { Authorization: 'Bearer own-token' } };
  expect((await failure(call(connect(server, login())))).status).toBe(401);
  expect(idp.requests).toEqual([]);
});

describe('clientCredentials', () => {
  test('encodes its secret for Basic, and gets a new token when one is refused', async () => {
    const { idp, url } = await world();
    const client = connect(url, clientCredentials({ ...secret, issuer: idp.origin, scopes: ['read'] }));
    await call(client);
    idp.accessTokens.clear();
    await call(client, 'files:write');
    const requests = idp.at('/token');
    expect(atob(tokenOf(requests[0]))).toBe('robot:p%40ss%3A%20w%C3%B6rd');
    expect(requests.map(({ params }) => params.scope)).toEqual(['read', 'read', 'read files:write']);
  });

  test('posts its secret where only that is supported', async () => {
    const { idp, url } = await world();
    idp.metadata.token_endpoint_auth_methods_supported = ['client_secret_post'];
    await call(connect(url, clientCredentials({ ...secret, issuer: idp.origin })));
    const [{ params, headers }] = idp.at('/token');
    expect([params.client_secret, headers.authorization]).toEqual([secret.clientSecret, undefined]);
  });

  test.each([
    ['ES256', 'pem', 'ec', { namedCurve: 'P-256' }],
    ['ES384', 'jwk', 'ec', { namedCurve: 'P-384' }],
    ['RS256', 'pem', 'rsa', { modulusLength: 2048 }],
    ['EdDSA', 'jwk', 'ed25519', {}],
  ])('signs with %s, from a %s key', async (alg, format, type, shape) => {
    const { idp, url } = await world();
    const keys = generateKeyPairSync(type, shape);
    const privateKey = keys.privateKey.export({ format, type: 'pkcs8' });
    await call(connect(url, clientCredentials({ issuer: idp.origin, clientId: 'robot', privateKey, keyId: 'k1' })));
    const assertion = idp.at('/token')[0].params.client_assertion;
    const expected = { audience: idp.origin, issuer: 'robot', subject: 'robot' };
    const publicKey = { ...keys.publicKey.export({ format: 'jwk' }) };
    expect((await jwtVerify(assertion, publicKey, expected)).protectedHeader).toEqual({ alg, kid: 'k1' });
  });

  test('names a key that it cannot use, without showing it', async () => {
    const { idp, url } = await world();
    const auth = clientCredentials({ issuer: idp.origin, clientId: 'robot', privateKey: 'hush-hush' });
    const error = await failure(call(connect(url, auth)));
    expect(error).toMatchObject({ kind: 'config', message: expect.stringMatching(/^(?!.*hush).*PKCS #8/) });
  });
});

describe.each([
  ['a secret', (options) => clientCredentials({ ...secret, ...options })],
  ['a private key', (options) => clientCredentials({ clientId: 'robot', privateKey: KEY, ...options })],
  ['an assertion', (options) => jwtBearer({ assertion: 'a.b.c', ...options })],
  [
    'an identity token',
    (options, { origin: issuer }) =>
      enterpriseManaged({ clientId: 'app', identityProvider: { issuer, ...secret }, identityToken: 'id', ...options }),
  ],
  ["a login's secret", (options) => login({ ...secret, ...options })],
  ["a login's private key", (options) => login({ clientId: 'app', privateKey: KEY, ...options })],
])('%s', (_, make) => {
  test('is used only once an issuer is named, also where tokens are stored', async () => {
    const [{ idp, url }, sso] = [await world(), await identityProvider()];
    const store = memoryStore();
    const refusal = { kind: 'config', message: expect.stringContaining(`${url} names "${idp.origin}"`) };
    expect(await failure(call(connect(url, make({ store }, sso))))).toMatchObject(refusal);
    expect([idp.grants(), idp.logins(), sso.requests]).toEqual([[], [], []]);

    expect(await call(connect(url, make({ store, overrides: { [url]: { issuer: idp.origin } } }, sso)))).toBe('echo');
    idp.accessTokens.clear();
    expect(await failure(call(connect(url, make({ store }, sso))))).toMatchObject(refusal);
    expect(idp.grants()).toHaveLength(1);
  });

  test('is kept from another issuer than that', async () => {
    const [{ idp, url }, own] = [await world(), await identityProvider()];
    const { message } = await failure(call(connect(url, make({ issuer: own.origin }, own))));
    expect(message).toContain(`belong to "${own.origin}", but ${url} uses "${idp.origin}"`);
    expect([idp.grants(), idp.logins(), own.requests]).toEqual([[], [], []]);
  });
});

test('a server of 2025-03-26 without any metadata may be named as its own issuer', async () => {
  const { idp, server, url } = await world();
  server.on(RESOURCE_METADATA, () => ({ status: 404 }));
  server.on('/token', () => ({ body: { access_token: 'own-token' } }));
  idp.accessTokens.set('own-token', []);
  expect(await call(connect(url, clientCredentials({ ...secret, issuer: server.origin })))).toBe('echo');
});

test('a client ID without a secret needs no issuer, and stays with that of its tokens', async () => {
  const [{ idp, server, url }, other] = [await world(), await identityProvider()];
  const client = connect(url, login({ clientId: 'app' }));
  await call(client);
  server.metadata.authorization_servers = [other.origin];
  idp.accessTokens.clear();
  expect([(await failure(call(client))).message, other.logins()]).toEqual([expect.stringContaining('belong to'), []]);
});

test('jwtBearer asks for an assertion for the issuer, and does not repeat a refused grant', async () => {
  const { idp, url } = await world();
  const assertion = jest.fn(({ issuer }) => `jwt-for-${issuer}`);
  const client = connect(url, jwtBearer({ issuer: idp.origin, assertion }));
  await call(client);
  expect(idp.at('/token')[0].params).toEqual({
    grant_type: 'urn:ietf:params:oauth:grant-type:jwt-bearer',
    assertion: `jwt-for-${idp.origin}`,
    resource: url,
  });
  idp.accessTokens.clear();
  idp.on('/token', () => ({ status: 400, body: { error: 'invalid_grant' } }));
  expect(await failure(call(client))).toMatchObject({ kind: 'auth', data: { error: 'invalid_grant' } });
  expect(assertion).toHaveBeenCalledTimes(2);
});

test('enterpriseManaged shows the identity token to the identity provider only', async () => {
  const { idp, url } = await world();
  const sso = await identityProvider();
  const identity = { identityProvider: { issuer: sso.origin, clientId: 'desk' }, identityToken: () => 'id-token' };
  await call(connect(url, enterpriseManaged({ ...secret, issuer: idp.origin, ...identity })));
  const exchanged = { client_id: 'desk', subject_token: 'id-token', audience: idp.origin, resource: url };
  expect(sso.at('/token')[0].params).toMatchObject(exchanged);
  expect(idp.at('/token')[0].params).toEqual({
    grant_type: 'urn:ietf:params:oauth:grant-type:jwt-bearer',
    assertion: [...sso.accessTokens.keys()][0],
    resource: url,
  });
});

test('DPoP follows nonces, and keeps its key across a restart and a refresh', async () => {
  const { idp, server, url } = await world();
  server.metadata.dpop_bound_access_tokens_required = true;
  const demanding =
    (nonce, answer) =>
    ({ headers }) =>
      headers.dpop && decodeJwt(headers.dpop).nonce !== nonce
        ? { ...answer, headers: { ...answer.headers, 'dpop-nonce': nonce } }
        : undefined;
  idp.on('/token', demanding('n1', { status: 400, body: { error: 'use_dpop_nonce' } }));
  server.on('/mcp', demanding('n2', { status: 401, headers: { 'www-authenticate': 'DPoP error="use_dpop_nonce"' } }));
  const file = tempFile();
  await call(connect(url, login({ store: fileStore(file) })));
  idp.accessTokens.clear();
  await call(connect(url, login({ store: fileStore(file) })));

  expect(idp.logins()).toHaveLength(1);
  const requests = [...idp.at('/token'), ...server.requests.filter(tokenOf)];
  const proofs = await Promise.all(
    requests.map(({ headers }) => jwtVerify(headers.dpop, EmbeddedJWK, { typ: 'dpop+jwt' })),
  );
  expect(new Set(proofs.map(({ protectedHeader }) => protectedHeader.jwk.x)).size).toBe(1);
  expect(new Set(proofs.map(({ payload }) => payload.jti)).size).toBe(proofs.length);
  const last = requests.at(-1);
  expect(last.headers.authorization).toMatch(/^DPoP /);
  const ath = createHash('sha256').update(tokenOf(last)).digest('base64url');
  expect(proofs.at(-1).payload).toMatchObject({ htm: last.method, htu: url, ath });
});

test.each([
  [() => bearer(undefined), /missing or empty/],
  [() => bearer('one\ntwo'), /printable ASCII/],
  [() => oauth(null), /must be an object/],
  [() => oauth({ scope: 'read' }), /"scope" is not an option.*Did you mean "scopes"/],
  [() => oauth({ assumePkce: true }), /"assumePkce" is not an option/],
  [() => oauth({ policy: { alowUrl() {} } }), /Did you mean "policy.allowUrl"/],
  [() => oauth({ overrides: { 'https://a.example/?key=hush': { isuer: 'x' } } }), /^(?!.*hush).*mean ".*\.issuer"/],
  [() => clientCredentials({ clientId: 'x', client_secret: 'y' }), /Did you mean "clientSecret"/],
  [() => jwtBearer({ assertion: 'x', account: 'y' }), /"account" is not an option/],
  [() => enterpriseManaged({ identityProvider: { clientID: 'x' } }), /Did you mean "identityProvider.clientId"/],
  [() => bearer('token', { header: 'x-key' }), /"header" is not an option/],
  [() => fileStore('auth.json', { prefix: 'ann' }), /"prefix" is not an option/],
  [() => memoryStore({ prefix: 'ann' }), /"prefix" is not an option/],
  [() => webStore({ getItem() {} }, { prefix: 'ann' }), /"prefix" is not an option/],
  [() => redisStore({ eval() {} }, { prefx: 'ann' }), /Did you mean "prefix"/],
  [() => postgresStore({ query() {} }, { prefix: 'ann', tabel: 't' }), /Did you mean "table"/],
  [() => oauth({ loginTimeout: Infinity }), /loginTimeout must be/],
  [() => oauth({ redirectUri: 'http://app.example/' }), /redirectUri must be/],
  [() => oauth({ listen: false }), /"redirectUri" is needed/],
  [() => oauth({ clientSecret: 'x' }), /"clientId" is needed/],
  [() => oauth({ overrides: { github: {} } }), /server's URL/],
  [() => oauth({ overrides: { 'https://a.example': { issuer: 'http://b.example' } } }), /issuer must be/],
  [() => clientCredentials({ clientId: 'x', clientSecret: undefined }), /"clientSecret" or "privateKey" is needed/],
  [() => enterpriseManaged({ clientId: 'x', identityToken: 'y', identityProvider: {} }), /"issuer" or "tokenEndpoint"/],
  [() => fileStore(''), /needs the path/],
])('bad options are refused at once (%#)', (make, message) => {
  expect(make).toThrow(expect.objectContaining({ kind: 'config', message: expect.stringMatching(message) }));
});

test.each([
  ['login', { scope: ['read'] }, 'scopes'],
  ['beginLogin', { singal: 1 }, 'signal'],
  ['finishLogin', { fetsh() {} }, 'fetch'],
  ['logout', { revoce: true }, 'revoke'],
])('%s refuses %j, and names the option that is meant', async (method, options, meant) => {
  const { server, url } = await world();
  const refusal = { kind: 'config', message: expect.stringContaining(`Did you mean "${meant}"`) };
  expect([await failure(login()[method](url, options)), server.requests]).toMatchObject([refusal, []]);
});
