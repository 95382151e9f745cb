import { NEVER, Subject } from 'rxjs';
import { call, collect, connect, failure, fake, get, HANDSHAKE, textOf, until } from '../support/harness.js';
import { KINDS_AND_ERAS, SOURCES } from './sources.js';

describe.each(KINDS_AND_ERAS)('a %s in %s', (kind, protocolVersion) => {
  const { open, prefix } = SOURCES[kind];

  test('refuses new calls, lets a call and its question finish, and closes as soon as it has', async () => {
    const answers$ = new Subject();
    const who = async (_, { ask }) => (await ask('elicitation/create', { message: 'Name?' })).content.name;
    const server = fake({ protocolVersion, tools: { who } });
    const source = open({ url: await server.listen() }, { elicitation: () => answers$ });
    const tools = collect(source.tools$);
    const running = call(source, `${prefix}who`);
    await until(() => answers$.observed);
    const closed = collect(source.closeGracefully({ drain: Infinity }));
    expect(await failure(call(source, `${prefix}who`))).toMatchObject({ kind: 'closed', delivery: 'not-sent' });
    expect(closed).toEqual([]);
    answers$.next({ action: 'accept', content: { name: 'ann' } });
    expect(textOf(await running)).toBe('ann');
    await until(() => closed.completed && tools.completed);
  });

  test('lets a call finish that has yet to connect', async () => {
    const source = open({ url: await fake({ protocolVersion, tools: { t: () => 'ok' } }).listen() });
    const running = call(source, `${prefix}t`);
    await get(source.closeGracefully({ drain: 20_000 }));
    expect(textOf(await running)).toBe('ok');
  });

  test.each([{ drain: 20 }, { drain: 20, keepSession: true }, { keepSession: true }])(
    'cancels what is left after %j',
    async (options) => {
      let signal;
      function slow(_, call) {
        signal = call.signal;
        return NEVER;
      }
      const server = fake({ protocolVersion, tools: { slow } });
      const source = open({ url: await server.listen() });
      const failed = failure(call(source, `${prefix}slow`));
      await until(() => signal);
      await get(source.closeGracefully(options));
      expect(await failed).toMatchObject({ kind: 'closed', delivery: 'unknown' });
      await until(() => signal.aborted);
      expect(server.received('notifications/cancelled')).toHaveLength(protocolVersion === HANDSHAKE ? 1 : 0);
    },
  );
});

describe.each(Object.keys(SOURCES))('a %s', (kind) => {
  const { open, prefix } = SOURCES[kind];
  const unreachable = { connect: () => NEVER };

  test('says of a call that never left that it was not sent', async () => {
    const source = open(unreachable);
    const failed = failure(call(source, `${prefix}t`));
    await get(source.closeGracefully({ drain: 10 }));
    expect(await failed).toMatchObject({ kind: 'closed', delivery: 'not-sent' });
  });

  test('says the same of a call that is still waiting for the list of tools', async () => {
    const server = fake({ tools: { t: () => 'ok' } });
    server.fail('tools/list', 'silence', 100);
    const source = open({ url: await server.listen() });
    const failed = failure(call(source, `${prefix}t`));
    await server.waitFor('tools/list');
    await get(source.closeGracefully({ drain: 10 }));
    expect(await failed).toMatchObject({ kind: 'closed', delivery: 'not-sent' });
  });

  test('does not wait for a stream', async () => {
    const source = open(unreachable);
    const tools = collect(source.tools$);
    await get(source.closeGracefully({ drain: Infinity }));
    expect(tools.completed).toBe(true);
  });

  test('names a wrong option, and stays open', async () => {
    const source = open(fake({ tools: { t: () => 'ok' } }));
    expect((await failure(source.closeGracefully({ drain: '5s' }))).message).toMatch(/^drain must be a number/);
    expect(textOf(await call(source, `${prefix}t`))).toBe('ok');
  });
});

test('close() ends a drain', async () => {
  const client = connect(fake({ tools: { slow: () => NEVER } }));
  const failed = failure(call(client, 'slow'));
  const closed = get(client.closeGracefully({ drain: Infinity }));
  client.close();
  await closed;
  expect((await failed).kind).toBe('closed');
});
