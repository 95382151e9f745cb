import { createHash } from 'node:crypto';
import { Validator } from '@cfworker/json-schema';
import { defer, EMPTY, Observable, Subject } from 'rxjs';
import { decodeMessages, encodeMessage, jsonOf, textOf } from 'rx-mcp';
import { fingerprint } from 'rx-mcp/hub';
import { hubOf } from '../hub/fake-server.js';
import { call, collect, connect, ERAS, failure, fake, get, HANDSHAKE, STATELESS, until } from '../support/harness.js';
import { service } from './service.js';

const ID = 1234567890123456789n;
const DIGITS = String(ID);
const INT64 = { type: 'integer', minimum: -(2 ** 63), maximum: 2 ** 63 };
const object = (properties, required?) => ({ type: 'object', properties, required });
const sentTo = (server, method = 'tools/call') => server.received(method).map(({ params }) => params.arguments);

describe('an integer beyond 2^53', () => {
  test.each(['memory', 'http', 'sse'])('arrives as its digits, and a bigint leaves as those, over %s', async (way) => {
    const protocolVersion = way === 'sse' ? '2024-11-05' : STATELESS;
    const server = fake({
      protocolVersion,
      tools: { find: () => ({ id: ID, data: { inputSchema: -ID } }), remove() {} },
    });
    const hub = hubOf({ a: way === 'memory' ? server : { url: await server.listen(way) } });
    const traffic = collect(hub.getClient('a').traffic$);
    const found = await call(hub, 'a__find');
    for (const result of [found, { content: found.content }])
      expect(jsonOf(result)).toEqual({ id: DIGITS, data: { inputSchema: `-${DIGITS}` } });
    await call(hub, 'a__remove', { id: BigInt(jsonOf(found).id), text: DIGITS });
    expect(sentTo(server)[1]).toEqual({ id: ID, text: DIGITS });
    expect(JSON.stringify(traffic)).toContain(`"arguments":{"id":"${DIGITS}"`);
  });

  test("keeps its digits in an error's data, also under an HTTP status", async () => {
    const server = fake({ tools: { t() {} } });
    const client = connect({ url: await server.listen() });
    server.fail('tools/call', { error: { code: 1, message: 'No', data: ID } });
    server.fail('tools/call', { status: 400, body: `{"error":{"code":1,"message":"No","data":${DIGITS}}}` });
    for (let times = 0; times < 2; times++) expect((await failure(call(client, 't'))).data).toBe(DIGITS);
  });

  test('is mirrored into a header', async () => {
    const inputSchema = object({ id: { type: 'integer', 'x-mcp-header': 'Id' } });
    const mirrored = [];
    const spy = (url, init) => {
      mirrored.push(new Headers(init.headers).get('mcp-param-id'));
      return fetch(url, init);
    };
    const url = await fake({ tools: { t: { inputSchema, run() {} } } }).listen();
    await call(connect({ url, fetch: spy }), 't', { id: ID });
    expect(mirrored).toContain(DIGITS);
  });

  test("stays a number in a tool's schema, which keeps its fingerprint", async () => {
    const server = fake({ tools: { t: { inputSchema: { maximum: 2n ** 63n - 1n }, run() {} } } });
    const client = connect(server);
    const [tool] = (await get(client.listTools())).tools;
    const digest = createHash('sha256').update('{"inputSchema":{"maximum":9223372036854776000}}').digest('hex');
    expect([fingerprint(tool), client.saveState().tools[0].inputSchema]).toEqual([
      `v1:${digest}`,
      { maximum: 2 ** 63 },
    ]);
  });

  const fits = (schema, id, options?) => {
    const tools = { t: { outputSchema: object({ id: schema }), run: () => ({ id }) } };
    return call(connect(fake({ tools }), options), 't').then(Boolean, ({ kind }) => kind !== 'protocol' && kind);
  };

  test.each([
    [INT64, ID, true],
    [{ type: 'number' }, -ID, true],
    [{ enum: [1, ID] }, ID, true],
    [{ const: ID }, ID, true],
    [{ oneOf: [INT64, { type: 'string' }] }, ID, true],
    [{ type: 'array', items: INT64, uniqueItems: true }, [ID, ID + 1n], true],
    [object({ n: INT64, text: { type: 'string' } }), { n: ID, text: DIGITS }, true],
    [INT64, ID * 100n, false],
    [{ const: 1 }, ID, false],
    [INT64, '12', false],
  ])('is checked as a number against an output schema (%#)', async (schema, id, verdict) => {
    expect(await fits(schema, id)).toBe(verdict);
  });

  test("fits under an application's validator too", async () => {
    const options = { jsonSchemaValidator: (schema, value) => new Validator(schema).validate(value) };
    expect([await fits(INT64, ID, options), await fits(INT64, ID * 100n, options)]).toEqual([true, false]);
  });

  test("is answered as it was sent if it is a server's id, and can be cancelled", async () => {
    const [lines$, written, asked] = [new Subject<string>(), [], []];
    const say = (fields) => lines$.next(encodeMessage({ jsonrpc: '2.0', ...fields }));
    const send = (message) => {
      written.push(encodeMessage(message));
      if (message.method === 'initialize') say({ id: message.id, result: { protocolVersion: HANDSHAKE } });
      return EMPTY;
    };
    const open = (context) =>
      new Observable((subscriber) => {
        const incoming$ = new Subject();
        lines$.subscribe((line) => decodeMessages(line, context).forEach((each) => incoming$.next(each)));
        subscriber.next({ incoming$, send: (message) => defer(() => send(message)), close: () => EMPTY });
      });
    const sampling = ({ _meta }, { signal }) => new Promise(() => asked.push({ ..._meta, signal }));
    await get(connect({ connect: open }, { protocolVersion: HANDSHAKE, sampling }).initialize());
    for (const id of [ID, DIGITS]) say({ id, method: 'ping' });
    say({ id: ID + 1n, method: 'sampling/createMessage', params: { _meta: { progressToken: ID } } });
    say({ method: 'notifications/cancelled', params: { requestId: ID + 1n } });
    await until(() => written.length === 4 && asked[0]?.signal.aborted);
    expect(written.slice(2).map((line) => /"id":([^,]*)/.exec(line)[1])).toEqual([DIGITS, `"${DIGITS}"`]);
    expect(asked[0].progressToken).toBe(ID);
  });
});

describe('what JSON cannot hold', () => {
  const cycle = {};
  cycle.self = cycle;

  test.each([
    ['NaN', NaN],
    ['-Infinity', -Infinity],
    ['beyond 2^53', 2 ** 53],
    ['beyond 2^53', -(2 ** 64)],
    ['Map', new Map([['a', 'a-secret']])],
    ['Set', new Set()],
    ['Promise', Promise.resolve()],
    ['Promise', Object.create({ then() {} })],
    ['Uint8Array', new Uint8Array(1)],
    ['Error', new Error('a-secret')],
    ['function', () => {}],
    ['symbol', Symbol()],
    ['invalid Date', new Date(NaN)],
    ['undefined', undefined],
    ['NaN', { toJSON: () => NaN }],
    ['circular', cycle],
  ])('is refused unsent, by its path: %s (%#)', async (words, value) => {
    const server = fake({ tools: { t() {} } });
    const refused = await failure(call(connect(server), 't', { rows: [1, value] }));
    expect(refused).toMatchObject({ kind: 'config', delivery: 'not-sent' });
    expect(refused.message).toMatch(/^params\.arguments\.rows\.1\b(?!.*a-secret)/);
    expect([refused.message, server.received()]).toEqual([expect.stringContaining(words), []]);
  });

  test('is refused wherever it stands', async () => {
    const server = fake({ tools: { t() {} } });
    const spoil = (request, next) => next({ ...request, params: { ...request.params, arguments: { n: NaN } } });
    const refusals = [
      call(hubOf({ a: server }, { approve: () => true }), 'a__t', { n: NaN }),
      call(connect(server), 't', {}, { meta: { n: NaN } }),
      call(connect(server, { interceptors: [spoil] }), 't'),
      connect(server).request('x/y', { n: NaN }),
    ];
    for (const { message } of await Promise.all(refusals.map(failure))) expect(message).toContain('.n cannot be sent');
    expect(() => connect(server, { capabilities: { experimental: { n: NaN } } })).toThrow('.n cannot be sent');
    expect(server.received('tools/call')).toEqual([]);
  });

  test('is not what JSON has a form for', async () => {
    class Point {
      x = 1e21;
      label = undefined;
    }
    const server = fake({ tools: { t() {} } });
    await call(connect(server), 't', { at: new Date(0), to: new URL('x:a'), point: new Point(), n: 2 ** 53 - 1 });
    expect(sentTo(server)).toEqual([{ at: '1970-01-01T00:00:00.000Z', to: 'x:a', point: { x: 1e21 }, n: 2 ** 53 - 1 }]);
  });
});

describe.each(ERAS)('in %s', (protocolVersion) => {
  test('a call and a prompt without arguments have {}', async () => {
    const server = fake({ protocolVersion, tools: { t() {} }, prompts: { p: () => 'Hi' } });
    const hub = hubOf({ a: server });
    await Promise.all([get(hub.callTool({ name: 'a__t' })), get(hub.getPrompt({ name: 'a__p' }))]);
    expect([sentTo(server), sentTo(server, 'prompts/get')]).toEqual([[{}], [{}]]);
  });

  const FORM = object({ sure: { type: 'boolean' }, id: INT64, mode: { enum: ['a'], default: '' } }, ['sure', 'mode']);

  async function answer(given, requestedSchema: object = FORM) {
    const got = [];
    const t = async (_, { ask }) => void got.push(await ask('elicitation/create', { message: '?', requestedSchema }));
    const client = connect(fake({ protocolVersion, tools: { t } }), { elicitation: () => given });
    const diagnostics = collect(client.diagnostics$);
    await call(client, 't').catch(() => {});
    return { got, told: diagnostics.map(({ message }) => message).join() };
  }

  test.each([
    [{ sure: 'false' }, '#/sure: it must be of type boolean'],
    [undefined, '"sure" is missing'],
    [{ sure: true, mode: 'b' }, 'not in the enum'],
    [{ sure: true, id: DIGITS }, '#/id: it must be of type integer'],
    [{ sure: true, id: NaN }, 'result.content.id cannot be sent'],
  ])('the answer %j to a form does not reach the server', async (content, words) => {
    expect(await answer({ action: 'accept', content })).toEqual({ got: [], told: expect.stringContaining(words) });
  });

  test("an answer that fits does, with the form's defaults, and so does one that cannot be checked", async () => {
    const content = { sure: false, id: ID };
    expect((await answer({ action: 'accept', content })).got).toEqual([
      { action: 'accept', content: { ...content, mode: '' } },
    ]);
    expect((await answer({ action: 'decline' })).got).toEqual([{ action: 'decline' }]);
    expect(await answer({ action: 'accept', content }, object({ sure: { type: 'yes-no' } }))).toEqual({
      got: [{ action: 'accept', content }],
      told: expect.stringContaining('unchecked'),
    });
  });
});

test('the errors of textOf and jsonOf hide secrets, and the result stays as it came', async () => {
  const SECRET = 'a "quoted" secret';
  const tools = { fail: () => Promise.reject(new Error(`Bad key ${SECRET}`)), say: () => `${'x'.repeat(92)}${SECRET}` };
  const hub = hubOf({ a: { url: await fake({ tools }).listen(), headers: { 'x-key': SECRET } } });
  const [failed, said] = await Promise.all([call(hub, 'a__fail'), call(hub, 'a__say')]);
  for (const read of [() => textOf(failed), () => jsonOf(failed), () => jsonOf(said)]) {
    const { message, data } = await failure(Promise.resolve().then(read));
    expect(`${message} ${data.content[0].text}`).toMatch(/^(?!.*a "q).*\[redacted\]$/);
  }
  expect(failed.content[0].text).toBe(`Bad key ${SECRET}`);
});

describe("a server's data", () => {
  test.each([null, 0, false, '', []])('structuredContent may be %j on 2026-07-28', async (structuredContent) => {
    const client = connect(fake({ tools: { t: () => ({ content: [], structuredContent }) } }));
    expect(await call(client, 't')).toHaveProperty('structuredContent', structuredContent);
  });

  test.each(['example', 'examples', 'default', 'const', 'x-sample'])(
    'what stands under %s is no subschema',
    async (keyword) => {
      const data = {
        properties: { a: { type: 'object', 'x-mcp-header': 'not a header' } },
        $id: 'not:\\a uri',
        $ref: '#/nowhere',
      };
      const schema = {
        type: 'object',
        required: ['n'],
        properties: { note: { [keyword]: keyword === 'examples' ? [data] : data } },
      };
      const server = fake({ tools: { t: { inputSchema: schema, outputSchema: schema, run: () => ({}) } } });
      const client = connect({ url: await server.listen() });
      expect((await get(client.listTools())).tools).toHaveLength(1);
      expect((await failure(call(client, 't'))).message).toMatch(/does not fit/);
    },
  );

  test.each([
    ['tools/list', 'input_required', (client) => client.listTools()],
    ['prompts/list', 'task', (client) => client.listPrompts()],
    ['resources/read', 'task', (client) => client.readResource({ uri: 'a:b' })],
    ['tools/call', 'task', (client) => client.callTool({ name: 't' })],
    ['tools/call', 'partial', (client) => client.callTool({ name: 't' })],
  ])('a result of %s with the type %s and nothing else is an error', async (method, resultType, request) => {
    const server = await service(STATELESS, {
      [method]: () => ({ resultType }),
      'server/discover': () => ({ supportedVersions: [STATELESS], capabilities: {} }),
    });
    expect(await failure(request(connect({ url: server.url })))).toMatchObject({
      kind: 'protocol',
      message: expect.stringContaining(resultType),
    });
  });
});
