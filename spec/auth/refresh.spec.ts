import { jest } from '@jest/globals';
import { firstValueFrom } from 'rxjs';
import { memoryStore } from 'rx-mcp/auth';
import {
  call,
  connect,
  failure,
  gate,
  identityProvider,
  ISSUER_METADATA,
  login,
  RESOURCE_METADATA,
  tokenOf,
  until,
  world,
} from './world.js';

afterEach(() => jest.restoreAllMocks());

async function loggedIn(options?) {
  const setting = await world();
  const client = connect(setting.url, login(options));
  await call(client);
  return { ...setting, client };
}

const skipTime = (ms) => jest.spyOn(Date, 'now').mockReturnValue(Date.now() + ms);

test('fifty concurrent 401s cause one refresh', async () => {
  const { idp, client } = await loggedIn();
  idp.accessTokens.clear();
  expect(await Promise.all(Array.from({ length: 50 }, () => call(client)))).toEqual(Array(50).fill('echo'));
  expect(idp.grants()).toEqual(['authorization_code', 'refresh_token']);
});

test('providers that share a store cause one refresh', async () => {
  const store = memoryStore();
  const { idp, url, client } = await loggedIn({ store });
  const other = connect(url, login({ store }));
  await call(other);
  idp.accessTokens.clear();
  await Promise.all([call(client), call(other)]);
  expect(idp.grants()).toEqual(['authorization_code', 'refresh_token']);
});

test('the loser of a race with another process takes the tokens of the winner', async () => {
  const store = memoryStore();
  const { idp, url, client } = await loggedIn({ store });
  const key = `tokens oauth - ${url}`;
  idp.on('/token', async (request, usual) => {
    const { body } = await usual(request);
    store.set(key, { ...store.get(key), accessToken: body.access_token, refreshToken: body.refresh_token });
    return { status: 400, body: { error: 'invalid_grant' } };
  });
  idp.accessTokens.clear();
  expect([await call(client), idp.grants()]).toEqual(['echo', ['authorization_code', 'refresh_token']]);
});

test("one caller's abort leaves the refresh to the others", async () => {
  const { idp, client } = await loggedIn();
  const held = gate();
  idp.on('/token', () => held);
  idp.accessTokens.clear();
  const controller = new AbortController();
  const first = failure(call(client, 'echo', { signal: controller.signal }));
  await until(() => idp.grants().length === 2);
  const second = call(client);
  controller.abort();
  await first;
  held.open();
  expect(await second).toBe('echo');
  expect(idp.grants()).toHaveLength(2);
});

describe('when the last client closes', () => {
  /** The authorization server has spent the credential, and holds back its answer until `answer` opens. */
  async function closeDuring(grantType) {
    const { idp, url } = await world();
    const store = memoryStore();
    const client = connect(url, login({ store }));
    if (grantType === 'refresh_token') await call(client);
    const [spent, answer] = [gate(), gate()];
    idp.on('/token', async (request, usual) => {
      const tokens = await usual(request);
      spent.open();
      return answer.then(() => tokens);
    });
    idp.accessTokens.clear();
    const calling = failure(call(client));
    await spent;
    await firstValueFrom(client.closeGracefully());
    expect((await calling).kind).toBe('closed');
    return { idp, url, store, answer };
  }

  test.each(['refresh_token', 'authorization_code'])('the answer to a %s is still stored', async (grantType) => {
    const { idp, url, store, answer } = await closeDuring(grantType);
    answer.open();
    expect(await call(connect(url, login({ store })))).toBe('echo');
    expect([idp.logins().length, idp.grants().at(-1)]).toEqual([1, grantType]);
  });

  test('a refresh that gets no answer is given up after 10 s', async () => {
    const timers = jest.spyOn(globalThis, 'setTimeout');
    const { idp } = await closeDuring('refresh_token');
    const { response } = idp.at('/token').at(-1);
    expect(response.destroyed).toBe(false);
    const [giveUp] = timers.mock.calls.findLast(([, delay]) => delay === 10_000);
    giveUp();
    await until(() => response.destroyed);
  });
});

test('a token is renewed before it expires, and used up if that fails', async () => {
  const { idp, server, client } = await loggedIn();
  const first = tokenOf(server.requests.at(-1));
  let down = true;
  idp.on('/token', () => (down ? { status: 503 } : undefined));
  skipTime(3590_000);
  await call(client);
  expect(tokenOf(server.requests.at(-1))).toBe(first);
  down = false;
  await call(client);
  expect(tokenOf(server.requests.at(-1))).not.toBe(first);
});

test('a refresh token that is not replaced is kept', async () => {
  const { idp, client } = await loggedIn();
  idp.on('/token', async (request, usual) => {
    const { body } = await usual(request);
    idp.refreshTokens.set(request.params.refresh_token, undefined);
    return { body: { ...body, refresh_token: null } };
  });
  for (let round = 0; round < 2; round++) {
    idp.accessTokens.clear();
    await call(client);
  }
  expect(idp.grants()).toEqual(['authorization_code', 'refresh_token', 'refresh_token']);
});

test.each([
  ['idp', '/token'],
  ['idp', ISSUER_METADATA],
  ['server', RESOURCE_METADATA],
])('a passing fault of the %s at %s loses nothing', async (party, path) => {
  const setting = await loggedIn();
  const { idp, client } = setting;
  let fault;
  setting[party].on(path, (request) => fault?.(request));
  idp.accessTokens.clear();
  for (fault of [
    () => ({ status: 502, body: '<html>' }),
    ({ response }) => {
      response.destroy();
      return {};
    },
  ]) {
    const error = await failure(call(client));
    expect(error).toMatchObject({ kind: 'auth', transient: true, delivery: 'rejected' });
    expect(error.status).toBeUndefined();
  }
  fault = undefined;
  expect(await call(client)).toBe('echo');
  expect(idp.logins()).toHaveLength(1);
});

test.each([
  { status: 400, body: { error: 'invalid_grant' } },
  { status: 200, body: 'error=bad_refresh_token' },
  { status: 401, body: 'Unauthorized' },
])('a refresh that is refused with %j leads to a login', async (answer) => {
  const { idp, client } = await loggedIn();
  idp.on('/token', ({ params }) => (params.refresh_token ? answer : undefined));
  idp.accessTokens.clear();
  expect(await call(client)).toBe('echo');
  expect(idp.grants()).toEqual(['authorization_code', 'refresh_token', 'authorization_code']);
});

test('nothing of the old authorization server goes to a new one', async () => {
  const { idp, server, client } = await loggedIn();
  const next = await identityProvider();
  server.metadata.authorization_servers = [next.origin];
  idp.accessTokens.clear();
  next.accessTokens = idp.accessTokens;
  await call(client);
  expect(next.grants()).toEqual(['authorization_code']);
  expect(next.clients.has(next.logins()[0].client_id)).toBe(true);
});

test('tokens that could not be stored are still used', async () => {
  const inner = memoryStore();
  let full = false;
  const store = {
    ...inner,
    set: (key, value) => (full ? Promise.reject(new Error('disk full')) : inner.set(key, value)),
  };
  const { idp, client } = await loggedIn({ store });
  full = true;
  idp.accessTokens.clear();
  expect((await failure(call(client))).message).toMatch(/auth store failed: disk full/);
  expect(await call(client)).toBe('echo');
  full = false;
  idp.accessTokens.clear();
  expect(await call(client)).toBe('echo');
  expect(idp.logins()).toHaveLength(1);
});

describe('the token endpoint may answer', () => {
  test.each([
    ['with a form', (body) => new URLSearchParams(body).toString()],
    ['with expires_in as a string', (body) => ({ ...body, expires_in: '3600', token_type: 'bearer' })],
    ['with null fields', (body) => ({ ...body, scope: null, token_type: null, id_token: null, error: null })],
  ])('%s', async (_habit, bend) => {
    const { idp, url } = await world();
    idp.on('/token', async (request, usual) => ({ body: bend((await usual(request)).body) }));
    const client = connect(url, login());
    await call(client);
    skipTime(3601_000);
    await call(client);
    expect(idp.grants()).toEqual(['authorization_code', 'refresh_token']);
  });

  test.each([
    [{ body: { error: 'bad_code', error_description: 'Too old' } }, /bad_code, Too old/],
    [{ body: { access_token: 'one\r\nx-two: three' } }, /^(?!.*three).*no usable access token/s],
    [{ body: `{"padding":"${'x'.repeat(2 ** 21)}","access_token":"late"}` }, /no usable access token/],
    [{ status: 307, headers: { location: '/elsewhere' } }, /HTTP 307/],
  ])('with a fault, which is named (%#)', async (answer, message) => {
    const { idp, url } = await world();
    idp.on('/token', () => answer);
    const error = await failure(call(connect(url, login())));
    expect(error).toMatchObject({ kind: 'auth', transient: false, message: expect.stringMatching(message) });
    expect(idp.at('/elsewhere')).toEqual([]);
  });
});
