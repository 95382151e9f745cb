import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, lstatSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { connect as connectSocket } from 'node:net';
import { dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { inspect } from 'node:util';
import { fileStore } from 'rx-mcp/auth';
import { call, connect, failure, gate, login, tempFile, until, visit, world } from './world.js';

describe('the file', () => {
  test('is versioned, private, and complete after concurrent writes', async () => {
    const file = join(dirname(tempFile()), 'new', 'auth.json');
    const keys = ['a', 'b', 'c', 'd', 'e', '__proto__'];
    await Promise.all(keys.map((key) => fileStore(file).set(key, { key })));
    await fileStore(file).delete('a');
    const { version, entries } = JSON.parse(readFileSync(file, 'utf8'));
    expect([version, Object.keys(entries).sort()]).toEqual([1, keys.slice(1).sort()]);
    expect([statSync(file).mode & 0o777, statSync(dirname(file)).mode & 0o777]).toEqual([0o600, 0o700]);
    expect(readdirSync(dirname(file))).toEqual(['auth.json']);
  });

  test('may be a link', async () => {
    const [link, file] = [tempFile(), tempFile()];
    writeFileSync(file, '');
    symlinkSync(file, link);
    await fileStore(link).set('a', { b: 1 });
    expect([lstatSync(link).isSymbolicLink(), await fileStore(file).get('a')]).toEqual([true, { b: 1 }]);
  });

  test.each([
    ['{"version":1,"entries":{"a":hush', /is damaged/],
    ['{"name":"hush"}', /is damaged or of another kind/],
    ['{"version":2,"entries":{}}', /format version 2/],
  ])('is left as it is when it holds %s', async (content, message) => {
    const { idp, url } = await world();
    const file = tempFile();
    writeFileSync(file, content);
    const error = await failure(call(connect(url, login({ store: fileStore(file) }))));
    expect(error).toMatchObject({ kind: 'config', message: expect.stringMatching(message) });
    expect(error.message).toContain(file);
    expect(inspect(error)).not.toContain('hush');
    await expect(fileStore(file).set('a', {})).rejects.toThrow(message);
    expect([readFileSync(file, 'utf8'), idp.requests]).toEqual([content, []]);
  });

  test('may have a damaged entry, which is named', async () => {
    const { idp, url } = await world();
    idp.accessTokens.set('stored-token', []);
    const file = tempFile();
    const write = (tokens) =>
      writeFileSync(file, JSON.stringify({ version: 1, entries: { [`tokens oauth - ${url}`]: tokens } }));
    const client = connect(url, login({ store: fileStore(file) }));
    write({ accessToken: 7 });
    expect((await failure(call(client))).message).toMatch(/entry "tokens oauth .* is damaged/);
    write({ issuer: idp.origin, resource: url, scopes: [], accessToken: 'stored-token', tokenType: 'Bearer' });
    expect(await call(client)).toBe('echo');
    expect(idp.requests).toEqual([]);
  });
});

describe('processes', () => {
  const children = [];
  afterEach(() => children.splice(0).forEach((child) => child.kill()));

  /** The browser is a script that notes its argument. */
  function start(url, file, script = 'printf %s "$1" > "$0.new" && mv "$0.new" "$0.url"') {
    const browser = `${file}.browser${children.length}`;
    writeFileSync(browser, `#!/bin/sh\n${script}\n`, { mode: 0o700 });
    const app = fileURLToPath(new URL('app.mjs', import.meta.url));
    const env = { ...process.env, BROWSER: browser };
    const child = spawn(process.execPath, [app, url, file], { env, stdio: ['pipe', 'pipe', 'inherit'] });
    children.push(child);
    const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
    return {
      child,
      call: async () => {
        child.stdin.write('echo\n');
        return (await lines.next()).value;
      },
      page: () => until(() => existsSync(`${browser}.url`)).then(() => readFileSync(`${browser}.url`, 'utf8')),
    };
  }

  test('share one login and one refresh, and outlive one that dies with the lock', async () => {
    const { idp, server, url } = await world();
    idp.metadata.authorization_endpoint += '?x=$(exit);`exit`';
    const file = tempFile();
    const [first, second] = [start(url, file), start(url, file)];
    const loggingIn = first.call();
    await visit(await first.page());
    expect([await loggingIn, await second.call()]).toEqual(['echo', 'echo']);
    expect(idp.logins()).toMatchObject([{ x: '$(exit);`exit`' }]);

    const posts = () => server.requests.filter(({ method }) => method === 'POST').length;
    const before = posts();
    let hold = () => until(() => posts() >= before + 2);
    idp.on('/token', () => hold());
    idp.accessTokens.clear();
    expect(await Promise.all([first.call(), second.call()])).toEqual(['echo', 'echo']);
    expect(idp.grants()).toEqual(['authorization_code', 'refresh_token']);

    hold = gate;
    idp.accessTokens.clear();
    void first.call();
    await until(() => idp.grants().length === 3);
    first.child.kill('SIGKILL');
    hold = () => {};
    expect(await second.call()).toBe('echo');
    expect(idp.logins()).toHaveLength(1);
  });

  test('exit when the client is closed during a login', async () => {
    const { url } = await world();
    const app = start(url, tempFile());
    const answer = app.call();
    const { port } = new URL(new URL(await app.page()).searchParams.get('redirect_uri'));
    const spare = connectSocket(Number(port), '127.0.0.1').on('error', () => {});
    await once(spare, 'connect');
    const exit = once(app.child, 'exit');
    app.child.stdin.end();
    expect(await answer).toMatch(/^closed/);
    expect(await exit).toEqual([0, null]);
    spare.destroy();
  });

  test('say what to do when no browser opens', async () => {
    const { url } = await world();
    expect(await start(url, tempFile(), 'exit 3').call()).toMatch(/^auth: .*exit code 3.*"openUrl"/);
  });
});
