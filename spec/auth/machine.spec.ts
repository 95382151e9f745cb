import { jest } from '@jest/globals';
import { AsyncLocalStorage } from 'node:async_hooks';
import { createHash, generateKeyPairSync } from 'node:crypto';
import { decodeJwt, EmbeddedJWK, jwtVerify } from 'jose';
import { of } from 'rxjs';
import { bearer, clientCredentials, enterpriseManaged, fileStore, jwtBearer, memoryStore, oauth } from 'rx-mcp/auth';
import { call, connect, failure, identityProvider, login, tempFile, tokenOf, world } from './world.js';

const secret = { clientId: 'robot', clientSecret: 'p@ss: wörd' };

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
    const client = connect(url, clientCredentials({ ...secret, scopes: ['read'] }));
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
    await call(connect(url, clientCredentials(secret)));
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
    await call(connect(url, clientCredentials({ clientId: 'robot', privateKey, keyId: 'k1' })));
    const assertion = idp.at('/token')[0].params.client_assertion;
    const expected = { audience: idp.origin, issuer: 'robot', subject: 'robot' };
    const publicKey = { ...keys.publicKey.export({ format: 'jwk' }) };
    expect((await jwtVerify(assertion, publicKey, expected)).protectedHeader).toEqual({ alg, kid: 'k1' });
  });

  test('names a key that it cannot use, without showing it', async () => {
    const { url } = await world();
    const error = await failure(call(connect(url, clientCredentials({ clientId: 'robot', privateKey: 'hush-hush' }))));
    expect(error).toMatchObject({ kind: 'config', message: expect.stringMatching(/^(?!.*hush).*PKCS #8/) });
  });

  test('keeps its secret from another issuer: one that is not the configured, the first or the stored', async () => {
    const home = await world();
    const away = await world();
    const store = memoryStore();
    const used = clientCredentials({ ...secret, store });
    await call(connect(home.url, used));
    home.server.metadata.authorization_servers = [away.idp.origin];
    home.idp.accessTokens.clear();
    for (const [url, auth] of [
      [away.url, clientCredentials({ ...secret, issuer: home.idp.origin })],
      [away.url, used],
      [home.url, clientCredentials({ ...secret, store })],
    ]) {
      const { message } = await failure(call(connect(url, auth)));
      expect(message).toContain(`belong to "${home.idp.origin}", but ${url} uses "${away.idp.origin}"`);
    }
    expect(away.idp.grants()).toEqual([]);
  });
});

test('jwtBearer asks for an assertion for the issuer, and does not repeat a refused grant', async () => {
  const { idp, url } = await world();
  const assertion = jest.fn(({ issuer }) => `jwt-for-${issuer}`);
  const client = connect(url, jwtBearer({ assertion }));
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
  await call(connect(url, enterpriseManaged({ ...secret, ...identity })));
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
  [() => oauth({ scope: 'read' }), /no option "scope".*scopes/],
  [() => oauth({ loginTimeout: Infinity }), /"loginTimeout" must be/],
  [() => oauth({ redirectUri: 'http://app.example/' }), /"redirectUri" must be/],
  [() => oauth({ listen: false }), /"redirectUri" is needed/],
  [() => oauth({ clientSecret: 'x' }), /"clientId" is needed/],
  [() => oauth({ overrides: { github: {} } }), /server's URL/],
  [() => oauth({ overrides: { 'https://a.example': { issuer: 'http://b.example' } } }), /"issuer" must be/],
  [() => clientCredentials({ clientId: 'x', clientSecret: undefined }), /"clientSecret" or "privateKey" is needed/],
  [() => enterpriseManaged({ clientId: 'x', identityToken: 'y', identityProvider: {} }), /"issuer" or "tokenEndpoint"/],
  [() => fileStore(''), /needs the path/],
])('bad options are refused at once (%#)', (make, message) => {
  expect(make).toThrow(expect.objectContaining({ kind: 'config', message: expect.stringMatching(message) }));
});
