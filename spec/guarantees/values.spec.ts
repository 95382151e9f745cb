// A value arrives as it was given, or is refused unsent.
import { createHash } from 'node:crypto';
import { Validator } from '@cfworker/json-schema';
import { jsonOf, textOf } from 'rx-mcp';
import { fingerprint } from 'rx-mcp/hub';
import { collect, connect, failure, fake, get, STATELESS } from '../support/harness.js';
import { listing, service } from './service.js';
import { CLIENT_AND_HUB, inEachEra, onHub, SUBJECTS } from './subjects.js';

const ID = 1234567890123456789n;
const DIGITS = String(ID);
const INT64 = { type: 'integer', minimum: -(2 ** 63), maximum: 2 ** 63 };
const object = (properties, required?) => ({ type: 'object', properties, required });
const sentTo = (server, method = 'tools/call') => server.received(method).map(({ params }) => params.arguments);

/** The whole result, where a subject's `call` gives its text. */
const resultOf = ({ source, prefix }, name) => get(source.callTool({ name: prefix + name }));

describe.each(SUBJECTS)('on %s, an integer beyond 2^53', (_, open) => {
  test.each(['memory', 'http', 'sse'])('arrives as its digits, and a bigint leaves as those, over %s', async (way) => {
    const protocolVersion = way === 'sse' ? '2024-11-05' : STATELESS;
    const server = fake({
      protocolVersion,
      tools: { find: () => ({ id: ID, data: { inputSchema: -ID } }), remove: () => 'removed' },
    });
    const subject = open(way === 'memory' ? server : { url: await server.listen(way) });
    const traffic = collect(subject.client.traffic$);
    const text = await subject.call('find');
    for (const result of [await resultOf(subject, 'find'), { content: [{ type: 'text', text }] }])
      expect(jsonOf(result)).toEqual({ id: DIGITS, data: { inputSchema: `-${DIGITS}` } });
    await subject.call('remove', { id: ID, text: DIGITS });
    expect(sentTo(server).at(-1)).toEqual({ id: ID, text: DIGITS });
    expect(JSON.stringify(traffic)).toContain(`"arguments":{"id":"${DIGITS}"`);
  });

  test("keeps its digits in an error's data, also under an HTTP status", async () => {
    const server = fake({ tools: { t() {} } });
    const { call } = open({ url: await server.listen() });
    server.fail('tools/call', { error: { code: 1, message: 'No', data: ID } });
    server.fail('tools/call', { status: 400, body: `{"error":{"code":1,"message":"No","data":${DIGITS}}}` });
    for (let times = 0; times < 2; times++) expect((await failure(call('t'))).data).toBe(DIGITS);
  });

  test('is mirrored into a header', async () => {
    const inputSchema = object({ id: { type: 'integer', 'x-mcp-header': 'Id' } });
    const mirrored = [];
    const spy = (url, init) => {
      mirrored.push(new Headers(init.headers).get('mcp-param-id'));
      return fetch(url, init);
    };
    const url = await fake({ tools: { t: { inputSchema, run: () => 'ok' } } }).listen();
    await open({ url, fetch: spy }).call('t', { id: ID });
    expect(mirrored).toContain(DIGITS);
  });

  /** An adapter gives a misfit with a note, where the others fail. Both say so in the same words. */
  async function fits(schema, id, options?) {
    const tools = { t: { outputSchema: object({ id: schema }), run: () => ({ id }) } };
    const text = await open(fake({ tools }), options)
      .call('t')
      .catch((error) => (error.reason === 'bad-output' ? error.message : Promise.reject(error)));
    return !text.includes('does not fit');
  }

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
});

test.each(CLIENT_AND_HUB)(
  "on %s, a long integer stays a number in a tool's schema, which keeps its fingerprint",
  async (_, open) => {
    const { client, tools } = open(fake({ tools: { t: { inputSchema: { maximum: 2n ** 63n - 1n }, run() {} } } }));
    const [tool] = await tools();
    const digest = createHash('sha256').update('{"inputSchema":{"maximum":9223372036854776000}}').digest('hex');
    expect([fingerprint(tool), client.saveState().tools[0].inputSchema]).toEqual([
      `v1:${digest}`,
      { maximum: 2 ** 63 },
    ]);
  },
);

describe.each(SUBJECTS)('on %s, what JSON cannot hold', (_, open) => {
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
    const refused = await failure(open(server).call('t', { rows: [1, value] }));
    expect(refused).toMatchObject({ kind: 'config', delivery: 'not-sent' });
    expect(refused.message).toMatch(/^params\.arguments\.rows\.1\b(?!.*a-secret)/);
    expect([refused.message, sentTo(server)]).toEqual([expect.stringContaining(words), []]);
  });

  test("is refused in a call's meta, and from an interceptor", async () => {
    const server = fake({ tools: { t() {} } });
    const spoilt = (request) => ({ ...request, params: { ...request.params, arguments: { n: NaN } } });
    const interceptors = [(request, next) => next(request.method === 'tools/call' ? spoilt(request) : request)];
    const refusals = [open(server).call('t', {}, { meta: { n: NaN } }), open(server, { interceptors }).call('t')];
    for (const { message } of await Promise.all(refusals.map(failure))) expect(message).toContain('.n cannot be sent');
    expect(sentTo(server)).toEqual([]);
  });

  test('is not what JSON has a form for', async () => {
    class Point {
      x = 1e21;
      label = undefined;
    }
    const server = fake({ tools: { t: () => 'ok' } });
    await open(server).call('t', { at: new Date(0), to: new URL('x:a'), point: new Point(), n: 2 ** 53 - 1 });
    expect(sentTo(server)).toEqual([{ at: '1970-01-01T00:00:00.000Z', to: 'x:a', point: { x: 1e21 }, n: 2 ** 53 - 1 }]);
  });
});

test('what JSON cannot hold is refused before an approval, in a custom request and in capabilities', async () => {
  const server = fake({ tools: { t() {} } });
  const refusals = [
    onHub(server, { approve: () => true }).call('t', { n: NaN }),
    connect(server).request('x/y', { n: NaN }),
  ];
  for (const { message } of await Promise.all(refusals.map(failure))) expect(message).toContain('.n cannot be sent');
  expect(() => connect(server, { capabilities: { experimental: { n: NaN } } })).toThrow('.n cannot be sent');
  expect(sentTo(server)).toEqual([]);
});

test.each(inEachEra(CLIENT_AND_HUB))(
  'on %s in %s, a call and a prompt without arguments have {}',
  async (_, protocolVersion, open) => {
    const server = fake({ protocolVersion, tools: { t() {} }, prompts: { p: () => 'Hi' } });
    const { source, prefix } = open(server);
    await Promise.all([get(source.callTool({ name: `${prefix}t` })), get(source.getPrompt({ name: `${prefix}p` }))]);
    expect([sentTo(server), sentTo(server, 'prompts/get')]).toEqual([[{}], [{}]]);
  },
);

describe.each(inEachEra(SUBJECTS))('on %s in %s', (_, protocolVersion, open) => {
  const FORM = object({ sure: { type: 'boolean' }, id: INT64, mode: { enum: ['a'], default: '' } }, ['sure', 'mode']);

  async function answer(given, requestedSchema: object = FORM) {
    const got = [];
    const t = async (_, { ask }) => void got.push(await ask('elicitation/create', { message: '?', requestedSchema }));
    const { source, call } = open(fake({ protocolVersion, tools: { t } }), { elicitation: () => given });
    const diagnostics = collect(source.diagnostics$);
    await call('t').catch(() => {});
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

test.each(CLIENT_AND_HUB)(
  'on %s, the errors of textOf and jsonOf hide secrets, and the result stays as it came',
  async (_, open) => {
    const SECRET = 'a "quoted" secret';
    const tools = {
      fail: () => Promise.reject(new Error(`Bad key ${SECRET}`)),
      say: () => `${'x'.repeat(92)}${SECRET}`,
    };
    const subject = open({ url: await fake({ tools }).listen(), headers: { 'x-key': SECRET } });
    const [failed, said] = await Promise.all([resultOf(subject, 'fail'), resultOf(subject, 'say')]);
    for (const read of [() => textOf(failed), () => jsonOf(failed), () => jsonOf(said)]) {
      const { message, data } = await failure(Promise.resolve().then(read));
      expect(`${message} ${data.content[0].text}`).toMatch(/^(?!.*a "q).*\[redacted\]$/);
    }
    expect(failed.content[0].text).toBe(`Bad key ${SECRET}`);
  },
);

describe.each(SUBJECTS)("on %s, a server's data", (_, open) => {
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
      const { names, call } = open({ url: await server.listen() });
      expect(await names()).toEqual(['t']);
      expect(await call('t').catch(String)).toMatch(/does not fit/);
    },
  );

  test.each(['task', 'partial'])('a call whose result has the type %s and nothing else fails', async (resultType) => {
    const { url } = await service(STATELESS, { ...listing('t'), 'tools/call': () => ({ resultType }) });
    const message = expect.stringContaining(resultType);
    expect(await failure(open({ url }).call('t'))).toMatchObject({ kind: 'protocol', message });
  });
});

describe.each(CLIENT_AND_HUB)('on %s, structuredContent', (_, open) => {
  test.each([null, 0, false, '', []])('may be %j on 2026-07-28', async (structuredContent) => {
    const subject = open(fake({ tools: { t: () => ({ content: [], structuredContent }) } }));
    expect(await resultOf(subject, 't')).toHaveProperty('structuredContent', structuredContent);
  });
});

test.each([
  ['tools/list', 'input_required', (client) => client.listTools()],
  ['prompts/list', 'task', (client) => client.listPrompts()],
  ['resources/read', 'task', (client) => client.readResource({ uri: 'a:b' })],
])('on a client, a result of %s with the type %s and nothing else is an error', async (method, resultType, request) => {
  const server = await service(STATELESS, {
    [method]: () => ({ resultType }),
    'server/discover': () => ({ supportedVersions: [STATELESS], capabilities: {} }),
  });
  expect(await failure(request(connect({ url: server.url })))).toMatchObject({
    kind: 'protocol',
    message: expect.stringContaining(resultType),
  });
});
