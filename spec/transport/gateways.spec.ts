import { bearer } from 'rx-mcp/auth';
import {
  call,
  connect,
  failure,
  fake,
  get,
  HANDSHAKE,
  said,
  sendJson,
  serve,
  STATELESS,
  textOf,
  until,
} from '../support/harness.js';
import { service } from '../guarantees/service.js';
import { scripted } from './scripted.js';

describe('a gateway that fails on the probe alone', () => {
  const ANSWERS = [
    ...[400, 401, 402, 403, 404, 405, 407, 408, 418, 422, 429, 451, 500, 501, 502, 503, 504, 520].map((status) => [
      status,
      {},
    ]),
    [401, { 'www-authenticate': 'Bearer error="invalid_token"' }],
    [429, { 'retry-after': '600' }],
  ];

  test.each(ANSWERS)('with %d %j does not keep the client from the handshake', async (status, headers) => {
    const server = await scripted(
      ({ what, response }) => what === 'server/discover' && response.writeHead(status, headers).end('No'),
    );
    const client = connect({ url: server.url, headers: { 'x-api-key': 'a-key' } }, { reconnect: false, retry: false });
    expect(textOf(await call(client, 't'))).toBe('ok');
    expect(server.seen('tools/call')).toHaveLength(1);
  });

  test('with a redirect to a page on another origin does not either', async () => {
    const page = await serve((_, response) => response.end('Blocked'));
    const { url } = await scripted(
      ({ what, response }) => what === 'server/discover' && response.writeHead(302, { location: page.url }).end(),
    );
    for (const headers of [{}, { 'x-api-key': 'a-key' }])
      expect(textOf(await call(connect({ url, headers }), 't'))).toBe('ok');
  });

  test('does not make a server of both eras count as an old one', async () => {
    let isBarred = true;
    const { url } = await service(
      STATELESS,
      { initialize: () => ({ protocolVersion: HANDSHAKE, capabilities: {} }) },
      ({ method, response }) => isBarred && method === 'server/discover' && response.writeHead(403).end(),
    );
    const revision = async () => (await get(connect({ url }).initialize())).protocolVersion;
    expect(await revision()).toBe(HANDSHAKE);
    isBarred = false;
    expect(await revision()).toBe(STATELESS);
  });
});

test.each([400, 200])(
  'a session that comes late, with a refusal under %d of what went along with the probe, is deleted',
  async (status) => {
    let [opened, late] = [0, undefined];
    const server = await scripted(({ what, id, session, response }) => {
      if (session || what === 'initialize') return false;
      const body = { jsonrpc: '2.0', id, error: { code: -32600, message: 'No' } };
      const refuse = () => sendJson(response, body, status, { 'mcp-session-id': `stray-${++opened}` });
      if (what === 'tools/list') late = refuse;
      else void until(() => late).then(refuse);
      return true;
    });
    const client = connect({ url: server.url });
    await call(client, 't');
    const closed = get(client.closeGracefully());
    late();
    await closed;
    expect(
      server
        .seen('DELETE')
        .map(({ headers }) => headers['mcp-session-id'])
        .sort(),
    ).toEqual(['session-1', 'stray-1', 'stray-2']);
  },
);

describe('cookies', () => {
  const cookiesOf = (server, what) => server.seen(what).map(({ headers }) => headers.cookie);
  const perCaller = ({ context }) => ({ authorization: context && `Bearer token-of-${context}` });

  /** Sends a request without its cookie to a replica that does not know the session. */
  const sticky = (more = () => undefined) =>
    scripted((exchange) => {
      const { what, session, request, response } = exchange;
      if (what === 'initialize')
        response.setHeader('set-cookie', ['route=one; Path=/; HttpOnly', 'other=x; Path=/else']);
      if (session && !request.headers.cookie?.includes('route=one'))
        return response.writeHead(404, { 'set-cookie': 'route=two' }).end();
      return more(exchange);
    });

  test('keep a session on its replica, up to its deletion', async () => {
    const server = await sticky();
    const client = connect({ url: server.url });
    await call(client, 't');
    await get(client.closeGracefully());
    expect([server.seen('initialize').length, cookiesOf(server, 'tools/call'), cookiesOf(server, 'DELETE')]).toEqual([
      1,
      ['route=one'],
      ['route=one'],
    ]);
  });

  test('keep the stream and the posts of HTTP+SSE together', async () => {
    const behind = new URL(await fake({ protocolVersion: HANDSHAKE, tools: { t: () => 'ok' } }).listen('sse'));
    const front = await serve(async ({ method, url, headers, message }, response) => {
      if (method === 'POST' && headers.cookie !== 'route=one') return response.writeHead(404).end();
      const options = {
        method,
        headers: { accept: headers.accept, 'content-type': 'application/json' },
        body: JSON.stringify(message),
      };
      const answer = await fetch(behind.origin + url, options);
      response.writeHead(answer.status, {
        'content-type': answer.headers.get('content-type') ?? '',
        'set-cookie': 'route=one; Path=/',
      });
      await answer.body
        ?.pipeTo(new WritableStream({ write: (chunk) => void response.write(chunk) }))
        .catch(() => undefined);
      response.end();
    });
    const client = connect({ url: front.origin + behind.pathname, type: 'sse', headers: perCaller });
    expect(textOf(await call(client, 't', {}, { context: 'ann' }))).toBe('ok');
  });

  test.each([
    ['a headers function', (url) => connect({ url, headers: perCaller }), (context) => ({ context })],
    [
      'bearer',
      (url) => connect({ url }, { auth: bearer(({ context }) => context && `token-of-${context}`) }),
      (context) => ({ context }),
    ],
    ["each call's headers", (url) => connect({ url }), (context) => ({ headers: perCaller({ context }) })],
  ])("of one user never go with another's call, with %s", async (_, open, as) => {
    const server = await sticky(({ what, request, response }) => {
      if (what === 'tools/call') response.setHeader('set-cookie', `user=${request.headers.authorization?.slice(-3)}`);
    });
    const client = open(server.url);
    for (const user of ['ann', 'bob', undefined, 'ann', 'bob', 'eve']) await call(client, 't', {}, as(user));
    const [shared, ann, bob] = ['route=one', 'route=one; user=ann', 'route=one; user=bob'];
    expect(cookiesOf(server, 'tools/call')).toEqual([shared, shared, shared, ann, bob, shared]);
  });

  test("that came with a session in one user's name stay that user's", async () => {
    const server = await scripted(({ what, request, response }) => {
      if (!request.headers.authorization) return response.writeHead(401).end();
      if (what === 'initialize')
        response.setHeader('set-cookie', `login=of-${request.headers.authorization.slice(-3)}`);
    });
    const client = connect({ url: server.url, headers: perCaller });
    for (const context of ['ann', 'bob']) await call(client, 't', {}, { context });
    expect(cookiesOf(server, 'tools/call')).toEqual(['login=of-ann', 'login=of-bob']);
  });

  test('go to no other client, and to no other port of the same host', async () => {
    const other = await service(STATELESS, {
      'tools/call': (_, { response }) => said(String(response.req.headers.cookie)),
    });
    const front = await serve((_, response) =>
      response.writeHead(307, { location: other.url, 'set-cookie': 'front=1' }).end(),
    );
    expect(textOf(await call(connect({ url: front.url }), 't'))).toBe('undefined');
    expect(front.requests.at(-1).headers.cookie).toBe('front=1');
    const before = front.requests.length;
    await get(connect({ url: front.url }).initialize());
    expect(front.requests[before].headers.cookie).toBeUndefined();
  });

  test("give way to the caller's own, expire, and are limited in number", async () => {
    const sets = [
      ['mine=server', 'gone=soon'],
      ['gone=; Max-Age=0'],
      ...[0, 1].map((round) => Array.from({ length: 40 }, (_, at) => `c${round}${at}=x`)),
    ];
    const server = await scripted(
      ({ what, response }) => void (what === 'tools/call' && response.setHeader('set-cookie', sets.shift() ?? [])),
    );
    const client = connect({ url: server.url, headers: { cookie: 'mine=caller' } });
    for (let calls = 0; calls < 5; calls++) await call(client, 't');
    const sent = cookiesOf(server, 'tools/call');
    expect(sent.slice(0, 3)).toEqual(['mine=caller', 'mine=caller; gone=soon', 'mine=caller']);
    expect(sent[4].split('; ')).toHaveLength(51);
  });

  test('are left to a custom fetch, and the error then points to them', async () => {
    const { url } = await sticky();
    expect((await failure(call(connect({ url, fetch }), 't'))).message).toMatch(/sets a cookie/);
  });
});
