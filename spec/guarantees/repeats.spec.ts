// What decides whether a call that may have run is sent again, and what the caller is told of it.
import {
  call,
  collect,
  connect,
  failure,
  get,
  HANDSHAKE,
  said,
  sendJson,
  serve,
  reply,
  startEvents,
  textOf,
  until,
} from '../support/harness.js';
import { event, service, tool } from './service.js';

const QUICK = { retry: { initialDelay: 1 }, reconnect: { initialDelay: 1 } };
const harmless = tool('work', { annotations: { idempotentHint: true } });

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
  const client = connect({ url: server.url }, QUICK);
  const heard = collect(client.notifications$);
  await get(client.listTools());
  expect(await failure(call(client, 'work'))).toMatchObject({ delivery: 'unknown' });
  expect(server.seen('tools/call')).toHaveLength(1);
});

test('an error does not say that a call was not repeated when it was', async () => {
  const server = await service(HANDSHAKE, { 'tools/call': (_params, { response }) => void response.destroy() });
  const client = connect({ url: server.url }, QUICK);
  expect((await failure(call(client, 'work'))).message).toMatch(/not repeated/);
  const error = await failure(call(client, 'work', {}, { retry: { repeatUnsafe: true, maxAttempts: 2 } }));
  expect(server.seen('tools/call')).toHaveLength(3);
  expect(error.message).not.toMatch(/not repeated/);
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
