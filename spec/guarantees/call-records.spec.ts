import { inspect } from 'node:util';
import { McpError } from 'rx-mcp';
import { hubOf } from '../services/sources.js';
import { collect, failure, fake } from '../support/harness.js';
import { never, QUICK } from './service.js';
import { CLIENT_AND_HUB, SUBJECTS } from './subjects.js';

const tools = {
  find: { run: () => 'private-result', annotations: { readOnlyHint: true } },
  slip: () => Promise.reject(new Error('private-result')),
  misfit: { run: () => ({ other: 'private-result' }), outputSchema: { type: 'object', required: ['sum'] } },
  hang: never,
};

function recordsOf({ calls$ }) {
  const records = collect(calls$);
  return () => records.filter(({ method }) => method === 'tools/call');
}

test.each(SUBJECTS)('%s leaves one record for each call, with no argument or result', async (_, open) => {
  const { source, prefix, call } = open(fake({ tools }));
  const records = recordsOf(source);
  const context = { user: 'ann' };
  for (const name of ['find', 'slip', 'misfit'])
    await call(name, { pin: 'private-argument' }, { context }).catch(String);
  expect(records().map(({ name, attempts }) => [name, attempts])).toEqual(
    ['find', 'slip', 'misfit'].map((name) => [prefix + name, 1]),
  );
  expect(
    records()
      .slice(0, 2)
      .map(({ outcome }) => outcome),
  ).toEqual(['ok', 'tool-error']);
  expect(records().every((record) => record.context === context && record.duration >= 0)).toBe(true);
  expect(inspect(records(), { depth: null })).not.toContain('private-');
});

describe.each(CLIENT_AND_HUB)('the records of %s', (_, open) => {
  test.each([[[]], [[(request, next) => next(request)]]])('count the tries (%#)', async (interceptors) => {
    const server = fake({ tools });
    const { source, call } = open({ url: await server.listen() }, { ...QUICK, interceptors });
    const records = recordsOf(source);
    server.fail('tools/call', { status: 503 }, 2);
    await call('find');
    expect(records()).toMatchObject([{ outcome: 'ok', attempts: 3 }]);
  });

  test('tell a call that was cancelled from one that failed', async () => {
    const server = fake({ tools });
    const { source, prefix, call } = open(server);
    const records = recordsOf(source);
    const running = source.callTool({ name: `${prefix}hang` }).subscribe();
    await server.waitFor('tools/call');
    running.unsubscribe();
    await failure(call('hang', {}, { signal: AbortSignal.abort() }));
    await failure(call('hang', {}, { timeout: 1 }));
    expect(records().map(({ outcome, error, attempts }) => [outcome, error?.reason, attempts])).toEqual([
      ['cancelled', undefined, 1],
      ['cancelled', 'aborted', 0],
      ['failed', 'timeout', 1],
    ]);
  });

  test('have a call whose arguments or options were refused', async () => {
    const { source, call } = open(fake({ tools }));
    const records = recordsOf(source);
    await failure(call('find', { amount: NaN }));
    await failure(call('find', {}, { timeuot: 1 }));
    const refused = { outcome: 'failed', attempts: 0, error: expect.any(McpError) };
    expect(records()).toMatchObject([refused, refused]);
  });

  test('end with those of the calls that closing has failed', async () => {
    const server = fake({ tools });
    const { source, call } = open(server);
    const records = collect(source.calls$);
    const running = failure(call('hang'));
    await server.waitFor('tools/call');
    source.close();
    await running;
    expect([records.map(({ error }) => error.reason), records.completed]).toEqual([['closed'], true]);
  });

  test('name a resource without its query', async () => {
    const { source } = open(fake({ methods: { 'resources/read': () => ({ contents: [] }) } }));
    const records = collect(source.calls$);
    await source.promises.readResource({ uri: 'db://ann:pw@host/rows?key=private', server: 'far' });
    expect(records).toMatchObject([{ method: 'resources/read', name: 'db://host/rows', outcome: 'ok' }]);
  });
});

test("a hub's records and interceptors have its own name for the server, also where it denies the call", async () => {
  const seen = [];
  function noteServer(request, next) {
    if (request.method === 'tools/call') seen.push(request.server);
    return next(request);
  }
  const hub = hubOf(
    { prod: fake({ tools }), staging: fake({ tools }) },
    {
      approve: ({ tool }) => tool.server === 'staging',
      interceptors: [noteServer],
    },
  );
  const records = recordsOf(hub);
  for (const name of ['prod__find', 'staging__find', 'nowhere__find'])
    await hub.promises.callTool({ name }).catch(String);
  expect(records().map(({ server, error, attempts }) => [server, error?.reason, attempts])).toEqual([
    ['prod', 'denied', 0],
    ['staging', undefined, 1],
    [undefined, 'unknown-tool', 0],
  ]);
  expect(seen).toEqual(['staging']);
});

test("a hub's error for a resource that no server offers leaves out the URI's password and query", async () => {
  const error = await failure(hubOf({}).promises.readResource({ uri: 'postgres://ann:hunter2@db/x?token=signed' }));
  expect(error.message).toMatch(/^No server offers postgres:\/\/db\/x\. /);
});

test("a hub's streams go on with a call that finishes on a replaced client", async () => {
  function slow(_input, { progress }) {
    hub.applyConfig({ mcpServers: { far: fake({}) } });
    progress(1);
    return 'done';
  }
  const hub = hubOf({ far: fake({ tools: { slow } }) });
  const steps = collect(hub.progress$);
  await hub.promises.callTool({ name: 'far__slow' });
  expect(steps).toMatchObject([{ server: 'far', progress: 1 }]);
});
