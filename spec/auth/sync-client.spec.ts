import { once } from 'node:events';
import { chmodSync } from 'node:fs';
import { connect as openSocket } from 'node:net';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { McpSyncClient } from 'rx-mcp';
import { bearer, fileStore, oauth, perUser } from 'rx-mcp/auth';
import { createConsumer } from '../support/consumer.js';
import { call, connect, gate, login, redirectOf, site, tempFile, tokenOf, world } from './world.js';

let consumer;
beforeAll(() => (consumer = createConsumer()));
afterAll(() => consumer.remove());

test('providers that are plain data work across the worker, from either build of the package', async () => {
  const { idp, server, url } = await world();
  const file = tempFile();
  idp.accessTokens.set('open-sesame', []);
  const BROWSER = consumer.write('browser', `#!/bin/sh\nexec "${process.execPath}" -e 'fetch(process.argv[1])' "$1"`);
  chmodSync(BROWSER, 0o700);
  const script = consumer.write(
    'flows.mjs',
    `import { createRequire } from 'node:module';
    import { McpSyncClient } from 'rx-mcp';
    import { bearer, clientCredentials, fileStore, oauth } from 'rx-mcp/auth';
    const commonJs = createRequire(import.meta.url)('rx-mcp/auth');
    const [url, file, issuer] = process.argv.slice(2);
    for (const auth of [
      bearer('open-sesame'),
      clientCredentials({ issuer, clientId: 'robot', clientSecret: 'a-secret', store: fileStore(file) }),
      commonJs.jwtBearer({ issuer, assertion: 'a.b.c', store: commonJs.memoryStore() }),
      oauth({ store: fileStore(file) }),
    ]) {
      const client = new McpSyncClient({ url, headers: new Headers({ 'x-team': 'blue' }) }, { auth });
      console.log(client.callTool({ name: 'echo' }).content[0].text);
      client.close();
    }`,
  );
  expect(await consumer.run([script, url, file, idp.origin], { BROWSER })).toEqual({
    stdout: 'echo\n'.repeat(4),
    stderr: '',
  });
  expect(server.requests[0].headers['x-team']).toBe('blue');
  expect(tokenOf(server.requests[0])).toBe('open-sesame');
  expect(await call(connect(url, login({ store: fileStore(file) })))).toBe('echo');
  expect(idp.grants()).toEqual(['client_credentials', expect.stringMatching(/jwt-bearer$/), 'authorization_code']);
});

test("a browser's spare connection to the login's port does not keep the process alive", async () => {
  const { idp, url } = await world();
  let closed;
  idp.on('/authorize', async ({ params }) => {
    const spare = openSocket(Number(new URL(params.redirect_uri).port), '127.0.0.1');
    await once(spare.resume(), 'connect');
    closed = once(spare, 'close');
  });
  const script = consumer.write(
    'spare.mjs',
    `import { oauth } from 'rx-mcp/auth';
    await oauth({ openUrl: async (page) => console.log(await (await fetch(page)).text()) }).login(process.argv[2]);`,
  );
  expect((await consumer.run([script, url])).stdout).toContain('You are logged in');
  await closed;
});

test("a browser's spare connection does not take the redirect from the next process that has the port", async () => {
  const { url } = await world();
  const file = tempFile();
  const pages = [];
  let spare;
  async function browse(page) {
    const { port, pathname, search } = new URL(await redirectOf(page));
    const socket = spare?.readable ? spare : openSocket(Number(port), '127.0.0.1');
    if (!spare) {
      spare = openSocket(Number(port), '127.0.0.1');
      await once(spare.resume(), 'connect');
    }
    socket.write(`GET ${pathname}${search} HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n`);
    pages.push(text(socket));
  }
  await oauth({ store: fileStore(file), openUrl: browse }).login(url);

  const browser = await site({ '/open': ({ params }) => browse(params.page) });
  const script = consumer.write(
    'next.mjs',
    `import { fileStore, oauth } from 'rx-mcp/auth';
    const [url, file, browser] = process.argv.slice(2);
    const openUrl = (page) => fetch(browser + '/open?' + new URLSearchParams({ page }));
    await oauth({ store: fileStore(file), openUrl, loginTimeout: 5000 }).login(url).catch(console.log);`,
  );
  await consumer.run([script, url, file, browser.origin]);
  expect(await Promise.all(pages)).toEqual(Array(2).fill(expect.stringContaining('You are logged in')));
});

test('close() waits until a refresh that has been sent is stored', async () => {
  const { idp, server, url } = await world();
  const file = tempFile();
  await call(connect(url, login({ store: fileStore(file) })));
  const [spent, deleted] = [gate(), gate()];
  server.on('/mcp', ({ method, params }) => {
    if (params.method === 'tools/call' && idp.grants().length === 1) idp.accessTokens.clear();
    if (method === 'DELETE') deleted.open();
  });
  idp.on('/token', async (request, usual) => {
    const tokens = await usual(request);
    spent.open();
    // Late enough for a script that does not wait to be gone.
    return deleted.then(() => sleep(200, tokens));
  });
  const script = consumer.write(
    'close.cjs',
    `const { McpSyncClient } = require('rx-mcp');
    const { fileStore, oauth } = require('rx-mcp/auth');
    const [url, file] = process.argv.slice(2);
    const client = new McpSyncClient({ url }, { auth: oauth({ store: fileStore(file) }) });
    client.callToolStream({ name: 'echo' });
    process.stdin.resume().on('end', () => (client.close(), process.exit()));`,
  );
  const running = consumer.run([script, url, file]);
  await Promise.race([spent, running]);
  running.child.stdin.end();
  await running;
  expect(await call(connect(url, login({ store: fileStore(file) })))).toBe('echo');
  expect(idp.grants()).toEqual(['authorization_code', 'refresh_token']);
});

test.each([
  [bearer(async () => 'x'), 'auth.bearer is an async function'],
  [oauth({ openUrl() {} }), '"openUrl" is a function'],
  [oauth({ store: new Map() }), '"store"'],
  [perUser(() => undefined), 'perUser()'],
])('what cannot cross is named (%#)', (auth, name) => {
  expect(() => new McpSyncClient({ url: 'http://127.0.0.1/' }, { auth })).toThrow(
    expect.objectContaining({ kind: 'config', message: expect.stringContaining(name) }),
  );
});
