import { existsSync } from 'node:fs';
import fc from 'fast-check';
import { loadConfig, saveConfig } from 'rx-mcp/hub';
import { parse as parseYaml } from 'yaml';
import { env, useFolder } from './folder.js';

const folder = useFolder();
const url = 'https://a.example/mcp';
const load = (name) => loadConfig(folder.path(name), { env });
/** JSON is YAML too. */
const treeOf = (name) => parseYaml(folder.read(name));

async function edit(name, tree, change) {
  folder.write(name, typeof tree === 'string' ? tree : JSON.stringify(tree, null, 2));
  const config = await load(name);
  change(config.mcpServers);
  await saveConfig(folder.path(name), config);
  return config;
}

describe('a config from Claude Code', () => {
  const mcpServers = {
    local: { command: 'a', env: { API_KEY: '${API_KEY}' } },
    remote: { url, headers: { Authorization: 'Bearer ${API_KEY}' } },
  };
  const as = (reference, local, remote) => ({
    local: { command: 'a', env: { API_KEY: reference }, ...local },
    remote: { url, headers: { Authorization: `Bearer ${reference}` }, ...remote },
  });
  const secret = '${{ secrets.API_KEY }}';
  const convert = async (name) => {
    const config = await loadConfig(folder.write('.mcp.json', JSON.stringify({ mcpServers })), { env });
    await saveConfig(folder.path(name), config);
    expect(config.problems).toEqual([]);
  };

  it.each([
    ['.vscode/mcp.json', { servers: as('${env:API_KEY}', { type: 'stdio' }, { type: 'http' }) }],
    [
      '.devcontainer.json',
      { customizations: { vscode: { mcp: { servers: as('${env:API_KEY}', { type: 'stdio' }, { type: 'http' }) } } } },
    ],
    ['.cursor/mcp.json', { mcpServers: as('${env:API_KEY}') }],
    ['.roo/mcp.json', { mcpServers: as('${env:API_KEY}', {}, { type: 'streamable-http' }) }],
    ['.amazonq/mcp.json', { mcpServers: as('${env:API_KEY}', {}, { type: 'http' }) }],
    [
      '.github/mcp.json',
      {
        mcpServers: as('${API_KEY}', { type: 'local', args: [], tools: ['*'] }, { type: 'http', tools: ['*'] }),
      },
    ],
    [
      'opencode.json',
      {
        mcp: as(
          '{env:API_KEY}',
          { type: 'local', command: ['a'], env: undefined, environment: { API_KEY: '{env:API_KEY}' } },
          { type: 'remote' },
        ),
      },
    ],
    [
      '.continue/config.yaml',
      {
        name: 'MCP servers',
        version: '1.0.0',
        schema: 'v1',
        mcpServers: [
          { name: 'local', command: 'a', env: { API_KEY: secret } },
          { name: 'remote', url, requestOptions: { headers: { Authorization: `Bearer ${secret}` } } },
        ],
      },
    ],
  ])('is written as %s needs it', async (name, tree) => {
    await convert(name);
    expect(treeOf(name)).toEqual(tree);
  });

  it('names its variables for Codex, and is refused where that cannot be done', async () => {
    await convert('.codex/config.toml');
    const text = folder.read('.codex/config.toml');
    expect(text).toMatch(/env_vars = \[ "API_KEY" \][^]*bearer_token_env_var = "API_KEY"/);
    expect(text).not.toMatch(/\$|type/);
    const adding = (args) => edit('.codex/config.toml', text, (servers) => (servers.more = { command: 'sh', args }));
    await expect(adding([`--key=${env.API_KEY}`])).rejects.toThrow(
      /server "more": "args" has the variable API_KEY, which Codex/,
    );
    expect(folder.read('.codex/config.toml')).toBe(text);
    await adding(['-c', 'run ${HOME}']);
    expect((await load('.codex/config.toml')).mcpServers.more.args).toEqual(['-c', 'run ${HOME}']);
  });
});

it("switches servers by Gemini's lists", async () => {
  const mcpServers = { a: { command: 'a' }, b: { command: 'b' }, c: { command: 'c' } };
  await edit('.gemini/settings.json', { mcp: { allowed: ['a', 'b'], excluded: ['a'] }, mcpServers }, (servers) => {
    servers.a.disabled = false;
    servers.b.disabled = true;
    servers.d = { command: 'd' };
  });
  expect(treeOf('.gemini/settings.json')).toEqual({
    mcp: { allowed: ['a', 'b', 'd'], excluded: ['b'] },
    mcpServers: { ...mcpServers, d: { command: 'd' } },
  });
});

it("uses the host's switch, though the entry has another's", async () => {
  await edit('opencode.json', { mcp: { a: { type: 'remote', url } } }, ({ a }) => (a.disabled = true));
  expect(treeOf('opencode.json').mcp.a).toEqual({ type: 'remote', url, enabled: false });
  await edit(
    '.codex/config.toml',
    '[mcp_servers.a]\ncommand = "a"\ndisabled = false\n',
    ({ a }) => (a.disabled = true),
  );
  expect(folder.read('.codex/config.toml')).toBe('[mcp_servers.a]\ncommand = "a"\nenabled = false\n');
});

it('writes tool lists at the top for opencode and for an agent of Amazon Q', async () => {
  const mcp = { a: { type: 'remote', url }, a_b: { type: 'remote', url } };
  const lists = { includeTools: ['read*'], excludeTools: ['read_all'] };
  await edit('opencode.json', { mcp, tools: { bash: false, a_x: false, a_b_y: false } }, ({ a }) =>
    Object.assign(a, lists),
  );
  expect(treeOf('opencode.json')).toEqual({
    mcp,
    tools: { bash: false, a_b_y: false, 'a_*': false, 'a_read*': true, a_read_all: false },
  });

  const agent = '.amazonq/cli-agents/x.json';
  await edit(agent, { name: 'x', tools: ['fs_read', '@a'], mcpServers: { a: { command: 'a' } } }, (servers) => {
    servers.a.includeTools = ['read'];
    servers.b = { command: 'b' };
  });
  expect(treeOf(agent)).toEqual({
    name: 'x',
    tools: ['fs_read', '@a/read', '@b'],
    mcpServers: { a: { command: 'a' }, b: { command: 'b' } },
  });
});

describe('what a host would read in another way is refused', () => {
  const local = { command: 'a' };
  it.each([
    ['.vscode/mcp.json', { url, disabled: true }, 'disabled'],
    ['.mcp.json', { url, disabled: true }, 'disabled'],
    ['.cursor/mcp.json', { url, enabled: false }, 'enabled'],
    ['.cursor/mcp.json', { url, excludeTools: ['rm'] }, 'excludeTools'],
    ['.roo/mcp.json', { url, includeTools: [] }, 'includeTools'],
    ['.codex/config.toml', { url, excludeTools: ['rm*'] }, 'excludeTools'],
    ['.mcp.json', { url, allowedTools: ['read'] }, 'allowedTools'],
    ['.mcp.json', { ...local, cwd: '/srv' }, 'cwd'],
    ['.mcp.json', { ...local, envFile: '.env' }, 'envFile'],
    ['application.yml', { url, headers: { K: 'v' } }, 'headers'],
    ['.zed/settings.json', { ...local, env: { K: '${KEY}' } }, 'env.K'],
    ['.kiro/settings/mcp.json', { ...local, args: ['${KEY}'] }, 'args'],
    ['.cursor/mcp.json', { url: '${BASE:-https://a.example}' }, 'url'],
    ['.mcp.json', { ...local, args: ['${workspaceFolder}'] }, 'args'],
    ['.vscode/mcp.json', { ...local, args: ['${input:undeclared}'] }, 'args'],
    ['.codex/config.toml', { ...local, env: { K: '${OTHER}' } }, 'env.K'],
    ['.codex/config.toml', { url, type: 'sse' }, 'url'],
    ['claude_desktop_config.json', { url }, 'url'],
    ['cline_mcp_settings.json', { url, requestTimeout: 1500 }, 'requestTimeout'],
    ['.gemini/settings.json', { url, maxConcurrency: 2 }, 'maxConcurrency'],
  ])('in %s, %j', async (name, a, key) => {
    const path = folder.write(name, '');
    const error = await saveConfig(path, { mcpServers: { good: local, a } }).catch((thrown) => thrown);
    expect(error).toMatchObject({ kind: 'config', message: expect.stringContaining(`"${key}"`) });
    expect(folder.read(name)).toBe('');
  });

  it('but not what the file says already', async () => {
    const a = { command: 'a', env: { K: '${API_KEY}' }, excludeTools: ['rm'] };
    await edit('.zed/settings.json', { context_servers: { a } }, (servers) => (servers.a.env.L = 'm'));
    expect(treeOf('.zed/settings.json').context_servers.a).toEqual({ ...a, env: { ...a.env, L: 'm' } });
  });

  it("nor this library's own times, where the host passes over them", async () => {
    await edit('.vscode/mcp.json', { servers: { a: { url } } }, ({ a }) => (a.requestTimeout = 500));
    expect(treeOf('.vscode/mcp.json').servers.a).toEqual({ url, requestTimeout: 500 });
  });
});

it.each([
  [
    '.zed/settings.json',
    { disable_ai: true, context_servers: { a: { url } } },
    { disabled: false },
    /"disabled" cannot be changed/,
  ],
  [
    'opencode.json',
    { tools: { '*_rm': false }, mcp: { a: { type: 'remote', url } } },
    { excludeTools: [] },
    /"excludeTools" cannot be changed/,
  ],
])('refuses a change that %s overrules', async (name, tree, change, message) => {
  await expect(edit(name, tree, ({ a }) => Object.assign(a, change))).rejects.toThrow(message);
  expect(treeOf(name)).toEqual(tree);
});

it.each([
  ['extensions:\n  a: { cmd: a }\n', /Goose/],
  ['billing:\n  url: https://b.example\nlogging:\n  level: info\n', /other settings/],
])('does not save into %j', async (text, message) => {
  await expect(saveConfig(folder.write('a.yaml', text), { mcpServers: { a: { url } } })).rejects.toThrow(message);
  expect(folder.read('a.yaml')).toBe(text);
});

it('keeps the comments around the servers that it changes', async () => {
  const change = (servers) => {
    delete servers.a;
    servers.b.args.push('y');
    servers.c = { command: 'c' };
  };
  const json =
    '{\n  "mcpServers": {\n    // first\n    "a": { "command": "a" },\n    "b": { "command": "b", "args": [/* why */ "x"] } // last\n  }\n}\n';
  await edit('a.json', json, change);
  expect(folder.read('a.json')).toBe(
    '{\n  "mcpServers": {\n    // first\n    "b": { "command": "b", "args": [/* why */ "x", "y"] }, // last\n    "c": {\n      "command": "c"\n    }\n  }\n}\n',
  );
  const yaml =
    'base: &base {command: b} # shared\nmcpServers:\n  a: *base\n  b:\n    <<: *base\n    args:\n      - x # why\n';
  await edit('a.yaml', yaml, change);
  expect(folder.read('a.yaml')).toBe(`${yaml.replace('  a: *base\n', '')}      - "y"\n  c:\n    command: "c"\n`);
});

it.each([
  ['mcp.yaml', 'cwd headers disabled includeTools excludeTools'],
  ['.mcp.json', 'headers'],
  ['.vscode/mcp.json', 'cwd headers'],
  ['.gemini/settings.json', 'cwd headers disabled includeTools excludeTools'],
  ['.codex/config.toml', 'cwd headers disabled includeTools excludeTools'],
  ['.zed/settings.json', 'headers disabled'],
  ['opencode.json', 'cwd headers disabled includeTools excludeTools'],
  ['cline_mcp_settings.json', 'cwd headers disabled'],
  ['.copilot/mcp-config.json', 'cwd headers includeTools excludeTools'],
  ['.amazonq/mcp.json', 'headers disabled'],
  ['.continue/config.yaml', 'cwd headers'],
  ['mcporter.json', 'cwd headers excludeTools'],
  ['.roo/mcp.json', 'cwd headers disabled excludeTools'],
  ['application.yml', ''],
])('reads back each of a run of changes to %s', async (name, itsOwn) => {
  const fields = `command args env url requestTimeout ${itsOwn}`.split(' ');
  const fitting = (entry) => Object.fromEntries(Object.entries(entry).filter(([field]) => fields.includes(field)));
  const tools = fc.subarray(['list', 'read', 'write'], { minLength: 1 });
  const settings = fc.record(
    {
      disabled: fc.constant(true),
      includeTools: tools,
      excludeTools: tools.map((names) => names.map((each) => `${each}2`)),
      requestTimeout: fc.constantFrom(1000, 30_000, 600_000),
    },
    { requiredKeys: [] },
  );
  const table = fc.dictionary(fc.constantFrom('A', 'B'), fc.constantFrom('1', 'x y'), { minKeys: 1 });
  const address = fc.oneof(
    fc.record({
      command: fc.constantFrom('a', 'b'),
      args: fc.constantFrom(['x'], ['y', 'z']),
      cwd: fc.constant('/srv'),
      env: table,
    }),
    fc.record({ url: fc.constantFrom(url, 'https://b.example/v2'), headers: table }),
  );
  const entry = fc.tuple(address, settings).map((parts) => fitting(Object.assign({}, ...parts)));
  let run = 0;
  const property = fc.asyncProperty(entry, entry, entry, async (one, two, passing) => {
    const wanted = { one, two, [`passing${run++}`]: passing };
    const config = await load(name).catch(() => ({}));
    await saveConfig(folder.path(name), Object.assign(config, { mcpServers: wanted }));
    const back = Object.entries((await load(name)).mcpServers).map(([server, each]) => [server, fitting(each)]);
    expect(Object.fromEntries(back)).toEqual(wanted);
  });
  await fc.assert(property, { seed: 5, numRuns: 30 });
});

describe('converting', () => {
  async function convert(from, tree, to, options = { env }) {
    const config = await loadConfig(
      folder.write(from, typeof tree === 'string' ? tree : JSON.stringify(tree)),
      options,
    );
    await saveConfig(folder.path(to), config);
  }

  it("puts an entry whose variable is unset in the host's words, and refuses one that is broken", async () => {
    const a = { type: 'http', url, timeout: 30_000, headers: { K: '${UNSET}' } };
    await convert('.mcp.json', { mcpServers: { a } }, 'cline_mcp_settings.json');
    expect(treeOf('cline_mcp_settings.json').mcpServers.a).toEqual({
      type: 'streamableHttp',
      url,
      timeout: 30,
      headers: { K: '${env:UNSET}' },
    });
    await expect(
      convert('.mcp.json', { mcpServers: { a: { command: 'a', args: 5 } } }, 'opencode.json'),
    ).rejects.toThrow(/cannot be converted/);
  });

  it('keeps apart values that are equal by chance', async () => {
    const mcpServers = {
      a: { command: 'a', env: { U: '${DB_USER}', P: '${DB_PASSWORD}', S: '${STAGE}' } },
      b: { command: 'b', env: { MODE: 'production' } },
    };
    await convert('.mcp.json', { mcpServers }, '.cursor/mcp.json', {
      env: { DB_USER: 'postgres', DB_PASSWORD: 'postgres', STAGE: 'production' },
    });
    expect(folder.read('.cursor/mcp.json').match(/\$\{.*\}|production/g)).toEqual([
      '${env:DB_USER}',
      '${env:DB_PASSWORD}',
      '${env:STAGE}',
      'production',
    ]);
  });

  it('keeps the folders and files that an entry names', async () => {
    folder.write('.env', 'A=hidden');
    const a = { command: 'a', cwd: 'sub', envFile: '.env', args: ['${input:k}', '${workspaceFolder}'] };
    const inputs = [{ id: 'k', type: 'promptString', default: 'v' }];
    folder.write('out/my.code-workspace', JSON.stringify({ settings: { mcp: { inputs, servers: {} } } }));
    await convert('.vscode/mcp.json', { inputs, servers: { a } }, 'out/my.code-workspace');
    expect(treeOf('out/my.code-workspace').settings.mcp).toEqual({
      inputs,
      servers: { a: { ...a, type: 'stdio', cwd: folder.path('sub'), envFile: folder.path('.env') } },
    });
  });

  it('names the same variables, whatever they hold now', async () => {
    const text = `[mcp_servers.a]\ncommand = "a"\nenv_vars = ["UNSET", "N"]
      [mcp_servers.b]\nurl = "${url}"\nbearer_token_env_var = "UNSET"\nenv_http_headers = { K = "N" }`;
    await convert('.codex/config.toml', text, '.mcp.json', { env: { N: '1' } });
    expect(treeOf('.mcp.json').mcpServers).toEqual({
      a: { command: 'a', env: { UNSET: '${UNSET}', N: '${N}' } },
      b: { type: 'http', url, headers: { K: '${N}', Authorization: 'Bearer ${UNSET}' } },
    });
  });

  it("leaves a server's own variables to it", async () => {
    const a = { command: 'mcp-remote', args: ['Authorization:${AUTH}'], env: { AUTH: 'Bearer x' } };
    await convert('claude_desktop_config.json', { mcpServers: { a } }, '.cursor/mcp.json');
    expect(treeOf('.cursor/mcp.json').mcpServers).toEqual({ a });
  });

  it("carries a host's own keys into another of its files, and none of the file's other settings", async () => {
    const a = { type: 'http', url, oauth: { clientId: 'app' } };
    folder.write('.mcp.json', '{"mcpServers": {"b": {"command": "b"}}}');
    await convert('.claude.json', { primaryApiKey: 'hidden', mcpServers: { a } }, '.mcp.json');
    expect(treeOf('.mcp.json')).toEqual({ mcpServers: { a, b: { command: 'b' } } });
  });

  it.each([
    ['.mcp.json', { command: 'a', args: ['costs$API_KEY'] }, '.gemini/settings.json', 'args'],
    ['claude_desktop_config.json', { command: 'sh', args: ['-c', 'X=1; a ${X}'] }, '.mcp.json', 'args'],
    ['.mcp.json', { command: 'a', args: ['${CLAUDE_PLUGIN_ROOT}/a.js'] }, 'other/.mcp.json', 'args'],
    ['.mcp.json', { url, oauth: { clientId: 'app' } }, '.cursor/mcp.json', 'oauth'],
    ['.vscode/mcp.json', { command: 'a', sandboxEnabled: true }, '.cursor/mcp.json', 'sandboxEnabled'],
    ['any.json', { url, disabled: '${OFF:-false}' }, '.roo/mcp.json', 'disabled'],
    ['any.json', { url, requestTimeout: '${T:-5s}' }, '.roo/mcp.json', 'requestTimeout'],
  ])('refuses %s with %j as %s', async (from, a, to, key) => {
    await expect(convert(from, { mcpServers: { a } }, to)).rejects.toThrow(`"${key}"`);
    expect(existsSync(folder.path(to))).toBe(false);
  });
});

it('writes no secret that was escaped in a URL, or is short', async () => {
  const mcpServers = { a: { url: `${url}?k=\${LONG}` }, b: { url: `${url}?k=\${SHORT}` } };
  const path = folder.write('a.json', JSON.stringify({ mcpServers }));
  const config = await loadConfig(path, { env: { LONG: 'Ab+cd/12345678==', SHORT: 'ab12' } });
  for (const server of Object.values(config.mcpServers)) {
    server.url = new URL(server.url);
    server.url.searchParams.set('x', '1');
  }
  await saveConfig(path, config);
  expect(treeOf('a.json').mcpServers).toEqual({
    a: { url: `${mcpServers.a.url}&x=1` },
    b: { url: `${mcpServers.b.url}&x=1` },
  });
});

it.each([
  ['c.toml', '# top\nmodel = "m" # mine\n\n[mcp_servers.b]\ncommand = "b"\n'],
  ['c.json', '// top\n{"servers":{"a":{"command":"a"},\n// mine\n"b":{"command":"b"}}}'],
])('keeps the comments of %s when its last server goes', async (name, text) => {
  await edit(name, text, (servers) => delete servers.b);
  expect(folder.read(name)).toMatch(/top[^]*mine/);
});

it("renames and removes a project's server within that project", async () => {
  const tree = { mcpServers: { a: { command: 'mine' } }, projects: { '/p': { mcpServers: { a: { command: 'a' } } } } };
  const path = folder.write('.claude.json', JSON.stringify(tree));
  const config = await loadConfig(path, { workspaceFolder: '/p' });
  config.mcpServers = { b: config.mcpServers.a };
  await saveConfig(path, config);
  expect(treeOf('.claude.json')).toEqual({ ...tree, projects: { '/p': { mcpServers: { b: { command: 'a' } } } } });
});

it('does not write the folder that the host starts a server in', async () => {
  await edit(
    '.vscode/mcp.json',
    { servers: { a: { command: 'a' } } },
    (servers) => (servers.a = { ...servers.a, command: 'b' }),
  );
  expect(treeOf('.vscode/mcp.json')).toEqual({ servers: { a: { command: 'b' } } });
});

it('leaves the second of two servers with one name, and each comment with its server', async () => {
  const text =
    'mcpServers:\n  - {name: x, command: x}\n  - {name: a, command: a} # first\n  - {name: a, command: b} # second\n';
  await edit('l.yaml', text, (servers) => {
    delete servers.x;
    servers.a.command = 'c';
    servers.z = { command: 'z' };
  });
  expect(folder.read('l.yaml')).toMatch(/command: "c"\} # first\n.*command: b\} # second\n/);
});

it('writes nothing that the host would refuse', async () => {
  await edit('.codex/config.toml', '[mcp_servers.a]\ncommand = "a"\nargs = ["x"]\n', ({ a }) =>
    Object.assign(a, { command: undefined, url }),
  );
  expect(folder.read('.codex/config.toml')).toBe(`[mcp_servers.a]\nurl = "${url}"\n`);
  const save = (name, mcpServers) => saveConfig(folder.path(name), { mcpServers });
  await expect(save('.codex/config.toml', { 'my server': { url } })).rejects.toThrow(/Codex takes no such name/);
  await expect(save('mcporter.json', { a: { url, includeTools: ['x'], excludeTools: ['y'] } })).rejects.toThrow(
    /only one/,
  );
  await save('.amazonq/cli-agents/Dev.json', { a: { command: 'a' } });
  expect(treeOf('.amazonq/cli-agents/Dev.json')).toEqual({
    name: 'Dev',
    tools: ['@a'],
    mcpServers: { a: { command: 'a' } },
  });
});

it('leaves alone what only has the name of a list of switches', async () => {
  const tree = { mcp: { excluded: { type: 'remote', url } }, disabledMcpServers: { a: 1 }, excludeMCPServers: [7, {}] };
  await edit('opencode.json', tree, (servers) => (servers.b = { url }));
  expect(treeOf('opencode.json')).toEqual({ ...tree, mcp: { ...tree.mcp, b: { type: 'remote', url } } });
});

it("switches a server in either of opencode's lists by that list's key", async () => {
  const remote = { type: 'remote', url };
  const mcp = { a: remote, off: { enabled: false }, timeout: { startup: 1 }, servers: { b: remote } };
  await edit('opencode.json', { mcp }, (servers) => {
    servers.a.disabled = true;
    servers.b.disabled = true;
  });
  expect(treeOf('opencode.json').mcp).toEqual({
    ...mcp,
    a: { ...remote, enabled: false },
    servers: { b: { ...remote, disabled: true } },
  });
});
