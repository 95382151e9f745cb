// Every wait ends, and only those who wait for a person get more time.
import { jest } from '@jest/globals';
import { McpError } from 'rx-mcp';
import { InMemoryTransport } from 'rx-mcp/testing';
import {
  call,
  collect,
  connect,
  ERAS,
  failure,
  fake,
  get,
  HANDSHAKE,
  said,
  textOf,
  until,
} from '../support/harness.js';
import { form, service } from './service.js';

const pass = (ms) => jest.advanceTimersByTimeAsync(ms);
const never = () => new Promise(() => {});
const gate = () => {
  let open;
  return Object.assign(new Promise((resolve) => (open = resolve)), { open });
};
const LINK = { mode: 'url', message: 'Connect your account', url: 'https://login.example/start' };

/** A server of the handshake era that leaves all but the opening requests to `handle`. */
const peer = (handle) =>
  new InMemoryTransport(({ incoming$, send }) => {
    const say = (fields) => send({ jsonrpc: '2.0', ...fields });
    incoming$.subscribe((message) => {
      const { id, method } = message;
      if (method === 'initialize') say({ id, result: { protocolVersion: HANDSHAKE, capabilities: { tools: {} } } });
      else if (method === 'tools/list') say({ id, result: { tools: [] } });
      else handle(message, say);
    });
  });

test.each(ERAS)("in %s, an open question stops its own call's clock and no other", async (era) => {
  const answer = gate();
  const server = await service(era, {
    'tools/call': async ({ name }, { ask }) => (name === 'ask' ? said((await ask(form('Sure?'))).action) : never()),
  });
  const elicitation = jest.fn(() => answer);
  const client = connect({ url: server.url }, { elicitation });
  await get(client.listTools());
  const asking = call(client, 'ask', {}, { timeout: 1500 });
  await until(() => elicitation.mock.calls.length > 0);
  expect(await failure(call(client, 'hang', {}, { timeout: 1600 }))).toMatchObject({ kind: 'timeout' });
  answer.open({ action: 'accept' });
  expect(textOf(await asking)).toBe('accept');
});

describe('in virtual time', () => {
  beforeEach(() => void jest.useFakeTimers());

  test('on a shared channel, a question holds up only calls that may have asked it, and not for ever', async () => {
    const ask = (_input, { ask }) => ask('elicitation/create', form('Sure?'));
    const server = fake({
      protocolVersion: HANDSHAKE,
      tools: { ask, hang: never },
      methods: { 'prompts/list': never },
    });
    const client = connect(server, { elicitation: never });
    await get(client.listTools());
    const [list, earlier] = [collect(client.listPrompts()), collect(client.callTool({ name: 'hang' }))];
    collect(client.callTool({ name: 'ask' }));
    await pass(100);
    const later = collect(client.callTool({ name: 'hang' }));
    await pass(10_100);
    expect([list, later, earlier].map(({ error }) => error?.kind)).toEqual(['timeout', 'timeout', undefined]);
    await pass(15 * 60_000);
    expect(earlier.error).toMatchObject({ kind: 'timeout' });
  });

  test('a person gets minutes at a URL, is asked once, and the server is asked at a calm pace', async () => {
    let isDone = false;
    const link = { method: 'elicitation/create', params: LINK };
    const server = fake({
      methods: {
        'tools/call': () => (isDone ? said('connected') : { resultType: 'input_required', inputRequests: { link } }),
      },
    });
    const urlElicitation = jest.fn(() => ({ action: 'accept' }));
    const client = connect(server, { urlElicitation });
    const result = collect(client.callTool({ name: 't' }));
    await pass(5 * 60_000);
    isDone = true;
    await pass(3000);
    expect([result.map(textOf), urlElicitation.mock.calls.length]).toEqual([['connected'], 1]);
    expect(server.received('tools/call').length).toBeLessThan(150);

    isDone = false;
    const abandoned = collect(client.callTool({ name: 't' }));
    await pass(16 * 60_000);
    expect(abandoned.error).toMatchObject({ kind: 'timeout', message: expect.stringMatching(/visit to its URL/) });
  });

  test('a task whose creation is confirmed after the call has timed out is cancelled', async () => {
    const task = { taskId: 'job', status: 'working' };
    const server = fake({
      protocolVersion: HANDSHAKE,
      capabilities: { tools: {}, tasks: { requests: { tools: { call: {} } } } },
      tools: { t: { execution: { taskSupport: 'required' }, run: never } },
      methods: {
        'tools/call': () => new Promise((resolve) => setTimeout(resolve, 15_000, { task })),
        'tasks/cancel': () => task,
      },
    });
    const result = collect(connect(server).callTool({ name: 't' }));
    await pass(20_000);
    expect([result.error.kind, server.received('tasks/cancel').map(({ params }) => params)]).toEqual([
      'timeout',
      [{ taskId: 'job' }],
    ]);
  });
});

describe("a server's request", () => {
  const cycle = {};
  cycle.self = cycle;
  const refuse = () => Promise.reject(new McpError('config', 'The user refused', { code: -1 }));

  test.each([
    ['returns nothing', () => undefined, -32603],
    ['returns NaN', () => ({ model: NaN }), -32603],
    ['returns a cycle', () => cycle, -32603],
    ['throws what has no message', () => Promise.reject(Object.create(null)), -32603],
    ['refuses', refuse, -1],
  ])('is answered when the handler %s', async (_, sampling, code) => {
    const transport = peer(({ id, method, error }, say) => {
      if (method === 'tools/call') say({ id: `for ${id}`, method: 'sampling/createMessage', params: { messages: [] } });
      else if (error) say({ id: Number(id.slice(4)), result: said(String(error.code)) });
    });
    expect(textOf(await call(connect(transport, { sampling, protocolVersion: HANDSHAKE }), 't'))).toBe(String(code));
  });

  test('may bear the id of one of ours, and its cancellation ends only itself', async () => {
    let callId;
    const transport = peer(({ id, method }, say) => {
      if (method === 'ping') {
        say({ method: 'notifications/cancelled', params: { requestId: callId } });
        for (const each of [callId, id]) say({ id: each, result: said('ours') });
      }
      if (method !== 'tools/call') return;
      callId = id;
      say({ id, method: 'elicitation/create', params: form('Sure?') });
    });
    const signals = [];
    const elicitation = (_params, { signal }) => {
      signals.push(signal);
      return never();
    };
    const client = connect(transport, { elicitation, protocolVersion: HANDSHAKE });
    const result = call(client, 't');
    await until(() => signals.length > 0);
    await get(client.ping());
    expect([textOf(await result), signals[0].aborted]).toEqual(['ours', true]);
  });
});

test('a consumer is told once that a known elicitation is complete, and never of an unknown one', async () => {
  async function link(_input, { ask, notify }) {
    await ask('elicitation/create', { ...LINK, elicitationId: 'e1' });
    for (const elicitationId of ['e0', 'e1', 'e1']) notify('notifications/elicitation/complete', { elicitationId });
    return '';
  }
  const completed = [];
  const options = {
    urlElicitation: () => ({ action: 'accept' }),
    elicitationCompleteConsumer: (each) => completed.push(each),
  };
  await call(connect(fake({ protocolVersion: HANDSHAKE, tools: { link } }), options), 'link');
  expect(completed).toEqual([{ elicitationId: 'e1' }]);
});
