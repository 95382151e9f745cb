// Every release has to open what earlier ones stored. Never edit the JSON samples: a new key or format gets a new file.
import { copyFileSync, readFileSync } from 'node:fs';
import { decodeProtectedHeader } from 'jose';
import { clientCredentials, fileStore, oauth, webStore } from 'rx-mcp/auth';
import { call, connect, failure, tempFile, world } from './world.js';

const FIXTURE = new URL('credentials-v1.json', import.meta.url);
const { entries } = JSON.parse(readFileSync(FIXTURE, 'utf8'));
const [ISSUER, ORIGIN] = ['https://login.example.com', 'https://mcp.example.com'];
const SERVER = `${ORIGIN}/mcp`;
const redirectUri = 'https://app.example.com/callback';
const REGISTERED = { client_id: 'registered', client_secret: 'registered-secret' };

function inFile(sample = FIXTURE) {
  const file = tempFile();
  copyFileSync(sample, file);
  return fileStore(file);
}

function inWebStorage() {
  const items = new Map(Object.entries(entries).map(([key, value]) => [`rx-mcp.v1 ${key}`, JSON.stringify(value)]));
  return webStore({
    getItem: (key) => items.get(key) ?? null,
    setItem: (key, text) => items.set(key, text),
    removeItem: (key) => items.delete(key),
  });
}

/** The loopback servers, under the names in the file. */
async function namedWorld() {
  const { idp, server } = await world();
  idp.metadata = JSON.parse(JSON.stringify(idp.metadata).replaceAll(idp.origin, ISSUER));
  server.metadata = { resource: SERVER, authorization_servers: [ISSUER] };
  const origins = { [ISSUER]: idp.origin, [ORIGIN]: server.origin };
  const reach = (url, init) => {
    const { origin, pathname, search } = new URL(url);
    return fetch(origins[origin] + pathname + search, init).then((response) => new Response(response.body, response));
  };
  return { idp, server, options: { fetch: reach } };
}

describe.each([
  ['a file', inFile],
  ['web storage', inWebStorage],
])('format version 1 in %s', (_, open) => {
  test('has tokens that can be refreshed', async () => {
    const { idp, options } = await namedWorld();
    idp.refreshTokens.set('stored-refresh-token', 'read');
    expect(await call(connect(SERVER, oauth({ store: open(), redirectUri, openUrl() {} }), options))).toBe('echo');
    expect(idp.at('/token')).toMatchObject([{ params: { refresh_token: 'stored-refresh-token', ...REGISTERED } }]);
  });

  test('has a token with its DPoP key', async () => {
    const { idp, server, options } = await namedWorld();
    idp.accessTokens.set('bound-token', []);
    const auth = clientCredentials({ clientId: 'robot@1', clientSecret: 'a-secret', store: open() });
    expect(await call(connect(`${SERVER}?team=blue`, auth, options))).toBe('echo');
    const { authorization, dpop } = server.requests[0].headers;
    expect(authorization).toBe('DPoP bound-token');
    expect(Object.values(entries).find(({ dpopKey }) => dpopKey).dpopKey).toMatchObject(
      decodeProtectedHeader(dpop).jwk,
    );
  });

  test('has a registration that is used again', async () => {
    const { idp, options } = await namedWorld();
    let page;
    const auth = oauth({ store: open(), redirectUri, loginTimeout: 1, openUrl: (url) => (page = new URL(url)) });
    await auth.logout(SERVER);
    await failure(call(connect(SERVER, auth, options)));
    expect([page.searchParams.get('client_id'), idp.at('/register')]).toEqual(['registered', []]);
  });

  test('has a login that can be finished', async () => {
    const { idp, options } = await namedWorld();
    idp.on('/token', () => ({ body: { access_token: 'new-token' } }));
    const callback = `${redirectUri}?code=a-code&state=stored-state&iss=${ISSUER}`;
    expect(await oauth({ store: open(), redirectUri }).finishLogin(callback, options)).toBe(SERVER);
    expect(idp.at('/token')).toMatchObject([{ params: { code_verifier: 'stored-verifier', ...REGISTERED } }]);
  });
});

test("format version 1 has an account's tokens and its unfinished login", async () => {
  const { idp, options } = await namedWorld();
  const auth = oauth({ store: inFile(new URL('accounts-v1.json', import.meta.url)), account: 'at work', redirectUri });
  idp.accessTokens.set('work-token', []);
  expect([await call(connect(SERVER, auth, options)), idp.requests]).toEqual(['echo', []]);
  idp.on('/token', () => ({ body: { access_token: 'new-token' } }));
  const callback = `${redirectUri}?code=a-code&state=stored-state&iss=${ISSUER}`;
  expect(await auth.finishLogin(callback, options)).toBe(SERVER);
});
