// The table at the top of the README, row by row. All clients run on their defaults.
import { CLIENTS } from '../bench/clients.mjs';
import { fixture } from '../sync/support.js';
import { cleanUp, fake, HANDSHAKE, STATELESS, textOf } from '../support/harness.js';

const FAILS = 'fails';
const ID = 1234567890123456789n;
const tools = { hello: () => 'hello', find: () => ({ id: ID }) };
const hello = (client) => client.call({ name: 'hello' }).then(textOf);

/** What `work` comes to with rx-mcp, and with each official client. */
async function outcomesOf(work) {
  const outcomes = [];
  for (const name of ['rx-mcp', 'client 2.x', 'sdk 1.x']) {
    async function open(server) {
      const client = await CLIENTS[name](server);
      cleanUp(() => client.close());
      return client;
    }
    outcomes.push(await work(open).catch(() => FAILS));
  }
  return outcomes;
}

async function connected(open, protocolVersion = HANDSHAKE, type?) {
  const server = fake({ protocolVersion, tools });
  return { server, client: await open({ url: await server.listen(type) }) };
}

test('all of them work while nothing goes wrong', async () => {
  expect(await outcomesOf(async (open) => hello((await connected(open)).client))).toEqual(['hello', 'hello', 'hello']);
  const echo = async (open) => textOf(await (await open(fixture())).call({ name: 'echo', arguments: { text: 'hi' } }));
  expect(await outcomesOf(echo)).toEqual(['hi', 'hi', 'hi']);
});

test.each([
  ['2024-11-05', 'sse'],
  [STATELESS, 'http'],
])('a URL turns out to speak only %s over %s', async (revision, type) => {
  const outcomes = await outcomesOf(async (open) => hello((await connected(open, revision, type)).client));
  expect(outcomes).toEqual(['hello', FAILS, FAILS]);
});

test('a local server has crashed', async () => {
  const outcomes = await outcomesOf(async (open) => {
    const client = await open(fixture());
    await client.call({ name: 'crash' }).catch(() => {});
    return textOf(await client.call({ name: 'echo', arguments: { text: 'back' } }));
  });
  expect(outcomes).toEqual(['back', FAILS, FAILS]);
});

test('a remote server has restarted, and forgotten the session', async () => {
  const outcomes = await outcomesOf(async (open) => {
    const { server, client } = await connected(open);
    await server.restart();
    await client.call({ name: 'hello' }).catch(() => {});
    return hello(client);
  });
  expect(outcomes).toEqual(['hello', FAILS, FAILS]);
});

test('a call meets a rate limit', async () => {
  const outcomes = await outcomesOf(async (open) => {
    const { server, client } = await connected(open);
    server.fail('tools/call', { status: 429, headers: { 'retry-after': '1' } });
    return hello(client);
  });
  expect(outcomes).toEqual(['hello', FAILS, FAILS]);
});

test('a result has an id beyond 2^53', async () => {
  const outcomes = await outcomesOf(async (open) => {
    const { client } = await connected(open);
    return String((await client.call({ name: 'find' })).structuredContent.id);
  });
  expect(outcomes).toEqual([String(ID), '1234567890123456800', '1234567890123456800']);
});
