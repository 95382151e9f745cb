import * as z from 'zod';
import { built, fixture, isRunning, thrownBy } from './support.js';

const { McpClient, McpError, McpSyncClient, StdioClientTransport } = built();
const ANSWER = { role: 'assistant', model: 'scripted', content: { type: 'text', text: 'Yes' } };
const upTo = (count) => Array.from({ length: count }, (_, index) => index + 1);

let client, onSampling, onLog;
const call = (name, args = {}, options?) => client.callTool({ name, arguments: args }, options);
const textOf = (name, args?) => call(name, args).content[0].text;

function useClient(protocolVersion) {
  beforeEach(() => {
    onSampling = undefined;
    onLog = undefined;
    client = McpClient.sync(fixture())
      .protocolVersion(protocolVersion)
      .sampling((params, context) => onSampling(params, context))
      .loggingConsumer((log) => onLog?.(log))
      .build();
    client.initialize();
  });
  afterEach(() => client.close());
}

it('saves a state, also once it is closed, that the next client takes', () => {
  const first = new McpSyncClient(fixture());
  first.listTools();
  first.closeGracefully({ keepSession: true });
  const state = first.saveState();
  expect(state.tools.map(({ name }) => name)).toContain('echo');
  const second = new McpSyncClient(fixture(), { state });
  expect(second.saveState()).toEqual(state);
  second.close();
});

it("gives a call's context and question to that call's handler", () => {
  const own = new McpSyncClient(fixture());
  const context = new (class User {})();
  const contexts = [];
  const sampling = (_, about) => contexts.push(about.context) && ANSWER;
  const result = own.callTool({ name: 'sample' }, { context, sampling });
  own.close();
  expect(JSON.parse(result.content[0].text).result).toEqual(ANSWER);
  expect(contexts).toHaveLength(1);
  expect(contexts[0]).toBe(context);
});

it('refuses an unknown name of a request or an iterator', () => {
  const own = new McpSyncClient(fixture());
  expect(() => own.ping({ maxTotalTimout: 1 })).toThrow('"maxTotalTimeout"?');
  expect(() => own.callTool({ name: 'pid' }, { onProgres() {} })).toThrow('"onProgress"?');
  expect(() => own.watchResource('x:a', { buferSize: 1 })).toThrow('"bufferSize"?');
  own.close();
});

it('sends a bigint as digits, gives those back as a string, and hides secrets in the error of textOf', () => {
  const script = `require('readline').createInterface({ input: process.stdin }).on('line', (line) => {
    const { id, method } = JSON.parse(line);
    const answer = (result) => console.log('{"jsonrpc":"2.0","id":' + id + ',"result":' + result + '}');
    const content = JSON.stringify([{ type: 'text', text: 'Bad key ' + process.env.API_KEY }]);
    if (method === 'initialize') answer('{"protocolVersion":"2025-11-25","capabilities":{"tools":{}}}');
    else if (id !== undefined) answer('{"isError":true,"content":' + content + ',"structuredContent":' + line + '}');
  })`;
  const server = { command: process.execPath, args: ['-e', script], env: { API_KEY: 'a "quoted" secret' } };
  const own = new McpSyncClient(server, { protocolVersion: '2025-11-25' });
  const request = { name: 't', arguments: { id: 2n ** 60n + 1n } };
  for (const options of [{}, { onProgress() {} }]) {
    const result = own.callTool(request, { ...options, meta: request.arguments });
    const id = '1152921504606846977';
    expect(result.structuredContent.params).toMatchObject({ arguments: { id }, _meta: { id } });
    expect(thrownBy(() => built().textOf(result)).message).toBe('the tool failed: Bad key [redacted]');
  }
  own.close();
});

describe.each(['2024-11-05', '2026-07-28'])('in revision %s', (revision) => {
  useClient(revision);

  it("returns values of the caller's own realm", () => {
    expect(client.getCurrentInitializationResult().protocolVersion).toBe(revision);
    const args = { list: [{}], at: new Date(0), skipped: undefined };
    const result = call('echo', args, { meta: { trace: 1 }, timeout: Infinity });
    expect(result.structuredContent).toStrictEqual({ list: [{}], at: '1970-01-01T00:00:00.000Z' });
    expect(result._meta).toMatchObject({ trace: 1 });
  });

  it("throws an McpError with its fields and the caller's stack", () => {
    for (const options of [{}, { onProgress() {} }]) {
      const error = thrownBy(function theCaller() {
        call('refuse', {}, options);
      });
      expect(error).toBeInstanceOf(McpError);
      expect(error).toMatchObject({
        kind: 'remote',
        code: -32050,
        data: { why: ['because'] },
        server: process.execPath,
      });
      expect(error.stack).toMatch(/Refused.*theCaller/s);
    }
  });

  it("gives a call's own handler its context as it is", () => {
    const context = new Map();
    onSampling = (_, about) => ({ ...ANSWER, model: `client ${about.context} ${about.server}` });
    const sampling = (_, about) => ({
      ...ANSWER,
      model: `call ${about.context === context} ${about.request.params.name}`,
    });
    const { model } = JSON.parse(call('sample', {}, { context, sampling }).content[0].text).result;
    expect(model).toBe('call true sample');
  });

  it('times out', () => {
    expect(thrownBy(() => call('hang', {}, { timeout: 20 }))).toMatchObject({ kind: 'timeout', delivery: 'unknown' });
  });

  it('runs a handler that calls the client, which runs the handler again', () => {
    let depth = 0;
    onSampling = () => ({ ...ANSWER, model: ++depth < 3 ? `${JSON.parse(textOf('sample')).result.model}!` : 'deep' });
    expect(JSON.parse(textOf('sample')).result.model).toBe('deep!!');
  });

  it('starts a crashed server again', () => {
    const pid = textOf('pid');
    expect(thrownBy(() => call('crash'))).toMatchObject({ kind: 'transport', data: { exitCode: 3 } });
    expect(textOf('pid')).not.toBe(pid);
  });
});

describe('on the calling thread', () => {
  useClient('2025-11-25');

  function expectCancellation(work) {
    const before = Number(textOf('cancelled'));
    work();
    expect(Number(textOf('cancelled'))).toBe(before + 1);
  }

  it('an argument that is no JSON is refused', () => {
    expect(thrownBy(() => call('echo', { n: NaN }))).toMatchObject({ kind: 'config', delivery: 'not-sent' });
  });

  it.each([
    ['throws', () => JSON.parse('{'), /handler failed.*JSON/],
    ['returns a Promise', () => Promise.reject(new Error('late')), /returned a Promise.*Make it synchronous/],
  ])('a handler that %s fails its own request', (_, handler, message) => {
    onSampling = handler;
    expect(JSON.parse(textOf('sample')).error.message).toMatch(message);
  });

  it('a burst of questions is answered, though each handler calls the client and is asked again', () => {
    const models = [];
    let asked = 0;
    onSampling = ({ systemPrompt }) => {
      if (!systemPrompt) return ANSWER;
      asked++;
      models.push(JSON.parse(textOf('sample')).result?.model);
      return ANSWER;
    };
    expect(call('burst', { count: 150 }, { maxTotalTimeout: 25_000 }).content[0].text).toBe('done');
    expect([asked, new Set(models)]).toEqual([150, new Set(['scripted'])]);
  });

  it('a burst too deep for the stack is answered, though each handler calls the client', () => {
    let answered = 0;
    onSampling = () => ({ ...ANSWER, model: textOf('echo', { text: ++answered }) });
    expect(call('burst', { count: 990 }, { maxTotalTimeout: 25_000 }).content[0].text).toBe('done');
    expect(answered).toBe(990);
  });

  it("a question that is held back gets its turn when a handler's call waits for its answer", () => {
    const stream = client.callToolStream({ name: 'burst', arguments: { count: 2 } });
    let asked = 0;
    onSampling = () => ({ ...ANSWER, model: ++asked === 1 ? textOf('afterAnswers', { count: 1 }) : 'second' });
    expect([...stream].at(-1).result.content[0].text).toBe('done');
  });

  it('handlers that ask for each other without end are stopped with an error', () => {
    const errors = [];
    onSampling = () => {
      const { error } = JSON.parse(textOf('sample'));
      if (error) errors.push(error.message);
      return ANSWER;
    };
    call('sample');
    expect(errors).toEqual([expect.stringMatching(/200 handlers already wait inside each other/)]);
  });

  it.each([
    [/the options must be an object/, () => client.callTool({ name: 'echo' }, null)],
    [/the options must be an object/, () => client.ping(5000)],
    [/the options must be an object/, () => client.logs(null)],
    [/bufferSize must be/, () => client.logs({ bufferSize: '5' })],
    [/signal must be/, () => client.ping({ signal: new AbortController() })],
    [/outputSchema must be/, () => call('echo', {}, { outputSchema: { type: 'object' } })],
    [/timeout must be/, () => client.ping({ timeout: '5s' })],
  ])('an option of the wrong type is refused with %s', (message, work) => {
    expect(thrownBy(work)).toMatchObject({ kind: 'config', message: expect.stringMatching(message) });
  });

  it("a handler's signal aborts when the server withdraws its request", () => {
    const seen = [];
    const stream = client.callToolStream({ name: 'sample' });
    onSampling = (_, { signal }) => {
      signal.addEventListener('abort', () => seen.push('event'));
      seen.push(signal.aborted);
      call('withdraw');
      seen.push(signal.aborted);
      stream.close();
      return ANSWER;
    };
    while (seen.length === 0) stream.poll(10);
    expect(seen).toEqual([false, 'event', true]);
  });

  it('consumers run in order before the call returns, even if they call the client or throw', () => {
    const diagnostics = client.diagnostics();
    const seen = [];
    onLog = ({ data }) => {
      seen.push(Number(textOf('echo', { text: data })));
      if (data === 2) throw new Error('Oops');
    };
    call('log', { count: 50 });
    expect(seen).toEqual(upTo(50));
    expect(diagnostics.next().value).toEqual({ kind: 'handler', message: 'loggingConsumer failed: Oops' });
    diagnostics.close();
  });

  it('consumers also run while the thread is idle', async () => {
    const stream = client.callToolStream({ name: 'log', arguments: { count: 1 } });
    let isIdle = false;
    const heard = new Promise((resolve) => (onLog = () => resolve(isIdle)));
    isIdle = true;
    expect(await heard).toBe(true);
    stream.close();
  });

  it('a consumer that falls far behind misses values, but not the last', () => {
    const diagnostics = client.diagnostics();
    const seen = [];
    onLog = ({ data }) => {
      // The ping is answered after all the messages, which pile up meanwhile.
      if (seen.push(data) === 1) client.ping({ timeout: 25_000 });
    };
    call('log', { count: 40, size: 2 ** 20 }, { timeout: 25_000 });
    client.ping();
    expect(seen).toEqual([...upTo(32), 40]);
    expect(diagnostics.poll().message).toMatch(/fell behind/);
    diagnostics.close();
  });

  it('onProgress can abort the call, or end it by throwing', () => {
    const controller = new AbortController();
    const reason = new Error('Enough');
    expectCancellation(() => {
      const options = { signal: controller.signal, onProgress: () => controller.abort(reason) };
      const error = thrownBy(() => call('hang', {}, options));
      expect(error).toMatchObject({ kind: 'closed', delivery: 'unknown' });
      expect(error.cause).toBe(reason);
    });
    expect(thrownBy(() => call('hang', {}, { signal: controller.signal })).delivery).toBe('not-sent');
    function onProgress() {
      throw reason;
    }
    expectCancellation(() => expect(thrownBy(() => call('hang', {}, { onProgress }))).toBe(reason));
  });

  it('leaving the loop of a stream cancels its request', () => {
    expectCancellation(() => {
      const [first] = client.callToolStream({ name: 'hang' });
      expect(first).toEqual({ type: 'progress', progress: 1 });
    });
    const events = [...client.requestStream('tools/call', { name: 'echo', arguments: { text: 'Hi' } })];
    expect(events).toMatchObject([{ type: 'result', result: { content: [{ text: 'Hi' }] } }]);
  });

  it('outputSchema parses the result', () => {
    const outputSchema = z.object({ at: z.coerce.date() });
    expect(call('echo', { at: 0 }, { outputSchema }).structuredContent).toEqual({ at: new Date(0) });
    const [{ result }] = client.callToolStream({ name: 'echo', arguments: { at: 0 } }, { outputSchema });
    expect(result.structuredContent).toEqual({ at: new Date(0) });
    const misfit = thrownBy(() => call('echo', { at: 'never' }, { outputSchema }));
    expect(misfit).toMatchObject({ kind: 'protocol', data: { structuredContent: { at: 'never' } } });
    expect(misfit.message).toMatch(/"echo" failed.*outputSchema: at: /);
    const slow = z.any().refine(async () => true);
    expect(thrownBy(() => call('echo', {}, { outputSchema: slow })).message).toMatch(/outputSchema returned a Promise/);
  });

  it('an iterator that falls behind gives what it has, and then throws', () => {
    const logs = client.logs({ timeout: 5, bufferSize: 3 });
    call('log', { count: 10 });
    expect([1, 2, 3].map(() => logs.next().value.data)).toEqual([1, 2, 3]);
    expect(() => logs.next()).toThrow('fell more than 3 values behind');
  });

  it('an iterator keeps the newest values if it is asked to, and ends at its timeout', () => {
    const logs = client.logs({ timeout: 5, bufferSize: 3, overflow: 'drop-oldest' });
    expect(logs.poll(1)).toBeUndefined();
    call('log', { count: 10 });
    expect([...logs].map(({ data }) => data)).toEqual([8, 9, 10]);
    expect(logs.dropped).toBe(7);
    call('log', { count: 1 });
    expect(logs.next().done).toBe(true);
    expect(() => client.notifications({ bufferSize: 0 })).toThrow(/bufferSize must be/);
    expect(() => client.notifications({ timeout: NaN })).toThrow(/timeout must be/);
  });

  it('close() from a callback fails the call, ends the server, and keeps what is known', () => {
    const pid = textOf('pid');
    const notifications = client.notifications();
    expect(isRunning(pid)).toBe(true);
    expect(thrownBy(() => call('hang', {}, { onProgress: () => client.close() })).kind).toBe('closed');
    expect(isRunning(pid)).toBe(false);
    expect([...notifications]).toEqual([]);
    expect(thrownBy(() => client.ping())).toMatchObject({ kind: 'closed', delivery: 'not-sent' });
    expect([client.isInitialized(), client.getServerInfo().name]).toEqual([false, 'fixture']);
  });
});

it('an endless iterator throws when the server cannot be reached', () => {
  client = new McpSyncClient({ command: 'rx-mcp-no-such-command' });
  expect(() => client.notifications().next()).toThrow(/rx-mcp-no-such-command/);
  client.close();
});

it('an endless iterator throws when the client gives up on the server', () => {
  client = new McpSyncClient(fixture(), { reconnect: false });
  const logs = client.logs();
  process.kill(Number(textOf('pid')));
  expect(thrownBy(() => logs.next())).toMatchObject({ kind: 'transport' });
  client.close();
});

it.each([
  [/transport instance.*\{ command:/, new StdioClientTransport(fixture()), {}],
  [/headers is an async function/, { url: 'http://127.0.0.1/', headers: async () => ({}) }, {}],
  [/"headers" .* belongs beside the server/, { url: 'http://127.0.0.1/' }, { headers: () => ({}) }],
  [/"approve" .* belongs in the options of a hub/, fixture(), { approve: () => false }],
  [/"fetch" holds a function/, fixture(), Object.create({ fetch })],
  [/"fetch" holds a function/, fixture(), { fetch }],
  [/"interceptors" holds a function/, fixture(), { interceptors: [() => {}] }],
  [/"retry.shouldRetry" holds a function/, fixture(), { retry: { shouldRetry() {} } }],
  [/sampling is an async function/, fixture(), { sampling: async () => ANSWER }],
  [/loggingConsumer is an async function/, fixture(), { loggingConsumer: [async () => {}] }],
  [/elicitation must be a function/, fixture(), { elicitation: true }],
  [/auth must be made by/, fixture(), { auth: 'token' }],
  [/the options must be an object/, fixture(), 5000],
  [/requestTimeout must be/, fixture(), { requestTimeout: -1 }],
  [/"cwdd" .* mean "cwd"/, { ...fixture(), cwdd: '/' }, {}],
  [/the server must be/, 'npx', {}],
])('the constructor refuses with %s', (message, server, options) => {
  const error = thrownBy(() => new McpSyncClient(server, options));
  expect(error).toBeInstanceOf(McpError);
  expect(error).toMatchObject({ kind: 'config', message: expect.stringMatching(message) });
});

it('a browser is told to use the async client', async () => {
  const browser = await import('../../src/sync/sync-client.browser.js');
  expect(() => new browser.McpSyncClient({ url: 'http://127.0.0.1/' })).toThrow(/Use McpAsyncClient/);
});
