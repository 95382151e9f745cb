import { auth as authTwo } from '@modelcontextprotocol/client';
import { auth as authOne } from '@modelcontextprotocol/sdk/client/auth.js';
import { fromSdkAuth } from 'rx-mcp/sdk';
import { call, connect, failure, redirectOf, world as lenientWorld } from '../auth/world.js';

/** As an application writes one, with private fields. */
class Provider {
  #kept = {};
  opened = [];
  redirectUrl = 'http://127.0.0.1/callback';
  clientMetadata = { redirect_uris: [this.redirectUrl] };
  sdkLogger = {};
  state = () => 'state';
  clientInformation() {
    return this.#kept.client;
  }
  saveClientInformation(client) {
    this.#kept.client = client;
  }
  tokens() {
    return this.#kept.tokens;
  }
  saveTokens(tokens) {
    this.#kept.tokens = tokens;
  }
  codeVerifier() {
    return this.#kept.verifier;
  }
  saveCodeVerifier(verifier) {
    this.#kept.verifier = verifier;
  }
  invalidateCredentials(what) {
    delete this.#kept[what];
  }
  redirectToAuthorization(url) {
    this.opened.push(url);
  }
}

/** The official SDK demands this field. */
async function world() {
  const made = await lenientWorld();
  made.idp.metadata.response_types_supported = ['code'];
  return made;
}

async function finishLogin(provider, serverUrl, auth = authTwo) {
  const authorizationCode = new URL(await redirectOf(provider.opened.at(-1))).searchParams.get('code');
  await auth(provider, { serverUrl, authorizationCode });
}

async function loggedIn(auth = authTwo) {
  const { idp, server, url } = await world();
  const provider = new Provider();
  await auth(provider, { serverUrl: url });
  await finishLogin(provider, url, auth);
  provider.opened = [];
  return { idp, server, url, provider, client: connect(url, fromSdkAuth(provider)) };
}

test.each([
  ['1', authOne],
  ['2', authTwo],
])(
  'a login that version %s has stored is used, and calls that are refused together cause one refresh',
  async (_, auth) => {
    const { idp, provider, client } = await loggedIn(auth);
    await call(client);
    idp.accessTokens.clear();
    expect(await Promise.all([call(client), call(client), call(client)])).toEqual(['echo', 'echo', 'echo']);
    expect(idp.grants()).toEqual(['authorization_code', 'refresh_token']);
    expect([provider.opened.length, idp.clients.size]).toEqual([0, 1]);
  },
);

test('without a login the provider opens one, and the same client works once the application has finished it', async () => {
  const { url } = await world();
  const provider = new Provider();
  const client = connect(url, fromSdkAuth(provider));
  expect(await failure(call(client))).toMatchObject({ kind: 'auth', reason: 'login-required' });
  expect(provider.opened).toHaveLength(1);
  await finishLogin(provider, url);
  expect(await call(client)).toBe('echo');
});

test('a spent refresh token opens one login, also while connecting', async () => {
  const { idp, provider, client } = await loggedIn();
  idp.accessTokens.clear();
  idp.refreshTokens.clear();
  expect(await failure(call(client))).toMatchObject({ reason: 'login-required' });
  expect(provider.opened).toHaveLength(1);
});

test('a missing scope opens a login for it', async () => {
  const { url, provider, client } = await loggedIn();
  expect(await failure(call(client, 'files:write'))).toMatchObject({ reason: 'login-required', delivery: 'rejected' });
  await finishLogin(provider, url);
  expect(await call(client, 'files:write')).toBe('files:write');
});

test("the token goes to no second origin, and the renewal obeys the client's policy", async () => {
  const { idp, url, provider } = await loggedIn();
  const auth = fromSdkAuth(provider);
  const client = connect(url, auth, { policy: { allowUrl: ({ origin }) => origin !== idp.origin } });
  await call(client);
  const other = await world();
  expect(await failure(call(connect(other.url, auth)))).toMatchObject({ kind: 'config' });
  expect(other.server.requests).toEqual([]);

  idp.accessTokens.clear();
  const before = idp.requests.length;
  await failure(call(client));
  expect(idp.requests).toHaveLength(before);
});
