import { jest } from '@jest/globals';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { lastValueFrom, toArray } from 'rxjs';
import { bearer } from 'rx-mcp/auth';
import { McpHub } from 'rx-mcp/hub';
import { record, replay } from 'rx-mcp/testing';
import { everythingOverStdio } from '../support/everything.js';
import {
  call,
  cleanUp,
  collect,
  connect,
  ERAS,
  failure,
  fake,
  get,
  HANDSHAKE,
  STATELESS,
  textOf,
  until,
} from '../support/harness.js';

let path;
beforeEach(() => {
  const folder = mkdtempSync(join(tmpdir(), 'rx-mcp-recording-'));
  cleanUp(() => rmSync(folder, { recursive: true }));
  path = join(folder, 'server.jsonl');
});

const NOT_RECORDED = { kind: 'remote', transient: false, message: expect.stringContaining('was not recorded') };
const FORM = { message: 'Name?', requestedSchema: { type: 'object', properties: { name: { type: 'string' } } } };
const SAMPLE = { messages: [], maxTokens: 1 };
const answering = (name) => ({
  elicitation: async () => ({ action: 'accept', content: { name } }),
  sampling: () => ({ role: 'assistant', model: 'm', content: { type: 'text', text: name } }),
});
const say = async (...args: Parameters<typeof call>) => textOf(await call(...args));
const written = () => readFileSync(path, 'utf8');

function scripted(protocolVersion, more?) {
  let count = 0;
  return fake({
    protocolVersion,
    pageSize: 2,
    resources: { 'file:///a': 'one' },
    tools: {
      add({ a, b }, { progress, log }) {
        progress(a, b);
        log('info', `adding ${a}`);
        return a + b;
      },
      count: () => ++count,
      echo: (input) => ({ input }),
      greet: async (_input, { ask }) => `Hello ${(await ask('elicitation/create', FORM)).content.name}`,
      think: async (_input, { ask }) => (await ask('sampling/createMessage', SAMPLE)).content.text,
    },
    ...more,
  });
}

describe.each([
  [HANDSHAKE, 'memory'],
  [HANDSHAKE, 'http'],
  [HANDSHAKE, 'sse'],
  [STATELESS, 'memory'],
  [STATELESS, 'http'],
])('on %s over %s', (protocolVersion, transport) => {
  let server, live;
  beforeEach(async () => {
    server = scripted(protocolVersion);
    const target = transport === 'memory' ? server : { url: await server.listen(transport) };
    live = connect(record(target, path), answering('Ann'));
  });

  test('calls replay in another order, with their progress and logs, for another client', async () => {
    const logs = collect(live.logs$);
    const add = (client, input, options?) =>
      lastValueFrom(client.callToolStream({ name: 'add', arguments: input }, options).pipe(toArray()));
    const first = await add(live, { a: 1, b: 2 }, { meta: { traceparent: 'one' } });
    const second = await add(live, { a: 3, b: 4 });
    expect(first).toContainEqual(expect.objectContaining({ type: 'progress' }));
    expect(await get(live.status$)).toMatchObject({ transport, protocolVersion });

    const again = connect(replay(path), { clientInfo: { name: 'other', version: '2' } });
    const logsAgain = collect(again.logs$);
    expect(await add(again, { b: 4, a: 3 }, { meta: { progressToken: 'mine', traceparent: 'two' } })).toEqual(second);
    expect(await add(again, { a: 1, b: 2 })).toEqual(first);
    expect(logsAgain).toEqual([logs[1], logs[0]]);
    expect(await get(again.status$)).toMatchObject({ transport, protocolVersion });
  });

  test('equal requests are answered in order, and then as the last one was', async () => {
    const [first, second] = await Promise.all([say(live, 'count'), say(live, 'count')]);
    const again = connect(replay(path));
    for (const expected of [first, second, second]) expect(await say(again, 'count')).toBe(expected);
  });

  test('a first list that fails does so again', async () => {
    server.fail('tools/list', { error: { code: -32000, message: 'No list today' } }, Infinity);
    await failure(live.listTools());
    expect(await failure(connect(replay(path)).listTools())).toMatchObject({ code: -32000 });
  });

  test('pages and errors replay', async () => {
    server.fail('resources/read', { error: { code: -32602, message: 'No such thing', data: { hint: 1 } } });
    const run = async (client) => {
      const { kind, code, data, status } = await failure(client.readResource({ uri: 'file:///b' }));
      return [await get(client.listTools()), { kind, code, data, status }];
    };
    const recorded = await run(live);
    expect(recorded).toMatchObject([{ tools: { length: 5 } }, { code: -32602, data: { hint: 1 } }]);
    expect(await run(connect(replay(path)))).toEqual(recorded);
  });

  test.each(['greet', 'think'])('%s asks again, and takes only the recorded answer', async (name) => {
    const recorded = await say(live, name);
    const again = connect(replay(path), answering('Ann'));
    expect([await say(again, name), await say(again, name)]).toEqual([recorded, recorded]);
    expect(await failure(call(connect(replay(path), answering('Bob')), name))).toMatchObject(NOT_RECORDED);
  });

  test('calls that ask at the same time each keep their question', async () => {
    const both = (client) => Promise.all([say(client, 'greet'), say(client, 'think')]);
    const recorded = await both(live);
    const elicitation = jest.fn(answering('Ann').elicitation);
    expect(await both(connect(replay(path), { ...answering('Ann'), elicitation }))).toEqual(recorded);
    expect(elicitation).toHaveBeenCalledTimes(1);
    expect(await failure(call(connect(replay(path), answering('Bob')), 'think'))).toMatchObject(NOT_RECORDED);
  });

  test('a request that was not recorded fails once, and the connection goes on', async () => {
    await call(live, 'count');
    const again = connect(replay(path));
    const [calls, statuses] = [collect(again.calls$), collect(again.status$)];
    expect(await failure(again.readResource({ uri: 'file:///a' }))).toMatchObject(NOT_RECORDED);
    expect(await say(again, 'count')).toBe('1');
    expect(calls[0].attempts).toBe(1);
    expect(statuses.map(({ state }) => state)).toEqual(['disconnected', 'connecting', 'connected']);
  });

  test('a watched resource changes as it did', async () => {
    const texts = (client) => collect(client.watchResource('file:///a'));
    const seen = texts(live);
    await until(() => seen.length === 1);
    server.update({ resources: { 'file:///a': 'two' } });
    await until(() => seen.length === 2);
    const seenAgain = texts(connect(replay(path)));
    await until(() => seenAgain.length === 2);
    expect(seenAgain).toEqual(seen);
  });

  test('a replay outlasts heartbeats under fake timers', async () => {
    await call(live, 'greet');
    await get(live.closeGracefully());
    jest.useFakeTimers();
    const again = connect(replay(path), { ...answering('Ann'), heartbeatInterval: 1000 });
    expect(await say(again, 'greet')).toBe('Hello Ann');
    const statuses = collect(again.status$);
    await jest.advanceTimersByTimeAsync(100_000);
    expect(await say(again, 'greet')).toBe('Hello Ann');
    expect(statuses).toMatchObject([{ state: 'connected' }]);
  });

  test('long integers keep their digits', async () => {
    const id = 1234567890123456789n;
    await call(live, 'echo', { id });
    const again = connect(replay(path));
    expect((await call(again, 'echo', { id })).structuredContent).toEqual({ input: { id: String(id) } });
    expect(await failure(call(again, 'echo', { id: id + 1n }))).toMatchObject(NOT_RECORDED);
  });
});

describe('tasks', () => {
  test('of a real server on stdio replay, with their statuses', async () => {
    const run = (server) => {
      const request = { name: 'simulate-research-query', arguments: { topic: 'tea', ambiguous: true } };
      const elicitation = () => ({ action: 'accept', content: { interpretation: 'historical' } });
      return get(connect(server, { elicitation }).callTool(request));
    };
    const recorded = await run(record(everythingOverStdio, path));
    expect(written()).toContain('elicitation/create');
    expect(await run(replay(path))).toEqual(recorded);
  });

  test('do not reach their result before the recorded answer is given', async () => {
    let name;
    const task = { taskId: 't', createdAt: '2026-01-01T00:00:00Z', pollIntervalMs: 10 };
    const inputRequests = { who: { method: 'elicitation/create', params: FORM } };
    const methods = {
      // Without news of the task, the client polls at its pace.
      'subscriptions/listen': () => Promise.reject(new Error('not offered')),
      'tools/call': () => ({ ...task, resultType: 'task', status: 'working' }),
      'tasks/update'({ inputResponses }) {
        name = inputResponses.who.content.name;
      },
      'tasks/get': () =>
        name
          ? { ...task, status: 'completed', result: { content: [{ type: 'text', text: name }] } }
          : { ...task, status: 'input_required', inputRequests },
    };
    await call(connect(record(fake({ methods }), path), answering('Ann')), 'job');
    expect(await say(connect(replay(path), answering('Ann')), 'job')).toBe('Ann');

    const polls = () => traffic.filter(({ message }) => message.method === 'tasks/get').length;
    const recordedPolls = written().split('tasks/get').length;
    const elicitation = () => until(() => polls() > recordedPolls).then(answering('Bob').elicitation);
    const slow = connect(replay(path), { elicitation });
    const traffic = collect(slow.traffic$);
    expect(await failure(call(slow, 'job'))).toMatchObject(NOT_RECORDED);
  });
});

describe('secrets', () => {
  test.each(ERAS)('on %s are left out wherever they are echoed, and requests with them match', async (era) => {
    const secrets = ['header-secret', 'query-secret', 'rotating/"token"'];
    const leak = (_input, { log }) => {
      const echo = `${secrets} ${server.received('tools/call')[0].headers['mcp-session-id']}`;
      log('info', echo);
      return echo;
    };
    const server = fake({ protocolVersion: era, tools: { leak } });
    const url = `${await server.listen()}?key=query-secret`;
    const auth = bearer(async () => secrets[2]);
    const live = connect(record({ url, headers: { 'x-api-key': secrets[0] } }, path), { auth });
    const input = (row) => ({ row, text: `use ${secrets[2]} and ${secrets[0]}` });
    expect(await say(live, 'leak', input(1))).toContain(secrets[0]);
    await call(live, 'leak', input(2));
    server.fail('prompts/get', { status: 403, body: `${secrets[0]} is barred` });
    await failure(live.getPrompt({ name: 'any' }));
    expect(written()).not.toMatch(/-secret|rotating|127\.0\.0\.1/);
    expect(written()).not.toContain(server.received('tools/call')[0].headers['mcp-session-id'] ?? 'mcp-session-id');

    const again = connect(replay(path));
    for (const row of [2, 1]) expect(await say(again, 'leak', input(row))).toMatch(/^\[redacted\],\[redacted\],/);
    expect(await failure(call(again, 'leak', input(3)))).toMatchObject(NOT_RECORDED);
    expect(await failure(call(again, 'leak', { row: 1, text: 'use it' }))).toMatchObject(NOT_RECORDED);
    expect(await failure(again.getPrompt({ name: 'any' }))).toMatchObject({ status: 403 });
  });

  test("of a command's environment are left out", async () => {
    const server = { command: process.execPath, args: [resolve('spec/cli/server.mjs')], env: { KEY: 'env-secret' } };
    expect(await say(connect(record(server, path)), 'variables')).toContain('env-secret');
    expect(written()).not.toContain('env-secret');
  });
});

describe('a client that is recorded', () => {
  test('keeps its users apart, and reconnects', async () => {
    const server = scripted(HANDSHAKE);
    const headers = ({ context }) => ({ authorization: `Bearer token-of-${context}` });
    const live = connect(record({ url: await server.listen(), headers }, path));
    for (const context of ['ann', 'bob']) await call(live, 'count', {}, { context });
    const sessions = server.received('tools/call').map((each) => each.headers['mcp-session-id']);
    expect(new Set(sessions).size).toBe(2);
    await server.restart();
    expect(await say(live, 'count', {}, { context: 'ann' })).toBe('3');

    const again = connect(replay(path));
    for (const expected of ['1', '2', '3']) expect(await say(again, 'count')).toBe(expected);
  });

  test('keeps its policy', async () => {
    const server = scripted(STATELESS);
    const live = connect(record({ url: await server.listen() }, path), { policy: { privateAddresses: false } });
    expect(await failure(call(live, 'count'))).toMatchObject({ reason: 'denied' });
    expect(server.received()).toEqual([]);
  });

  test("may be a hub's", async () => {
    const count = async (demo) => {
      const hub = new McpHub({ mcpServers: { demo } });
      cleanUp(() => hub.promises.closeGracefully());
      return say(hub, 'demo__count');
    };
    expect(await count(record({ url: await scripted(HANDSHAKE).listen('sse') }, path))).toBe('1');
    expect(await count(replay(path))).toBe('1');
  });

  test('may give a call up, which then has its progress and no reply', async () => {
    const server = fake({ tools: { hang: (_input, { progress }) => new Promise(() => progress(1)) } });
    const giveUp = (client) => get(client.callToolStream({ name: 'hang' }));
    expect(await giveUp(connect(record(server, path)))).toMatchObject({ type: 'progress' });
    const again = connect(replay(path));
    expect(await giveUp(again)).toMatchObject({ type: 'progress' });
    expect(await failure(call(again, 'hang'))).toMatchObject(NOT_RECORDED);
  });
});

describe('the file', () => {
  const sample = (era) => `spec/testing/recordings/${era}-v1.jsonl`;

  describe.each(ERAS)('of version 1 on %s replays', (era) => {
    test.each([
      ['as it is', (text) => text],
      ['with a BOM, CRLF and blank lines', (text) => `\ufeff\r\n${text.replaceAll('\n', '\r\n\r\n')}`],
    ])('%s', async (_name, change) => {
      writeFileSync(path, change(readFileSync(sample(era), 'utf8')));
      const client = connect(replay(pathToFileURL(path)), answering('Ann'));
      const onProgress = jest.fn();
      expect(await say(client, 'greet', { key: 'any value' }, { onProgress })).toBe('Hello Ann');
      expect(onProgress).toHaveBeenCalledWith({ progress: 1, total: 2 });
      expect(await failure(client.readResource({ uri: 'file:///a' }))).toMatchObject({ status: 403 });
      expect(await failure(client.getPrompt({ name: 'a' }))).toMatchObject({ code: -32602 });
    });
  });

  const HEADER = '{"recording":"rx-mcp","version":1}\n';
  test.each([
    ['', ' is empty'],
    ['{"mcpServers":{}}', ', line 1: this is not the start of a recording'],
    ['{"recording":"rx-mcp","version":2}', ', line 1: the recording has version 2'],
    [`${HEADER}\n{"request":1,"meth`, ', line 3: this line of the recording is broken'],
    [`${HEADER}{"for":[1],"result":{}}`, ', line 2: this line of the recording is broken'],
  ])('%j is refused', (text, message) => {
    writeFileSync(path, text);
    expect(() => replay(path)).toThrow(path + message);
  });

  test('is replaced, unless the server is wrong', () => {
    writeFileSync(path, 'old');
    expect(() => record({}, path)).toThrow('either a command or a url');
    expect(written()).toBe('old');
    record(fake(), path);
    expect(written()).toBe(HEADER);
  });

  test('fails a call that it cannot take, which may have run', async () => {
    const live = connect(record({ url: await scripted(STATELESS).listen() }, path));
    await call(live, 'count');
    rmSync(path);
    mkdirSync(path);
    const message = expect.stringContaining('cannot be written');
    expect(await failure(call(live, 'count'))).toMatchObject({ delivery: 'unknown', message });
  });

  test('must be at a path that works', () => {
    expect(() => record(fake(), join(path, 'below'))).toThrow(`${join(path, 'below')} cannot be written`);
    expect(() => replay(path)).toThrow(`${path} cannot be read`);
    expect(() => replay(undefined)).toThrow('must be a string or a file: URL');
  });
});
