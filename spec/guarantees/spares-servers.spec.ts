import { jest } from '@jest/globals';
import { McpError } from 'rx-mcp';
import { map, switchMap, throwError, timer } from 'rxjs';
import { hubOf } from '../services/sources.js';
import { collect, failure, fake, textOf } from '../support/harness.js';
import { pass } from './service.js';
import { CLIENT_AND_HUB, SUBJECTS } from './subjects.js';

/** A server behind a gateway, which refuses tool calls with `gateway.refusal` while there is one. */
function behindGateway(script = {}) {
  jest.useFakeTimers();
  const server = fake({ ...script, tools: { read: () => 'read', ...script.tools } });
  const gateway = { refusal: undefined, calls: 0, waits: [] };
  const refuse = () => new McpError('transport', 'busy', { delivery: 'rejected', transient: true, ...gateway.refusal });
  const refusalAfter = (wait) => (wait ? timer(wait).pipe(switchMap(() => throwError(refuse))) : throwError(refuse));
  const guarded = (connection) => ({
    ...connection,
    send(message, options) {
      if (message.method === 'tools/call') gateway.calls++;
      return message.method === 'tools/call' && gateway.refusal
        ? refusalAfter(gateway.waits.shift())
        : connection.send(message, options);
    },
  });
  return { gateway, server, transport: { connect: (context) => server.connect(context).pipe(map(guarded)) } };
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
  const LIMITED = { status: 429, retryAfter: 120_000 };

  test('also stops the calls and retries that were waiting out a short one', async () => {
    const { gateway, transport } = behindGateway();
    const { call } = open(transport);
    await settled([call('read')], 1000);
    gateway.refusal = { status: 429, retryAfter: 2000 };
    gateway.waits = [0, 500];
    const first = many(call, 2).map(failure);
    await pass(100);
    gateway.refusal = LIMITED;
    const errors = await settled([...first, ...many(call, 5)]);
    expect([errors.map(({ status }) => status), gateway.calls]).toEqual([Array(7).fill(429), 3]);
  });

  test('loses no answer that a person has given, and counts the retries of every round', async () => {
    const form = { message: 'Sure?', requestedSchema: { type: 'object', properties: {} } };
    const order = async (_input, { ask }) => (await ask('elicitation/create', form)).action;
    const { gateway, transport } = behindGateway({ tools: { order } });
    const refuseBriefly = () => {
      gateway.refusal = { status: 503 };
      setTimeout(() => (gateway.refusal = undefined), 10);
    };
    async function elicitation() {
      gateway.refusal = LIMITED;
      await failure(call('read'));
      gateway.refusal = undefined;
      setTimeout(refuseBriefly, LIMITED.retryAfter - 5);
      return { action: 'decline' };
    }
    const { call, source } = open(transport, { elicitation });
    await settled([call('read')], 1000);
    const records = collect(source.calls$);
    refuseBriefly();
    expect(await settled([call('order')], 130_000)).toEqual(['decline']);
    expect(records.at(-1)).toMatchObject({ outcome: 'ok', attempts: 3 });
  });

  test("does not hold back a task's cancellation", async () => {
    const task = { taskId: 'job', status: 'working' };
    const { gateway, server, transport } = behindGateway({
      protocolVersion: '2025-11-25',
      capabilities: { tools: {}, tasks: { cancel: {}, requests: { tools: { call: {} } } } },
      tools: { job: { execution: { taskSupport: 'required' }, run: () => 'done' } },
      methods: { 'tools/call': () => ({ task }), 'tasks/get': () => task, 'tasks/cancel': () => task },
    });
    const { call } = open(transport);
    const controller = new AbortController();
    const running = failure(call('job', {}, { signal: controller.signal }));
    await pass(1000);
    gateway.refusal = LIMITED;
    await settled([call('read')], 0);
    controller.abort();
    await settled([running], 100);
    expect(server.received('tasks/cancel')).toHaveLength(1);
  });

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

test("a guest's Retry-After does not keep a hub from approving a user's call of a list that has changed", async () => {
  const { gateway, server, transport } = behindGateway();
  const hub = hubOf({ far: transport }, { approve: () => true, user: ({ context }) => context });
  const as = (context) => settled([hub.promises.callTool({ name: 'far__read' }, { context }).then(textOf)], 1000);
  await as('bob');
  gateway.refusal = { status: 429, retryAfter: 120_000 };
  await as(undefined);
  gateway.refusal = undefined;
  server.notify('notifications/tools/list_changed');
  await pass(1000);
  expect([await as('bob'), await as(undefined)]).toMatchObject([['read'], [{ status: 429, delivery: 'not-sent' }]]);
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
