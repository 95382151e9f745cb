import { jest } from '@jest/globals';
import { once } from 'node:events';
import { inspect } from 'node:util';
import { firstValueFrom } from 'rxjs';
import { memoryStore, oauth, webStore } from 'rx-mcp/auth';
import {
  call,
  connect,
  failure,
  gate,
  identityProvider,
  login,
  redirectOf,
  replyTo,
  site,
  tokenOf,
  until,
  visit,
  world,
} from './world.js';

const callbackOf = (url) => new URL(url).searchParams.get('redirect_uri');

describe('a login on Node', () => {
  test('registers, uses PKCE and the resource, and closes its listener', async () => {
    const { idp, server, url } = await world();
    server.metadata.scopes_supported = ['read'];
    idp.metadata.scopes_supported = ['read', 'offline_access'];
    const page = gate();
    const auth = oauth({ openUrl: (to) => visit(to).then(page.open), clientMetadata: { client_name: 'Notes' } });
    expect(await call(connect(url, auth))).toBe('echo');
    expect(await page).toMatch(/You are logged in/);
    expect(idp.at('/register')[0].params).toMatchObject({ client_name: 'Notes', application_type: 'native' });
    expect(idp.logins()).toMatchObject([{ resource: url, scope: 'read offline_access', prompt: 'consent' }]);
    expect(idp.at('/token')[0].params.resource).toBe(url);
    await expect(visit(idp.logins()[0].redirect_uri)).rejects.toThrow();
  });

  test('shows in status$, and stops the timeouts of every client that waits', async () => {
    const { idp, url } = await world();
    const opened = gate();
    const auth = oauth({ openUrl: opened.open });
    jest.useFakeTimers({ advanceTimers: true, doNotFake: ['nextTick', 'setImmediate', 'queueMicrotask'] });
    try {
      const clients = [connect(url, auth), connect(url, auth)];
      const states = [];
      clients.forEach((client, index) => client.status$.subscribe((status) => (states[index] = status)));
      const calls = Promise.all(clients.map((client) => call(client)));
      const page = await opened;
      await until(() => states.every((status) => status.awaitingLogin));
      jest.advanceTimersByTime(120_000);
      await visit(page);
      expect(await calls).toEqual(['echo', 'echo']);
      expect(states.some((status) => status.awaitingLogin)).toBe(false);
      expect(idp.logins()).toHaveLength(1);
    } finally {
      jest.useRealTimers();
    }
  });

  test('times out cleanly, and the next request tries again', async () => {
    const { url } = await world();
    const openUrl = jest.fn();
    const client = connect(url, oauth({ openUrl, loginTimeout: 20 }));
    expect(await failure(call(client))).toMatchObject({
      kind: 'auth',
      transient: false,
      message: expect.stringContaining('loginTimeout'),
    });
    const [page, { signal }] = openUrl.mock.calls[0];
    expect(signal.aborted).toBe(true);
    await expect(visit(callbackOf(page))).rejects.toThrow();
    await failure(call(client));
    expect(openUrl).toHaveBeenCalledTimes(2);
  });

  test('ignores a callback with another state, and reflects nothing', async () => {
    const { url } = await world();
    const pages = [];
    const openUrl = async (to) => {
      pages.push(await visit(`${callbackOf(to)}?code=x&state=<script>`), await visit(callbackOf(to)));
      await visit(to);
    };
    expect(await call(connect(url, oauth({ openUrl })))).toBe('echo');
    expect(pages).toEqual(Array(2).fill('No login is waiting for this request.'));
  });

  test.each([
    [{ error: 'access_denied', error_description: 'No thanks' }, /access_denied, No thanks/],
    [{ iss: 'https://other.example', error: 'x', error_description: 'Call us' }, /^(?!.*Call us).*other\.example/],
    [{ code: '' }, /without a code/],
  ])('stops at the answer %j', async (params, message) => {
    const { idp, url } = await world();
    idp.redirectParams = params;
    const error = await failure(call(connect(url, login())));
    expect(error).toMatchObject({ kind: 'auth', message: expect.stringMatching(message) });
    expect(idp.grants()).toEqual([]);
  });

  test('goes on when one caller and one client leave', async () => {
    const { idp, url } = await world();
    const opened = gate();
    const auth = oauth({ openUrl: opened.open });
    const [leaving, staying] = [connect(url, auth), connect(url, auth)];
    const controller = new AbortController();
    const left = failure(call(leaving, 'echo', { signal: controller.signal }));
    const page = await opened;
    let status;
    staying.status$.subscribe((next) => (status = next));
    const stayed = call(staying);
    await until(() => status.awaitingLogin);
    controller.abort();
    expect((await left).kind).toBe('closed');
    leaving.close();
    await visit(page);
    expect(await stayed).toBe('echo');
    expect(idp.logins()).toHaveLength(1);
  });

  test('is never opened by the notification stream, a heartbeat or closing', async () => {
    const { idp, server, url } = await world();
    const revoked = gate();
    server.on('/mcp', ({ method }) => (method === 'GET' ? revoked : undefined));
    const client = connect(url, login(), { heartbeatInterval: 20 });
    await call(client);
    const revoke = () => [idp.accessTokens, idp.refreshTokens].forEach((tokens) => tokens.clear());
    const streams = () => server.at('/mcp').filter(({ method }) => method === 'GET');
    const pings = () => server.requests.filter(({ params }) => params.method === 'ping').length;
    revoke();
    revoked.open();
    const before = pings();
    client.notifications$.subscribe();
    await until(() => idp.grants().includes('refresh_token') && streams().length > 0 && pings() > before + 2);
    expect(idp.logins()).toHaveLength(1);

    // The stream opens once a call has led to a login.
    await call(client);
    await until(() => idp.accessTokens.has(tokenOf(streams().at(-1))));
    revoke();
    await firstValueFrom(client.closeGracefully(), { defaultValue: undefined });
    expect(server.requests.filter(({ method }) => method === 'DELETE')).toHaveLength(1);
    expect(idp.logins()).toHaveLength(2);
  });

  test('is opened by the GET of HTTP+SSE', async () => {
    const { idp, server, url } = await world();
    let stream;
    server.on('/mcp', (request) => {
      if (!idp.accessTokens.has(tokenOf(request))) return undefined;
      stream = request.response;
      stream.writeHead(200, { 'content-type': 'text/event-stream' });
      stream.write('event: endpoint\ndata: /messages\n\n');
      return {};
    });
    server.on('/messages', (request) => {
      if (!idp.accessTokens.has(tokenOf(request))) return { status: 401 };
      if (request.params.id !== undefined) stream.write(`data: ${JSON.stringify(replyTo(request.params))}\n\n`);
      return { status: 202 };
    });
    const client = connect({ url, type: 'sse' }, login());
    expect(await call(client)).toBe('echo');
    idp.accessTokens.clear();
    expect(await call(client)).toBe('echo');
    expect(idp.grants()).toEqual(['authorization_code', 'refresh_token']);
  });

  test('is not repeated for a server that refuses its tokens', async () => {
    const { idp, server, url } = await world();
    server.on('/mcp', () => ({ status: 401 }));
    const client = connect(url, login());
    const errors = await Promise.all([1, 2, 3].map(() => failure(call(client))));
    expect(errors).toMatchObject(Array(3).fill({ kind: 'auth', status: 401 }));
    expect(idp.logins()).toHaveLength(1);
  });

  test('is needed again after logout', async () => {
    const { idp, url } = await world();
    const auth = login();
    const client = connect(url, auth);
    await call(client);
    await auth.logout(url);
    await call(client);
    expect(idp.grants()).toEqual(['authorization_code', 'authorization_code']);
  });

  test('leaves no secret in what the client shows', async () => {
    const { idp, server, url } = await world();
    const auth = login({ issuer: idp.origin, clientId: 'app', clientSecret: 'very secret/+' });
    const client = connect(url, auth);
    const shown = [auth];
    for (const stream of [client.traffic$, client.diagnostics$, client.status$]) stream.subscribe((x) => shown.push(x));
    await call(client);
    server.on('/mcp', (request) => {
      if (request.params.params?.name !== 'leak') return undefined;
      return { body: { jsonrpc: '2.0', id: request.params.id, error: { code: 1, message: tokenOf(request) } } };
    });
    shown.push(await failure(call(client, 'leak')));
    const secrets = [...idp.accessTokens.keys(), ...idp.refreshTokens.keys(), 'very secret', 'very%20secret'];
    idp.on('/token', ({ params, headers }) => {
      const basic = headers.authorization.slice(6);
      secrets.push(basic, params.code ?? basic, params.code_verifier ?? basic);
      const error_description = [params.refresh_token, params.code, params.code_verifier, basic, atob(basic)].join();
      return { status: 400, body: { error: 'invalid_grant', error_description } };
    });
    idp.accessTokens.clear();
    shown.push(await failure(call(client)));
    const all = inspect(shown, { depth: null, showHidden: true });
    expect(all).toContain('invalid_grant');
    expect(secrets.filter((secret) => all.includes(secret))).toEqual([]);
  });
});

describe('scopes', () => {
  test('add up when each challenge names only its own', async () => {
    const { idp, url } = await world();
    const client = connect(url, login({ scopes: ['base'] }));
    for (const name of ['files:read', 'files:write', 'files:read']) expect(await call(client, name)).toBe(name);
    expect(idp.logins().map(({ scope }) => scope)).toEqual(['base', 'base files:read', 'base files:read files:write']);
  });

  test('are all obtained for concurrent calls', async () => {
    const { url } = await world();
    const client = connect(url, login());
    const names = ['a:1', 'b:2', 'c:3', 'd:4', 'e:5'];
    expect(await Promise.all(names.map((name) => call(client, name)))).toEqual(names);
  });

  test('are asked for once when they are not granted', async () => {
    const { idp, url } = await world();
    idp.on('/authorize', ({ params }) => {
      params.scope = 'less';
    });
    const client = connect(url, login());
    for (let attempt = 0; attempt < 2; attempt++) {
      const error = await failure(call(client, 'admin:all'));
      expect(error).toMatchObject({ kind: 'auth', status: 403, message: expect.stringContaining('admin:all') });
    }
    expect(idp.logins()).toHaveLength(2);
  });

  test('stop growing when a server keeps demanding new ones', async () => {
    const { idp, server, url } = await world();
    const client = connect(url, login());
    await call(client);
    const demand = () => `Bearer error="insufficient_scope", scope="s${idp.logins().length}"`;
    server.on('/mcp', ({ method }) =>
      method === 'POST' ? { status: 403, headers: { 'www-authenticate': demand() } } : undefined,
    );
    expect((await failure(call(client))).status).toBe(403);
    expect(idp.logins()).toHaveLength(4);
  });
});

describe('a registration', () => {
  async function loginTwice(between) {
    const { idp, url } = await world();
    const store = memoryStore();
    const auth = login({ store });
    await call(connect(url, auth));
    await auth.logout(url);
    await between(idp.logins()[0].redirect_uri);
    await call(connect(url, login({ store })));
    return idp;
  }

  test('keeps its port for the next login', async () => {
    const idp = await loginTwice(() => {});
    expect(idp.at('/register')).toHaveLength(1);
  });

  test('is replaced when its port is taken', async () => {
    const idp = await loginTwice((uri) => site({}, Number(new URL(uri).port)));
    expect(idp.at('/register')).toHaveLength(2);
  });

  test('is replaced when logins with it keep going nowhere', async () => {
    const { idp, url } = await world();
    const store = memoryStore();
    for (let attempt = 0; attempt < 2; attempt++)
      await failure(call(connect(url, oauth({ store, openUrl() {}, loginTimeout: 1 }))));
    idp.clients.clear();
    expect(await call(connect(url, login({ store })))).toBe('echo');
    expect(idp.at('/register')).toHaveLength(2);
  });

  test('is replaced when a refresh finds it forgotten', async () => {
    const { idp, url } = await world();
    const client = connect(url, login());
    await call(client);
    idp.clients.clear();
    idp.accessTokens.clear();
    idp.on('/token', ({ params }) =>
      idp.clients.has(params.client_id) ? undefined : { status: 401, body: { error: 'invalid_client' } },
    );
    expect(await call(client)).toBe('echo');
  });

  test('and its port serve two servers at once, each with its own token', async () => {
    const idp = await identityProvider();
    const worlds = [await world(idp), await world(idp)];
    const pages = [];
    const auth = oauth({ openUrl: (to) => pages.push(to) === 2 && Promise.all(pages.map(visit)) });
    await Promise.all(worlds.map(({ url }) => call(connect(url, auth))));
    expect(idp.at('/register')).toHaveLength(1);
    const [first, second] = worlds.map(({ server }) => new Set(server.requests.map(tokenOf).filter(Boolean)));
    expect([first.size, second.size, new Set([...first, ...second]).size]).toEqual([1, 1, 2]);
  });

  test('gives way to a metadata document where that is supported', async () => {
    const { idp, url } = await world();
    idp.metadata.client_id_metadata_document_supported = true;
    const clientMetadataUrl = 'https://app.example/client.json';
    const client = connect(url, login({ clientMetadataUrl }));
    await call(client);
    idp.accessTokens.clear();
    await call(client);
    expect(idp.at('/token').map(({ params }) => params.client_id)).toEqual([clientMetadataUrl, clientMetadataUrl]);
  });

  test('that is impossible names the way out', async () => {
    const { idp, url } = await world();
    delete idp.metadata.registration_endpoint;
    expect((await failure(call(connect(url, login())))).message).toMatch(/registers no clients.*"clientId"/);
  });

  test('with a port that is taken names the way out', async () => {
    const { idp, url } = await world();
    const error = await failure(call(connect(url, login({ clientId: 'app', redirectUri: `${idp.origin}/back` }))));
    expect(error.message).toMatch(/EADDRINUSE.*listen: false/);
  });
});

describe('a login in a web app', () => {
  const redirectUri = 'https://app.example/callback';
  function storage() {
    const items = new Map();
    return {
      getItem: (key) => items.get(key) ?? null,
      setItem: items.set.bind(items),
      removeItem: items.delete.bind(items),
    };
  }

  test('finishes after the reload, once', async () => {
    const { idp, url } = await world();
    const kept = storage();
    const load = (openUrl?) => oauth({ redirectUri, store: webStore(kept), openUrl });
    const opened = gate();
    const before = connect(url, load(opened.open));
    const unloaded = failure(call(before));
    const callback = await redirectOf(await opened);
    before.close();
    await unloaded;

    const auth = load(() => Promise.reject(new Error('no second login')));
    expect(await auth.finishLogin(redirectUri)).toBeUndefined();
    await expect(auth.finishLogin(`${redirectUri}?code=x&state=y`)).rejects.toThrow(/No login is waiting/);
    expect(await Promise.all([auth.finishLogin(callback), auth.finishLogin(callback)])).toEqual([url, url]);
    expect(await call(connect(url, auth))).toBe('echo');
    await expect(load().finishLogin(callback)).rejects.toThrow(/No login is waiting/);
    expect(idp.at('/register')[0].params.application_type).toBe('web');
    expect(idp.grants()).toHaveLength(1);
  });

  test.each(['the same provider', 'another tab'])('lets the request go on when %s finishes it', async (where) => {
    const { url } = await world();
    const store = webStore(storage());
    const over = gate();
    const auth = oauth({
      redirectUri,
      store,
      async openUrl(to, { signal }) {
        void once(signal, 'abort').then(over.open);
        await (where === 'another tab' ? oauth({ redirectUri, store }) : auth).finishLogin(await redirectOf(to));
      },
    });
    expect(await call(connect(url, auth))).toBe('echo');
    await over;
  });
});
