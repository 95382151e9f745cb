// Events keep the guarantees of the client that they build on.
import { listEventTypes, watchEvents } from 'rx-mcp/events';
import { as, headers, service } from '../guarantees/service.js';
import { collect, connect, failure, fake, get, STATELESS, until } from '../support/harness.js';

const capabilities = { extensions: { 'io.modelcontextprotocol/events': {} } };
const METHODS = {
  'server/discover': () => ({ supportedVersions: [STATELESS], capabilities }),
  'events/list': () => ({ events: [{ name: 'tick', delivery: ['poll'] }] }),
  'events/poll': () => ({ events: [], cursor: 'now', nextPollMs: 1 }),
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

test('a list has the headers that it had at subscription', async () => {
  const server = await service(STATELESS, METHODS);
  const client = connect({ url: server.url });
  const options = { headers: { authorization: '' } };
  const lists = ['ann', 'ben'].map((user) => {
    options.headers.authorization = `Bearer token-of-${user}`;
    return get(listEventTypes(client, options));
  });
  await Promise.all(lists);
  expect(new Set(server.seen('events/list').map(({ user }) => user))).toEqual(new Set(['ann', 'ben']));
});

test.each([
  [/the options must be/, (client) => listEventTypes(client, null)],
  [/the options must be/, (client) => watchEvents(client, { name: 'tick' }, null)],
  [/headers must be/, (client) => watchEvents(client, { name: 'tick' }, { headers: 'x' })],
])('an option of the wrong type is refused with %s', async (message, use) => {
  const error = await failure(use(connect(fake({ methods: METHODS }))));
  expect(error).toMatchObject({ kind: 'config', message: expect.stringMatching(message) });
});
