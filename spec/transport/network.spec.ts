// Proxies, certificates and a process's life depend on its environment, so the client runs in a host of its own.
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { connect as dial } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { cleanUp, fake, HANDSHAKE, serve, STATELESS } from '../support/harness.js';
import { selfSigned } from './certificate.js';
import { runHost } from './host.js';
import { scripted } from './scripted.js';

const callEach = (urls, env) =>
  runHost(
    `for (const url of ${JSON.stringify(urls)})
      console.log(await call(new McpAsyncClient({ url }, { reconnect: false }), 't').catch((error) => error.message));`,
    env,
  ).then((printed) => printed.split('\n'));

async function overTls(script?, options = {}) {
  const identity = selfSigned();
  const folder = mkdtempSync(join(tmpdir(), 'rx-mcp-'));
  writeFileSync(join(folder, 'ca.pem'), identity.cert);
  const plain = await scripted(script);
  const server = createServer({ ...identity, ...options }, (request, response) =>
    plain.server.emit('request', request, response),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  cleanUp(() => {
    server.close();
    server.closeAllConnections();
    rmSync(folder, { recursive: true });
  });
  const { port } = server.address();
  return { port, origin: `https://127.0.0.1:${port}`, trust: { NODE_EXTRA_CA_CERTS: join(folder, 'ca.pem') } };
}

test('a private authority is refused with advice, and trusted through NODE_EXTRA_CA_CERTS', async () => {
  const insecure = await scripted();
  const { origin, trust } = await overTls(
    ({ request, response }) => request.url === '/down' && response.writeHead(307, { location: insecure.url }).end(),
  );
  expect(await callEach([origin])).toEqual([expect.stringMatching(/TLS failed.*NODE_EXTRA_CA_CERTS/)]);
  expect(await callEach([origin, `${origin}/down`], trust)).toEqual([
    'ok',
    expect.stringMatching(/which is not https/),
  ]);
  expect(insecure.requests).toEqual([]);
});

test.each(['TLSv1.2', 'TLSv1.3'])('a demand for a client certificate is named as that, in %s', async (version) => {
  const { origin, trust } = await overTls(undefined, { requestCert: true, minVersion: version, maxVersion: version });
  const [message] = await callEach([origin], trust);
  expect(message).toMatch(/client certificate.*option fetch/);
  expect(message).not.toContain('NODE_EXTRA_CA_CERTS');
});

test('HTTPS_PROXY is tunnelled through with its credentials, except for NO_PROXY and plain loopback', async () => {
  const [{ port, origin, trust }, plain] = [await overTls(), await scripted()];
  const proxy = await serve((_, response) => response.writeHead(502).end());
  const tunnels = new Set();
  proxy.server.on('connect', ({ url, headers }, socket) => {
    tunnels.add(`${url} ${headers['proxy-authorization']}`);
    const onward = dial(port, '127.0.0.1', () => socket.write('HTTP/1.1 200 OK\r\n\r\n'));
    socket.pipe(onward).pipe(socket);
    socket.on('error', () => onward.destroy());
    onward.on('error', () => socket.destroy());
  });
  const address = proxy.origin.replace('//', '//me:word@');
  const env = { ...trust, HTTPS_PROXY: address, HTTP_PROXY: address, NO_PROXY: '127.0.0.1' };
  expect(await callEach([`https://localhost:${port}`, origin], env)).toEqual(['ok', 'ok']);
  expect(await callEach([plain.url], { HTTP_PROXY: address })).toEqual(['ok']);
  expect([[...tunnels], proxy.requests]).toEqual([[`localhost:${port} Basic ${btoa('me:word')}`], []]);
});

test('plain http to a name under localhost goes to no proxy', async () => {
  const [server, proxy] = [await scripted(), await serve((_, response) => response.writeHead(502).end())];
  const script = `
    import dns from 'node:dns';
    const { lookup } = dns;
    dns.lookup = (_name, ...rest) => lookup('127.0.0.1', ...rest);
    for (const host of ['mcp.localhost', 'localhost.'])
      console.log(await call(new McpAsyncClient({ url: '${server.url}'.replace('127.0.0.1', host) }), 't'));`;
  expect([await runHost(script, { HTTP_PROXY: proxy.origin }), proxy.requests]).toEqual(['ok\nok', []]);
});

test('NO_PROXY takes domains with the hosts within them, ports and subnets', async () => {
  const [server, proxy] = [await scripted(), await serve((_, response) => response.writeHead(403).end())];
  const { port } = new URL(server.url);
  const direct = ['corp.test', 'mcp.corp.test', 'a.dot.test', 'a.star.test', 'port.test'];
  const script = `
    import dns from 'node:dns';
    const { lookup } = dns;
    dns.lookup = (_name, ...rest) => lookup('127.0.0.1', ...rest);
    for (const host of ${JSON.stringify([...direct, 'notcorp.test', 'other.test'])})
      console.log(await call(new McpAsyncClient({ url: '${server.url}'.replace('127.0.0.1', host) }), 't').catch(() => 'no'));`;
  const NO_PROXY = `Corp.test, .dot.test *.star.test,port.test:${port},other.test:1,127.0.0.0/8`;
  const printed = await runHost(script, { HTTP_PROXY: proxy.origin, NO_PROXY });
  expect(printed.split('\n')).toEqual([...direct.map(() => 'ok'), 'no', 'no']);

  const { origin, trust } = await overTls();
  expect(await callEach([origin], { ...trust, HTTPS_PROXY: proxy.origin, NO_PROXY })).toEqual(['ok']);
});

test.each([
  ['ALL_PROXY', 'socks5://me:hunter2@127.0.0.1:1'],
  ['https_proxy', 'socks5h://127.0.0.1:1'],
  ['HTTPS_PROXY', 'http://me:hunter2@'],
])('%s=%s fails a call and a login, unless NO_PROXY lists the host', async (name, address) => {
  const requests = [];
  const { origin, trust } = await overTls(({ what }) => void requests.push(what));
  const env = { ...trust, [name]: address };
  const printed = await runHost(
    `import { oauth } from 'rx-mcp/auth';
    for (const work of [() => call(new McpAsyncClient({ url: '${origin}' }), 't'), () => oauth().login('${origin}')])
      await work().catch((error) => console.log(error.kind, error.message));`,
    env,
  );
  const refusal = expect.stringMatching(/^config (?!.*hunter2).*is no http or https URL/);
  expect([printed.split('\n'), requests]).toEqual([[refusal, refusal], []]);
  expect(await callEach([origin], { ...env, NO_PROXY: '127.0.0.1' })).toEqual(['ok']);
});

test('chunked replies are read where Node listens on its idle sockets, as 24.17.0 does', async () => {
  const url = await fake({ protocolVersion: HANDSHAKE, tools: { t: () => 'ok' } }).listen();
  const script = `
    import { Agent } from 'node:http';
    const { keepSocketAlive, reuseSocket } = Agent.prototype;
    const guard = () => {};
    Agent.prototype.keepSocketAlive = function (socket) {
      return keepSocketAlive.call(this, socket.on('data', guard));
    };
    Agent.prototype.reuseSocket = function (socket, request) {
      reuseSocket.call(this, socket.off('data', guard), request);
    };
    const client = new McpAsyncClient({ url: '${url}' }, { reconnect: false, retry: false });
    console.log(await call(client, 't'), await call(client, 't'));`;
  expect(await runHost(script)).toBe('ok ok');
});

test('a reply that breaks off while the library for its cookie loads fails without a timeout', async () => {
  const headers = { 'content-type': 'text/event-stream', 'set-cookie': 'replica=1' };
  const { url } = await scripted(({ what, response }) => {
    if (what === 'tools/call') response.writeHead(200, headers).write(': open\n\n', () => response.destroy());
    return what === 'tools/call';
  });
  expect(await callEach([url])).toEqual([expect.stringContaining('the connection failed')]);
});

test('clients that are idle and unclosed let the process exit', async () => {
  const listen = (protocolVersion, type?) => fake({ protocolVersion, tools: { t: () => 'ok' } }).listen(type);
  const urls = await Promise.all([listen(STATELESS), listen(HANDSHAKE), listen(HANDSHAKE, 'sse')]);
  expect(await callEach(urls)).toEqual(['ok', 'ok', 'ok']);
});
