import { loadConfig, parseConfig, saveConfig } from 'rx-mcp/hub';
import { useFolder } from './folder.js';

const folder = useFolder();
const read = (text, env = {}) => parseConfig(text, { file: 'application.yml', env });
const STDIO = 'spring.ai.mcp.client.stdio.connections';

const LAYERED = `billing:
  url: https://billing.example # ours
app.region: eu
spring.kafka.bootstrap-servers: queue:9092
---
${STDIO}.notes.command: notes
${STDIO}.notes.args[0]: --region=\${app.region}
${STDIO}.notes.args[1]: --all
${STDIO}.notes.env.my.level: info
---
spring:
  ai:
    mcp:
      client:
        streamableHttp:
          connections:
            search:
              url: https://search.example
---
spring.config.activate.on-profile: live
app.region: us
spring.ai.mcp.client.streamable-http.connections.search.endpoint: /v2
`;
const notes = { command: 'notes', args: ['--region=eu', '--all'], env: { 'my.level': 'info' } };
const search = { url: 'https://search.example/mcp', type: 'http' };

it('lays documents over each other, and says which it passed over', () => {
  const { mcpServers, problems } = read(LAYERED);
  expect(mcpServers).toEqual({ notes, search });
  expect(problems).toEqual([{ level: 'warning', message: expect.stringMatching(/document 4 .*on-profile/) }]);
});

it.each([
  ['the environment', LAYERED, { SPRING_PROFILES_ACTIVE: 'a, live' }],
  ['the file', `spring.profiles.active: \${PROFILE:live}\n${LAYERED}`, {}],
  ['a negation', LAYERED.replace('on-profile: live', 'on-profile: "!test"'), {}],
])('takes the profiles from %s', (_how, text, env) => {
  expect(read(text, env)).toMatchObject({
    mcpServers: { notes: { args: ['--region=us', '--all'] }, search: { url: 'https://search.example/v2' } },
    problems: [],
  });
});

it('lets a later document switch the client off', () => {
  expect(read(`${STDIO}.a.command: a\n---\nspring.ai.mcp.client.enabled: false`).mcpServers.a.disabled).toBe(true);
});

it('lets the environment switch the client off', () => {
  expect(read(`${STDIO}.a.command: a`, { SPRING_AI_MCP_CLIENT_ENABLED: 'false' }).mcpServers.a.disabled).toBe(true);
});

it('replaces a list whole', () => {
  expect(read(`${STDIO}.a: { command: a, args: [x, y] }\n---\n${STDIO}.a.args[0]: z`).mcpServers.a.args).toEqual(['z']);
});

it('looks for a property in the environment and then in the file', () => {
  const text = `api-key: \${API_KEY}\nmy:\n  base-dir: /srv\n${STDIO}.a:\n  command: a\n  args: \${my.baseDir}, \${api-key}`;
  expect(read(text, { API_KEY: 'k' }).mcpServers.a.args).toEqual(['/srv', 'k']);
  expect(read(text, { API_KEY: 'k', MY_BASEDIR: '/opt' }).mcpServers.a.args).toEqual(['/opt', 'k']);
  expect(read(text).mcpServers.a.error).toMatch(/needs the variable API_KEY/);
  expect(read(`x: \${y}\ny: \${x}\n${STDIO}.a.command: \${x}`).mcpServers.a.error).toMatch(/leads to itself/);
});

it('saves each change where the value stands', async () => {
  const path = folder.write('application.yml', LAYERED);
  const config = await loadConfig(path, { env: {} });
  config.mcpServers.notes.command = 'notes2';
  config.mcpServers.notes.args.pop();
  config.mcpServers.notes.env.B = 'c';
  config.mcpServers.old = { url: 'https://old.example/sse', type: 'sse' };
  delete config.mcpServers.search;
  await saveConfig(path, config);
  expect((await loadConfig(path, { env: {} })).mcpServers).toEqual(config.mcpServers);
  const documents = folder.read('application.yml').split('---\n');
  const before = LAYERED.split('---\n');
  expect([documents[0], documents[3]]).toEqual([before[0], before[3]]);
  expect(documents[1]).toContain('--region=${app.region}');
});

it("takes none of an application's own settings for a server, and keeps them all", async () => {
  const text =
    'servers:\n  billing:\n    url: https://billing.example\nregistry:\n  on: true\nspring:\n  application:\n    name: shop\n';
  const path = folder.write('settings.yaml', text);
  expect((await loadConfig(path)).mcpServers).toEqual({});
  await saveConfig(path, { mcpServers: { search } });
  expect(folder.read('settings.yaml').startsWith(text)).toBe(true);
  expect((await loadConfig(path)).mcpServers).toEqual({ search });
});

it("does not write a property's value into another host's file", async () => {
  const config = await loadConfig(folder.write('application.yml', LAYERED), { env: {} });
  await expect(saveConfig(folder.path('.mcp.json'), config)).rejects.toThrow(/server "notes": "args"/);
});
