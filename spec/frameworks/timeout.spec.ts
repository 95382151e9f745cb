import { jest } from '@jest/globals';
import { mcpTools } from 'rx-mcp/ai-sdk';
import { McpHub } from 'rx-mcp/hub';
import { cleanUp, connect, failure, fake } from '../support/harness.js';

const silent = () => fake({ tools: { build: () => new Promise(() => {}) } });
const interceptors = [(request, next) => next(request)];

function hubOf(entry, options?) {
  const hub = new McpHub({ mcpServers: { a: { transport: silent(), ...entry } } }, options);
  cleanUp(() => hub.close());
  return hub;
}

test.each([
  ['a client', 60_000, () => connect(silent())],
  ['a client with an interceptor', 60_000, () => connect(silent(), { interceptors })],
  ['a hub', 60_000, () => hubOf({})],
  ['a client with a timeout', 10_000, () => connect(silent(), { requestTimeout: 10_000 })],
  ['a hub with a timeout', 90_000, () => hubOf({}, { requestTimeout: 90_000 })],
  ['an entry with a timeout', 5000, () => hubOf({ requestTimeout: 5000 })],
])('an adapter of %s waits %i ms for a silent tool', async (_name, timeout, open) => {
  const [tool] = Object.values(await mcpTools(open()));
  jest.useFakeTimers();
  const failing = failure(tool.execute({}, {})[Symbol.asyncIterator]().next());
  await jest.advanceTimersByTimeAsync(timeout + 1000);
  expect(await failing).toMatchObject({ kind: 'timeout', message: expect.stringContaining(`${timeout} ms`) });
});
