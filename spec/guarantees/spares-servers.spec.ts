import { jest } from '@jest/globals';
import { McpError } from 'rx-mcp';
import { map, throwError } from 'rxjs';
import { hubOf } from '../services/sources.js';
import { failure, fake } from '../support/harness.js';
import { pass } from './service.js';
import { CLIENT_AND_HUB, SUBJECTS } from './subjects.js';

/** A server behind a gateway, which refuses tool calls with `gateway.refusal` while there is one. */
function behindGateway() {
  jest.useFakeTimers();
  const server = fake({ tools: { read: () => 'read' } });
  const gateway = { refusal: undefined, calls: 0 };
  const refuse = () => new McpError('transport', 'busy', { delivery: 'rejected', transient: true, ...gateway.refusal });
  const guarded = (connection) => ({
    ...connection,
    send(message, options) {
      if (message.method === 'tools/call') gateway.calls++;
      return message.method === 'tools/call' && gateway.refusal
        ? throwError(refuse)
        : connection.send(message, options);
    },
  });
  return { gateway, transport: { connect: (context) => server.connect(context).pipe(map(guarded)) } };
}

async function settled(calls, time = 60_000) {
  const all = Promise.allSettled(calls);
  await pass(time);
  return (await all).map(({ value, reason }) => value ?? reason);
}
const many = (call, length = 100) => Array.from({ length }, () => call('read'));

describe.each(SUBJECTS)('%s', (_, open) => {
  async function warm(options?) {
    const { gateway, transport } = behindGateway();
    const { call } = open(transport, options);
    await settled([call('read')], 1000);
    gateway.calls = 0;
    return { gateway, call };
  }

  test('makes ten retries for 100 calls to a server that stays down, and has retries again later', async () => {
    const { gateway, call } = await warm();
    gateway.refusal = { status: 503 };
    expect((await settled(many(call))).filter((each) => each instanceof Error)).toHaveLength(100);
    expect(gateway.calls).toBe(110);
    await settled([call('read')]);
    expect(gateway.calls).toBe(114);
  });

  test('loses none of 100 calls to a brief fault', async () => {
    const { gateway, call } = await warm();
    gateway.refusal = { status: 503 };
    setTimeout(() => (gateway.refusal = undefined), 50);
    expect(await settled(many(call))).toEqual(Array(100).fill('read'));
  });

  test('gives a call alone all the tries of its policy', async () => {
    const { gateway, call } = await warm({ retry: { maxAttempts: 30, initialDelay: 0 } });
    gateway.refusal = { status: 503 };
    await settled([call('read')]);
    expect(gateway.calls).toBe(30);
  });

  test('has a new call wait out a short Retry-After', async () => {
    const { gateway, call } = await warm({ retry: false });
    gateway.refusal = { status: 429, retryAfter: 3000 };
    await settled([call('read')], 0);
    gateway.refusal = undefined;
    const next = call('read');
    await pass(2990);
    expect(gateway.calls).toBe(1);
    expect(await settled([next], 20)).toEqual(['read']);
  });
});

describe.each(CLIENT_AND_HUB)('a long Retry-After on %s', (_, open) => {
  test("fails that user's new calls unsent until it is over, and no other user's", async () => {
    const { gateway, transport } = behindGateway();
    const { call } = open(transport, { user: ({ context }) => context });
    const as = (context, time = 0) => settled([call('read', {}, { context })], time);
    await as('bob', 1000);
    gateway.refusal = { status: 429, retryAfter: 120_000 };
    await as('ann', 20_000);
    gateway.refusal = undefined;
    expect(await as('ann')).toMatchObject([{ status: 429, delivery: 'not-sent', retryAfter: 100_000 }]);
    expect(await as('bob')).toEqual(['read']);
    await pass(100_000);
    expect([await as('ann', 1000), gateway.calls]).toEqual([['read'], 4]);
  });
});

test.each([
  [503, true],
  [429, undefined],
])("after calls that all end in %d, a hub's status has failing: %s, until one is answered", async (status, failing) => {
  const { gateway, transport } = behindGateway();
  const hub = hubOf({ far: transport });
  const call = () => hub.promises.callTool({ name: 'far__read' });
  gateway.refusal = { status };
  await settled([failure(call())]);
  expect(hub.snapshot().far.failing).toBeUndefined();
  await settled([failure(call())]);
  const { state, lastError, ...shown } = hub.snapshot().far;
  expect([state, shown.failing, lastError?.kind]).toEqual(['connected', failing, failing && 'transport']);
  gateway.refusal = undefined;
  await settled([call()]);
  expect(hub.snapshot().far.failing).toBeUndefined();
});
