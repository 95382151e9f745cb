// Errors name the cause.
import { jsonOf, McpAsyncClient, McpClientSession, textOf } from 'rx-mcp';
import { hubOf } from '../services/sources.js';
import { call, connect, failure, fake, get, said, serve } from '../support/harness.js';
import { runHost } from '../transport/host.js';
import { LOCAL, never, QUICK } from './service.js';
import { CLIENT_AND_HUB, SUBJECTS } from './subjects.js';

const naming = (name) =>
  expect.objectContaining({ kind: 'config', message: expect.stringContaining(`${name} must be`) });
const nested = (path, value) => path.split('.').reduceRight((inner, name) => ({ [name]: inner }), value);
const url = 'http://127.0.0.1:1/mcp';

test.each([
  ['clientInfo', 'me'],
  ['clientInfo.version', 1],
  ['capabilities', []],
  ['protocolVersion', '2020-01-01'],
  ['requestTimeout', '5000'],
  ['initializationTimeout', NaN],
  ['heartbeatInterval', -1],
  ['maxMessageBytes', 0],
  ['reconnect', 3],
  ['reconnect.maxAttempts', '3'],
  ['retry.shouldRetry', true],
  ['retry.repeatUnsafe', 'false'],
  ['roots', 'file:///a'],
  ['sampling', {}],
  ['elicitation', 'yes'],
  ['auth', 'a-token'],
  ['fetch', {}],
  ['user', 'ann'],
  ['interceptors', () => {}],
  ['jsonSchemaValidator', {}],
  ['loggingConsumer', [console]],
  ['enableCallToolSchemaCaching', 'no'],
])('the client option %s is named when it is %j', (name, value) => {
  expect(() => new McpAsyncClient({ url }, nested(name, value))).toThrow(naming(name));
});

test.each([
  ['args', { command: 'node', args: 'server.js' }],
  ['env', { command: 'node', env: 'A=1' }],
  ['cwd', { command: 'node', cwd: 1 }],
  ['headers', { url, headers: 'authorization: hush-hush' }],
  ['headers', { url, headers: { authorization: { token: 'hush-hush' } } }],
  ['allowedOrigins', { url, allowedOrigins: url }],
])("a server's %s is named, and its value is not shown", (name, server) => {
  expect(() => new McpClientSession(server)).toThrow(naming(name));
  expect(() => new McpClientSession(server)).not.toThrow(/hush/);
});

test.each([
  ['timeout', '1s'],
  ['maxTotalTimeout', -1],
  ['signal', new AbortController()],
  ['headers', 'x: y'],
  ['meta', 'x'],
  ['retry.maxAttempts', null],
  ['outputSchema', { type: 'object' }],
  ['detach', 'yes'],
])('the request option %s is named, and nothing is sent', async (name, value) => {
  const server = fake();
  expect(await failure(connect(server).callTool({ name: 't' }, nested(name, value)))).toEqual(naming(name));
  expect(server.received()).toEqual([]);
});

test("a start that times out shows the server's stderr", async () => {
  const server = { command: 'sh', args: ['-c', 'echo "Waiting for the database" >&2; cat >/dev/null'] };
  const error = await failure(connect(server, { initializationTimeout: 1500 }).ping());
  expect(error).toMatchObject({
    kind: 'timeout',
    message: expect.stringMatching(/initializationTimeout[^]*Waiting for the database/),
  });
});

test.each([403, 407])("a proxy's %i is the proxy's, with or without a scheme in its address", async (status) => {
  const proxy = await serve(() => {});
  proxy.server.on('connect', (_request, socket) => socket.end(`HTTP/1.1 ${status} No\r\ncontent-length: 0\r\n\r\n`));
  const script = `
    const { kind, status, delivery, message } = await call(new McpAsyncClient({ url: '${proxy.origin.replace('http', 'https')}' }), 't').catch((error) => error);
    console.log(kind, status, delivery, message);`;
  for (const HTTPS_PROXY of [proxy.origin, new URL(proxy.origin).host])
    expect(await runHost(script, { HTTPS_PROXY })).toMatch(
      new RegExp(`^transport undefined not-sent .*the proxy .* refused .*HTTP ${status}`),
    );
});

describe('the reason', () => {
  const failing = (fault) => async () => {
    const server = fake({ tools: { t: () => 'ok' } });
    server.fail('tools/call', fault, Infinity);
    return { url: await server.listen() };
  };
  const answering = (respond) => async () => ({ url: (await serve((_request, response) => respond(response))).url });
  async function stopped() {
    const server = fake();
    const url = await server.listen();
    await server.stop();
    return { url };
  }
  const misfit = { outputSchema: { type: 'object', required: ['n'] }, run: () => ({}) };

  describe.each(SUBJECTS)('on %s', (_, open) => {
    test.each([
      ['server-error', 'remote', failing({ error: { code: -32603, message: 'broke' } })],
      ['connection-failed', 'transport', failing('drop')],
      ['timeout', 'timeout', () => fake({ tools: { t: never } }), { requestTimeout: 200 }],
      [
        'bad-reply',
        'protocol',
        failing({ raw: (id) => JSON.stringify({ jsonrpc: '2.0', id, result: { resultType: 'partial' } }) }),
      ],
      ['bad-credentials', 'auth', failing({ status: 401 })],
      ['unsupported', 'unsupported', () => fake({ protocolVersion: '2025-06-18' }), { protocolVersion: '2025-03-26' }],
      ['denied', 'config', () => LOCAL, { policy: { stdio: false } }],
      ['command-not-found', 'config', () => ({ command: './no-such-program' })],
      ['command-not-executable', 'config', () => ({ command: './package.json' })],
      ['process-exited', 'transport', () => ({ command: 'sh', args: ['-c', 'exit 3'] })],
      ['unreachable', 'transport', stopped, { reconnect: false }],
      ['wrong-endpoint', 'transport', answering((response) => response.writeHead(404).end())],
      ['not-ready', 'timeout', answering(() => undefined), { initializationTimeout: 100 }],
    ])('is %s, of the kind %s', async (reason, kind, server, options = {}) => {
      expect(await failure(open(await server(), { ...QUICK, ...options }).call('t'))).toMatchObject({ kind, reason });
    });

    test.each([
      ['aborted', 'closed', ({ call }) => call('t', {}, { signal: AbortSignal.abort() })],
      ['closed', 'closed', ({ source, call }) => Promise.resolve(source.close()).then(() => call('t'))],
      ['bad-option', 'config', ({ call }) => call('t', {}, { meta: 'x' })],
    ])('is %s, of the kind %s, for a call that is not sent', async (reason, kind, act) => {
      const error = await failure(act(open(fake({ tools: { t: () => 'ok' } }))));
      expect(error).toMatchObject({ kind, reason, delivery: 'not-sent' });
    });
  });

  test.each(CLIENT_AND_HUB)('on %s is bad-output for a result that misses its schema', async (_, open) => {
    const error = await failure(open(fake({ tools: { t: misfit } })).call('t'));
    expect(error).toMatchObject({ kind: 'protocol', reason: 'bad-output', delivery: 'unknown' });
  });

  test.each([
    ['denied', (hub) => call(hub, 'a__t')],
    ['unknown-tool', (hub) => call(hub, 'a__other')],
    ['unknown-tool', (hub) => call(hub, 'c__t')],
    ['unknown-prompt', (hub) => get(hub.getPrompt({ name: 'a__other' }))],
    ['unknown-resource', (hub) => get(hub.readResource({ uri: 'x:other' }))],
    ['ambiguous-resource', (hub) => get(hub.readResource({ uri: 'x:both' }))],
    ['unknown-server', (hub) => get(hub.readResource({ uri: 'x:both', server: 'c' }))],
  ])('is %s for what a hub refuses (%#)', async (reason, act) => {
    const server = () => fake({ tools: { t: () => 'ok' }, resources: { 'x:both': '' } });
    const hub = hubOf({ a: server(), b: server() }, { approve: () => false });
    expect(await failure(act(hub))).toMatchObject({ kind: 'config', reason, delivery: 'not-sent' });
  });

  test.each([
    ['tool-error', 'remote', () => textOf({ ...said('no'), isError: true })],
    ['bad-output', 'protocol', () => jsonOf(said('no JSON'))],
  ])('is %s, of the kind %s, for a result that cannot be read', (reason, kind, read) => {
    expect(read).toThrow(expect.objectContaining({ kind, reason, delivery: 'unknown' }));
  });
});
