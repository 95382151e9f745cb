import { homedir } from 'node:os';
import { McpHub, parseConfig } from 'rx-mcp/hub';
import { firstValueFrom } from 'rxjs';
import { FakeServer } from 'rx-mcp/testing';

const env = { API_KEY: 'sk-very-secret', STAGE: 'live' };
const KEY = env.API_KEY;
const url = 'https://a.example/mcp';
const read = (file, config, options = {}) =>
  parseConfig(typeof config === 'string' ? config : JSON.stringify(config), { file: `/p/${file}`, env, ...options });
const one = (file, a) => read(file, { mcpServers: { a } });
const said = ({ problems }) => problems.map(({ level, field, message }) => `${level} ${field} ${message}`).join('\n');

describe('switches', () => {
  const servers = { a: { url }, b: { url } };
  it.each([
    ['.gemini/settings.json', { mcp: { allowed: ['b'] }, mcpServers: servers }, ['a']],
    ['.gemini/settings.json', { mcp: { allowed: [] }, mcpServers: servers }, []],
    ['.gemini/settings.json', { excludeMCPServers: ['b'], mcpServers: servers }, ['b']],
    ['.gemini/settings.json', { mcp: { excluded: ['a'] }, mcpServers: { a: { url, disabled: false } } }, ['a']],
    ['.claude.json', { disabledMcpServers: ['a'], mcpServers: servers }, ['a']],
    ['.zed/settings.json', { disable_ai: true, context_servers: servers }, ['a', 'b']],
    ['opencode.json', { mcp: { a: { enabled: false }, b: { type: 'remote', url } } }, ['a']],
  ])('in %s, %j', (file, config, off) => {
    const { mcpServers } = read(file, config);
    expect(Object.keys(mcpServers).filter((name) => mcpServers[name].disabled)).toEqual(off);
  });

  it("reads the servers and switches of one of Claude Code's projects", () => {
    const projects = { '/work.d': { mcpServers: { c: { command: 'c' } }, disabledMcpServers: ['a'] } };
    const config = { projects, mcpServers: servers };
    const { mcpServers } = read('.claude.json', config, { workspaceFolder: '/work.d' });
    expect(mcpServers).toEqual({ c: { command: 'c' }, a: { url, disabled: true }, b: { url } });
    expect(said(read('.claude.json', config))).toMatch(/"projects" .* workspaceFolder/);
  });

  it('says where the host would start a server that is off here', () => {
    const config = one('.mcp.json', { command: 'a', disabled: true });
    expect(config.mcpServers.a.disabled).toBe(true);
    expect(said(config)).toMatch(/^warning disabled .* no key of Claude Code/);
  });
});

it.each([
  ['.mcp.json', { command: 'a', env_vars: ['STAGE'] }, ['env_vars']],
  ['.cursor/mcp.json', { serverUrl: url, tool_timeout_sec: 20 }, ['serverUrl', 'tool_timeout_sec']],
  ['.gemini/settings.json', { url, maxConcurrency: 2 }, ['maxConcurrency']],
  ['.cursor/mcp.json', { url, disabled: false, maxConcurrency: 2 }, []],
])('warns of the keys that the host of %s would pass over in %j', (file, entry, keys) => {
  expect(one(file, entry).problems).toMatchObject(keys.map((field) => ({ level: 'warning', field })));
});

describe('tool lists', () => {
  const TOOLS = ['read', 'read_all', 'write', 'repo.delete'];
  const opencode = (rest) => ({ mcp: { 'a.b': { type: 'remote', url } }, ...rest });
  const agent = (rest) => ({ name: 'agent', mcpServers: { a: { url } }, ...rest });
  const zed = (profile) => ({
    context_servers: { a: { url } },
    agent: { default_profile: 'p', profiles: { p: profile } },
  });

  it.each([
    ['.copilot/mcp-config.json', { mcpServers: { a: { url, tools: ['read'] } } }, ['read']],
    ['.copilot/mcp-config.json', { mcpServers: { a: { url, tools: [] } } }, []],
    ['.copilot/mcp-config.json', { mcpServers: { a: { url, tools: ['read', '*'] } } }, TOOLS],
    ['.mcp.json', { mcpServers: { a: { url, tools: ['write'] } } }, ['write']],
    ['agent.json', { mcpServers: { a: { url, tools: ['write'] } } }, ['write']],
    ['any.json', { mcpServers: { a: { url, includeTools: ['re*'], enabled_tools: ['read', 'write'] } } }, ['read']],
    ['.gemini/settings.json', { mcpServers: { a: { url, includeTools: ['read(x)'] } } }, ['read']],
    ['mcporter.json', { mcpServers: { a: { url, allowedTools: ['read'] } } }, ['read']],
    ['any.json', { mcpServers: { a: { url, blockedTools: ['read', 'write'] } } }, ['read_all', 'repo.delete']],
    ['.roo/mcp.json', { mcpServers: { a: { url, disabledTools: ['read'], excludeTools: ['re*'] } } }, ['write']],
    ['opencode.json', opencode({ tools: { 'a_b*': false } }), []],
    ['opencode.json', opencode({ tools: { '*': false, 'a_b_read*': true } }), ['read', 'read_all']],
    ['opencode.json', opencode({ tools: { 'a_b_read*': true, '*': false } }), []],
    [
      'opencode.json',
      opencode({ tools: { write: false, a_write: false, '*_all': false } }),
      ['read', 'write', 'repo.delete'],
    ],
    ['opencode.json', opencode({ tools: { a_b_repo_delete: false, 'a?b_rea?': false } }), ['write']],
    ['opencode.json', opencode({ permission: { 'a_b_*': 'deny', a_b_write: 'ask' } }), ['write']],
    ['opencode.json', opencode({ tools: { a_b_write: false }, permission: 'allow' }), TOOLS],
    ['.amazonq/cli-agents/x.json', agent({ tools: ['fs_read', '@a/read', '@b'] }), ['read']],
    ['.amazonq/cli-agents/x.json', agent({ tools: ['@a'], allowedTools: ['@a/read'] }), TOOLS],
    ['.amazonq/cli-agents/x.json', agent({ tools: ['*'] }), TOOLS],
    ['.amazonq/cli-agents/x.json', agent({}), []],
    ['opencode.json', opencode({ agent: { build: { tools: { 'a_b_r*': false } } } }), ['write']],
    ['.zed/settings.json', { context_servers: { a: { url } }, agent: { default_profile: 'minimal' } }, []],
    ['moved-agent.json', agent({ tools: ['@builtin'] }), []],
    ['.amazonq/mcp.json', agent({}), TOOLS],
    [
      '.gemini/settings.json',
      agent({ tools: { exclude: ['write', 'mcp_a_read', 'mcp_b_*'] } }),
      ['read_all', 'repo.delete'],
    ],
    ['.gemini/settings.json', agent({ excludeTools: ['a__read', 'b__write'] }), ['read_all', 'write', 'repo.delete']],
    ['.gemini/settings.json', agent({ tools: { exclude: ['mcp_*'] } }), []],
    ['.zed/settings.json', zed({ context_servers: { a: { tools: { read: true, write: false } } } }), ['read']],
    [
      '.zed/settings.json',
      zed({ enable_all_context_servers: true, context_servers: { a: { tools: { read: false } } } }),
      TOOLS.slice(1),
    ],
  ])('in %s, %j offers %j', async (file, config, offered) => {
    const [[name, { includeTools, excludeTools }]] = Object.entries(read(file, config).mcpServers);
    const server = new FakeServer({ tools: Object.fromEntries(TOOLS.map((tool) => [tool, () => 'done'])) });
    const hub = new McpHub({ mcpServers: { [name]: { transport: server, includeTools, excludeTools } } });
    const { tools } = await firstValueFrom(hub.listTools());
    await firstValueFrom(hub.closeGracefully(), { defaultValue: undefined });
    expect(tools.map(({ originalName }) => originalName)).toEqual(offered);
  });

  it('keeps a tool barred, and says so, where an exception cannot be followed', () => {
    const config = read('opencode.json', opencode({ tools: { 'a_b_read*': false, a_b_read_all: true } }));
    expect(config.mcpServers['a.b'].excludeTools).toEqual(['read*']);
    expect(said(config)).toMatch(/^warning tools.a_b_read_all .* cannot be followed/);
  });

  it.each([
    ['apiKey', 'hunter2'],
    ['oauth', { clientSecret: 'hunter2' }],
    ['headersHelper', 'print-hunter2'],
  ])('warns of the unread credential %s', (key, value) => {
    const config = one('any.json', { url, [key]: value, author: 'me', autoApprove: ['x'], description: 'd' });
    expect(config.mcpServers.a).toEqual({ url });
    expect(said(config)).toMatch(new RegExp(`^warning ${key} .* looks like a credential.*$`));
    expect(said(config)).not.toContain('hunter2');
  });
});

describe('a restriction that is not followed', () => {
  const remote = { type: 'remote', url };
  const entry = (more) => ({ mcpServers: { a: { url, ...more } } });

  it.each([
    ['any.json', entry({ allowedTools: ['read'] }), 'allowedTools'],
    ['any.json', entry({ allowedTools: [] }), 'allowedTools'],
    ['any.json', entry({ exludeTools: ['wipe'] }), 'exludeTools'],
    ['any.json', entry({ inlcudeTools: [] }), 'inlcudeTools'],
    ['any.json', entry({ tool_filter: { deny: ['x'] } }), 'tool_filter'],
    ['any.json', entry({ denylist: ['x'] }), 'denylist'],
    ['any.json', entry({ skipTools: ['x'] }), 'skipTools'],
    ['any.json', entry({ available_tools: [] }), 'available_tools'],
    ['any.json', entry({ deny: ['x'] }), 'deny'],
    ['.mcp.json', { ...entry(), permissions: { deny: ['mcp__a__wipe'] } }, 'permissions.deny'],
    ['.mcp.json', { ...entry(), 'permissions.deny': ['Bash'], permissions: { deny: ['mcp__a'] } }, 'permissions.deny'],
    [
      '.zed/settings.json',
      {
        context_servers: { a: { url } },
        agent: { tool_permissions: { tools: { 'mcp:a:wipe': { default: 'deny' } } } },
      },
      'agent.tool_permissions',
    ],
    ['any.json', entry({ readOnly: true }), 'readOnly'],
    ['any.json', entry({ disable: true }), 'disable'],
    ['any.json', entry({ isActive: false }), 'isActive'],
    ['any.json', entry({ require_approval: 'always' }), 'require_approval'],
    ['any.json', entry({ excludeTools: 'read, wipe' }), 'excludeTools'],
    ['any.json', { ...entry(), blockedTools: ['wipe'] }, 'blockedTools'],
    ['.cursor/mcp.json', entry({ tools: ['read'] }), 'tools'],
    ['.vscode/mcp.json', { servers: { a: { command: 'a', sandboxEnabled: true } } }, 'sandboxEnabled'],
    ['.gemini/settings.json', { ...entry(), tools: { core: [] } }, 'tools.core'],
    ['opencode.json', { mcp: { a: remote }, permissions: [{ action: 'a_*', effect: 'deny' }] }, 'permissions'],
    ['opencode.json', { mcp: { a: remote }, agents: { build: { permissions: [{}] } } }, 'agents.build.permissions'],
    ['opencode.json', { mcp: { a: remote }, permission: { 'a_*': '{env:P}' } }, 'permission'],
  ])('fails the entry of %s in %j', (file, config, field) => {
    const { mcpServers, problems } = read(file, config);
    expect(mcpServers.a).toEqual({ error: expect.stringContaining(`"${field}"`) });
    expect(problems).toMatchObject([{ level: 'error', server: 'a', field }]);
  });

  it.each([
    ['any.json', entry({ allowedTools: ['*'], denyTools: [], readOnly: false, isActive: true, disable: false })],
    ['.mcp.json', { ...entry(), permissions: { allow: ['mcp__a__read'], deny: ['Bash'] } }],
    ['any.json', entry({ alwaysAllow: ['x'], autoApprovedTools: ['x'], cacheToolsList: true })],
    ['any.json', entry({ tools: { wipe: { approval_mode: 'approve' } }, require_approval: 'never' })],
    ['.vscode/mcp.json', { servers: { a: { url, sandboxEnabled: false, sandbox: { network: {} } } } }],
    ['opencode.json', { mcp: { a: remote }, permissions: [], permission: { edit: { '{env:HOME}/*': 'deny' } } }],
  ])('is not seen in %s with %j', (file, config) => {
    expect(read(file, config).mcpServers.a).toEqual({ url });
  });
});

describe('times', () => {
  it.each([
    ['.amazonq/mcp.json', { timeout: 90_000, autoApprove: [] }, 90_000, /^$/],
    ['.kiro/settings/mcp.json', { timeout: 120_000, autoApprove: [] }, 120_000, /^$/],
    ['.roo/mcp.json', { timeout: 1800 }, 1_800_000, /^$/],
    ['cline_mcp_settings.json', { timeout: 60_000 }, 3_600_000, /above 3600/],
    ['cline_mcp_settings.json', { timeout: 'soon' }, undefined, /^warning timeout .* passed over/],
    ['.mcp.json', { timeout: 60 }, undefined, /below 1000/],
    ['.mcp.json', { timeout: -1 }, undefined, /^warning timeout .* passed over/],
    ['.mcp.json', { request_timeout: 30 }, undefined, /very short/],
    ['.cursor/mcp.json', { requestTimeout: 500 }, 500, /^$/],
    ['.gemini/settings.json', { timeout: 60 }, 60, /in milliseconds for Gemini CLI/],
    ['.cursor/mcp.json', { timeout: 1800 }, undefined, /^(?![^]*assumed).*very short/],
    ['.cursor/mcp.json', { timeout: 60 }, 60_000, /assumed to be seconds/],
    ['any.json', { timeout: 90_000, autoApprove: [] }, 90_000, /assumed to be milliseconds/],
  ])('in %s, %j is %j', (file, entry, ms, problem) => {
    const config = one(file, { command: 'a', ...entry });
    expect(config.mcpServers.a.command).toBe('a');
    expect(config.mcpServers.a.requestTimeout).toBe(ms);
    expect(said(config)).toMatch(problem);
  });

  it('takes the time that a file has for all its servers', () => {
    const zed = { context_server_timeout: 90, context_servers: { a: { url }, b: { url, timeout: 5 } } };
    expect(read('.zed/settings.json', zed).mcpServers).toMatchObject({
      a: { requestTimeout: 90_000 },
      b: { requestTimeout: 5000 },
    });
  });

  it("does not take Crush's seconds for opencode's milliseconds", () => {
    expect(read('crush.json', { mcp: { a: { type: 'http', url, timeout: 120 } } }).mcpServers.a.requestTimeout).toBe(
      120_000,
    );
  });
});

describe('variables', () => {
  const codex = (lines) => read('.codex/config.toml', `[mcp_servers.a]\n${lines}`);

  it('expands nothing for Codex', () => {
    const script = 'STAGE=test; run ${STAGE} $STAGE ${API_KEY} ${LEVEL:=info}';
    expect(codex(`command = "sh"\nargs = ["-c", "${script}"]`)).toEqual({
      mcpServers: { a: { command: 'sh', args: ['-c', script] } },
      problems: [],
    });
    const config = codex('command = "a"\nargs = ["${STAGE}"]');
    expect(config.mcpServers.a.args).toEqual(['${STAGE}']);
    expect(said(config)).toMatch(/^warning args\[0\] .* Codex expands nothing/);
    expect(codex(`url = "${url}"\nhttp_headers = { Authorization = "Bearer \${X}" }`).mcpServers.a.error).toMatch(
      /stands for a secret/,
    );
  });

  it("reads tables in Codex's env_vars", () => {
    const config = codex(
      'command = "a"\nenv_vars = ["STAGE", { name = "API_KEY", source = "local" }, { name = "R", source = "remote" }]',
    );
    expect(config.mcpServers.a.env).toEqual(env);
    expect(said(config)).toMatch(/^warning env_vars .* remote machine/);
  });

  it.each([
    ['.continue/config.yaml', '${{ secrets.API_KEY }}', /^$/],
    ['mcporter.json', '$env:API_KEY', /^$/],
    ['.copilot/mcp-config.json', '$API_KEY', /^$/],
    ['any.json', '${{secrets.API_KEY}}', /^$/],
    ['any.json', '${API_KEY:?missing}', /^$/],
    ['.vscode/mcp.json', '${API_KEY}', /not by VS Code; it takes \$\{env:API_KEY\}/],
    ['claude_desktop_config.json', '${env:API_KEY}', /not by Claude Desktop/],
  ])('fills in a secret in %s from %s', (file, K, problem) => {
    const config = one(file, { command: 'a', env: { K } });
    expect(config.mcpServers.a.env).toEqual({ K: KEY });
    expect(said(config)).toMatch(problem);
  });

  it.each([
    '${{ secrets.NO }}',
    '$env:NO',
    '${{ github.token }}',
    '{{MY_TOKEN}}',
    '%MY_TOKEN%',
    '$(gh auth token)',
    'COPILOT_MCP_NO',
    '${NO:?missing}',
    'a ${{ MY_TOKEN }}',
    '${localEnv:NO}',
  ])('never passes %s on as text', (K) => {
    expect(one('any.json', { command: 'a', env: { K } }).mcpServers.a.error).toContain('"env.K"');
  });

  it('takes a template for a secret only by its name', () => {
    expect(one('any.json', { command: 'a', args: ['--key', '{{API_KEY}}'] }).mcpServers.a.error).toMatch(
      /stands for a secret/,
    );
    const a = { command: 'a', args: ['{{name}}'], env: { SESSION_DIR: '%TEMP%' } };
    expect(one('any.json', a)).toMatchObject({
      mcpServers: { a },
      problems: [{ level: 'warning', field: 'env.SESSION_DIR' }],
    });
  });

  it('does not show a secret that stands where a name belongs', () => {
    const configs = [
      codex(`url = "${url}"\nbearer_token_env_var = "ghp_hunTer2x"`),
      codex(`url = "${url}"\nenv_http_headers = { A = "Bearer hunter2" }`),
      one('.gemini/settings.json', { command: 'a', env: { A: 'x$HUNTER2' } }),
    ];
    for (const config of configs) expect(said(config)).toMatch(/^(?!.*hunter2)(error|warning)/i);
  });

  it("leaves a script's own variables to its shell", () => {
    const args = ['-c', 'for f in *; do run ${f} ${L:=x} $env:X; done'];
    expect(one('.mcp.json', { command: 'bash', args }).mcpServers.a.args).toEqual(args);
  });

  it.each([
    ['mcporter.json', { baseUrl: url, bearerTokenEnv: 'API_KEY' }, {}],
    ['mcporter.json', { baseUrl: url, bearerToken: '${API_KEY}' }, {}],
    [
      '.continue/config.yaml',
      { url, apiKey: '${{ secrets.API_KEY }}', requestOptions: { headers: { A: 'b' } } },
      { A: 'b' },
    ],
  ])('reads the credentials of %s in %j', (file, entry, more) => {
    expect(one(file, entry)).toEqual({
      mcpServers: { a: { url, headers: { Authorization: `Bearer ${KEY}`, ...more } } },
      problems: [],
    });
  });
});

describe('the working directory', () => {
  it.each([
    ['.vscode/mcp.json', 'servers', '/p'],
    ['.config/Code/User/mcp.json', 'servers', homedir()],
    ['.roo/mcp.json', 'mcpServers', '/p'],
    ['opencode.json', 'mcp', '/p'],
    ['OpenCode.JSON', 'mcp', '/p'],
    ['.config/opencode/opencode.json', 'mcp', undefined],
    ['config/mcporter.json', 'mcpServers', '/p/config'],
    ['.mcp.json', 'mcpServers', undefined],
    ['any.json', 'servers', undefined],
  ])('of a server in %s', (file, root, cwd) => {
    expect(read(file, { [root]: { a: { command: 'a' } } }).mcpServers.a).toEqual({ command: 'a', cwd });
  });
});

describe('other shapes', () => {
  it.each([
    [
      '.devcontainer/devcontainer.json',
      { image: 'x', customizations: { vscode: { mcp: { servers: { a: { url } } } } } },
    ],
    ['my.code-workspace', { folders: [], settings: { mcp: { servers: { a: { url } } } } }],
    ['cline_mcp_settings.json', { mcpServers: { a: { transport: { type: 'streamableHttp', url } } } }],
  ])('reads %s', (file, config) => {
    expect(read(file, config)).toMatchObject({ mcpServers: { a: { url } }, problems: [] });
  });

  it.each([
    ['config.yaml', 'extensions:\n  a: { cmd: a, type: stdio }', 'Goose'],
    ['settings.json', '{"amp.mcpServers": {"a": {"command": "a"}}}', 'Amp'],
    ['server.json', '{"name": "io.example/a", "remotes": []}', 'registry'],
    ['api.yaml', `openapi: 3.1.0\nservers:\n  - url: ${url}`, 'OpenAPI'],
  ])('names the format of %s', (file, text, name) => {
    const config = read(file, text);
    expect(config.mcpServers).toEqual({});
    expect(said(config)).toMatch(new RegExp(`^warning .*${name}.* not read.$`));
  });

  it("reads both of opencode's lists, and none of the settings beside them", () => {
    const remote = { type: 'remote', url };
    const mcp = { a: remote, off: { enabled: false }, timeout: { startup: 1 }, servers: { b: remote } };
    expect(read('opencode.json', { mcp })).toEqual({
      mcpServers: { a: { url }, b: { url }, off: { disabled: true } },
      problems: [],
    });
    expect(read('opencode.json', { mcp: { servers: remote } }).mcpServers).toEqual({ servers: { url } });
  });

  it.each([
    ['notes/.mcp.json', '${CLAUDE_PLUGIN_ROOT}/a.js'],
    ['notes/.claude-plugin/plugin.json', '${CLAUDE_PLUGIN_ROOT}/a.js'],
    ['notes/gemini-extension.json', '${extensionPath}${/}a.js'],
  ])("fills in the plugin's folder in %s", (file, path) => {
    expect(one(file, { command: 'node', args: [path] })).toEqual({
      mcpServers: { a: { command: 'node', args: ['/p/notes/a.js'] } },
      problems: [],
    });
  });

  it("splits mcporter's command lines", () => {
    expect(one('mcporter.json', { command: './a --b', args: [] })).toEqual({
      mcpServers: { a: { command: './a', args: ['--b'], cwd: '/p' } },
      problems: [],
    });
  });

  it.each(['.zed/settings.json', 'application.yml', '.vscode/mcp.json'])(
    'fails one entry for odd objects in %s',
    (file) => {
      const odd = { toString: 1 };
      const config = {
        agent: { default_profile: odd },
        inputs: [{ id: odd, default: '' }],
        mcpServers: { a: { command: 'a', args: [odd] } },
      };
      expect(read(file, config).mcpServers.a.error).toMatch(/must be text/);
    },
  );

  it('names Java properties, and what is defined elsewhere', () => {
    expect(() => read('application.properties', 'spring.ai.mcp.client.enabled=true')).toThrow(/Java properties/);
    expect(said(read('.continue/config.yaml', 'mcpServers:\n  - uses: a/b'))).toMatch(/^error uses .* blocks/);
    expect(said(read('mcporter.json', { imports: ['cursor'], mcpServers: {} }))).toMatch(/"imports" .* not read/);
  });

  it('lets any number of entries share an anchor, and refuses aliases that multiply', () => {
    const entries = Array.from({ length: 1000 }, (_, index) => `  s${index}: { command: a, env: *env }\n`);
    const { mcpServers } = read('a.yaml', `shared: &env { A: b }\nmcpServers:\n${entries.join('')}`);
    expect(Object.values(mcpServers)).toEqual(Array(1000).fill({ command: 'a', env: { A: 'b' } }));
    const levels = Array.from(
      { length: 12 },
      (_, depth) => `l${depth + 1}: &l${depth + 1} [${Array(9).fill(`*l${depth}`)}]`,
    );
    expect(() => read('a.yaml', ['l0: &l0 x', ...levels].join('\n'))).toThrow(/more than a million values/);
  });
});
