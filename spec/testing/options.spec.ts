import { inspect } from 'node:util';
import { FakeServer, InMemoryTransport } from 'rx-mcp/testing';
import { connect, get, until } from '../support/harness.js';

const naming = (name) => expect.objectContaining({ kind: 'config', message: expect.stringMatching(`^${name} must`) });

it.each(
  Object.entries({
    name: 1,
    instructions: {},
    capabilities: 'tools',
    tools: [],
    resources: 'x',
    prompts: 1,
    methods: [],
  }),
)('a fake server names its wrong %s', async (name, value) => {
  expect(() => new FakeServer({ [name]: value })).toThrow(naming(name));
  expect(() => new FakeServer().update({ [name]: value })).toThrow(naming(name));
  await expect(new FakeServer().restart({ [name]: value })).rejects.toEqual(naming(name));
});

it('names the wrong argument of a fault or a wait', () => {
  const server = new FakeServer();
  expect(() => server.fail(5, 'drop')).toThrow(naming('method'));
  expect(() => server.fail('ping')).toThrow(naming('fault'));
  expect(() => server.fail('ping', 'drop', 'twice')).toThrow(naming('times'));
  expect(() => server.waitFor('ping', 'second')).toThrow(naming('nth'));
});

it('does not lead from an in-memory connection to those who listen on it', async () => {
  const peers = [];
  const transport = new InMemoryTransport((peer) => peers.push(peer));
  const connection = await get(transport.connect());
  connect(transport)
    .ping()
    .subscribe({ error() {} });
  await until(() => peers.length === 2);
  for (const { incoming$ } of [connection, ...peers]) incoming$.subscribe({ token: 'hunter2', next() {} });
  expect(inspect([connection, peers], { depth: Infinity, showHidden: true })).not.toContain('hunter2');
});
