// A call that may have run is not sent again unless that is safe, and its error says what is known.
import { jest } from '@jest/globals';
import {
  call,
  collect,
  connect,
  failure,
  fake,
  get,
  HANDSHAKE,
  reply,
  said,
  sendJson,
  serve,
  startEvents,
  textOf,
  until,
} from '../support/harness.js';
import { event, listing, never, pass, QUICK, rpcError, service, tool } from './service.js';
import { CLIENT_AND_HUB, inEachEra, SUBJECTS } from './subjects.js';

const harmless = tool('work', { annotations: { idempotentHint: true } });
const run = () => 'done';
const TOOLS = {
  plain: run,
  readOnly: { run, annotations: { readOnlyHint: true } },
  idempotent: { run, annotations: { idempotentHint: true } },
};
const LOST = { kind: 'transport', reason: 'connection-failed', delivery: 'unknown' };
const LATE = { kind: 'timeout', reason: 'timeout', delivery: 'unknown' };
const OWN_ERROR = { kind: 'remote', reason: 'server-error', delivery: undefined };
const outcomeOf = (call) => failure(call).then(({ kind, reason, delivery }) => ({ kind, reason, delivery }));

describe.each(inEachEra(SUBJECTS))('on %s in %s', (_, protocolVersion, open) => {
  const error = { error: { code: -32603, message: 'broke' } };
  test.each([
    ['a lost call', 'plain', 'drop', undefined, 1, LOST],
    ['a lost read-only call', 'readOnly', 'drop', undefined, 4, LOST],
    ['a lost idempotent call', 'idempotent', 'drop', undefined, 4, LOST],
    ['a lost call with repeatUnsafe', 'plain', 'drop', { repeatUnsafe: true, maxAttempts: 2 }, 2, LOST],
    ['a lost read-only call with retry off', 'readOnly', 'drop', false, 1, LOST],
    ['a timeout', 'readOnly', 'silence', undefined, 1, LATE],
    ['a timeout with onTimeout', 'readOnly', 'silence', { onTimeout: true }, 4, LATE],
    ['an unsafe timeout with onTimeout', 'plain', 'silence', { onTimeout: true }, 1, LATE],
    ["a handler's error", 'readOnly', error, undefined, 1, OWN_ERROR],
    ['what shouldRetry wants', 'plain', error, { shouldRetry: (_, { attempt }) => attempt < 3 }, 3, OWN_ERROR],
    ['what shouldRetry forbids', 'readOnly', 'drop', { shouldRetry: () => false }, 1, LOST],
    ['what shouldRetry throws on', 'readOnly', 'drop', { shouldRetry: () => JSON.parse('{') }, 1, LOST],
  ])('%s', async (_, name, fault, retry, tries, expected) => {
    jest.useFakeTimers();
    const server = fake({ protocolVersion, tools: TOOLS });
    const subject = open(server, { retry, heartbeatInterval: 0, requestTimeout: 10_000 });
    await subject.names();
    server.fail('tools/call', fault, Infinity);
    const outcome = outcomeOf(subject.call(name));
    await pass(60_000);
    const ids = server.received('tools/call').map(({ id }) => id);
    expect([await outcome, ids.length, new Set(ids).size]).toEqual([expected, tries, tries]);
  });

  test('a call that may have run stays "unknown" when its repeat is never sent', async () => {
    jest.useFakeTimers();
    const server = fake({ protocolVersion, tools: { t: () => server.stop().then(never) } });
    const outcome = outcomeOf(open(server, { retry: { repeatUnsafe: true }, requestTimeout: 10_000 }).call('t'));
    await pass(20_000);
    expect(await outcome).toEqual(LATE);
  });

  test('over HTTP, what was refused is sent again, and what may have run only if that is safe', async () => {
    const server = fake({ protocolVersion, tools: TOOLS });
    const subject = open({ url: await server.listen() }, QUICK);
    async function meeting(fault, name, times = 1) {
      const before = server.received('tools/call').length;
      server.fail('tools/call', fault, times);
      const outcome = await subject.call(name).catch(({ delivery }) => delivery);
      return [outcome, server.received('tools/call').length - before];
    }
    expect(await meeting({ status: 429 }, 'plain')).toEqual(['done', 2]);
    expect(await meeting({ status: 429 }, 'plain', 4)).toEqual(['rejected', 4]);
    for (const fault of ['drop-after-running', { status: 500 }, { status: 502 }]) {
      expect(await meeting(fault, 'plain')).toEqual(['unknown', 1]);
      expect(await meeting(fault, 'readOnly')).toEqual(['done', 2]);
    }
  });

  test.each([
    [200, -32000, 'Your checkout session has expired'],
    [200, -32001, 'Session not found'],
    [200, -32603, 'Server not initialized'],
    [400, -32000, 'No valid session for this basket'],
    [500, -32000, 'Unsupported protocol version of the card reader'],
    // Before 2026-07-28 these codes are a handler's own.
    ...(protocolVersion === HANDSHAKE ? [-32020, -32021, -32022] : []).map((code) => [400, code, 'Card declined']),
  ])("a tool's own error (%i, %i, %s) is neither repeated nor called rejected", async (status, code, words) => {
    const server = await service(protocolVersion, {
      ...listing('pay'),
      'tools/call': (_params, { id, response }) => void sendJson(response, rpcError(id, code, words), status),
    });
    const called = open({ url: server.url }, QUICK).call('pay');
    expect([await outcomeOf(called), (await failure(called)).code]).toEqual([OWN_ERROR, code]);
    expect(server.seen('tools/call')).toHaveLength(1);
  });
});

describe.each(SUBJECTS)('on %s', (_, open) => {
  test('a hint that the server withdraws during the call permits no repeat', async () => {
    let definition = harmless;
    const server = await service(HANDSHAKE, {
      'tools/list': () => ({ tools: [definition] }),
      async 'tools/call'(_params, { write, response }) {
        definition = tool('work');
        write({ method: 'notifications/tools/list_changed' });
        await until(() => heard.length > 0);
        response.destroy();
      },
    });
    const subject = open({ url: server.url }, QUICK);
    const heard = collect(subject.source.notifications$);
    await subject.names();
    expect(await outcomeOf(subject.call('work'))).toEqual(LOST);
    expect(server.seen('tools/call')).toHaveLength(1);
  });

  test.each([
    ['is empty', () => ''],
    ['is an error with the id of the request', (id) => rpcError(id, -32603, 'Something went wrong')],
  ])('a 404 to a session is a lost session when its body %s', async (_, body) => {
    const isLost = ({ session, id, method, response }) =>
      session === 'session-1' && ['tools/call', 'ping'].includes(method) && sendJson(response, body(id), 404);
    const methods = { ...listing('pay'), 'tools/call': (_params, { session }) => said(session) };
    const server = await service(HANDSHAKE, methods, isLost);
    expect(await open({ url: server.url }, QUICK).call('pay')).toBe('session-2');
  });
});

describe.each(CLIENT_AND_HUB)('on %s', (_, open) => {
  test("a call's own policy goes first, and its error does not say that it was not repeated when it was", async () => {
    const server = fake({ tools: TOOLS });
    const subject = open({ url: await server.listen() }, QUICK);
    server.fail('tools/call', 'drop', Infinity);
    expect((await failure(subject.call('plain'))).message).toMatch(/not repeated/);
    const error = await failure(subject.call('plain', {}, { retry: { repeatUnsafe: true, maxAttempts: 2 } }));
    expect(error.message).not.toMatch(/not repeated/);
    await failure(subject.call('readOnly', {}, { retry: false }));
    expect(server.received('tools/call').map(({ params }) => params.name)).toEqual([
      'plain',
      'plain',
      'plain',
      'readOnly',
    ]);
  });
});

describe('on a client, which can call without a list', () => {
  test('a first call that fails before the list has come is repeated if the list allows it', async () => {
    let runs = 0;
    const server = await service(HANDSHAKE, {
      async 'tools/list'() {
        await until(() => runs > 0);
        await new Promise((resolve) => setTimeout(resolve, 100));
        return { tools: [harmless] };
      },
      'tools/call': (_params, { response }) => (++runs === 1 ? void response.destroy() : said('done')),
    });
    expect(textOf(await call(connect({ url: server.url }, QUICK), 'work'))).toBe('done');
    expect(runs).toBe(2);
  });

  test('a call whose reply was to come on the listening stream fails when the session is lost', async () => {
    let [isAccepted, isListening] = [false, false];
    const { url } = await serve(({ method, message }, response) => {
      if (method === 'GET') {
        isListening = true;
        return startEvents(response).write(':\n\n');
      }
      if (message?.method === 'ping') return response.writeHead(404).end();
      isAccepted ||= message?.method === 'tools/call';
      if (message?.method !== 'initialize') return response.writeHead(202).end();
      response.setHeader('mcp-session-id', 'session-1');
      sendJson(response, reply(message.id, { protocolVersion: HANDSHAKE, capabilities: { tools: {} } }));
    });
    const options = { protocolVersion: HANDSHAKE, enableCallToolSchemaCaching: false, retry: false };
    const client = connect({ url }, options);
    await get(client.initialize());
    await until(() => isListening);
    const outcome = failure(call(client, 'work', {}, { timeout: Infinity }));
    await until(() => isAccepted);
    await failure(get(client.ping()));
    expect(await outcome).toMatchObject({ kind: 'transport', delivery: 'unknown' });
  });

  test("over HTTP+SSE, another request's 404 does not pass for the refusal of a call that is running", async () => {
    let stream;
    let runs = 0;
    const { url } = await serve(({ method, message }, response) => {
      if (method === 'GET') {
        stream = startEvents(response);
        return stream.write('event: endpoint\ndata: /messages?session=1\n\n');
      }
      if (message.method === 'ping') return response.writeHead(404).end();
      response.writeHead(202).end();
      const answer = (result) => stream.write(event({ id: message.id, result }));
      if (message.method === 'initialize') answer({ protocolVersion: HANDSHAKE, capabilities: { tools: {} } });
      if (message.method === 'tools/call' && ++runs > 1) answer(said('ran again'));
    });
    const client = connect({ url, type: 'sse' }, { ...QUICK, enableCallToolSchemaCaching: false });
    const outcome = call(client, 'work').catch((error) => error);
    await until(() => runs > 0);
    await failure(get(client.ping({ retry: false })));
    expect(await outcome).toMatchObject({ kind: 'transport', delivery: 'unknown' });
    expect(runs).toBe(1);
  });
});
