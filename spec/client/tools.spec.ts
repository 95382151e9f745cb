import { jest } from '@jest/globals';
import { McpServer, ProtocolError } from '@modelcontextprotocol/server';
import { McpAsyncClient } from 'rx-mcp';
import { FakeServer } from 'rx-mcp/testing';
import { EMPTY, firstValueFrom, retry } from 'rxjs';
import { z } from 'zod';
import { echo, eventually, failure, get, hanging, names, record, text, textOf } from './helpers.js';
import { closedAfterwards, connect, HANDSHAKE, serve, SETUPS, STATELESS } from './sdk-server.js';

const STATELESS_HTTP = { revision: STATELESS, transport: 'http' };
const DRAFT_07 = 'http://json-schema.org/draft-07/schema#';
const NUMBER = { type: 'number' };

/** A tool that returns its arguments, and promises that their `value` fits `schema`. */
const promising = (schema, root = {}) => ({
  outputSchema: { type: 'object', properties: { value: schema }, required: ['value'], ...root },
  run: (args) => ({ content: [], structuredContent: args }),
});
const give = (client, name, value, options) => client.callTool({ name, arguments: { value } }, options);

function skipTime(ms) {
  const now = performance.now.bind(performance);
  jest.spyOn(performance, 'now').mockImplementation(() => now() + ms);
}
afterEach(() => jest.restoreAllMocks());

describe.each(SETUPS)('tools in $revision over $transport', (setup) => {
  it('holds structured results to draft-07 and 2020-12 schemas, from the first call on', async () => {
    const tools = {
      old: promising(
        { items: [{ $ref: '#/definitions/n' }], additionalItems: false },
        { $schema: DRAFT_07, definitions: { n: NUMBER } },
      ),
      new: promising({ prefixItems: [{ $ref: '#/$defs/n' }], items: false }, { $defs: { n: NUMBER } }),
    };
    const { client } = await connect(setup, { tools });
    for (const name of ['old', 'new']) {
      expect(await failure(give(client, name, ['one']))).toMatchObject({
        kind: 'protocol',
        message: expect.stringMatching(new RegExp(`"${name}".*outputSchema.*value/0`)),
        data: { structuredContent: { value: ['one'] } },
      });
      await failure(give(client, name, [1, 2]));
      expect((await get(give(client, name, [1]))).structuredContent).toEqual({ value: [1] });
    }
  });

  it("parses a result with the caller's Standard Schema", async () => {
    const { client } = await connect(setup, {
      tools: { any: promising({}), broken: { run: () => ({ ...text(''), isError: true }) } },
    });
    const outputSchema = z.object({ value: z.pipe(z.string(), z.transform(Number)) });
    expect((await get(give(client, 'any', '7', { outputSchema }))).structuredContent).toEqual({ value: 7 });
    expect((await failure(give(client, 'any', 7, { outputSchema }))).message).toMatch(/given outputSchema: value/);
    expect(await get(give(client, 'broken', 7, { outputSchema }))).toMatchObject({ isError: true });
  });

  it('notices a tool that was changed or added without a word', async () => {
    const tools = { first: promising(NUMBER) };
    const { client } = await connect(setup, { tools });
    await get(give(client, 'first', 1));
    tools.first = promising({ type: 'string' });
    expect((await get(give(client, 'first', 'one'))).structuredContent).toEqual({ value: 'one' });
    tools.second = promising(NUMBER);
    expect((await failure(give(client, 'second', 'two'))).kind).toBe('protocol');
  });

  it('runs interceptors around every request, the first outermost', async () => {
    const steps = [];
    const outer = (request, next) => {
      steps.push(`outer ${request.method}`);
      return next({ ...request, options: { ...request.options, meta: { 'example.com/tag': 1 } } });
    };
    const inner = async (request, next) => {
      steps.push(`inner ${request.method}`);
      const result = await firstValueFrom(next(request));
      return request.method === 'tools/call' ? text(`${textOf(result)}!`) : result;
    };
    const { client, server } = await connect(setup, { tools: { echo } }, { interceptors: [outer, inner] });
    expect(textOf(await get(client.callTool({ name: 'echo', arguments: { text: 'hi' } })))).toBe('hi!');
    expect(server.all('tools/call')[0].params._meta).toMatchObject({ 'example.com/tag': 1 });
    const uri = 'file:///a';
    for (const request$ of [
      client.ping(),
      client.setLoggingLevel('info'),
      client.subscribeResource({ uri }),
      client.unsubscribeResource({ uri }),
    ])
      await get(request$);
    const methods = [
      'tools/list',
      'tools/call',
      'ping',
      'logging/setLevel',
      'resources/subscribe',
      'resources/unsubscribe',
    ];
    expect(steps).toEqual(methods.flatMap((method) => [`outer ${method}`, `inner ${method}`]));
  });
});

describe('output schemas', () => {
  const doubling = Object.fromEntries(
    Array.from({ length: 40 }, (_, n) => [
      `d${n}`,
      { allOf: Array(2).fill(n < 39 ? { $ref: `#/$defs/d${n + 1}` } : {}) },
    ]),
  );

  it.each([
    ['a remote $ref', () => promising({ $ref: 'https://schemas.invalid/number.json' })],
    ['an unknown dialect', () => promising(NUMBER, { $schema: 'https://schemas.invalid/dialect' })],
    ['references that double at each step', () => promising({ $ref: '#/$defs/d0' }, { $defs: doubling })],
    ['a reference to itself', () => promising({ $ref: '#/properties/value' })],
    ["a pattern in another language's syntax", () => promising({ type: 'string', pattern: '\\A[[:alpha:]]+!\\z' })],
    ['a pattern that backtracks', () => promising({ type: 'string', pattern: '^(a+)+$' })],
    ['a pattern of many loops', () => promising({ type: 'string', pattern: `^${'a*'.repeat(20)}$` })],
    ['a pattern of many choices', () => promising({ type: 'string', pattern: `^${'(?:a|\\w)'.repeat(50)}$` })],
  ])('hands a result over unchecked, and says so once, for %s', async (_what, tool) => {
    const { client } = await connect(STATELESS_HTTP, { tools: { odd: tool() } });
    const diagnostics = record(client.diagnostics$);
    const value = `${'a'.repeat(50)}!`;
    for (let call = 0; call < 2; call++)
      expect((await get(give(client, 'odd', value))).structuredContent).toEqual({ value });
    expect(diagnostics.values).toEqual([{ kind: 'schema', message: expect.stringContaining('unchecked') }]);
  });

  it.each([
    [{ type: 'string', pattern: '^a+$' }, 'aa', 'ab'],
    [{ type: 'string', format: 'email' }, 'no address', 1],
    [{ type: 'string', nullable: true }, null, 1],
    [{ properties: { format: NUMBER, constructor: NUMBER } }, { format: 1 }, { format: 'x' }],
  ])('takes %j to allow %j but not %j', async (schema, good, bad) => {
    const { client } = await connect(STATELESS_HTTP, { tools: { tool: promising(schema) } });
    expect((await get(give(client, 'tool', good))).structuredContent).toEqual({ value: good });
    expect((await failure(give(client, 'tool', bad))).kind).toBe('protocol');
  });

  it("uses the caller's validator", async () => {
    const jsonSchemaValidator = async (_schema, { value }) => ({ valid: value === 'fine', errorMessage: 'Not fine' });
    const { client } = await connect(STATELESS_HTTP, { tools: { tool: promising(NUMBER) } }, { jsonSchemaValidator });
    await get(give(client, 'tool', 'fine'));
    expect((await failure(give(client, 'tool', 1))).message).toContain('Not fine');
  });

  it('keeps the result when a Standard Schema throws', async () => {
    const { client } = await connect(STATELESS_HTTP, { tools: { tool: promising({}) } });
    const outputSchema = z.transform(() => JSON.parse('{'));
    expect((await failure(give(client, 'tool', 1, { outputSchema }))).data).toMatchObject({
      structuredContent: { value: 1 },
    });
  });

  it('neither lists nor checks without enableCallToolSchemaCaching', async () => {
    const { client, server } = await connect(
      STATELESS_HTTP,
      { tools: { tool: promising(NUMBER) } },
      { enableCallToolSchemaCaching: false },
    );
    await get(give(client, 'tool', 'one'));
    expect(server.all('tools/list')).toEqual([]);
    await get(client.listTools());
    expect((await get(give(client, 'tool', 'one'))).structuredContent).toEqual({ value: 'one' });
  });
});

describe('tool definitions', () => {
  it('are not listed again and again for a tool that the list leaves out', async () => {
    const script = { tools: { hidden: promising({}) }, handlers: { 'tools/list': () => ({ tools: [] }) } };
    const { client, server } = await connect(STATELESS_HTTP, script);
    for (let call = 0; call < 4; call++) await get(give(client, 'hidden', call));
    expect(server.all('tools/list')).toHaveLength(2);
  });

  it('age where the server reports no changes unasked', async () => {
    const tools = { tool: promising({}) };
    const { client } = await connect(STATELESS_HTTP, { tools });
    await get(give(client, 'tool', 'one'));
    tools.tool = promising(NUMBER);
    skipTime(61_000);
    expect((await failure(give(client, 'tool', 'one'))).kind).toBe('protocol');
  });

  it('are listed before the call that follows a failed connection', async () => {
    const server = new FakeServer({ tools: { add: () => 1 } });
    const client = closedAfterwards(
      new McpAsyncClient(server, { reconnect: false, interceptors: [(request, next) => next(request)] }),
    );
    await server.stop();
    await failure(client.callTool({ name: 'add' }));
    await server.restart();
    await get(client.callTool({ name: 'add' }));
    expect(server.received().map(({ method }) => method)).toEqual(['server/discover', 'tools/list', 'tools/call']);
  });

  it('are waited for no longer than the timeout of the call', async () => {
    const script = { tools: { echo }, handlers: { 'tools/list': hanging().run } };
    const { client } = await connect(STATELESS_HTTP, script, { requestTimeout: Infinity });
    expect(textOf(await get(client.callTool({ name: 'echo', arguments: { text: 'hi' } }, { timeout: 600 })))).toBe(
      'hi',
    );
  });
});

describe('headers that mirror a request', () => {
  const marked = (type, name) => ({ type, 'x-mcp-header': name });
  const taking = (properties) => ({ inputSchema: { type: 'object', properties }, run: () => text('ran') });
  const encoded = (value) => `=?base64?${Buffer.from(value).toString('base64')}?=`;

  it('carry the method, the name and the marked arguments', async () => {
    const properties = {
      n: marked('integer', 'N'),
      dry: marked('boolean', 'Dry'),
      absent: marked('string', 'Absent'),
      in: { type: 'object', properties: { region: marked('string', 'Region') } },
    };
    const { client, server } = await connect(STATELESS_HTTP, { tools: { größe: taking(properties) } });
    const headersFor = async (region) => {
      await get(client.callTool({ name: 'größe', arguments: { n: -7, dry: false, in: { region } } }));
      return server.all('tools/call').at(-1).headers;
    };
    const headers = await headersFor('eu west');
    expect(headers).toMatchObject({
      'mcp-method': 'tools/call',
      'mcp-name': encoded('größe'),
      'mcp-param-n': '-7',
      'mcp-param-dry': 'false',
      'mcp-param-region': 'eu west',
    });
    expect(headers).not.toHaveProperty('mcp-param-absent');
    for (const region of ['東京', ' padded ', 'two\r\nx-lines: 1', '=?base64?AAAA?='])
      expect((await headersFor(region))['mcp-param-region']).toBe(encoded(region));
  });

  it.each([
    ['http', ['good']],
    ['stdio', ['good', 'bad']],
  ])('over %s leave %j of a list with an invalid mark', async (transport, listed) => {
    const tools = { good: taking({ a: marked('string', 'A') }), bad: taking({ a: marked('string', 'No spaces') }) };
    const { client } = await connect({ revision: STATELESS, transport }, { tools });
    expect(names((await get(client.listTools())).tools)).toEqual(listed);
  });

  it('follow a definition that has changed, and the tool runs once', async () => {
    let [mark, runs] = [{}, 0];
    const build = () => {
      const server = new McpServer({ name: 'checking', version: '1' });
      server.registerTool('tool', { inputSchema: z.object({ value: z.string().meta(mark) }) }, () => text(++runs));
      return server;
    };
    const { client, server } = await connect(STATELESS_HTTP, { build });
    await get(client.listTools());
    mark = { 'x-mcp-header': 'Value' };
    expect(textOf(await get(give(client, 'tool', 'x')))).toBe('1');
    expect(server.all('tools/call').map(({ headers }) => headers['mcp-param-value'])).toEqual([undefined, 'x']);
  });
});

describe('interceptors', () => {
  const onCalls = (interceptor) => ({
    interceptors: [(request, next) => (request.method === 'tools/call' ? interceptor(request, next) : next(request))],
  });

  it('cancel on the server even when they await the result', async () => {
    const hang = hanging();
    const { client } = await connect(
      STATELESS_HTTP,
      { tools: { hang: { run: hang.run } } },
      onCalls((request, next) => firstValueFrom(next(request))),
    );
    const call = record(client.callTool({ name: 'hang' }));
    await eventually(() => expect(hang.signals).toHaveLength(1));
    call.stop();
    await eventually(() => expect(hang.signals[0].aborted).toBe(true));
  });

  it('send nothing for a caller who left while they waited', async () => {
    let proceed;
    const approving = (request, next) => new Promise(() => (proceed = () => next(request)));
    const { client, server } = await connect(STATELESS_HTTP, { tools: { echo } }, onCalls(approving));
    record(client.callTool({ name: 'echo' })).stop();
    expect((await failure(proceed())).kind).toBe('closed');
    const waiting = failure(client.callTool({ name: 'echo' }));
    await get(client.ping());
    client.close();
    expect((await waiting).kind).toBe('closed');
    expect(server.all('tools/call')).toEqual([]);
  });

  it('get the definition of the tool that they redirect to', async () => {
    const inputSchema = { type: 'object', properties: { value: { type: 'string', 'x-mcp-header': 'Value' } } };
    const tools = { old: promising(NUMBER), new: { ...promising({}), inputSchema } };
    const { client, server } = await connect(
      STATELESS_HTTP,
      { tools },
      onCalls((request, next) => next({ ...request, params: { ...request.params, name: 'new' } })),
    );
    expect((await get(give(client, 'old', 'x'))).structuredContent).toEqual({ value: 'x' });
    expect(server.all('tools/call')[0].headers).toMatchObject({ 'mcp-name': 'new', 'mcp-param-value': 'x' });
  });

  it('may answer by themselves, send again, or let one request through at a time', async () => {
    let turn = Promise.resolve();
    const oneAtATime = (request, next) => {
      const result = turn.then(() => firstValueFrom(next(request)));
      turn = result.catch(() => {});
      return result;
    };
    let runs = 0;
    const flaky = { run: () => (++runs < 2 ? Promise.reject(new ProtocolError(-32603, 'Not yet')) : text(runs)) };
    const [stubbing] = onCalls((request, next) =>
      request.params.name === 'stub' ? text('stubbed') : next(request).pipe(retry(1)),
    ).interceptors;
    const { client } = await connect(
      STATELESS_HTTP,
      { tools: { flaky } },
      { interceptors: [oneAtATime, stubbing], requestTimeout: Infinity },
    );
    expect(textOf(await get(client.callTool({ name: 'flaky' })))).toBe('2');
    expect(textOf(await get(client.callTool({ name: 'stub' })))).toBe('stubbed');
  });

  it('see a connection that fails', async () => {
    const seen = [];
    const watching = (request, next) =>
      firstValueFrom(next(request)).catch(({ kind }) => {
        seen.push(kind);
        return text('fallback');
      });
    const { client } = await connect(
      { revision: HANDSHAKE, transport: 'http' },
      { supportedProtocolVersions: ['2025-03-26'] },
      onCalls(watching),
    );
    expect([textOf(await get(client.callTool({ name: 'echo' }))), seen]).toEqual(['fallback', ['unsupported']]);
  });

  it('fail a request that they end without a result', async () => {
    const { client } = await connect(STATELESS_HTTP, {}, { interceptors: [() => EMPTY] });
    expect(await failure(client.ping())).toMatchObject({
      kind: 'config',
      message: expect.stringContaining('interceptor'),
    });
  });
});

describe('cache hints', () => {
  async function caching(hints, { transport = 'http', size = 1 } = {}) {
    const handlers = { 'resources/read': ({ uri }) => ({ contents: [{ uri, text: 'x'.repeat(size) }], ...hints }) };
    const { client, server } = await connect({ revision: STATELESS, transport }, { handlers });
    const read = (uri = 'x:1', options) => get(client.readResource({ uri }, options));
    return { client, server, read, reads: () => server.all('resources/read').length };
  }

  it.each(['stdio', 'http'])('hold over %s until they expire or the server reports a change', async (transport) => {
    const { client, server, read, reads } = await caching({ ttlMs: 60_000, cacheScope: 'private' }, { transport });
    (await read()).contents.pop();
    expect([(await read()).contents.length, reads()]).toEqual([1, 1]);
    await read('x:1', { fresh: true });
    await read('x:1', { headers: { 'x-tenant': 'blue' } });
    await read('x:2');
    expect(reads()).toBe(4);
    skipTime(60_000);
    await read();
    expect(reads()).toBe(5);
    const notified = get(client.notifications$);
    await get(client.subscribeResource({ uri: 'x:1' }));
    server.updated('x:1');
    await notified;
    await read();
    expect(reads()).toBe(6);
  });

  it('keep nothing that is stale at once', async () => {
    const { read, reads } = await caching({ ttlMs: 0 });
    await read();
    await read();
    expect(reads()).toBe(2);
  });

  it.each([
    ['private', 2],
    ['public', 1],
  ])('with credentials that vary, a %s result is fetched %i time(s)', async (cacheScope, fetches) => {
    const handlers = { 'prompts/list': () => ({ prompts: [], ttlMs: 60_000, cacheScope }) };
    const server = await serve('http', { handlers });
    const client = closedAfterwards(
      new McpAsyncClient({ ...server.address, headers: () => ({ 'x-user': 'someone' }) }),
    );
    await get(client.listPrompts());
    await get(client.listPrompts());
    expect(server.all('prompts/list')).toHaveLength(fetches);
  });

  it.each([
    ['entries', 257, 1],
    ['characters', 3, 3 * 2 ** 20],
  ])('drop the least recently used beyond the limit of %s', async (_limit, count, size) => {
    const { read, reads } = await caching({ ttlMs: 60_000 }, { transport: 'stdio', size });
    for (let n = 0; n < count; n++) await read(`x:${n}`);
    await read('x:1');
    expect(reads()).toBe(count);
    await read('x:0');
    expect(reads()).toBe(count + 1);
  });

  it('start a list again when the cursor of a cached page is refused', async () => {
    let valid = 'old';
    const list = ({ cursor }) => {
      if (cursor === undefined) return { prompts: [{ name: 'a' }], nextCursor: valid, ttlMs: 60_000 };
      if (cursor !== valid) throw new ProtocolError(-32602, 'Invalid cursor');
      return { prompts: [{ name: valid }] };
    };
    const { client } = await connect(STATELESS_HTTP, { handlers: { 'prompts/list': list } });
    await get(client.listPrompts());
    valid = 'new';
    expect(names((await get(client.listPrompts())).prompts)).toEqual(['a', 'new']);
  });
});
