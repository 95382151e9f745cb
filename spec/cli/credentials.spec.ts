import { readFileSync, statSync } from 'node:fs';
import { redirectOf, tokenOf, visit, world } from '../auth/world.js';
import { serve, SERVER, shell } from './shell.js';

test('--header and a token are sent, and blotted out of all that the server says but its results', async () => {
  const leak = (_args, { log, progress }) => {
    log('info', 'got key-12345');
    progress(1, 2, 'with token-67890');
    throw new Error('key-12345 and token-67890 are wrong');
  };
  const server = await serve({ name: 'token-67890', tools: { leak } });
  const sh = shell({ RX_MCP_TOKEN: 'token-67890' });
  const target = [`${server.address}?key=query-secret`, '--header', 'X-Key: key-12345', '--verbose', '--json'];
  const outcomes = [await sh.run('call', 'leak', ...target), await sh.run('doctor', ...target)];
  expect(server.received('tools/call')[0].headers).toMatchObject({
    'x-key': 'key-12345',
    authorization: 'Bearer token-67890',
  });
  expect(outcomes[0].stderr).toMatch(
    /got \[redacted\][^]*with \[redacted\][^]*\[redacted\] and \[redacted\] are wrong/,
  );
  expect(JSON.stringify(outcomes)).not.toMatch(/key-12345|token-67890|query-secret/);
});

test('doctor shows no secret of a server that crashes', async () => {
  const sh = shell({ API_KEY: 'from-the-shell' });
  const script = 'console.error(process.env.API_KEY, process.argv.at(-1)); process.exit(1)';
  const { stdout, stderr } = await sh.run(
    'doctor',
    '--env',
    'API_KEY',
    '--',
    'node',
    '-e',
    script,
    '--',
    '--token=in-a-flag',
  );
  expect(stdout).toMatch(/stderr +\[redacted\] --token=\[redacted\]/);
  expect(stdout + stderr).not.toMatch(/from-the-shell|in-a-flag/);
});

test('a command gets the variables that it is given, and all only when asked', async () => {
  const sh = shell({ ONE: '1', OTHER: '2' });
  const variablesWith = async (...options) =>
    JSON.parse((await sh.run('call', 'variables', ...options, '--', ...SERVER)).stdout);
  const some = await variablesWith('-e', 'ONE', '-e', 'NEW=a=b');
  expect([some.ONE, some.NEW, some.OTHER]).toEqual(['1', 'a=b', undefined]);
  expect((await variablesWith('--inherit-env')).OTHER).toBe('2');
});

const LOGINS = '~/.config/rx-mcp/auth.json';

async function logIn(sh, ...args) {
  const { done, shows, seen } = sh.start('login', ...args);
  await shows('/authorize');
  await visit(/http\S+\/authorize\S+/.exec(seen.stderr)[0]);
  return done;
}

test('a login is used by later commands, until logout', async () => {
  const { idp, url } = await world();
  const sh = shell();
  const refused = { status: 3, stderr: expect.stringContaining('Log in with "rx-mcp login"') };
  expect(await sh.run('list', url)).toMatchObject(refused);
  expect(idp.logins()).toEqual([]);

  const { status, stdout, stderr } = await logIn(sh, url, '--scope', 'orders');
  expect({ status, stdout, scope: idp.logins()[0].scope }).toEqual({ status: 0, stdout: '', scope: 'orders' });
  expect(stderr).not.toContain([...idp.accessTokens.keys()][0]);
  expect(statSync(sh.path(LOGINS)).mode & 0o777).toBe(0o600);
  expect((await sh.run('list', url)).status).toBe(0);

  await sh.run('logout', url);
  expect(await sh.run('list', url)).toMatchObject(refused);
});

describe('entries with one URL', () => {
  async function twoEntries(names = ['work', 'home']) {
    const { idp, server, url } = await world();
    const sh = shell();
    const config = sh.config(Object.fromEntries(names.map((name) => [name, { url }])));
    /** For each entry, the number of the login that it uses, in the order in which they were made. */
    async function loginsInUse() {
      const numbers = [];
      for (const name of names) {
        await sh.run('list', name, '--tools', ...config);
        numbers.push([...idp.accessTokens.keys()].indexOf(tokenOf(server.requests.at(-1))) + 1 || 'none');
      }
      return numbers;
    }
    return { idp, url, sh, config, loginsInUse };
  }

  test('keep two logins', async () => {
    const { sh, config, loginsInUse } = await twoEntries();
    await logIn(sh, 'work', ...config);
    expect(await loginsInUse()).toEqual([1, 'none']);
    await logIn(sh, 'home', ...config);
    expect(await loginsInUse()).toEqual([1, 2]);
    await sh.run('logout', 'home', ...config);
    expect(await loginsInUse()).toEqual([1, 'none']);
  });

  test("use the URL's login until they have had their own, and a change of it is told", async () => {
    const { url, sh, config, loginsInUse } = await twoEntries();
    expect((await logIn(sh, url)).stderr).toContain('also holds for each config entry with that URL');
    await logIn(sh, 'home', ...config);
    expect(await loginsInUse()).toEqual([1, 2]);
    expect((await sh.run('logout', 'home', ...config)).stderr).not.toContain('also holds');
    expect(await loginsInUse()).toEqual([1, 'none']);
    expect((await sh.run('logout', 'work', ...config)).stderr).toContain('also holds');
    expect(sh.read(LOGINS)).not.toContain('accessToken');
  });

  test('open the stored samples of a login to a URL and of one under a name', async () => {
    const { idp, url, sh, loginsInUse } = await twoEntries(['home', 'at work']);
    const entriesOf = (file) =>
      JSON.parse(readFileSync(`spec/auth/${file}`, 'utf8').replaceAll('https://mcp.example.com/mcp', url)).entries;
    const entries = { ...entriesOf('credentials-v1.json'), ...entriesOf('accounts-v1.json') };
    Object.assign(entries[`tokens oauth - ${url}`], { expiresAt: undefined, renewAt: undefined });
    sh.write(LOGINS, { version: 1, entries });
    idp.accessTokens.set('expired-token', []).set('work-token', []);
    expect(await loginsInUse()).toEqual([1, 2]);
  });
});

describe('a registered client', () => {
  async function withoutRegistration() {
    const { idp, url } = await world();
    delete idp.metadata.registration_endpoint;
    return { idp, url, sh: shell() };
  }

  test('of the flags is kept with the login, so later commands need none', async () => {
    const { idp, url, sh } = await withoutRegistration();
    const flags = ['--client-id', 'app', '--client-secret', 'hunter2-hunter2', '--issuer', idp.origin];
    expect((await logIn(sh, url, ...flags)).status).toBe(0);
    expect(idp.logins()).toMatchObject([{ client_id: 'app', redirect_uri: expect.stringContaining('//localhost:') }]);
    expect(idp.at('/token')[0].headers.authorization).toBe(`Basic ${btoa('app:hunter2-hunter2')}`);
    expect((await sh.run('list', url)).status).toBe(0);
    await sh.run('logout', url);
    expect((await sh.run('list', url)).status).toBe(3);
    expect(sh.read(LOGINS)).not.toMatch(/accessToken|hunter2/);
  });

  test("of Codex's entry is used, and the login that the entry had before works until then", async () => {
    const { idp, url } = await world();
    const sh = shell();
    await logIn(sh, 'chat', ...sh.config({ chat: { url } }));
    const config = sh.config({ chat: { url, oauth: { client_id: 'app' } } });
    expect((await sh.run('list', ...config)).status).toBe(0);
    await logIn(sh, 'chat', ...config);
    expect(idp.logins()[1]).toMatchObject({ client_id: 'app', redirect_uri: expect.stringContaining('//127.0.0.1:') });
    expect((await sh.run('list', ...config)).status).toBe(0);
    await sh.run('logout', 'chat', ...config);
    expect(sh.read(LOGINS)).not.toContain('accessToken');
  });

  test("does not get the shell's secret at an issuer that only a file names", async () => {
    const { idp, url } = await withoutRegistration();
    const sh = shell({ RX_MCP_CLIENT_SECRET: 'hunter2-hunter2' });
    const config = sh.config({ chat: { url, oauth: { clientId: 'app', issuer: idp.origin } } });
    expect(await sh.run('login', ...config)).toMatchObject({ status: 2, stderr: expect.stringContaining('issuer') });
    expect(idp.logins()).toEqual([]);
  });
});

test('login --no-browser takes the final address from stdin, after lines that are not it', async () => {
  const { idp, url } = await world();
  const { child, done, shows, seen } = shell().start('login', url, '--no-browser');
  await shows('paste');
  const address = await redirectOf(/http\S+\/authorize\S+/.exec(seen.stderr)[0]);
  child.stdin.write(`hello\n${address.replace('state=', 'state=x')}\n`);
  await shows('not the address');
  child.stdin.write(` ${address}\r\n`);
  expect((await done).status).toBe(0);
  expect(idp.grants()).toEqual(['authorization_code']);
});
