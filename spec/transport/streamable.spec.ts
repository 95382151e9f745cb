import { inspect } from 'node:util';
import { gzipSync } from 'node:zlib';
import {
  call,
  collect,
  connect,
  failure,
  fake,
  get,
  reply,
  said,
  sendJson,
  serve,
  startEvents,
  textOf,
  until,
} from '../support/harness.js';
import { scripted } from './scripted.js';

const rpcError = (id, code, message) => JSON.stringify({ jsonrpc: '2.0', id, error: { code, message } });
const event = (json) => `data: ${json}\n\n`;
const ok = (id) => reply(id, said('ok'));
const cutAfter = (response, text) => {
  response.write(text, () => response.destroy());
  return true;
};

describe.each([
  ['the default fetch', undefined],
  ['the built-in fetch', fetch],
])('with %s', (_, fetch) => {
  const QUICK = { fetch, retry: { initialDelay: 1 }, reconnect: { initialDelay: 1, maxDelay: 20 } };
  async function start(script, options?) {
    const server = await scripted(script);
    return { ...server, client: connect({ url: server.url }, { ...QUICK, ...options }) };
  }
  const onCall = (answer, options?) =>
    start((seen) => seen.what === 'tools/call' && answer(seen.response, seen.id), options);

  test('sends the session and version, keeps its connections, and deletes the session', async () => {
    const { client, seen } = await onCall((response, id) => startEvents(response).end(event(ok(id))));
    for (let calls = 0; calls < 20; calls++) await call(client, 't');
    await get(client.closeGracefully());
    for (const { headers } of [...seen('tools/call'), seen('DELETE')[0]])
      expect(headers).toMatchObject({ 'mcp-session-id': 'session-1', 'mcp-protocol-version': '2025-11-25' });
    expect(new Set(seen('tools/call').map(({ socket }) => socket)).size).toBeLessThan(10);
  });

  test.each([
    ['JSON labelled as text', (response, id) => response.writeHead(200, { 'content-type': 'text/plain' }).end(ok(id))],
    ['JSON labelled as events', (response, id) => startEvents(response).end(ok(id))],
    ['events labelled as JSON', (response, id) => sendJson(response, event(ok(id)))],
    ['a result under status 500', (response, id) => sendJson(response, ok(id), 500)],
    ['a result under status 202', (response, id) => sendJson(response, ok(id), 202)],
    [
      'gzip that was not asked for',
      (response, id) => response.writeHead(200, { 'content-encoding': 'gzip' }).end(gzipSync(ok(id))),
    ],
    [
      'events that are no messages',
      (response, id) => startEvents(response).end(`: hi\n\nevent: beat\ndata: 1\n\ndata: [DONE]\n\n${event(ok(id))}`),
    ],
    [
      'a stream that stays open',
      (response, id) => {
        startEvents(response).write(event(ok(id)));
        return true;
      },
    ],
    ['no blank line before the end', (response, id) => startEvents(response).end(`data: ${ok(id)}`)],
    [
      'no blank line and no end',
      (response, id) => {
        startEvents(response).write(`: hi\n\nevent: message\ndata: ${ok(id)}`);
        return true;
      },
    ],
    [
      'one newline and no end',
      (response, id) => {
        startEvents(response).write(`data: ${ok(id)}\r\n`);
        return true;
      },
    ],
  ])('reads %s', async (_, answer) => {
    expect(textOf(await call((await onCall(answer)).client, 't'))).toBe('ok');
  });

  test.each([
    ['a reset', (response) => response.destroy(), 'unknown', 1, /connection failed/],
    [
      'a cut body',
      (response) => cutAfter(response.writeHead(200, { 'content-length': 99 }), '{"json'),
      'unknown',
      1,
      /connection failed/,
    ],
    ['a cut stream', (response) => cutAfter(startEvents(response), ': hi\n\n'), 'unknown', 1, /connection failed/],
    [
      'a cut gzip stream',
      (response) =>
        cutAfter(response.writeHead(200, { 'content-encoding': 'gzip' }), gzipSync('{"a":1}').subarray(0, 12)),
      'unknown',
      1,
      /connection failed/,
    ],
    ['a stream without a reply', (response) => startEvents(response).end(), 'unknown', 1, /without a reply/],
    ['an empty 202', (response) => response.writeHead(202).end(), 'unknown', 1, /holds no reply/],
    [
      "another request's reply",
      (response, id) => sendJson(response, ok(id + 1)),
      'unknown',
      1,
      /no reply to the request/,
    ],
    ['a web page', (response) => response.end('<h1>Log in</h1>'), 'unknown', 1, /<h1>Log in.*URL of an MCP server/],
    [
      '502',
      (response) => response.writeHead(502).end(`Bad gateway${' x'.repeat(9000)}`),
      'unknown',
      1,
      /HTTP 502: Bad gateway.{0,300}$/,
    ],
    ['303', (response) => response.writeHead(303, { location: '/mcp' }).end(), 'unknown', 1, /HTTP 303/],
    ['400', (response) => response.writeHead(400).end('Too odd'), 'rejected', 1, /HTTP 400: Too odd/],
    ['401', (response) => response.writeHead(401).end('Who?'), 'rejected', 1, /refused access \(HTTP 401: Who\?/],
    ['429', (response) => response.writeHead(429).end(), 'rejected', 4, /HTTP 429/],
    [
      '429 for an hour',
      (response) => response.writeHead(429, { 'retry-after': '3600' }).end(),
      'rejected',
      1,
      /HTTP 429/,
    ],
    [
      "a tool's own lost session",
      (response, id) => sendJson(response, rpcError(id, -32000, 'Session not found')),
      undefined,
      1,
      /Session not found/,
    ],
    [
      "a tool's own lost session under 500",
      (response) => response.writeHead(500).end('Session expired'),
      'unknown',
      1,
      /Session expired/,
    ],
    [
      'an endless body',
      (response) => {
        response.write('x'.repeat(20_000));
        return true;
      },
      'unknown',
      1,
      /maxMessageBytes/,
    ],
    [
      'an endless event',
      (response) => {
        startEvents(response).write(`data: ${'x'.repeat(20_000)}`);
        return true;
      },
      'unknown',
      1,
      /maxMessageBytes/,
    ],
  ])('a call that meets %s fails without a timeout', async (_, answer, delivery, tries, message) => {
    const { client, seen } = await onCall(answer, { requestTimeout: Infinity, maxMessageBytes: 10_000 });
    const error = await failure(call(client, 't'));
    expect([error.delivery, error.message]).toEqual([delivery, expect.stringMatching(message)]);
    await get(client.ping());
    expect([seen('tools/call').length, seen('initialize').length]).toEqual([tries, 1]);
  });

  test("a handler's 404 ends the session, but the call is not repeated", async () => {
    const { client, seen } = await onCall((response, id) =>
      sendJson(response, rpcError(id, -32602, 'No such tool'), 404),
    );
    expect(await failure(call(client, 't'))).toMatchObject({
      code: -32602,
      message: expect.stringMatching(/No such tool/),
    });
    await get(client.ping());
    expect([seen('tools/call').length, seen('initialize').length]).toEqual([1, 2]);
  });

  test('waits for Retry-After', async () => {
    const times = [];
    const { client } = await onCall(
      (response) => times.push(performance.now()) === 1 && response.writeHead(429, { 'retry-after': '0.2' }).end(),
    );
    expect(textOf(await call(client, 't'))).toBe('ok');
    expect(times[1] - times[0]).toBeGreaterThan(150);
  });

  test.each([
    ['404', (response) => response.writeHead(404).end()],
    ['400', (response) => sendJson(response, rpcError(null, -32000, 'Bad Request: No valid session ID provided'), 400)],
    ['401', (response) => response.writeHead(401).end('Unauthorized: Session not found')],
    ['a 400 without a reason', (response) => response.writeHead(400).end()],
    ['503', (response) => sendJson(response, rpcError(null, -32001, 'Unknown session'), 503)],
    ['a JSON-RPC error', (response, id) => sendJson(response, rpcError(id, -32000, 'Invalid session ID'))],
    ['an event', (response) => startEvents(response).end(event('{"error":"Session not found"}'))],
  ])('a session that expires with %s gets one new handshake for all calls', async (_, refuse) => {
    let expired = false;
    const { client, seen } = await start(
      ({ session, id, response }) => expired && session === 'session-1' && refuse(response, id),
    );
    await get(client.listTools());
    expired = true;
    const results = await Promise.all([1, 2, 3, 4, 5].map(() => call(client, 't')));
    expect(results.map(textOf)).toEqual(Array(5).fill('ok'));
    expect(seen('initialize').map(({ headers }) => headers['mcp-session-id'])).toEqual([undefined, undefined]);
    expect(seen('tools/call').filter(({ headers }) => headers['mcp-session-id'] === 'session-2')).toHaveLength(5);
  });

  test("a lost session under a handler's error code gets a new handshake, but the call is not repeated", async () => {
    let expired = false;
    const { client, seen } = await start(
      ({ session, id, response }) =>
        expired && session === 'session-1' && sendJson(response, rpcError(id, -32603, 'Session not found')),
    );
    await get(client.listTools());
    expired = true;
    expect((await failure(call(client, 't'))).delivery).toBe('unknown');
    expect(textOf(await call(client, 't'))).toBe('ok');
    expect([seen('tools/call').length, seen('initialize').length]).toEqual([2, 2]);
  });

  test('resumes a reply by Last-Event-ID after the pause that was asked for, without posting again', async () => {
    let [callId, endedAt, pause] = [];
    const { client, seen } = await start(({ what, id, request, response }) => {
      const position = request.headers['last-event-id'];
      if (what === 'tools/call') {
        [callId, endedAt] = [id, performance.now()];
        return startEvents(response).end('retry: 200\nid: e1\n\n');
      }
      if (position === 'e1') {
        pause = performance.now() - endedAt;
        return startEvents(response).end('retry: 1\nid: e2\ndata:\n\n');
      }
      return position === 'e2' && startEvents(response).end(`id: e3\n${event(ok(callId))}`);
    });
    expect(textOf(await call(client, 't'))).toBe('ok');
    expect([seen('tools/call').length, pause > 150]).toEqual([1, true]);
  });

  test('waits for the reply to a 202 on a notification stream that is still opening', async () => {
    const parts = {};
    const { client } = await start(({ what, id, response }) => {
      if (what === 'tools/call') response.writeHead(202).end();
      else if (what !== 'GET') return false;
      parts[what] = id ?? response;
      if (parts.GET && parts['tools/call'])
        setTimeout(() => startEvents(parts.GET).write(event(ok(parts['tools/call']))), 50);
      return true;
    });
    expect(textOf(await call(client, 't'))).toBe('ok');
  });

  test('takes a session id that came doubled', async () => {
    const headers = { 'mcp-session-id': ['twice', 'twice'] };
    const { client, seen } = await start(
      ({ what, id, response }) =>
        what === 'initialize' && sendJson(response, reply(id, { protocolVersion: '2025-11-25' }), 200, headers),
    );
    await get(client.ping());
    expect(seen('ping')[0].headers['mcp-session-id']).toBe('twice');
  });

  test('a reply that cannot be resumed may have run', async () => {
    const { client, seen } = await start(({ what, response }) =>
      what === 'GET'
        ? response.writeHead(404).end()
        : what === 'tools/call' && startEvents(response).end('retry: 1\nid: e1\n\n'),
    );
    expect(await failure(call(client, 't'))).toMatchObject({
      delivery: 'unknown',
      message: expect.stringMatching(/could not be resumed/),
    });
    expect(seen('tools/call')).toHaveLength(1);
  });

  test.each([
    ['never answers', () => true],
    ['is reset', (response) => response.destroy()],
    ['ends at once', (response) => startEvents(response).end()],
    ['sends garbage', (response) => startEvents(response).end('data: {{{\n\n')],
    ['answers with a page', (response) => response.end('<html>')],
    ...[400, 401, 404, 409, 500].map((status) => [`answers ${status}`, (response) => response.writeHead(status).end()]),
  ])('a notification stream that %s costs no request and no session', async (_, answer) => {
    const { client, seen } = await start(({ what, response }) => what === 'GET' && answer(response));
    const lists = collect(client.tools$);
    await until(() => seen('GET').length);
    expect(textOf(await call(client, 't'))).toBe('ok');
    await until(() => lists.length);
    expect([seen('initialize').length, lists.error]).toEqual([1, undefined]);
  });

  test('a notification stream is reopened where it broke, or afresh if the server has forgotten that', async () => {
    const log = (data) =>
      event(JSON.stringify({ jsonrpc: '2.0', method: 'notifications/message', params: { level: 'info', data } }));
    const answers = [
      (response) => startEvents(response).end(`id: 1\n${log('one')}`),
      (response) => response.writeHead(400).end('Unknown event'),
      (response) => {
        startEvents(response).write(log('two'));
        return true;
      },
    ];
    const { client, seen } = await start(({ what, response }) => what === 'GET' && answers.shift()(response));
    const logs = collect(client.logs$);
    await get(client.initialize());
    await until(() => logs.length === 2);
    expect(seen('GET').map(({ headers }) => headers['last-event-id'])).toEqual([undefined, '1', undefined]);
  });

  test('sends static, computed and per-call headers', async () => {
    const { url, seen } = await scripted();
    let serial = 0;
    const fixed = connect(
      { url: url.replace('//', '//me:p%40ss@'), headers: { 'X-Team': 'a', 'X-Both': 'client' } },
      QUICK,
    );
    await call(fixed, 't', {}, { headers: { 'x-both': 'call' } });
    await call(fixed, 't');
    const computed = connect(
      { url, headers: async () => ({ 'x-serial': String(++serial), 'User-Agent': 'mine' }) },
      QUICK,
    );
    for (const name of ['a', 'b']) await call(computed, name);
    const [first, second, third, fourth] = seen('tools/call').map(({ headers }) => headers);
    expect(first).toMatchObject({
      'x-team': 'a',
      'x-both': 'call',
      authorization: `Basic ${btoa('me:p@ss')}`,
      'accept-encoding': 'identity',
    });
    expect([second['x-both'], third['user-agent'], fourth['x-serial'] - third['x-serial'] > 0]).toEqual([
      'client',
      'mine',
      true,
    ]);
    const refused = await failure(call(fixed, 't', {}, { headers: { 'x-a': 'a\r\nx-b: b' } }));
    expect(refused).toMatchObject({ kind: 'config', delivery: 'not-sent' });
  });

  test('shows no secret, even when the server echoes them', async () => {
    const echo = ({ headers, url }) => JSON.stringify([url, headers]);
    const answers = [
      ({ request, response }) => response.writeHead(500).end(echo(request)),
      ({ request, response, id }) =>
        sendJson(response, { jsonrpc: '2.0', id, error: { code: 1, message: echo(request), data: request.headers } }),
      ({ response }) => response.destroy(),
    ];
    const { origin } = await scripted((seen) => seen.what === 'tools/call' && answers.shift()(seen));
    const url = `${origin}/s/key0123456789abcdefSECRET/mcp?key=query-SECRET`;
    const client = connect({ url, headers: { authorization: 'Bearer token-SECRET' } }, QUICK);
    const shown = [client.diagnostics$, client.traffic$, client.status$].map(collect);
    while (answers.length) shown.push(await failure(call(client, 't', {}, { headers: { 'x-key': 'call-SECRET' } })));
    const all = inspect(shown, { depth: 20, maxStringLength: null });
    expect(all).toMatch(/\[redacted\]/);
    expect(all).not.toMatch(/SECRET|session-1/);
  });

  describe('redirects', () => {
    const to = (location, status = 307) =>
      serve((request, response) => response.writeHead(status, { location: location(request) }).end());

    test.each([301, 307])('follow a %i within the origin, with body and credentials', async (status) => {
      const { origin, seen } = await scripted(
        ({ request, response }) => request.url === '/old' && response.writeHead(status, { location: '/mcp' }).end(),
      );
      await call(connect({ url: `${origin}/old`, headers: { 'x-key': 'mine' } }, QUICK), 't');
      expect(seen('tools/call').at(-1)).toMatchObject({ url: '/mcp', headers: { 'x-key': 'mine' } });
    });

    test('go to another origin only without credentials', async () => {
      const target = await scripted();
      const { url } = await to(() => target.url);
      const error = await failure(connect({ url, headers: { 'x-key': 'mine' } }, QUICK).ping());
      expect([error.message, target.requests]).toEqual([expect.stringMatching(/credentials do not follow/), []]);
      expect(textOf(await call(connect({ url }, QUICK), 't'))).toBe('ok');
    });

    test('end after five', async () => {
      const { url, requests } = await to((request) => `${request.url}/x`);
      expect((await failure(connect({ url }, QUICK).ping())).message).toMatch(/after 5 redirects/);
      expect(requests).toHaveLength(6);
    });
  });

  test('a first connection that nothing listens for says so', async () => {
    const server = fake();
    const url = await server.listen();
    await server.stop();
    const error = await failure(connect({ url }, { fetch, reconnect: false }).ping());
    expect(error).toMatchObject({
      delivery: 'not-sent',
      message: expect.stringMatching(/cannot be reached.*ECONNREFUSED/),
    });
  });
});
