// Events, skills and tracing keep the guarantees of the client that they build on.
import { listEventTypes, watchEvents } from 'rx-mcp/events';
import { tracing } from 'rx-mcp/otel';
import { getSkill, listSkills, loadSkill } from 'rx-mcp/skills';
import { collect, connect, failure, get, STATELESS, until } from '../support/harness.js';
import { as, headers, service } from './service.js';

const extensions = { 'io.modelcontextprotocol/events': {}, 'io.modelcontextprotocol/skills': {} };
const METHODS = {
  'server/discover': () => ({ supportedVersions: [STATELESS], capabilities: { extensions } }),
  'events/list': () => ({ events: [{ name: 'tick', delivery: ['poll'] }] }),
  'events/poll': () => ({ events: [], cursor: 'now', nextPollMs: 1 }),
  'skills/list': () => ({ skills: [] }),
};

test("each poll carries its subscriber's token and arguments, also after failures", async () => {
  let polls = 0;
  const failSome = ({ method, response }) =>
    method === 'events/poll' && ++polls % 3 === 0 && response.writeHead(503).end();
  const server = await service(STATELESS, METHODS, failSome);
  const client = connect({ url: server.url, headers });
  const request = { name: 'tick', arguments: { owner: '' } };
  for (const user of ['ann', 'ben']) {
    request.arguments.owner = user;
    as(user, () => collect(watchEvents(client, request)));
  }
  await until(() => polls > 10);
  const pairs = server.seen('events/poll').map(({ user, params }) => `${user} for ${params.arguments.owner}`);
  expect(new Set(pairs)).toEqual(new Set(['ann for ann', 'ben for ben']));
});

test.each([
  ['events/list', listEventTypes],
  ['skills/list', listSkills],
])('%s has the headers that it had at subscription', async (method, list) => {
  const server = await service(STATELESS, METHODS);
  const client = connect({ url: server.url });
  const options = { headers: { authorization: '' } };
  const lists = ['ann', 'ben'].map((user) => {
    options.headers.authorization = `Bearer token-of-${user}`;
    return get(list(client, options));
  });
  await Promise.all(lists);
  expect(new Set(server.seen(method).map(({ user }) => user))).toEqual(new Set(['ann', 'ben']));
});

test.each([
  [/the options must be/, (client) => listEventTypes(client, null)],
  [/the options must be/, (client) => watchEvents(client, { name: 'tick' }, null)],
  [/headers must be/, (client) => watchEvents(client, { name: 'tick' }, { headers: 'x' })],
  [/the options must be/, (client) => listSkills(client, null)],
  [/retry must be/, (client) => getSkill(client, 'skill://a/SKILL.md', { retry: 3 })],
  [/the options must be/, (client) => loadSkill(client, 'skill://a/SKILL.md', 5000)],
])('an option of the wrong type is refused with %s', async (message, use) => {
  const server = await service(STATELESS, METHODS);
  const error = await failure(get(use(connect({ url: server.url }))));
  expect(error).toMatchObject({ kind: 'config', message: expect.stringMatching(message) });
});

test('tracing names an option of the wrong type', () => {
  expect(() => tracing(null)).toThrow(/the options must be/);
  expect(() => tracing({ tracerProvider: {} })).toThrow(/tracerProvider must be/);
});
