import { chmodSync, lstatSync, readdirSync, readFileSync, statSync, symlinkSync } from 'node:fs';
import fc from 'fast-check';
import { loadConfig, parseConfig, saveConfig } from 'rx-mcp/hub';
import { env, sample, SAMPLES, SERVERS, useFolder } from './folder.js';

const folder = useFolder();
const load = (name) => loadConfig(folder.path(name), { env });

/** Saves a change, checks that it reads back, and gives the new text. */
async function edit(name, text, change) {
  folder.write(name, text);
  const config = await load(name);
  change(config.mcpServers);
  await saveConfig(folder.path(name), config);
  expect((await load(name)).mcpServers).toEqual(config.mcpServers);
  expect(folder.read(name)).not.toContain(env.API_KEY);
  return folder.read(name);
}

describe.each(SAMPLES)('saving %s', (name) => {
  it('changes no byte when nothing changed', async () => {
    expect(await edit(name, sample(name), () => {})).toBe(sample(name));
    await saveConfig(folder.path(name), parseConfig(sample(name), { env }));
    expect(folder.read(name)).toBe(sample(name));
  });

  it('keeps unknown keys, comments, references and typed numbers through changes', async () => {
    const text = await edit(name, sample(name), (servers) => {
      servers.files.args.push(`--key=${env.API_KEY}`, '007');
      servers.files.env.PORT = '9090';
      delete servers.search.disabled;
      servers.search.requestTimeout = 1500;
      servers['new one'] = { url: 'https://new.example', headers: { ...servers.search.headers } };
    });
    for (const kept of ['Ctrl+Space', 'kept', '--key=${API_KEY}']) expect(text).toContain(kept);
    expect(text).toMatch(/[^"]1\.10[^"]/);
    if (!name.endsWith('json')) expect(text).toMatch(/# Shared by the team[^]*# Costs money/);
  });

  it('removes, renames and replaces servers', async () => {
    const text = await edit(name, sample(name), (servers) => {
      servers.renamed = { ...servers.files };
      delete servers.files;
      servers.search = { command: 'local' };
    });
    expect(text).toContain('kept');
    expect(text).not.toContain('search.example');
  });

  it.each([...SAMPLES, '.gemini/settings.json'])('carries the servers alone into %s', async (other) => {
    folder.write(name, sample(name));
    await saveConfig(folder.path(`out/${other}`), await load(name));
    const { search, files } = (await load(`out/${other}`)).mcpServers;
    expect({ files, search: { type: 'http', ...search } }).toEqual(SERVERS);
    expect(folder.read(`out/${other}`)).not.toMatch(/sk-very-secret|Ctrl\+Space|Shared by/);
  });

  it('keeps the servers and settings that a config from code has never seen', async () => {
    await saveConfig(folder.write(name, sample(name)), { mcpServers: { added: { command: 'a' } } });
    expect((await load(name)).mcpServers).toEqual({ ...SERVERS, added: { command: 'a' } });
    for (const line of sample(name).split('\n')) expect(folder.read(name)).toContain(line);
  });

  it('removes nothing for one entry that was picked from the file', async () => {
    const { files } = (await loadConfig(folder.write(name, sample(name)), { env })).mcpServers;
    await saveConfig(folder.path(name), { mcpServers: { files: { ...files, disabled: true } } });
    expect((await load(name)).mcpServers).toEqual({ ...SERVERS, files: { ...SERVERS.files, disabled: true } });
  });

  it.each([
    ['UTF-8', (text) => Buffer.from(text), (bytes) => bytes.toString()],
    ['UTF-16 LE', (text) => Buffer.from(text, 'utf16le'), (bytes) => bytes.toString('utf16le')],
    ['UTF-16 BE', (text) => Buffer.from(text, 'utf16le').swap16(), (bytes) => bytes.swap16().toString('utf16le')],
  ])('keeps %s with its byte order mark, and CRLF', async (_encoding, encode, decode) => {
    const path = folder.write(name, encode(`\uFEFF${sample(name).replaceAll('\n', '\r\n')}`));
    const config = await load(name);
    config.mcpServers.added = { command: 'a' };
    await saveConfig(path, config);
    expect(decode(readFileSync(path))).toMatch(/^\uFEFF([^\n]*\r\n)+$/);
    expect((await load(name)).mcpServers).toEqual(config.mcpServers);
  });

  it('reads back any servers that it wrote', async () => {
    const text = fc.oneof(
      fc.string(),
      fc.string({ unit: 'grapheme' }),
      fc.constantFrom('007', 'no', '~', '', 'a\nb', '__proto__', '<<'),
    );
    const value = text.filter((each) => !/\$|^[a-z]:/i.test(each));
    const entry = fc.record({
      command: fc.constant('a'),
      args: fc.array(value, { maxLength: 3 }),
      env: fc.record({ V: value }),
    });
    folder.write(name, '');
    const property = fc.asyncProperty(fc.dictionary(text, entry, { maxKeys: 3 }), async (mcpServers) => {
      await saveConfig(folder.path(name), Object.assign(await load(name), { mcpServers }));
      expect((await load(name)).mcpServers).toEqual(mcpServers);
    });
    await fc.assert(property, { seed: 5, numRuns: 25 });
  });
});

it('writes a new file in the stored format, for its owner only', async () => {
  const mcpServers = {
    a: { command: 'a', args: ['b'], env: { K: '${K}' }, disabled: true, maxConcurrency: 2, custom: [1] },
    b: { type: 'sse', url: 'https://b.example', includeTools: ['x'], requestTimeout: 500 },
  };
  await saveConfig(folder.path('new.json'), { mcpServers });
  expect(JSON.parse(folder.read('new.json'))).toEqual({ mcpServers });
  expect(statSync(folder.path('new.json')).mode & 0o777).toBe(0o600);
});

it("writes in the host's own keys and units", async () => {
  const change = (servers) => Object.assign(servers.a, { disabled: true, requestTimeout: 90_000, args: ['c'] });
  const zed = await edit('z.json', '{ // mine\n"context_servers": {"a": {"command": {"path": "a"}}}}', change);
  expect(zed).toMatch(/\/\/ mine[^]*"timeout": 90,[^]*"enabled": false/);
  const opencode = await edit('o.json', '{"mcp": {"a": {"type": "local", "command": ["a", "b"]}}}', change);
  expect(JSON.parse(opencode).mcp.a).toEqual({ type: 'local', command: ['a', 'c'], enabled: false, timeout: 90_000 });
  const codex = await edit('c.toml', 'mcp_servers = { a = { command = "a" } }', change);
  expect(codex).toBe('mcp_servers = { a = { command = "a", args = ["c"], tool_timeout_sec = 90, enabled = false } }\n');
  const list = await edit(
    'l.yaml',
    'mcpServers:\n  - name: a\n    command: a\n',
    (servers) => (servers.b = change(servers)),
  );
  expect(list).toMatch(/name: "b"/);
});

it('edits a Spring file, and leaves its other documents', async () => {
  const before =
    'port: 007 # first\n---\nspring.ai.mcp.client:\n  sse:\n    connections:\n      a: { url: "http://a.example" }\n---\nlast: 1\n';
  const text = await edit('application.yml', before, (servers) => {
    servers.a = { type: 'http', url: 'http://a.example/v2?x=1' };
    servers.b = { command: 'b' };
  });
  expect(text).toMatch(/^port: 007 # first\n---\n[^]*streamable-http:[^]*\n---\nlast: 1\n$/);
});

it('changes one of two servers that share a YAML anchor', async () => {
  const text = 'mcpServers:\n  a: &a { command: a, env: { V: 1.10 } }\n  b: *a\n';
  expect(await edit('a.yaml', text, (servers) => (servers.a.env.W = 'x'))).toContain('1.10');
});

it.each([
  ['a.json', '{"mcpServers": {"old": {"command": "first"}},\n"mcpServers": {"b": {"command": "b"}}}'],
  ['a.yaml', 'mcpServers: {old: {command: first}}\nmcpServers: {b: {command: b}}\n'],
])('leaves the first of two equal keys in %s as it is', async (name, text) => {
  const [first] = text.split('\n');
  expect(await edit(name, text, (servers) => (servers.c = { command: 'c' }))).toContain(first);
});

it('keeps the numbers of a TOML server that is renamed as they were typed', async () => {
  const text = '[mcp_servers.1password]\ncommand = "a"\nargs = [1.10]\nstartup_timeout_sec = 20.0\n';
  const saved = await edit('a.toml', text, (servers) => {
    servers.vault = servers['1password'];
    delete servers['1password'];
  });
  expect(saved).toBe('[mcp_servers.vault]\ncommand = "a"\nargs = [ 1.10 ]\nstartup_timeout_sec = 20.0\n');
});

it('fills a root key that has no value yet', async () => {
  expect(await edit('a.yaml', '# mine\nmcpServers:\n', (servers) => (servers.a = { command: 'a' }))).toContain(
    '# mine',
  );
});

it('leaves a bad entry as it was written, until it is replaced', async () => {
  const text = '{"mcpServers": {"bad": {"command": "a", "args": 5, "note": 1}, "worse": 5}}';
  expect(await edit('a.json', text, (servers) => (servers.a = { command: 'a' }))).toMatch(/"args": 5,[^]*"worse": 5/);
  const mended = await edit('a.json', text, (servers) => (servers.bad = { command: 'b' }));
  expect(JSON.parse(mended).mcpServers.bad).toEqual({ command: 'b', note: 1 });
});

it('writes no secret from an envFile, an input or a file', async () => {
  folder.write('.env', 'FROM_FILE=hidden-1');
  folder.write('token', 'hidden-2');
  const entry = { command: 'a', envFile: '.env', args: ['${file:token}', '${input:pin}'] };
  const path = folder.write('a.json', JSON.stringify({ mcpServers: { a: entry } }));
  const { a } = (await loadConfig(path, { inputs: { pin: '4711' } })).mcpServers;
  const mcpServers = { b: { ...a, args: a.args.toReversed(), env: a.env } };
  for (const name of ['b.json', 'b.toml']) {
    await saveConfig(folder.path(name), { mcpServers });
    expect(folder.read(name)).not.toMatch(/hidden|4711/);
    expect((await loadConfig(folder.path(name), { inputs: { pin: '4711' } })).mcpServers).toEqual(mcpServers);
  }
});

it.each([
  ['structuredClone', (config) => structuredClone(config)],
  ['JSON', ({ mcpServers }) => JSON.parse(JSON.stringify({ mcpServers }))],
])('writes no expanded value from a deep copy of a config, by %s', async (_how, copyOf) => {
  folder.write('word', 'hidden-2');
  const db = { command: 'a', args: ['${DATABASE_URL}', '--word=${file:word}', '${input:pin}'] };
  const path = folder.write('a.json', JSON.stringify({ mcpServers: { db } }));
  const options = { env: { DATABASE_URL: 'postgres://me:hidden-3@db' }, inputs: { pin: '4711' } };
  const copy = copyOf(await loadConfig(path, options));
  copy.mcpServers.other = { command: 'b', args: [`${copy.mcpServers.db.args[0]}/logs`] };
  await saveConfig(folder.path('b.json'), copy);
  expect(JSON.parse(folder.read('b.json')).mcpServers).toEqual({
    db: { command: 'a', args: db.args.with(1, `--word=\${file:${folder.path('word')}}`) },
    other: { command: 'b', args: ['${DATABASE_URL}/logs'] },
  });
});

describe('a deep copy of an entry', () => {
  const copyOf = async (db, variables = {}) => {
    const path = folder.write('a.json', JSON.stringify({ mcpServers: { db } }));
    return structuredClone((await loadConfig(path, { env: variables })).mcpServers.db);
  };
  const saveAs = (shop) => saveConfig(folder.path('.cursor/mcp.json'), { mcpServers: { shop } });

  it('has its references back under any name, however short their values', async () => {
    const db = { command: 'db', args: ['pg://${DB_LOGIN}@db'], env: { PIN: '${N}' } };
    await saveAs(await copyOf(db, { DB_LOGIN: 'app:hunter2', N: '42' }));
    expect(JSON.parse(folder.read('.cursor/mcp.json')).mcpServers).toEqual({
      shop: { command: 'db', args: ['pg://${env:DB_LOGIN}@db'], env: { PIN: '${env:N}' } },
    });
  });

  it('has a short secret back for another command', async () => {
    const copy = await copyOf({ command: 'npx', env: { P: '${PGPASSWORD}' } }, { PGPASSWORD: 'pw1' });
    await saveAs({ ...copy, command: 'bunx' });
    expect(JSON.parse(folder.read('.cursor/mcp.json')).mcpServers.shop.env).toEqual({ P: '${env:PGPASSWORD}' });
  });

  it('is refused where a changed text may hold the value of a variable', async () => {
    const copy = await copyOf({ command: 'db', args: ['pg://${DB_LOGIN}@db'] }, { DB_LOGIN: 'app:hunter3' });
    copy.args[0] += '/shop';
    await expect(saveAs(copy)).rejects.toThrow(/^(?!.*hunter3).*"args\[0\]" holds the value of DB_LOGIN/);
  });

  it('is refused with a value of its envFile', async () => {
    folder.write('.env', 'BROKER=mq');
    await expect(saveAs(await copyOf({ command: 'mq', envFile: '.env' }))).rejects.toThrow(/"env.BROKER" .* envFile/);
  });

  it('changes only what differs in its own file', async () => {
    folder.write('.env', 'BROKER=mq');
    const db = { command: 'mq', envFile: '.env', note: 1 };
    await saveConfig(folder.path('a.json'), { mcpServers: { db: { ...(await copyOf(db)), disabled: true } } });
    expect(JSON.parse(folder.read('a.json')).mcpServers).toEqual({ db: { ...db, disabled: true } });
  });
});

describe('a copy that has lost its origin', () => {
  const copied = async (a, copyOf, variables = {}) => {
    const path = folder.write('.mcp.json', JSON.stringify({ mcpServers: { a } }));
    const config = await loadConfig(path, { env: variables });
    config.mcpServers = { b: copyOf(config.mcpServers.a) };
    await saveConfig(path, config);
    return JSON.parse(folder.read('.mcp.json')).mcpServers;
  };

  it.each([(entry) => ({ ...entry }), (entry) => structuredClone(entry)])("keeps its host's keys", async (copyOf) => {
    const a = { type: 'http', url: '${BASE:-https://a.example}/mcp', oauth: { clientId: 'app' } };
    expect(await copied(a, copyOf)).toEqual({ b: a });
  });

  it('keeps its references when an argument is put before them', async () => {
    const a = { command: 'npx', args: ['db', '--password', '${WORD}', '${DIR}'] };
    const copyOf = ({ command, args }) => ({ command, args: ['-y', ...args] });
    expect(await copied(a, copyOf, { WORD: 'root', DIR: '/srv' })).toEqual({ b: copyOf(a) });
  });
});

it("gives a server that takes another's name neither its credentials nor its trust", async () => {
  const a = { url: 'https://a.example', oauth: { clientId: 'app' }, trust: true, note: 1 };
  const saved = async (url) => {
    const path = folder.write('a.json', JSON.stringify({ mcpServers: { a } }));
    await saveConfig(path, { mcpServers: { a: { url } } });
    return JSON.parse(folder.read('a.json')).mcpServers.a;
  };
  expect(await saved('https://b.example')).toEqual({ url: 'https://b.example', note: 1 });
  expect(await saved('https://a.example/v2')).toEqual({ ...a, url: 'https://a.example/v2' });
});

it('leaves alone a common word or address that a variable of the shell happens to hold', async () => {
  Object.assign(process.env, { RX_MCP_SPEC_PASSWORD: 'postgres', RX_MCP_AUTH_URL: 'http://localhost:3000' });
  try {
    const mcpServers = { a: { command: 'server-postgres', args: ['postgres', 'http://localhost:3000/mcp'] } };
    await saveConfig(folder.path('a.json'), { mcpServers });
    expect(JSON.parse(folder.read('a.json'))).toEqual({ mcpServers });
  } finally {
    delete process.env.RX_MCP_SPEC_PASSWORD;
    delete process.env.RX_MCP_AUTH_URL;
  }
});

it('does not take a word for its variable in a new text of the same entry', async () => {
  const a = { command: 'a', args: ['--stage=${STAGE}'] };
  const path = folder.write('a.json', JSON.stringify({ mcpServers: { a } }));
  const config = await loadConfig(path, { env: { STAGE: 'production' } });
  config.mcpServers.a.args.push('production-logs');
  await saveConfig(path, config);
  expect(JSON.parse(folder.read('a.json')).mcpServers.a.args).toEqual([...a.args, 'production-logs']);
});

it('does not take a short value for its variable in another place, or within a longer one', async () => {
  const a = { command: 'a', args: ['--port=${N}', 'http://a:${N}/x'] };
  const config = await loadConfig(folder.write('a.json', JSON.stringify({ mcpServers: { a } })), { env: { N: '80' } });
  config.mcpServers.a.args = ['--port=8080', 'http://b:80/x', '80'];
  await saveConfig(folder.path('a.json'), config);
  expect(JSON.parse(folder.read('a.json')).mcpServers.a.args).toEqual(['--port=8080', 'http://b:${N}/x', '80']);
});

it('refuses to remove a variable that the envFile would set again', async () => {
  folder.write('.env', 'WRITABLE=1');
  const text = '{"mcpServers": {"a": {"command": "a", "envFile": ".env"}}}';
  await expect(edit('a.json', text, ({ a }) => delete a.env.WRITABLE)).rejects.toThrow(
    /"env.WRITABLE" comes from the envFile/,
  );
});

it('does not save over a file that is not Unicode', async () => {
  const bytes = Buffer.from('{"note": "zoë"}', 'latin1');
  const path = folder.write('a.json', bytes);
  await expect(saveConfig(path, { mcpServers: { a: { command: 'a' } } })).rejects.toThrow(/save it as UTF-8/);
  expect(readFileSync(path)).toEqual(bytes);
});

it('leaves alone a plain word that another config happened to expand', async () => {
  parseConfig('mcpServers: {web: {command: a, args: ["${HOST}", "${PORT}"]}}', {
    env: { HOST: 'localhost', PORT: '80' },
  });
  const mcpServers = { api: { url: 'http://localhost/mcp' }, web: { command: 'a', args: ['80'] } };
  await saveConfig(folder.path('a.json'), { mcpServers });
  expect(JSON.parse(folder.read('a.json'))).toEqual({ mcpServers });
});

it('writes no value of a variable with a secret name, though no config expanded it here', async () => {
  process.env.RX_MCP_SPEC_TOKEN = 'tok-1234567890';
  try {
    await saveConfig(folder.path('a.json'), { mcpServers: { a: { url: 'https://a.example/?t=tok-1234567890' } } });
    expect(JSON.parse(folder.read('a.json')).mcpServers.a.url).toBe('https://a.example/?t=${RX_MCP_SPEC_TOKEN}');
  } finally {
    delete process.env.RX_MCP_SPEC_TOKEN;
  }
});

it('keeps a server and a setting that were added to the file since it was loaded', async () => {
  const path = folder.write('a.json', '{"mcpServers": {"old": {"command": "a"}}}');
  const config = await load('a.json');
  folder.write('a.json', '{"theme": 1, "mcpServers": {"old": {"command": "a"}, "theirs": {"command": "b"}}}');
  config.mcpServers = { mine: { command: 'c' } };
  await saveConfig(path, config);
  delete config.mcpServers.mine;
  await saveConfig(path, config);
  expect(JSON.parse(folder.read('a.json'))).toEqual({ theme: 1, mcpServers: { theirs: { command: 'b' } } });
});

it('replaces the file in one step, keeping its link and mode, and the last of many saves wins', async () => {
  const real = folder.write('real.json', '{}');
  chmodSync(real, 0o640);
  symlinkSync(real, folder.path('link.json'));
  const { ino } = statSync(real);
  await saveConfig(folder.path('link.json'), { mcpServers: {} });
  expect(statSync(real).ino).not.toBe(ino);
  await Promise.all(
    ['a', 'b', 'c'].map((command) => saveConfig(folder.path('link.json'), { mcpServers: { a: { command } } })),
  );
  expect((await load('real.json')).mcpServers.a.command).toBe('c');
  expect(lstatSync(folder.path('link.json')).isSymbolicLink()).toBe(true);
  expect(statSync(real).mode & 0o777).toBe(0o640);
  expect(readdirSync(folder.path()).sort()).toEqual(['link.json', 'real.json']);
});

it.each([
  ['a file that it cannot read', '{"half": ', { command: 'a' }, /not valid JSON/],
  ['code', '{}', { command: 'a', sampling: () => {} }, /server "a": "sampling" is code/],
  ['an entry without a server', '{}', {}, /neither "command" nor "url"/],
  ['a copy of a bad entry', '{}', { error: 'bad' }, /could not be read/],
])('refuses %s, and leaves the file', async (_what, text, a, message) => {
  await expect(saveConfig(folder.write('a.json', text), { mcpServers: { a } })).rejects.toThrow(message);
  expect(folder.read('a.json')).toBe(text);
});

it.each(['mcp.json', 'mcp.yaml', 'mcp.toml'])(
  'saves toolTimeouts in %s, and keeps them through other changes',
  async (name) => {
    const toolTimeouts = { 'build.*': 120_000, status: 500 };
    await saveConfig(folder.path(name), { mcpServers: { ci: { command: 'make', toolTimeouts } } });
    await edit(name, folder.read(name), ({ ci }) => (ci.args = ['all']));
    await edit(name, folder.read(name), ({ ci }) => (ci.toolTimeouts.status = 900));
    expect((await load(name)).mcpServers.ci.toolTimeouts).toEqual({ ...toolTimeouts, status: 900 });
  },
);

it.each(['a.json', 'a.yaml'])('saves a repeated argument in %s at the place where its twin stood', async (name) => {
  const text = JSON.stringify({ mcpServers: { a: { command: 'a', args: ['-i', '--rm', '-e', 'A'] } } });
  await edit(name, text, ({ a }) => (a.args = ['-e', 'A', '-e', 'B']));
});

it('does not take the text between two NULs of a file for a reference, or quote it', async () => {
  const path = folder.write('a.json', JSON.stringify({ mcpServers: { a: { command: 'a', args: ['\0hunter2\0'] } } }));
  await expect(saveConfig(folder.path('.mcp.json'), await loadConfig(path))).rejects.toThrow(/"args\[0\]" holds a NUL/);
});

it('reads one table of headers of an entry that has two spellings, and saves a change to it', async () => {
  const a = { url: 'https://a.example', headers: { A: '1' }, http_headers: { Authorization: 'Bearer ${FORMER}' } };
  const text = JSON.stringify({ mcpServers: { a } });
  expect(parseConfig(text, { env: { FORMER: 'a-former-token' } }).mcpServers.a.headers).toEqual({ A: '1' });
  await edit('a.json', text, ({ a }) => (a.headers.A = '2'));
});
