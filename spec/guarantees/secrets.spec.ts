// No secret shows in an error, a diagnostic, the traffic or an inspected object.
import { inspect } from 'node:util';
import { McpClientSession, SseClientTransport, StdioClientTransport, StreamableHttpClientTransport } from 'rx-mcp';
import { mcpTools } from 'rx-mcp/ai-sdk';
import { bearer } from 'rx-mcp/auth';
import { parseConfig } from 'rx-mcp/hub';
import { mcpMiddleware, mcpTools as langchainTools } from 'rx-mcp/langchain';
import { mcpServer } from 'rx-mcp/openai-agents';
import { hubOf } from '../services/sources.js';
import {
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
import { as, headers, listing, QUICK, rpcError, service } from './service.js';
import { inEachEra, SUBJECTS } from './subjects.js';

const inFull = (value) =>
  inspect(value, { depth: Infinity, showHidden: true, getters: true, maxStringLength: null, maxArrayLength: null });

describe.each(inEachEra(SUBJECTS))('on %s in %s', (_, era, open) => {
  test.each([200, 403, 429, 500])('credentials that the server echoes under HTTP %i are redacted', async (status) => {
    const server = await service(era, {
      ...listing('t'),
      'tools/call'(_params, { id, session, response }) {
        const echo = `hush-header, hush-query and hush-token in ${session}`;
        sendJson(response, rpcError(id, -32000, echo, { echo }), status);
      },
    });
    const target = { url: `${server.url}?key=hush-query`, headers: { 'x-key': 'hush-header' } };
    const { client, source, call } = open(target, { ...QUICK, auth: bearer('hush-token') });
    const told = [source.diagnostics$, source.status$, client.traffic$].map(collect);
    const shown = inFull([await failure(call('t')), told]);
    expect(shown).toContain(status === 403 ? 'HTTP 403' : '[redacted]');
    expect(shown).not.toMatch(/hush|session-1/);
  });

  test('a result is not touched', async () => {
    const server = await service(era, { ...listing('t'), 'tools/call': () => said('hush-header') });
    expect(await open({ url: server.url, headers: { 'x-key': 'hush-header' } }).call('t')).toBe('hush-header');
  });
});

describe.each(SUBJECTS)('on %s', (_, open) => {
  test('a token in use stays hidden however many others come meanwhile', async () => {
    let refuse;
    const server = await service(STATELESS, {
      ...listing('t'),
      'tools/call'(_params, { id, user, response }) {
        if (user !== 'slow') return said('ok');
        refuse = () => sendJson(response, rpcError(id, -32000, `token-of-${user} is over its quota`));
      },
    });
    const subject = open({ url: server.url, headers }, { requestTimeout: Infinity });
    const others = async (from, to) => {
      for (let n = from; n < to; n++) await as(`user-${n}`, () => get(subject.client.ping()));
    };
    await others(0, 70);
    const failed = as('slow', () => failure(subject.call('t')));
    await until(() => refuse);
    await others(70, 400);
    refuse();
    expect((await failed).message).toMatch(/: \[redacted\] is over its quota/);
  });

  test('a secret of several lines is hidden line by line, and inside JSON', async () => {
    const PRIVATE_KEY = 'first-line-of-the-key\nsecond-line-of-the-key';
    const script =
      'console.error(process.env.PRIVATE_KEY, JSON.stringify(process.env.PRIVATE_KEY), "end"); process.exitCode = 1';
    const subject = open({ command: process.execPath, args: ['-e', script], env: { PRIVATE_KEY } });
    const lines = collect(subject.source.stderr$);
    const shown = inFull([await failure(subject.call('t')), lines]);
    expect(shown).toMatch(/redacted.*end/);
    expect(shown).not.toMatch(/of-the-key/);
  });

  test('the link of a URL elicitation is handed over as the server wrote it', async () => {
    const url = 'https://login.example/start?tenant=acme-corporation';
    const elicitations = [{ mode: 'url', elicitationId: 'e', message: 'For acme-corporation', url }];
    const server = await service(HANDSHAKE, {
      ...listing('t'),
      'tools/call': (_params, { id, response }) =>
        void sendJson(response, rpcError(id, -32042, 'Log in', { elicitations })),
    });
    const { data } = await failure(open({ url: server.url, headers: { 'x-tenant': 'acme-corporation' } }).call('t'));
    expect(data.elicitations).toMatchObject([{ url, message: 'For [redacted]' }]);
  });
});

describe('inspecting', () => {
  test.each([
    ['http', StreamableHttpClientTransport],
    ['sse', SseClientTransport],
  ])('a client over %s, or its parts, shows no secret', async (type, Transport) => {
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

  test('a client over stdio, or its parts, shows no secret', async () => {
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

  test('a hub, or what it hands out, shows no secret', async () => {
    const url = await fake({ tools: { echo: () => 'hi' }, resources: { 'x:a': 'A' } }).listen();
    const hub = hubOf({
      a: { url: `${url}?key=hush-query`, headers: { authorization: 'Bearer hush-header' } },
      b: { command: './no-such-program', args: ['--token', 'hush-flag'], env: { API_KEY: 'hush-env' } },
    });
    const streams = [
      ...Object.values(hub),
      hub.listTools(),
      hub.listResourceTemplates(),
      hub.callTool({ name: 'a__echo' }, { headers: { 'x-key': 'hush-call' } }),
      hub.callToolStream({ name: 'a__echo' }),
      hub.getPrompt({ name: 'a__none' }),
      hub.readResource({ uri: 'x:a' }),
      hub.watchResource('x:a'),
    ];
    const values = [];
    const keep = (value) => values.push(value);
    const subscriptions = streams.map((stream$) => stream$.subscribe({ next: keep, error: keep }));
    const whilePending = inFull(subscriptions);
    await Promise.all([get(hub.readResource({ uri: 'x:a' })), get(hub.listTools())]);
    const handedOut = [hub, hub.snapshot(), hub.getClient('a'), hub.getClient('b'), hub.closeGracefully()];
    const error = await failure(hub.callTool({ name: 'b__x' }));
    const text = whilePending + inFull([handedOut, streams, subscriptions, values, error]);
    expect(text).toContain('a__echo');
    expect(inFull(hub.getClient('a'))).not.toContain('McpClientSession');
    expect(text).not.toContain('hush');
  });

  test('an adapter shows no secret', async () => {
    const entry = { url: await fake({ tools: { echo: () => 'hi' } }).listen(), headers: { 'x-key': 'hush-header' } };
    const adapters = [connect(entry), hubOf({ a: entry })].flatMap((source) =>
      [mcpTools, langchainTools, mcpMiddleware, mcpServer].map((adapt) => adapt(source)),
    );
    const text = inFull(await Promise.all(adapters));
    expect(text).toContain('a__echo');
    expect(text).not.toContain('hush');
  });

  test('a config shows no variable that it does not use', () => {
    const config = parseConfig('{"mcpServers":{"a":{"command":"${RUN}"}}}', { env: { RUN: 'go', KEY: 'hush-env' } });
    expect(config.mcpServers.a.command).toBe('go');
    expect(inFull(config)).not.toContain('hush');
  });
});
