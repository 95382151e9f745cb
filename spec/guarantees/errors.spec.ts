// Errors name the cause.
import { McpAsyncClient, McpClientSession } from 'rx-mcp';
import { connect, failure, fake, serve } from '../support/harness.js';
import { runHost } from '../transport/host.js';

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
