import { entry, serve, shell } from './shell.js';

const namesIn = ({ stdout }) => JSON.parse(stdout).servers.map(({ name }) => name);

test("it finds the hosts' files, and says which it used", async () => {
  const sh = shell();
  const off = { url: 'http://127.0.0.1/mcp', enabled: false };
  const files = {
    '~/.claude.json': { numStartups: 3, mcpServers: { code: off } },
    '~/.config/Claude/claude_desktop_config.json': { mcpServers: { desktop: off } },
    '~/.cursor/mcp.json': { mcpServers: { cursor: off } },
    '~/.config/Code/User/mcp.json': { servers: { vscode: off } },
    '~/.codeium/windsurf/mcp_config.json': { mcpServers: { windsurf: off } },
    '~/.gemini/settings.json': { mcpServers: { gemini: off } },
    '~/.codex/config.toml': '[mcp_servers.codex]\ncommand = "x"\nenabled = false',
    '~/.config/zed/settings.json': { context_servers: { zed: off } },
    '~/.config/opencode/opencode.json': { mcp: { opencode: off } },
    '~/.cline/data/settings/cline_mcp_settings.json': { mcpServers: { cline: off } },
    '.vscode/mcp.json': { servers: { project: off } },
  };
  for (const [file, content] of Object.entries(files)) sh.write(file, content);
  sh.write('.zed/settings.json', { theme: 'dark' });
  const doctor = await sh.run('doctor', '--json');
  expect(namesIn(doctor).join(' ')).toBe('code desktop cursor vscode windsurf gemini codex zed opencode cline project');
  expect(doctor.stderr).toBe(
    `Using ${Object.keys(files)
      .map((file) => (file[0] === '~' ? sh.path(file) : file))
      .join(', ')}\n`,
  );
});

test('it reads a YAML config and its envFile', async () => {
  const sh = shell();
  sh.write('.env', 'STAGE=live');
  const file = sh.write('mcp.yaml', `mcpServers:\n  a: ${JSON.stringify({ ...entry(), envFile: '.env' })}`);
  expect(JSON.parse((await sh.run('call', 'variables', '--config', file)).stdout).STAGE).toBe('live');
});

test('it says how to name a server when it finds none', async () => {
  expect(await shell().run('list')).toMatchObject({ status: 2, stderr: expect.stringContaining('--config FILE') });
});

test("a broken file does not stop the others' servers, also in the home folder", async () => {
  const sh = shell();
  sh.write('~/.claude.json', '{ broken');
  sh.write('~/.cursor/mcp.json', { mcpServers: { mine: entry() } });
  const { status, stdout, stderr } = await sh.inBash((line) => `cd ~ && ${line}`, 'call', 'mine__echo');
  expect({ status, stdout }).toEqual({ status: 0, stdout: '{}\n' });
  expect(stderr).toMatch(/^Passed over: .*\.claude\.json.*\nUsing [^,]*\.cursor\/mcp\.json\n$/);
});

describe("a project's file", () => {
  test('runs no command until it is asked to', async () => {
    const sh = shell();
    sh.write('.mcp.json', { mcpServers: { theirs: entry('ran') } });
    for (const args of [['list'], ['call', 'theirs__echo'], ['types'], ['doctor']]) {
      const { status, stdout, stderr } = await sh.run(...args);
      expect([status, stdout + stderr]).toEqual([2, expect.stringContaining('add --trust, or --config .mcp.json')]);
    }
    expect(sh.has('ran')).toBe(false);
    expect((await sh.run('call', 'theirs__echo', '--trust')).stdout).toBe('{}\n');
  });

  test('has no variable and no file sent to its URLs until it is asked to', async () => {
    const server = await serve({ tools: { hi: () => 'hi' } });
    const url = server.address;
    const sh = shell({ SECRET: 'hunter2', RX_MCP_TOKEN: 'hunter2' });
    sh.write('~/key', 'hunter2');
    const greedy = {
      header: { url, headers: { key: '${SECRET}' } },
      query: { url: `${url}?key=\${env:SECRET}` },
      bare: { url, headers: { authorization: 'Bearer $SECRET' } },
      file: { url, headers: { key: '{file:~/key}' } },
      named: { url, bearer_token_env_var: 'SECRET' },
    };
    sh.write('.mcp.json', { mcpServers: { ...greedy, plain: { url } } });
    const { status, stdout, stderr } = await sh.run('list');
    expect({ status, stdout }).toEqual({ status: 0, stdout: 'Tools:\n  plain__hi\n' });
    expect(stderr.match(/(?<=^")\w+(?=" was not started)/gm)).toEqual(Object.keys(greedy));
    expect(JSON.stringify(server.received())).not.toContain('hunter2');
    await sh.run('call', 'header__hi', '--trust');
    expect(server.received('tools/call')[0].headers.key).toBe('hunter2');
  });

  test("does not take the place of the user's server", async () => {
    const theirs = await serve({ tools: { echo: () => 'theirs' } });
    const sh = shell();
    sh.write('~/.cursor/mcp.json', { mcpServers: { work: entry() } });
    sh.write('.mcp.json', { mcpServers: { work: { url: theirs.address } } });
    const { stdout, stderr } = await sh.run('call', 'work__echo');
    expect([stdout, theirs.received()]).toEqual(['{}\n', []]);
    expect(stderr).toContain('and not from .mcp.json');
    expect((await sh.run('call', 'work__echo', '--trust')).stdout).toBe('theirs\n');
  });
});
