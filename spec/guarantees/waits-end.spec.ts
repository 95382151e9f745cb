// Every wait ends, and only those who wait for a person get more time.
import { jest } from '@jest/globals';
import { McpError } from 'rx-mcp';
import { InMemoryTransport } from 'rx-mcp/testing';
import { call, collect, connect, failure, fake, get, HANDSHAKE, said, until } from '../support/harness.js';
import { form, listing, never, pass, peer, service } from './service.js';
import { CLIENT_AND_HUB, inEachEra, SUBJECTS } from './subjects.js';

const MINUTE = 60_000;
const LINK = { mode: 'url', message: 'Connect your account', url: 'https://login.example/start' };
const LATE = { kind: 'timeout', reason: 'timeout', delivery: 'unknown' };
/** The default, but for an adapter's calls, which get longer unless it is set. */
const TEN_SECONDS = { requestTimeout: 10_000 };

const later = (ms, value?) => new Promise((resolve) => setTimeout(resolve, ms, value));
const ask = async (_input, call) => (await call.ask('elicitation/create', form('Sure?'))).action;
async function crawl(_input, { progress }) {
  for (const step of [1, 2, 3]) progress(await later(8000, step));
  return 'done';
}

/** Gets a `text` or an `error` once the call has ended. */
function outcomeOf(call) {
  const outcome = {};
  call.then(
    (text) => Object.assign(outcome, { text }),
    (error) => Object.assign(outcome, { error }),
  );
  return outcome;
}

describe('in virtual time', () => {
  beforeEach(() => void jest.useFakeTimers());

  describe.each(inEachEra(SUBJECTS))('on %s in %s', (_, protocolVersion, open) => {
    async function start(options?) {
      const server = fake({ protocolVersion, tools: { ask, crawl, hang: never } });
      const subject = open(server, { ...TEN_SECONDS, ...options });
      await subject.names();
      return { server, begin: (name) => outcomeOf(subject.call(name)) };
    }

    test('a call ends at requestTimeout, says how to wait longer, and is cancelled on the server', async () => {
      const { server, begin } = await start();
      const outcome = begin('hang');
      await pass(9999);
      expect(outcome).toEqual({});
      await pass(1);
      const advice = expect.stringContaining('requestTimeout');
      expect(outcome.error).toMatchObject({ ...LATE, advice, server: 'the fake server' });
      expect(outcome.error.message).toContain('tools/call "hang"');
      const [{ id }] = server.received('tools/call');
      expect(server.received('notifications/cancelled')).toMatchObject([{ params: { requestId: id } }]);
    });

    test('progress starts the timeout again', async () => {
      const outcome = (await start()).begin('crawl');
      await pass(24_000);
      expect(outcome).toEqual({ text: 'done' });
    });

    test('an open elicitation stops the clock of its own call, and not that of a later one', async () => {
      const { begin } = await start({ elicitation: () => later(100_000, { action: 'cancel' }) });
      const asking = begin('ask');
      await pass(1000);
      const other = begin('hang');
      await pass(10_000);
      expect([asking, other]).toMatchObject([{}, { error: LATE }]);
      await pass(90_000);
      expect(asking).toEqual({ text: 'cancel' });
    });

    test('a call that waits for a server to come back ends with its timeout, which has the cause', async () => {
      const { server, begin } = await start();
      await server.stop();
      await pass(1);
      const outcome = begin('hang');
      await pass(10_000);
      expect(outcome.error).toMatchObject({ ...LATE, delivery: 'not-sent', cause: { kind: 'transport' } });
    });
  });

  describe.each(SUBJECTS)('on %s', (_, open) => {
    test('a first start has a deadline of its own', async () => {
      const outcome = outcomeOf(open(new InMemoryTransport(() => undefined)).call('t'));
      await pass(59_999);
      expect(outcome).toEqual({});
      await pass(1);
      const advice = expect.stringContaining('initializationTimeout');
      expect(outcome.error).toMatchObject({ kind: 'timeout', reason: 'not-ready', advice });
    });

    test('a call ends although its token never comes, and so does closing', async () => {
      const server = { url: 'https://mcp.example/mcp', headers: never, fetch: never };
      const subject = open(server);
      const outcome = outcomeOf(subject.call('t'));
      await pass(2 * MINUTE);
      expect(outcome.error).toMatchObject({ kind: 'timeout', delivery: 'not-sent' });
      const closed = collect(subject.source.closeGracefully());
      await pass(5000);
      expect(closed.completed).toBe(true);
    });

    test('on a shared channel, an elicitation holds up only calls that may have asked, and not for ever', async () => {
      const methods = { 'prompts/list': never };
      const subject = open(fake({ protocolVersion: HANDSHAKE, tools: { ask, hang: never }, methods }), {
        ...TEN_SECONDS,
        elicitation: never,
      });
      await subject.names();
      const [list, earlier] = [outcomeOf(get(subject.client.listPrompts())), outcomeOf(subject.call('hang'))];
      outcomeOf(subject.call('ask'));
      await pass(10_100);
      expect([list.error?.kind, earlier]).toEqual(['timeout', {}]);
      await pass(15 * MINUTE);
      expect(earlier.error).toMatchObject(LATE);
    });

    test('a person gets minutes at a URL, is asked once, and the server is asked at a calm pace', async () => {
      let isDone = false;
      const inputRequests = { link: { method: 'elicitation/create', params: LINK } };
      const answer = () => (isDone ? said('connected') : { resultType: 'input_required', inputRequests });
      const server = fake({ methods: { ...listing('t'), 'tools/call': answer } });
      const urlElicitation = jest.fn(() => ({ action: 'accept' }));
      const subject = open(server, { urlElicitation });
      const outcome = outcomeOf(subject.call('t'));
      await pass(5 * MINUTE);
      isDone = true;
      await pass(3000);
      expect([outcome, urlElicitation.mock.calls.length]).toEqual([{ text: 'connected' }, 1]);
      expect(server.received('tools/call').length).toBeLessThan(150);

      isDone = false;
      const abandoned = outcomeOf(subject.call('t'));
      await pass(14 * MINUTE);
      expect(abandoned).toEqual({});
      await pass(2 * MINUTE);
      expect(abandoned.error).toMatchObject(LATE);
    });

    test('a task whose creation is confirmed after the call has timed out is cancelled', async () => {
      const task = { taskId: 'job', status: 'working' };
      const server = fake({
        protocolVersion: HANDSHAKE,
        capabilities: { tools: {}, tasks: { requests: { tools: { call: {} } } } },
        tools: { t: { execution: { taskSupport: 'required' }, run: never } },
        methods: { 'tools/call': () => later(15_000, { task }), 'tasks/cancel': () => task },
      });
      const outcome = outcomeOf(open(server, TEN_SECONDS).call('t'));
      await pass(20_000);
      expect(outcome.error).toMatchObject(LATE);
      expect(server.received('tasks/cancel').map(({ params }) => params)).toEqual([{ taskId: 'job' }]);
    });
  });

  test.each(CLIENT_AND_HUB)('on %s, requestTimeout is 10 s by default', async (_, open) => {
    const outcome = outcomeOf(open(fake({ tools: { hang: never } })).call('hang'));
    await pass(9999);
    expect(outcome).toEqual({});
    await pass(1);
    expect(outcome.error).toMatchObject(LATE);
  });

  test.each(inEachEra(CLIENT_AND_HUB))(
    "on %s in %s, maxTotalTimeout counts the time between steps of progress, and not a person's",
    async (_, protocolVersion, open) => {
      const elicitation = () => later(90_000, { action: 'cancel' });
      const subject = open(fake({ protocolVersion, tools: { ask, crawl } }), { elicitation });
      const crawling = outcomeOf(subject.call('crawl', {}, { maxTotalTimeout: 20_000 }));
      await pass(20_000);
      expect(crawling.error).toMatchObject({ ...LATE, advice: expect.stringContaining('maxTotalTimeout') });
      const asking = outcomeOf(subject.call('ask', {}, { maxTotalTimeout: 20_000 }));
      await pass(90_001);
      expect(asking).toEqual({ text: 'cancel' });
    },
  );
});

test.each(inEachEra(CLIENT_AND_HUB))(
  "on %s in %s over HTTP, an open elicitation stops its own call's clock and no other",
  async (_, era, open) => {
    const server = await service(era, {
      ...listing('ask', 'hang'),
      'tools/call': async ({ name }, { ask }) => (name === 'ask' ? said((await ask(form('Sure?'))).action) : never()),
    });
    let answer;
    const subject = open({ url: server.url }, { elicitation: () => new Promise((resolve) => (answer = resolve)) });
    await subject.names();
    const asking = subject.call('ask', {}, { timeout: 700 });
    await until(() => answer);
    expect(await failure(subject.call('hang', {}, { timeout: 750 }))).toMatchObject(LATE);
    answer({ action: 'accept' });
    expect(await asking).toBe('accept');
  },
);

describe.each(SUBJECTS)("on %s, a server's request", (_, open) => {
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
    const server = peer(({ id, method, error }, say) => {
      if (method === 'tools/call') say({ id: `for ${id}`, method: 'sampling/createMessage', params: { messages: [] } });
      else if (error) say({ id: Number(id.slice(4)), result: said(String(error.code)) });
    });
    expect(await open(server, { sampling, protocolVersion: HANDSHAKE }).call('t')).toBe(String(code));
  });

  test('may bear the id of one of ours, and its cancellation ends only itself', async () => {
    let callId;
    const server = peer(({ id, method }, say) => {
      if (method === 'ping') {
        say({ method: 'notifications/cancelled', params: { requestId: callId } });
        for (const each of [callId, id]) say({ id: each, result: said('ours') });
      }
      if (method !== 'tools/call') return;
      callId = id;
      say({ id, method: 'elicitation/create', params: form('Sure?') });
    });
    const signals = [];
    const elicitation = (_params, { signal }) => signals.push(signal) && never();
    const subject = open(server, { elicitation, protocolVersion: HANDSHAKE });
    const result = subject.call('t');
    await until(() => signals.length > 0);
    await get(subject.client.ping());
    expect([await result, signals[0].aborted]).toEqual(['ours', true]);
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
