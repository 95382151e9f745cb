import { McpHub, parseConfig } from 'rx-mcp/hub';
import { failure, get } from '../support/harness.js';
import { FakeServer, hubOf, namesOf } from './fake-server.js';

const naming = (name) => ({ kind: 'config', message: expect.stringContaining(`${name} must be`) });
const thrownBy = (work) => failure(Promise.resolve().then(work));

it.each(
  Object.entries({
    includeServers: 'a',
    excludeServers: [1],
    includeTools: {},
    clientOptions: {},
    serverFilter: true,
    toolFilter: 'x',
    approve: true,
    maxConcurrency: '2',
    startupWait: -1,
    interceptors: {},
    roots: 'x',
    reconnect: 5,
    requestTimeout: '5s',
    loggingConsumer: 1,
  }),
)('a hub names its wrong %s', async (name, value) => {
  expect(await thrownBy(() => new McpHub(undefined, { [name]: value }))).toMatchObject(naming(name));
});

it.each([
  ['signal', (hub) => hub.callTool({ name: 'a__echo' }, { signal: new AbortController() })],
  ['outputSchema', (hub) => hub.callToolStream({ name: 'a__echo' }, { outputSchema: {} })],
  ['meta', (hub) => hub.getPrompt({ name: 'a__hi' }, { meta: 'x' })],
  ['headers', (hub) => hub.readResource({ uri: 'x:a' }, { headers: 'a: b' })],
  ['fresh', (hub) => hub.listTools({ fresh: 'yes' })],
  ['the options', (hub) => hub.listPrompts(null)],
  ['maxTotalTimeout', (hub) => hub.listResourceTemplates({ maxTotalTimeout: '1' })],
  ['request', (hub) => hub.callTool('a__echo')],
])('a request names its wrong %s, without waiting for a server', async (name, request) => {
  const hub = hubOf({ a: Object.assign(new FakeServer(), { state: 'silent' }) });
  expect(await failure(get(request(hub)))).toMatchObject(naming(name));
});

it.each(Object.entries({ file: 1, format: 'xml', dialect: 'emacs', env: 'A=1', inputs: [], workspaceFolder: {} }))(
  'parseConfig names its wrong %s',
  async (name, value) => {
    expect(await thrownBy(() => parseConfig('{}', { [name]: value }))).toMatchObject(naming(name));
  },
);

it('does not start a server without the options that an async clientOptions meant it to have', async () => {
  const a = new FakeServer();
  const hub = hubOf({ a }, { clientOptions: async () => ({}) });
  expect([await namesOf(hub), a.connects]).toEqual([[], 0]);
  expect(hub.snapshot().a.lastError).toMatchObject(naming('clientOptions'));
});

it('keeps its options as they were given', async () => {
  const excludeTools = ['echo'];
  const hub = hubOf({ a: new FakeServer(['echo', 'other']) }, { excludeTools });
  excludeTools.pop();
  expect(await namesOf(hub)).toEqual(['a__other']);
});
