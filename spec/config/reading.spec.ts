import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import fc from 'fast-check';
import { loadConfig, McpHub, parseConfig } from 'rx-mcp/hub';
import { env, sample, SAMPLES, SERVERS, useFolder } from './folder.js';

const folder = useFolder();
const parse = (config, options = {}) =>
  parseConfig(typeof config === 'string' ? config : JSON.stringify(config), { env, ...options });
const one = (entry, options = {}) => parse({ mcpServers: { a: entry } }, options);
const KEY = env.API_KEY;

describe('dialects', () => {
  it('reads the plain YAML form', () => {
    const text = `mcpServers:
  my-weather-server:
    command: java
    args: ["-Dspring.ai.mcp.server.stdio=true", "-jar", "mcp-libs/weather.jar"]`;
    const args = ['-Dspring.ai.mcp.server.stdio=true', '-jar', 'mcp-libs/weather.jar'];
    expect(parseConfig(text)).toEqual({ mcpServers: { 'my-weather-server': { command: 'java', args } }, problems: [] });
  });

  it('keeps the default of an input that is declared once more without one', () => {
    const mcp = { inputs: [{ id: 'region' }], servers: { a: { command: 'a', args: ['${input:region}'] } } };
    const workspace = { inputs: [{ id: 'region', default: 'eu' }], settings: { mcp } };
    expect(parse(workspace).mcpServers.a.args).toEqual(['eu']);
  });

  it('reads VS Code, with its workspace, inputs and envFile', async () => {
    folder.write('.env', '\uFEFF# local\r\nexport A="x y"\r\nB=file\r\nC=gone\r\n');
    const path = folder.write(
      '.vscode/mcp.json',
      `{ // mine
        "inputs": [{ "id": "region", "default": "eu" }, { "id": "token" }],
        "servers": { "a": {
          "type": "stdio", "command": "\${userHome}/bin/a", "cwd": "sub", "envFile": "\${workspaceFolder}/.env",
          "args": ["\${input:region}", "\${input:token}", "\${env:API_KEY}",], "env": { "B": "own", "C": null },
        } } }`,
    );
    expect((await loadConfig(path, { env, inputs: { token: 't' } })).mcpServers.a).toEqual({
      command: `${homedir()}/bin/a`,
      cwd: folder.path('sub'),
      args: ['eu', 't', KEY],
      env: { A: 'x y', B: 'own' },
    });
  });

  it('reads Windsurf, with a token in a file', async () => {
    folder.write('token', 'abc\n');
    const entry = { serverUrl: 'https://a.example', headers: { K: '${file:token}' } };
    const { mcpServers } = await loadConfig(folder.write('mcp_config.json', JSON.stringify({ mcpServers: { entry } })));
    expect(mcpServers.entry).toEqual({ url: 'https://a.example', headers: { K: 'abc' } });
  });

  const url = 'https://a.example/x';
  it.each([
    [
      'Gemini CLI',
      {
        mcp: { allowed: ['a'] },
        mcpServers: { a: { url, headers: { K: 'k=$API_KEY' }, timeout: 600, excludeTools: ['rm'] } },
      },
      { url, headers: { K: `k=${KEY}` }, requestTimeout: 600, excludeTools: ['rm'] },
      '/home/.gemini/settings.json',
    ],
    [
      'Gemini CLI by its keys',
      { mcpServers: { a: { httpUrl: url, timeout: 600 } } },
      { url, type: 'http', requestTimeout: 600 },
    ],
    [
      'a server that Gemini CLI excludes',
      { mcp: { excluded: ['a'] }, mcpServers: { a: { url } } },
      { url, disabled: true },
    ],
    ['Claude Code', { mcpServers: { a: { url, timeout: 1600 } } }, { url, requestTimeout: 1600 }, '.mcp.json'],
    [
      'Cline',
      { mcpServers: { a: { type: 'streamableHttp', url, timeout: 3600 } } },
      { url, type: 'http', requestTimeout: 3_600_000 },
    ],
    ['older Cline', { mcpServers: { a: { transportType: 'sse', url, disabled: false } } }, { url, type: 'sse' }],
    [
      'Zed',
      {
        theme: 'x',
        context_servers: { a: { command: { path: 'a', args: ['b'], env: { C: 'd' } }, enabled: false, timeout: 5 } },
      },
      { command: 'a', args: ['b'], env: { C: 'd' }, disabled: true, requestTimeout: 5000 },
    ],
    [
      'opencode',
      { mcp: { a: { type: 'local', command: ['npx', 'a'], environment: { K: '{env:API_KEY}' }, timeout: 500 } } },
      { command: 'npx', args: ['a'], env: { K: KEY }, requestTimeout: 500 },
    ],
    ['remote opencode', { mcp: { a: { type: 'remote', url, enabled: true } } }, { url }],
    [
      'Codex',
      `[mcp_servers.a]\nurl = "${url}"\nhttp_headers = { A = "b" }\nenv_http_headers = { K = "API_KEY" }
       enabled_tools = ["x"]\ndisabled_tools = ["y"]\nstartup_timeout_sec = 1.1\ntool_timeout_sec = 1_200`,
      {
        url,
        headers: { A: 'b', K: KEY },
        includeTools: ['x'],
        excludeTools: ['y'],
        initializationTimeout: 1100,
        requestTimeout: 1_200_000,
      },
    ],
    ['VS Code settings', { 'editor.tabSize': 2, mcp: { servers: { a: { url } } } }, { url }],
    ['a browser extension', { servers: { a: { endpoint: url, type: 'streamable_http' } } }, { url, type: 'http' }],
    ['a list of servers', { mcpServers: [{ name: 'a', url }] }, { url }],
    ['servers without a root key', { a: { url } }, { url }],
  ])('reads %s', (_name, config, entry, file = undefined) => {
    expect(parse(config, { file })).toEqual({ mcpServers: { a: entry }, problems: [] });
  });

  it('reads Spring AI, nested or dotted, in any document', () => {
    const text = `server.port: 80
---
spring:
  ai.mcp:
    client:
      request-timeout: 20s
      stdio.connections:
        a: { command: a, args: ["\${MISSING:a:b}", "\${api.key}"] }
      sse:
        connections:
          b: { url: "http://b.example/" }
          c: { url: "http://c.example", sseEndpoint: /v1/events }
      streamable-http:
        connections:
          d: { url: "http://d.example" }
          e: { url: "http://e.example/api", endpoint: rpc }`;
    const requestTimeout = 20_000;
    expect(parse(text).mcpServers).toEqual({
      a: { command: 'a', args: ['a:b', KEY], requestTimeout },
      b: { url: 'http://b.example/sse', type: 'sse', requestTimeout },
      c: { url: 'http://c.example/v1/events', type: 'sse', requestTimeout },
      d: { url: 'http://d.example/mcp', type: 'http', requestTimeout },
      e: { url: 'http://e.example/api/rpc', type: 'http', requestTimeout },
    });
    expect(parse(text.replace('request-timeout: 20s', 'enabled: false')).mcpServers.d.disabled).toBe(true);
  });

  it('follows YAML anchors and merge keys', () => {
    const text = 'base: &base { command: a, env: { V: 1.0 } }\nmcpServers:\n  007: { <<: *base, args: [~] }';
    expect(parse(text).mcpServers).toEqual({ '007': { command: 'a', env: { V: '1.0' }, args: ['~'] } });
  });
});

describe('values', () => {
  const typed = ['1.10', '1e3', '12345678901234567890', 'true', '-0', '0.0'];
  it.each([
    ['JSON', `{"mcpServers": {"a": {"command": "a", "args": [${typed}], "env": {"V": 1.10}}}}`, []],
    [
      'YAML',
      `mcpServers: {a: {command: a, args: [${typed},007,0x1F,True,no], env: {V: 1.10}}}`,
      ['007', '0x1F', 'True', 'no'],
    ],
    [
      'TOML',
      `[mcp_servers.a]\ncommand = 'a'\nargs = [${typed}, # 1\n007,2026-01-02 03:04:05]\nenv = {V=1.10}`,
      ['007', '2026-01-02 03:04:05'],
    ],
  ])('keeps numbers and booleans as typed in %s', (_format, text, more) => {
    expect(parse(text).mcpServers.a).toEqual({ command: 'a', args: [...typed, ...more], env: { V: '1.10' } });
  });

  it.each([
    ['${EMPTY}|${EMPTY:-x}|${EMPTY:x}', '|x|'],
    ['${NO:-${NONE:-${API_KEY}}}', KEY],
    ['${NO:-{"a":1}}', '{"a":1}'],
    ['$${API_KEY} ${1} pa$$word $& echo $API_KEY', '${API_KEY} ${1} pa$$word $& echo $API_KEY'],
    ['${LOOP}', '${API_KEY} $&'],
  ])('expands %s', (arg, expected) => {
    const config = one({ command: 'a', args: [arg] }, { env: { ...env, EMPTY: '', LOOP: '${API_KEY} $&' } });
    expect(config).toEqual({ mcpServers: { a: { command: 'a', args: [expected] } }, problems: [] });
  });

  it("leaves a variable in args that only the entry's own env sets for the server to expand", () => {
    const a = { command: 'npx', args: ['mcp-remote', '--header', 'Authorization:${AUTH}'], env: { AUTH: 'Bearer x' } };
    expect(one(a)).toMatchObject({ mcpServers: { a }, problems: [{ level: 'warning', field: 'args[2]' }] });
    for (const AUTH of ['${AUTH}', null]) {
      expect(one({ ...a, env: { AUTH } }).mcpServers.a.error).toContain('needs the variable AUTH');
    }
  });

  it('does not take the name of a workspace folder for a default', () => {
    expect(one({ command: 'a', cwd: '${workspaceFolder:api}' }).mcpServers.a.error).toContain('only the editor');
  });

  it('runs no command', () => {
    const args = [`$(touch ${folder.path('ran')})`, `\`touch ${folder.path('ran')}\``];
    expect(one({ command: 'touch', args }).mcpServers.a.args).toEqual(args);
    expect(existsSync(folder.path('ran'))).toBe(false);
  });

  it.each([
    [{ timeout: 60 }, { requestTimeout: 60_000 }, /"timeout" is 60, which was assumed to be seconds/],
    [{ timeout: '30000' }, { requestTimeout: 30_000 }, /assumed to be milliseconds/],
    [{ env: { K: '$API_KEY' } }, { env: { K: KEY } }, /\$API_KEY, which was assumed to be a variable/],
    [{ env: { K: '$ECRET' } }, { env: { K: '$ECRET' } }, /"env.K" .* kept as text/],
    [{ requestTimout: 5 }, {}, /"requestTimout" .* slip for "requestTimeout"/],
    [{ args: ['a\u00a0b'] }, { args: ['a\u00a0b'] }, /"args\[0\]" holds a no-break/],
    [{ command: 'npx -y "a b"' }, { command: 'npx', args: ['-y', 'a b'] }, /assumed to be a command line/],
  ])('says what it assumed of %j', (entry, expected, message) => {
    const { mcpServers, problems } = one({ command: 'a', ...entry });
    expect(mcpServers.a).toEqual({ command: 'a', ...expected });
    expect(problems).toEqual([
      expect.objectContaining({ level: 'warning', server: 'a', message: expect.stringMatching(message) }),
    ]);
  });

  it.each([
    ['1m 30s', 90_000],
    ['PT2S', 2000],
    ['250 ms', 250],
  ])('reads the time %s', (timeout, requestTimeout) => {
    expect(one({ command: '/my tools/a', timeout }).mcpServers.a).toEqual({ command: '/my tools/a', requestTimeout });
  });

  it('takes any name for a server or variable, and passes over unknown keys', () => {
    const { mcpServers } = parse(
      '{"mcpServers": {"//": "hi", "__proto__": {"command": "a", "auth": 1, "env": {"__proto__": "x"}}}}',
    );
    expect(JSON.stringify(mcpServers)).toBe('{"__proto__":{"command":"a","env":{"__proto__":"x"}}}');
  });
});

describe('faults', () => {
  it.each([
    [{ command: 'a', args: 'b c' }, 'args', 'must be a list'],
    [{ command: 'a', args: [{}] }, 'args[0]', 'must be text'],
    [{ command: 'a', env: { K: '${constructor}' } }, 'env.K', 'variable constructor, which is not set'],
    [{ command: 'a', args: ['${input:pat}'] }, 'args[0]', 'input "pat"'],
    [{ command: 'a', args: ['${command:pick}'] }, 'args[0]', 'only the editor'],
    [{ command: 'a', envFile: 'nowhere.env' }, 'envFile', 'nowhere.env'],
    [{ command: 'C:\temp\new.exe' }, 'command', 'backslash'],
    [{ command: 'a', timeout: -1 }, 'timeout', 'not negative'],
    [{ command: 'a', timeout: '20\0' }, 'timeout', 'NUL'],
    [{ command: 'a', env: { K: `\0${KEY}\0` } }, 'env.K', 'NUL'],
    [{ command: 'a', maxConcurrency: 0 }, 'maxConcurrency', 'from 1 up'],
    [{ command: 'a', disabled: 'maybe' }, 'disabled', 'true or false'],
    [{ command: 'a', url: 'https://a.example' }, 'url', 'beside "command"'],
    [{ url: 'a.example/?key=${API_KEY}' }, 'url', 'must be a URL'],
    [{ url: 'https://a.example', type: 'ws' }, 'type', '"sse"'],
    [{ url: 'https://a.example', bearer_token_env_var: 'NO' }, 'bearer_token_env_var', 'variable NO'],
    [{}, 'command', 'is missing'],
  ])('fails %j alone, naming the file, the server and the field', (bad, field, reason) => {
    const { mcpServers, problems } = parse({ mcpServers: { bad, good: { command: 'a' } } }, { file: 'mine.json' });
    const { error } = mcpServers.bad;
    expect(error).toContain(`mine.json: server "bad": "${field}" `);
    expect(error).toContain(reason);
    expect(error).not.toContain(KEY);
    expect(problems).toEqual([{ level: 'error', server: 'bad', field, message: error }]);
    expect(mcpServers.good).toEqual({ command: 'a' });
  });

  it.each([
    ['a.json', '{\n"key": "hunter2" "b": 1}', /a.json is not valid JSON: comma expected at line 2, column 18/],
    ['a.json', '{"hunter2": "C:\\Users"}', /backslash twice/],
    ['a.yaml', 'key: hunter2\nb: [1', /not valid YAML: .* line 2/],
    ['a.yaml', 'key: *hunter2', /not valid YAML: an alias/],
    ['a.toml', 'a = 1\nkey = hunter2', /not valid TOML: .* line 2/],
    ['a.json', '["hunter2"]', /must hold an object/],
    ['a.json', '{"mcpServers": "hunter2"}', /"mcpServers" must be an object of servers/],
  ])('refuses the %s %j without quoting it', async (name, text, message) => {
    const error = await loadConfig(folder.write(name, text)).catch((thrown) => thrown);
    expect(error).toMatchObject({ kind: 'config', message: expect.stringMatching(message) });
    expect(`${error.message} ${error.cause}`).not.toContain('hunter2');
  });

  it.each([
    [{ command: 'a', args: ['${NO}'] }, { reason: 'missing-variable' }],
    [{ url: 'https://a.example', bearer_token_env_var: 'NO' }, { reason: 'missing-variable' }],
    [
      { command: 'a', args: ['${input:pat}'] },
      { reason: 'missing-input', advice: expect.stringContaining('inputs') },
    ],
    [{ command: 'a', args: 'b' }, { reason: 'bad-option' }],
  ])('tells a hub why %j failed, also through a copy', async (entry, why) => {
    const hub = new McpHub(structuredClone(one(entry)));
    await expect(hub.promises.callTool({ name: 'a__tool' })).rejects.toMatchObject(why);
    const { lastError } = hub.snapshot().a;
    hub.close();
    expect(lastError).toMatchObject({ kind: 'config', ...why });
  });

  it('names a file that is missing', async () => {
    await expect(loadConfig(folder.path('no.json'))).rejects.toThrow(/no.json cannot be read: there is no such file/);
  });

  it('warns of a repeated name and of a file without servers, but not of an empty one', () => {
    expect(parse('mcpServers:\n  a: {command: x}\n  a: {command: y}').problems[0].message).toMatch(/"a" .* line 3/);
    expect(parse('{"mcpServer": {"a": {"command": "a"}}}').problems[0].message).toMatch(/no servers were found/);
    for (const text of ['', '# later', '{}', 'mcpServers:'])
      expect(parse(text)).toEqual({ mcpServers: {}, problems: [] });
  });

  it('throws nothing but a config error, however a file is damaged', () => {
    const damage = fc.tuple(
      fc.constantFrom(...SAMPLES.map(sample)),
      fc.nat(450),
      fc.nat(30),
      fc.string({ maxLength: 4 }),
    );
    const property = fc.property(damage, ([text, at, length, inserted]) => {
      try {
        return typeof parse(text.slice(0, at) + inserted + text.slice(at + length)).mcpServers === 'object';
      } catch (error) {
        return error.kind === 'config' && !error.message.includes('too deeply');
      }
    });
    fc.assert(property, { seed: 5, numRuns: 300 });
  });
});

describe.each(SAMPLES)('%s as people save it', (name) => {
  it.each([
    ['clean', (text) => text],
    ['with a BOM and CRLF', (text) => `\uFEFF${text.replaceAll('\n', '\r\n')}`],
    ['with CR and a final ^Z', (text) => `${text.replaceAll('\n', '\r')}\x1a`],
    ['pasted with its Markdown fence', (text) => `\`\`\`${name.split('.')[1]}\n${text}\`\`\`\n`],
    ['pasted with no-break spaces', (text) => text.replace(/^ +|(?<=[:=]) /gm, (run) => '\u00a0'.repeat(run.length))],
    ['in UTF-16 LE', (text) => Buffer.from(`\uFEFF${text}`, 'utf16le')],
    ['in UTF-16 BE', (text) => Buffer.from(`\uFEFF${text}`, 'utf16le').swap16()],
  ])('%s', async (_how, save) => {
    for (const file of [name, 'no-extension']) {
      const config = await loadConfig(folder.write(file, save(sample(name))), { env });
      expect(config).toEqual({ mcpServers: SERVERS, problems: [] });
    }
  });

  it.each([
    ['in a code page', (text) => Buffer.from(text, 'latin1')],
    ['in UTF-16 without a BOM', (text) => Buffer.from(text.replace('ë', 'e'), 'utf16le')],
  ])('is refused %s', async (_how, save) => {
    await expect(loadConfig(folder.write(name, save(sample(name))))).rejects.toMatchObject({
      kind: 'config',
      message: expect.stringMatching(/save it as UTF-8/),
    });
  });
});

describe('an envFile', () => {
  const entryWith = async (content) => {
    const a = { command: 'a', envFile: folder.write('.env', content) };
    return (await loadConfig(folder.write('a.json', JSON.stringify({ mcpServers: { a } })))).mcpServers.a;
  };

  it('loses no variable after a line of spaces or an indented comment', async () => {
    expect((await entryWith('A=1\n  \nB=2\n  # c\nC="x # y"')).env).toEqual({ A: '1', B: '2', C: 'x # y' });
  });

  it('fails its entry where the backslash of a path began an escape', async () => {
    expect((await entryWith('DIR="C:\\new"')).error).toMatch(/sets DIR to a path in double quotes/);
    expect((await entryWith("DIR='C:\\new'")).env).toEqual({ DIR: 'C:\\new' });
  });

  it('fails its entry if it is not Unicode', async () => {
    expect((await entryWith(Buffer.from('A=zoë', 'latin1'))).error).toMatch(/\.env, which .* save it as UTF-8/);
  });
});

describe('a text', () => {
  beforeAll(() => (process.env.RX_MCP_SPEC_KEY = 'of-the-service'));
  afterAll(() => delete process.env.RX_MCP_SPEC_KEY);
  const entryOf = (more, options) =>
    parseConfig(JSON.stringify({ mcpServers: { a: { command: 'a', ...more } } }), options).mcpServers.a;

  it.each([
    { args: ['${RX_MCP_SPEC_KEY}'] },
    { args: ['${NO:-${RX_MCP_SPEC_KEY}}'] },
    { args: ['$RX_MCP_SPEC_KEY'] },
    { env_vars: ['RX_MCP_SPEC_KEY'] },
  ])('reads a variable in %j only if it is given `env`', (more) => {
    expect(JSON.stringify(entryOf(more))).not.toContain('of-the-service');
    expect(JSON.stringify(entryOf(more, { env: process.env }))).toContain('of-the-service');
  });

  it('says how to give it variables', () => {
    expect(entryOf({ args: ['${RX_MCP_SPEC_KEY}'] }).error).toMatch(/RX_MCP_SPEC_KEY.* option env/);
  });

  it.each([undefined, { env: { ITS: 'own' } }, { file: 'upload.json' }])('reads no file with %j', (options) => {
    const path = folder.write('.env', 'A=hidden');
    for (const more of [{ envFile: path }, { args: [`\${file:${path}}`] }]) {
      expect(entryOf(more, options)).toEqual({ error: expect.stringMatching(/use loadConfig/) });
      expect(JSON.stringify(entryOf(more, { env: process.env }))).toContain('hidden');
    }
  });
});
