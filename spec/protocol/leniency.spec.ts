import fc from 'fast-check';
import { McpError } from 'rx-mcp';
import { call, collect, connect, failure, fake, get, HANDSHAKE, reply, said } from '../support/harness.js';

const OK = said('ok');
const tool = { name: 'a', inputSchema: { type: 'object' } };

async function answered(method, raw, ask) {
  const server = fake({ protocolVersion: HANDSHAKE });
  const client = connect(server, { enableCallToolSchemaCaching: false });
  await get(client.initialize());
  const diagnostics = collect(client.diagnostics$);
  server.fail(method, { raw });
  return { value: await ask(client), kinds: diagnostics.map(({ kind }) => kind) };
}

test.each([
  ['an id echoed as a string', (id) => reply(String(id), OK)],
  ['a byte order mark', (id) => `\ufeff${reply(id, OK)}`],
  [
    'a batch with a stray and a second reply',
    (id) => `[${reply(999, said('no'))},${reply(id, OK)},${reply(id, said('no'))}]`,
  ],
  ['no jsonrpc field', (id) => JSON.stringify({ id, result: OK })],
  ['no result field', (id) => JSON.stringify({ jsonrpc: '2.0', id, ...OK })],
  ['output without a newline before it', (id) => `Loading...${reply(id, OK)}`],
  ['a progress bar before it', (id) => `50%\r100%\r${reply(id, OK)}`],
  ['colour codes around it', (id) => `\x1b[0m${reply(id, OK)}\x1b[0m`],
  ['nulls for optional fields', (id) => reply(id, { ...OK, isError: null, _meta: null })],
  ['content as a string', (id) => reply(id, { content: 'ok' })],
  ['a null among the blocks', (id) => reply(id, { content: [null, ...OK.content] })],
])('a tool result with %s is delivered and reported', async (_, raw) => {
  const { value, kinds } = await answered('tools/call', raw, (client) => call(client, 't'));
  expect(value).toEqual(OK);
  expect(kinds).toContain('malformed');
});

test.each([
  ['malformed entries', { tools: [7, null, { description: 'no name' }, tool] }],
  ['a null cursor and description', { tools: [{ ...tool, description: null }], nextCursor: null }],
  ['no inputSchema', { tools: [{ name: 'a' }] }],
  ['no envelope', [tool]],
])('a list with %s keeps what is usable', async (_, result) => {
  const outcome = await answered(
    'tools/list',
    (id) => reply(id, result),
    (client) => get(client.listTools()),
  );
  expect(outcome.value).toEqual({ tools: [tool] });
  expect(outcome.kinds).toContain('malformed');
});

test.each([
  ['a string', 'it broke', { kind: 'remote', message: expect.stringMatching(/it broke/) }],
  ['a code in quotes', { code: '-32000', message: 'x' }, { code: -32000 }],
  ['an object for a code', { code: { valueOf: 1, toString: 1 }, message: 'x' }, { kind: 'remote' }],
])('an error that is %s fails its request', async (_, error, expected) => {
  const raw = (id) => JSON.stringify({ jsonrpc: '2.0', id, error });
  expect((await answered('tools/call', raw, (client) => failure(call(client, 't')))).value).toMatchObject(expected);
});

test('a reply that is not JSON fails its request without a wait', async () => {
  const raw = (id) => `{"jsonrpc":"2.0","id":${id},"result":{"n":NaN}}`;
  const { value } = await answered('tools/call', raw, (client) => failure(call(client, 't')));
  expect(value).toMatchObject({ kind: 'protocol', message: expect.stringMatching(/not valid JSON/) });
});

test("the server's requests are answered, and traffic$ shows both ways", async () => {
  const probe = async (_, { ask }) => {
    const outcome = (method) => ask(method, {}).catch(({ code }) => code);
    return { answers: await Promise.all(['ping', 'unknown', 'sampling/createMessage'].map(outcome)) };
  };
  const server = fake({ protocolVersion: HANDSHAKE, tools: { probe } });
  const client = connect(server, { sampling: () => Promise.reject(new Error('no model')) });
  const traffic = collect(client.traffic$);
  expect((await call(client, 'probe')).structuredContent.answers).toEqual([{}, -32601, -32603]);
  expect(traffic.filter(({ direction }) => direction === 'sent').map(({ message }) => message)).toEqual(
    server.received(),
  );
  expect(traffic).toContainEqual({ direction: 'received', message: expect.objectContaining({ method: 'unknown' }) });
});

describe('properties', () => {
  const FIELDS =
    'jsonrpc id method params result error code message content contents tools messages type text name uri isError nextCursor _meta progressToken requestId resultType inputRequests toString valueOf';
  const WORDS =
    '2.0 ping roots/list notifications/progress notifications/cancelled notifications/message input_required text';
  const { value: garbage } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 4 },
      fc.constantFrom(null, true, 0, -1, 1e9, '', ...WORDS.split(' ')),
      fc.array(tie('value'), { maxLength: 3 }),
      fc.dictionary(fc.constantFrom(...FIELDS.split(' ')), tie('value'), { maxKeys: 5 }),
    ),
  }));

  test('user data arrives unaltered', async () => {
    const client = connect(fake({ tools: { echo: (input) => ({ content: [], structuredContent: input }) } }));
    const hasNoLongInteger = (value) => !/[:,[]-?\d{16}/.test(JSON.stringify([value]));
    const property = fc.asyncProperty(fc.jsonValue().filter(hasNoLongInteger), async (value) => {
      expect(JSON.stringify((await call(client, 'echo', { value })).structuredContent)).toBe(JSON.stringify({ value }));
    });
    await fc.assert(property, { seed: 1, numRuns: 200 });
  });

  test('any result is read into its type, or fails with an McpError', async () => {
    const server = fake({ protocolVersion: HANDSHAKE });
    const client = connect(server, { enableCallToolSchemaCaching: false });
    const readers = [
      ['tools/call', 'content', () => client.callTool({ name: 't' })],
      ['tools/list', 'tools', () => client.listTools({ cursor: null })],
      ['resources/read', 'contents', () => client.readResource({ uri: 'x:1' })],
      ['prompts/get', 'messages', () => client.getPrompt({ name: 'p' })],
    ];
    const property = fc.asyncProperty(
      fc.constantFrom(...readers),
      garbage,
      fc.boolean(),
      async ([method, field, ask], value, inField) => {
        server.fail(method, { raw: (id) => reply(id, inField ? { [field]: value, isError: value } : value) });
        const outcome = await get(ask()).catch((error) => error);
        if (outcome instanceof McpError) expect(outcome.message).toMatch(/is unusable/);
        else expect(outcome[field].every((entry) => typeof entry === 'object' && entry !== null)).toBe(true);
      },
    );
    await fc.assert(property, { seed: 2, numRuns: 600 });
  });

  test('no garbage before a reply costs that reply', async () => {
    const server = fake({ protocolVersion: HANDSHAKE });
    const client = connect(server, { roots: [] });
    const streams = [client.diagnostics$, client.logs$, client.progress$].map(collect);
    const message = fc.record(
      {
        jsonrpc: fc.constant('2.0'),
        id: garbage,
        method: fc.constantFrom(...WORDS.split(' ')),
        params: garbage,
        error: garbage,
      },
      { requiredKeys: [] },
    );
    const property = fc.asyncProperty(fc.array(fc.oneof(garbage, message)), async (noise) => {
      server.fail('x', { raw: (id) => `[${[...noise.map((each) => JSON.stringify(each)), reply(id, OK)]}]` });
      expect(await get(client.request('x'))).toEqual(OK);
    });
    await fc.assert(property, { seed: 3, numRuns: 300 });
    expect(streams.map(({ error }) => error)).toEqual([undefined, undefined, undefined]);
  });
});
