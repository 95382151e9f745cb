// Secrets stay hidden, and data stays whole.
import { inspect } from 'node:util';
import { McpClientSession, SseClientTransport, StdioClientTransport, StreamableHttpClientTransport } from 'rx-mcp';
import {
  call,
  cleanUp,
  collect,
  connect,
  failure,
  fake,
  get,
  HANDSHAKE,
  said,
  sendJson,
  STATELESS,
  until,
} from '../support/harness.js';
import { as, headers, rpcError, service } from './service.js';

const inFull = (value) =>
  inspect(value, { depth: Infinity, showHidden: true, maxStringLength: null, maxArrayLength: null });

describe('secrets', () => {
  test('a token in use stays hidden however many others come meanwhile', async () => {
    let refuse;
    const server = await service(STATELESS, {
      'tools/call'(_params, { id, user, response }) {
        if (user !== 'slow') return said('ok');
        refuse = () => sendJson(response, rpcError(id, -32000, `token-of-${user} is over its quota`));
      },
    });
    const client = connect({ url: server.url, headers });
    const others = async (from, to) => {
      for (let n = from; n < to; n++) await as(`user-${n}`, () => call(client, 't'));
    };
    await others(0, 70);
    const failed = as('slow', () => failure(call(client, 't', {}, { timeout: Infinity })));
    await others(70, 400);
    refuse();
    expect((await failed).message).toMatch(/: \[redacted\] is over its quota/);
  });

  test('a secret of several lines is hidden line by line, and inside JSON', async () => {
    const PRIVATE_KEY = 'first-line-of-the-key\nsecond-line-of-the-key';
    const script =
      'console.error(process.env.PRIVATE_KEY, JSON.stringify(process.env.PRIVATE_KEY), "end"); process.exitCode = 1';
    const client = connect({ command: process.execPath, args: ['-e', script], env: { PRIVATE_KEY } });
    const lines = collect(client.stderr$);
    const shown = inFull([await failure(client.ping()), lines]);
    expect(shown).toMatch(/redacted.*end/);
    expect(shown).not.toMatch(/of-the-key/);
  });

  test.each([
    ['http', StreamableHttpClientTransport],
    ['sse', SseClientTransport],
  ])('no object of a client over %s shows one when inspected', async (type, Transport) => {
    const server = fake({ protocolVersion: HANDSHAKE, tools: { hang: () => new Promise(() => {}) } });
    const url = (await server.listen(type)).replace('//', '//me:hush-word@');
    const options = { url: `${url}?key=hush-query`, headers: { 'x-key': 'hush-header' } };
    const transport = new Transport(options);
    const [client, session] = [connect(options), new McpClientSession(transport)];
    const own = { headers: { 'x-user': 'hush-request' } };
    const streams = [
      client.tools$,
      client.status$,
      client.callTool({ name: 'hang' }, own),
      session.request('tools/call', { name: 'hang' }, own),
    ];
    const connections = collect(transport.connect());
    const subscriptions = streams.map((stream) => stream.subscribe({ error() {} }));
    cleanUp(() => {
      connections.stop();
      return session.close();
    });
    await server.waitFor('tools/call', 2);
    await until(() => connections.length > 0);
    expect(inFull([client, session, transport, connections, streams, subscriptions])).not.toMatch(/hush/);
  });

  test('nor does one of a client over stdio', async () => {
    const options = {
      command: process.execPath,
      args: ['-e', 'process.stdin.resume()', '--', '--token=hush-flag'],
      env: { TOKEN: 'hush-env' },
    };
    const transport = new StdioClientTransport(options);
    const [client, session] = [connect(options), new McpClientSession(transport)];
    const subscriptions = [client.ping(), session.request('ping')].map((each) => each.subscribe({ error() {} }));
    const connections = collect(transport.connect());
    cleanUp(() => {
      connections.stop();
      return get(session.closeGracefully());
    });
    await until(() => connections.length > 0);
    expect(inFull([client, session, transport, connections, subscriptions])).not.toMatch(/hush/);
  });
});

describe('data', () => {
  test('the link of a URL elicitation is handed over as the server wrote it', async () => {
    const url = 'https://login.example/start?tenant=acme-corporation';
    const elicitations = [{ mode: 'url', elicitationId: 'e', message: 'For acme-corporation', url }];
    const server = await service(HANDSHAKE, {
      'tools/call': (_params, { id, response }) =>
        void sendJson(response, rpcError(id, -32042, 'Log in', { elicitations })),
    });
    const { data } = await failure(
      call(connect({ url: server.url, headers: { 'x-tenant': 'acme-corporation' } }), 't'),
    );
    expect(data.elicitations).toMatchObject([{ url, message: 'For [redacted]' }]);
  });

  test.each([null, 0, false, '', []])('structuredContent may be %j on 2026-07-28', async (structuredContent) => {
    const client = connect(fake({ tools: { t: () => ({ content: [], structuredContent }) } }));
    expect(await call(client, 't')).toHaveProperty('structuredContent', structuredContent);
  });

  test.each(['example', 'examples', 'default', 'const', 'x-sample'])(
    'what stands under %s is no subschema',
    async (keyword) => {
      const data = {
        properties: { a: { type: 'object', 'x-mcp-header': 'not a header' } },
        $id: 'not:\\a uri',
        $ref: '#/nowhere',
      };
      const schema = {
        type: 'object',
        required: ['n'],
        properties: { note: { [keyword]: keyword === 'examples' ? [data] : data } },
      };
      const server = fake({ tools: { t: { inputSchema: schema, outputSchema: schema, run: () => ({}) } } });
      const client = connect({ url: await server.listen() });
      expect((await get(client.listTools())).tools).toHaveLength(1);
      expect((await failure(call(client, 't'))).message).toMatch(/does not fit/);
    },
  );

  test.each([
    ['tools/list', 'input_required', (client) => client.listTools()],
    ['prompts/list', 'task', (client) => client.listPrompts()],
    ['resources/read', 'task', (client) => client.readResource({ uri: 'a:b' })],
    ['tools/call', 'task', (client) => client.callTool({ name: 't' })],
    ['tools/call', 'partial', (client) => client.callTool({ name: 't' })],
  ])('a result of %s with the type %s and nothing else is an error', async (method, resultType, request) => {
    const server = await service(STATELESS, {
      [method]: () => ({ resultType }),
      'server/discover': () => ({ supportedVersions: [STATELESS], capabilities: {} }),
    });
    expect(await failure(request(connect({ url: server.url })))).toMatchObject({
      kind: 'protocol',
      message: expect.stringContaining(resultType),
    });
  });
});
