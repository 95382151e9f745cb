// A call has one result or one error, which is its own, and it goes out as it was meant.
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
import { as, currentUser, LOCAL, never, peer, QUICK } from './service.js';
import { stalling } from './stalling.js';
import { CLIENT_AND_HUB, inEachEra, SUBJECTS } from './subjects.js';

const NAMES = ['ann', 'ben', 'cyd'];

describe.each(inEachEra(SUBJECTS))('on %s in %s', (_, protocolVersion, open) => {
  /** A call is under way, and no timeout will end it. */
  async function hanging(way, options?) {
    const signals = [];
    const hang = (_input, { signal }) => signals.push(signal) && never();
    const server = fake({ protocolVersion, tools: { hang } });
    const target = way === 'memory' ? server : { url: await server.listen(way), type: way };
    const subject = open(target, { requestTimeout: Infinity });
    const failed = failure(subject.call('hang', {}, options));
    await until(() => signals.length > 0);
    return { server, subject, failed, signal: signals[0] };
  }

  test('replies that come in another order reach their own callers', async () => {
    const replies = [];
    const echo = ({ name }) => new Promise((resolve) => replies.unshift(() => resolve(name)));
    const subject = open(fake({ protocolVersion, tools: { echo } }));
    const results = Promise.all(NAMES.map((name) => subject.call('echo', { name })));
    await until(() => replies.length === NAMES.length);
    for (const reply of replies) reply();
    expect(await results).toEqual(NAMES);
  });

  test.each(['memory', 'http', ...(protocolVersion === HANDSHAKE ? ['sse'] : [])])(
    'a cut connection (%s) ends the call at once',
    async (way) => {
      const { server, failed } = await hanging(way);
      await server.restart();
      expect(await failed).toMatchObject({ kind: 'transport', reason: 'connection-failed', delivery: 'unknown' });
    },
  );

  test('a signal ends the call, the server hears of it, and a later call with it is not sent', async () => {
    const controller = new AbortController();
    const options = { signal: controller.signal };
    const { server, subject, failed, signal } = await hanging('http', options);
    controller.abort();
    const aborted = { kind: 'closed', reason: 'aborted' };
    expect(await failed).toMatchObject({ ...aborted, delivery: 'unknown' });
    expect(await failure(subject.call('hang', {}, options))).toMatchObject({ ...aborted, delivery: 'not-sent' });
    await until(() => signal.aborted);
    expect(server.received('tools/call')).toHaveLength(1);
  });

  test('closing ends the call, and refuses later ones', async () => {
    const { subject, failed } = await hanging('memory');
    subject.source.close();
    const closed = { kind: 'closed', reason: 'closed' };
    expect(await failed).toMatchObject({ ...closed, delivery: 'unknown' });
    expect(await failure(subject.call('hang'))).toMatchObject({ ...closed, delivery: 'not-sent' });
  });

  test('a call goes out as it was when it was made, through the queue and a retry', async () => {
    const server = fake({ protocolVersion, tools: { pay: ({ to }) => to.name } });
    const subject = open({ url: await server.listen() }, QUICK);
    await subject.names();
    await server.restart();
    server.fail('tools/call', { status: 429 }, 3);
    const [input, options] = [{ to: { name: '' } }, { meta: { tags: [] } }];
    const payments = NAMES.map((name) => {
      input.to.name = name;
      options.meta.tags[0] = name;
      return subject.call('pay', input, options);
    });
    expect(await Promise.all(payments)).toEqual(NAMES);
    for (const { params } of server.received('tools/call'))
      expect(params._meta.tags).toEqual([params.arguments.to.name]);
  });

  test('changing a listed tool changes nothing for the calls', async () => {
    const server = fake({ protocolVersion, tools: { pay: { run: () => 'paid', annotations: {} } } });
    const subject = open(server, QUICK);
    const lists = [collect(subject.source.tools$), collect(subject.source.tools$)];
    await until(() => lists.every(({ length }) => length > 0));
    for (const [listed] of [lists[0][0], await subject.tools()]) listed.annotations.idempotentHint = true;
    expect(lists[1][0][0].annotations).toEqual({});
    server.fail('tools/call', 'drop-after-running');
    expect(await failure(subject.call('pay'))).toMatchObject({ delivery: 'unknown' });
    expect(server.received('tools/call')).toHaveLength(1);
  });
});

describe.each(SUBJECTS)('on %s', (_, open) => {
  test('a reply that comes twice, or after its call was given up, reaches nobody', async () => {
    const calls = [];
    const server = peer(({ id, method, params }, say) => {
      if (method !== 'tools/call') return;
      calls.push({ id, result: said(params.arguments.name) });
      if (calls.length > 1) [...calls, ...calls].forEach(say);
    });
    const subject = open(server, { protocolVersion: HANDSHAKE });
    const controller = new AbortController();
    const givenUp = failure(subject.call('t', { name: 'gone' }, { signal: controller.signal }));
    await until(() => calls.length > 0);
    controller.abort();
    expect(await givenUp).toMatchObject({ reason: 'aborted' });
    for (const name of NAMES) expect(await subject.call('t', { name })).toBe(name);
  });

  test('a process that exits ends its call at once', async () => {
    const error = await failure(open(LOCAL, { requestTimeout: Infinity }).call('exit'));
    expect(error).toMatchObject({ kind: 'transport', reason: 'process-exited', delivery: 'unknown' });
  });
});

describe.each(CLIENT_AND_HUB)('on %s', (_, open) => {
  test.each(ERAS)("in %s, a call's own headers go out as they were, from before the first connection", async (era) => {
    const server = fake({ protocolVersion: era, tools: { pay: ({ to }) => to } });
    const subject = open({ url: await server.listen() }, QUICK);
    server.fail('tools/call', { status: 429 }, 3);
    const [input, headers] = [{}, {}];
    const payments = NAMES.map((name) => {
      input.to = name;
      headers['x-payee'] = name;
      return subject.call('pay', input, { headers });
    });
    expect(await Promise.all(payments)).toEqual(NAMES);
    for (const { params, headers } of server.received('tools/call'))
      expect(headers['x-payee']).toBe(params.arguments.to);
  });

  test("a waiting request fails in its own caller's async context when another caller closes", () => {
    const { source, prefix } = open(peer(never));
    const seen = [];
    const observer = { error: () => seen.push(currentUser.getStore()) };
    as('ann', () => source.callTool({ name: `${prefix}t` }).subscribe(observer));
    as('ben', () => source.listTools().subscribe(observer));
    as('cyd', () => source.close());
    expect(seen).toEqual(['ann', 'ben']);
  });
});

describe('on a client', () => {
  test.each(ERAS)("in %s, what getters and streams hand out is the taker's own", async (protocolVersion) => {
    const server = fake({
      protocolVersion,
      tools: {
        say: (_input, { log }) => {
          log('info', { n: 1 });
          return '';
        },
      },
    });
    const client = connect(server, { roots: [{ uri: 'file:///a' }] });
    client.logs$.subscribe(({ data }) => data.n++);
    const logs = collect(client.logs$);
    (await get(client.initialize())).capabilities.tools = undefined;
    client.getServerCapabilities().tools = undefined;
    client.getRoots()[0].uri = 'file:///b';
    (await get(client.status$)).state = 'error';
    await call(client, 'say');
    expect([logs[0].data, client.getRoots(), (await get(client.status$)).state]).toEqual([
      { n: 1 },
      [{ uri: 'file:///a' }],
      'connected',
    ]);
  });

  test('a call that is given up while it waits for a full stdin is never written', async () => {
    const { server, resume } = stalling();
    const client = connect(server, { enableCallToolSchemaCaching: false });
    await call(client, 'stall');
    const ballast = 'x'.repeat(2 ** 21);
    const errors = await Promise.all(
      [1, 2, 3, 4].map(() => failure(call(client, 'count', { ballast }, { timeout: 100 }))),
    );
    expect(errors.map(({ delivery }) => delivery)).toEqual(['unknown', 'not-sent', 'not-sent', 'not-sent']);
    resume();
    expect(textOf(await call(client, 'count'))).toBe('2');
  });
});
