// In virtual time, against a server in memory.
import { jest } from '@jest/globals';
import { createWebhookSecret, keepWebhookSubscribed } from 'rx-mcp/events';
import { collect, connect, fake } from '../support/harness.js';

const SUBSCRIBE = 'events/subscribe';
const [MINUTE, HOUR] = [60_000, 3_600_000];
const secret = createWebhookSecret();
const refusal = (code) => ({ error: { code, message: 'No' } });
const pass = (ms) => jest.advanceTimersByTimeAsync(ms);
beforeEach(() => void jest.useFakeTimers());

/** `grant` changes the nth result. */
function start(grant = () => ({}), options = {}) {
  let granted = 0;
  const server = fake({
    capabilities: { extensions: { 'io.modelcontextprotocol/events': {} } },
    methods: {
      'events/list': () => ({ events: [{ name: 'tick', delivery: ['webhook'] }] }),
      [SUBSCRIBE]: () => ({ id: 's', refreshBefore: expiry(10 * MINUTE), cursor: `c${++granted}`, ...grant(granted) }),
    },
  });
  const client = connect(server, { heartbeatInterval: 0 });
  const seen = collect(
    keepWebhookSubscribed(client, { name: 'tick', url: 'https://127.0.0.1/' }, { secret, ...options }),
  );
  const sent = () => server.received(SUBSCRIBE).map(({ params }) => params);
  return { server, client, seen, sent, story: () => seen.map(({ type }) => type) };
}

const expiry = (left) => (left === null ? null : new Date(Date.now() + left).toISOString());

test.each([
  [10 * MINUTE, 5 * MINUTE],
  [1000 * HOUR, HOUR],
  [null, HOUR],
  [-MINUTE, 1000],
])('a grant of %p ms is refreshed after %i ms', async (left, pause) => {
  const { sent } = start(() => ({ refreshBefore: expiry(left) }));
  await pass(pause - 1);
  expect(sent()).toHaveLength(1);
  await pass(100);
  expect(sent()).toHaveLength(2);
});

test('each refresh passes the last cursor, and only the first request has maxAge', async () => {
  const { seen, sent } = start(undefined, { cursor: 'c0', maxAge: 500, ttl: HOUR });
  await pass(11 * MINUTE);
  expect(sent().map(({ cursor, maxAgeMs, ttlMs }) => [cursor, maxAgeMs, ttlMs])).toEqual([
    ['c0', 500, HOUR],
    ['c1', undefined, HOUR],
    ['c2', undefined, HOUR],
  ]);
  expect(seen.at(-1)).toMatchObject({ type: 'checkpoint', cursor: 'c3', subscription: { id: 's' } });
});

test('a truncated refresh is a gap', async () => {
  const { story } = start((nth) => ({ truncated: nth === 2 }));
  await pass(6 * MINUTE);
  expect(story()).toEqual(['checkpoint', 'gap', 'checkpoint']);
});

test('a cursor that the server cannot replay from is a gap', async () => {
  const { story } = start(() => ({ cursor: null }), { cursor: 'c0' });
  await pass(6 * MINUTE);
  expect(story()).toEqual(['gap', 'checkpoint', 'checkpoint']);
});

test.each([
  ['a cut connection', 'drop'],
  ['silence', 'silence'],
  ['an internal error', refusal(-32603)],
  ['a webhook that is down', refusal(-32027)],
])('a refresh outlasts %s', async (_what, fault) => {
  const { server, story } = start();
  await pass(MINUTE);
  server.fail(SUBSCRIBE, fault, 7);
  await pass(8 * MINUTE);
  expect(story()).toEqual(['checkpoint', ...Array(7).fill('interruption'), 'checkpoint']);
});

test('without replay, a failed refresh is a gap', async () => {
  const { server, story } = start(() => ({ cursor: null }));
  await pass(MINUTE);
  server.fail(SUBSCRIBE, 'drop');
  await pass(5 * MINUTE);
  expect(story()).toEqual(['checkpoint', 'interruption', 'gap', 'checkpoint']);
});

test('without replay, sleeping past the expiry is a gap', async () => {
  const { story } = start(() => ({ cursor: null }));
  await pass(MINUTE);
  jest.setSystemTime(Date.now() + HOUR);
  await pass(5 * MINUTE);
  expect(story()).toEqual(['checkpoint', 'gap', 'checkpoint']);
});

test('a refresh that is forbidden ends it', async () => {
  const { server, seen, sent } = start();
  await pass(MINUTE);
  server.fail(SUBSCRIBE, refusal(-32024));
  await pass(HOUR);
  expect([seen.error.code, sent().length]).toEqual([-32024, 2]);
});

test.each([
  [-32603, 5],
  [-32027, 1],
])('a start that meets %i is given up after %i tries', async (code, tries) => {
  const { server, seen, sent } = start();
  server.fail(SUBSCRIBE, refusal(code), 100);
  await pass(HOUR);
  expect([seen.error.code, sent().length]).toEqual([code, tries]);
});

test.each([
  ['leaving', ({ seen }) => seen.stop(), undefined],
  ['closing the client', ({ client }) => client.close(), true],
])('%s stops the refreshes, and does not unsubscribe', async (_what, end, completed) => {
  const kept = start();
  await pass(MINUTE);
  end(kept);
  await pass(HOUR);
  expect([kept.sent().length, kept.server.received('events/unsubscribe'), kept.seen.completed]).toEqual([
    1,
    [],
    completed,
  ]);
  kept.client.close();
  await pass(MINUTE);
  expect(jest.getTimerCount()).toBe(0);
});
