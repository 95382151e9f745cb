import { execFile } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { filter, firstValueFrom } from 'rxjs';
import { McpAsyncClient } from 'rx-mcp';
import { loadConfig, McpHub } from 'rx-mcp/hub';
import { searchable } from 'rx-mcp/search';
import { connect, fake } from '../support/harness.js';

export const LAB = { command: process.execPath, args: ['spec/frameworks/fixtures/lab.mjs'] };

/** The calls of a model, one a step: a tool's name, or a name and arguments. A function makes its call when it is due. */
export type Script = (string | [string, object] | ((seen: Seen) => string | Promise<string>))[];

/** What a model was given at one step. */
export interface Seen {
  tools: Record<string, { properties: object }>;
  /** The latest tool result. */
  result?: { text: string; isError: boolean; media: [mimeType: string, base64: string][] };
}

/** Plays a model's part in any framework, and keeps what it was given. */
export class Player {
  readonly seen: Seen[] = [];
  constructor(private readonly script: Script) {}

  async next(seen: Seen): Promise<{ id: string; name: string; input: object } | undefined> {
    const step = this.script[this.seen.push(seen) - 1];
    if (!step) return undefined;
    const [name, input = {}] = [typeof step === 'function' ? await step(seen) : step].flat();
    return { id: `call-${this.seen.length}`, name, input };
  }
}

interface Framework {
  /** Runs the framework's own agent loop. */
  run(source, player: Player, options: { signal?; onProgress?; adapter?: object }): Promise<unknown>;
  adapt(source, options?): Promise<unknown>;
  example: string;
}

/** What every adapter promises. It returns the way to the hub, for the specs of one framework. */
export function adapterContract({ run, adapt, example }: Framework): () => McpHub {
  let hub: McpHub;
  beforeAll(async () => {
    const config = await loadConfig('spec/frameworks/fixtures/mcp.yaml', { env: { NODE: process.execPath } });
    const approve = ({ arguments: input }) => input.slug !== 'forbidden';
    hub = new McpHub(config, { approve, startupWait: Infinity, requestTimeout: 25_000 });
  });
  afterAll(() => firstValueFrom(hub.closeGracefully()));

  async function play(script: Script, source: unknown = hub, options = {}) {
    const player = new Player(script);
    await run(source, player, options);
    const offered = player.seen.map(({ tools }) => Object.keys(tools));
    return { ...player.seen[0], offered, results: player.seen.slice(1).map(({ result }) => result) };
  }
  const offeredAs = (part: string) => (seen: Seen) => Object.keys(seen.tools).find((name) => name.includes(part));

  /** The server counts from nought again once it has told of a cancelled call. */
  async function untilWaits(expected: object) {
    const ask = async () => (await firstValueFrom(hub.callTool({ name: 'lab__waits' }))).content[0].text;
    while ((await ask()) !== JSON.stringify(expected)) await sleep(10);
  }

  test('an agent goes on with the same tools when a server is killed between two steps', async () => {
    const kill = async ({ result }: Seen) => {
      const lost = firstValueFrom(hub.status$.pipe(filter(({ lab }) => lab.state !== 'connected')));
      process.kill(Number(result.text), 'SIGKILL');
      await lost;
      return 'lab__pid';
    };
    const { results, offered } = await play(['lab__pid', kill, ['everything__echo', { message: 'hi' }]]);
    expect(results.map(({ isError }) => isError)).toEqual([false, false, false]);
    expect(results[1].text).toMatch(/^\d+$/);
    expect(results[1].text).not.toBe(results[0].text);
    expect(results[2].text).toBe('Echo: hi');
    for (const names of offered) expect(names).toContain('lab__pid');
  });

  test('a server that dies in a call is an error for the model, which learns that the tool may have run', async () => {
    const { results } = await play(['lab__crash', 'lab__pid']);
    expect(results).toMatchObject([
      { isError: true, text: expect.stringContaining('may have run') },
      { isError: false, text: expect.stringMatching(/^\d+$/) },
    ]);
  });

  test('isError and a refused approval reach the model as errors', async () => {
    const { results } = await play(['lab__fail', ['lab__lookup', { slug: 'forbidden' }]]);
    expect(results).toMatchObject([
      { isError: true, text: 'Error: the disk is full' },
      { isError: true, text: expect.stringContaining('not approved') },
    ]);
  });

  test('images, documents and structured content arrive as such, and other media are named', async () => {
    const { results } = await play([offeredAs('tiny'), 'lab__report', 'lab__weather']);
    expect(results).toMatchObject([
      { media: [['image/png', expect.stringMatching(/^iVBORw0KGgo/)]], text: expect.not.stringContaining('iVBOR') },
      { media: [['application/pdf', 'JVBERi0=']], text: expect.stringContaining('audio/wav') },
      { media: [], text: '{"celsius":21}', isError: false },
    ]);
  });

  test('the step after a call that changes the list has the new list', async () => {
    const { offered, results } = await play(['lab__unlock', 'lab__lock']);
    expect(offered.map((names) => names.filter((name) => name.endsWith('lock')))).toEqual([
      ['lab__unlock'],
      ['lab__lock'],
      ['lab__unlock'],
    ]);
    expect(results.map(({ text }) => text)).toEqual(['unlocked', 'locked']);
  });

  test('progress flows', async () => {
    const events = [];
    const { results } = await play(['lab__count'], hub, { onProgress: (event) => events.push(event) });
    expect(events).toMatchObject([1, 2].map((progress) => ({ type: 'progress', progress, total: 2 })));
    expect(results[0].text).toBe('counted');
  });

  test('aborting the run cancels the call on the server, and the model is not asked again', async () => {
    const [controller, player] = [new AbortController(), new Player(['lab__wait'])];
    const running = run(hub, player, { signal: controller.signal }).catch((error) => error);
    await untilWaits({ started: 1, cancelled: 0 });
    controller.abort();
    await untilWaits({ started: 1, cancelled: 1 });
    await running;
    expect(player.seen).toHaveLength(1);
  });

  test('the model gets a repaired schema, and the server alone judges the arguments', async () => {
    const input = { id: 'not a uuid', slug: 'a_b' };
    const { tools, results } = await play([['lab__lookup', input]]);
    expect(tools.lab__lookup).not.toHaveProperty('anyOf');
    expect(Object.keys(tools.lab__lookup.properties)).toEqual(['id', 'slug']);
    expect(results[0].text).toBe(JSON.stringify(input));
  });

  test('a single client works too, with names that are illegal or collide', async () => {
    const client = new McpAsyncClient(LAB, { protocolVersion: '2025-11-25' });
    try {
      const { offered, results } = await play(['a_b', offeredAs('a_b_'), offeredAs('read'), 'unlock', 'lock'], client);
      expect(results.map(({ text }) => text)).toEqual(['underscore', 'dash', 'dot', 'unlocked', 'locked']);
      for (const name of offered[0]) expect(name).toMatch(/^[a-zA-Z_][a-zA-Z0-9_-]{0,63}$/);
    } finally {
      await firstValueFrom(client.closeGracefully());
    }
  });

  test('unsafe parameters are renamed, and arguments are fitted on their way back', async () => {
    const properties = { $top: { type: 'int' }, note: { type: 'string' } };
    const inputSchema = { type: 'object', properties, required: ['$top', 'sheet'] };
    const client = connect(fake({ tools: { list: { inputSchema, run: (input) => JSON.stringify(input) } } }));
    const call = ({ tools }: Seen) => ['list', { [Object.keys(tools.list.properties)[0]]: '3', note: null }];
    const { tools, results } = await play([call], client);
    expect(Object.keys(tools.list.properties)).toEqual([expect.stringMatching(/^top_\w+$/), 'note', 'sheet']);
    expect(results[0].text).toBe('{"$top":3}');
  });

  test('`filter` decides what is offered, also later, and tools for an app are never offered', async () => {
    const adapter = { filter: ({ server, originalName }) => server === 'lab' && originalName !== 'lock' };
    const { offered } = await play(['lab__unlock'], hub, { adapter });
    // Unlike the hub's own call, an adapter's waits until the list is as the other tests expect it.
    await play(['lab__lock']);
    expect(offered[1]).toContain('lab__pid');
    expect(offered.flat().filter((name) => name === 'lab__lock' || !name.startsWith('lab__'))).toEqual([]);

    const tools = { look: () => '', buy: { _meta: { ui: { visibility: ['app'] } }, run: () => '' } };
    expect((await play([], connect(fake({ tools })))).offered).toEqual([['look']]);
  });

  test('a filter that fails or is async is named', async () => {
    for (const filter of [({ annotations }) => annotations.readOnlyHint, async () => false]) {
      await expect(adapt(hub, { filter })).rejects.toThrow('filter failed on');
    }
  });

  test('`context` goes with each call', async () => {
    const seen = [];
    const approve = (_call, { context }) => seen.push(context) > 0;
    await using own = new McpHub({ mcpServers: { a: fake({ tools: { echo: () => 'hi' } }) } }, { approve });
    await play(['a__echo'], own, { adapter: { context: { user: 'ann' } } });
    expect(seen).toEqual([{ user: 'ann' }]);
  });

  test('`signal` cancels a call on the server, and refuses later ones', async () => {
    const controller = new AbortController();
    const adapter = { signal: controller.signal };
    const playing = play(['lab__wait', 'lab__crash'], hub, { adapter });
    await untilWaits({ started: 1, cancelled: 0 });
    controller.abort();
    expect((await playing).results).toMatchObject([
      { isError: true, text: expect.stringContaining('may have run') },
      { isError: true, text: expect.stringMatching(/aborted$/) },
    ]);
    await untilWaits({ started: 1, cancelled: 1 });
    await expect(adapt(hub, adapter)).rejects.toThrow('aborted');
  });

  test('`maxResultChars` cuts results and errors between characters, and tells the model', async () => {
    const party = '🎉'.repeat(50);
    const tools = {
      short: () => 'five!',
      long: () => party,
      json: () => ({ party }),
      bad: () => Promise.reject(party),
    };
    const { results } = await play(Object.keys(tools), connect(fake({ tools })), { adapter: { maxResultChars: 5 } });
    expect(results.map(({ text }) => text)).toEqual([
      'five!',
      expect.stringMatching(/^🎉🎉\n\[Cut here: only the first 4 of 100 characters/),
      expect.stringMatching(/^{"par\n\[Cut here/),
      expect.stringMatching(/^Error: 🎉🎉\n\[Cut here/),
    ]);
  });

  test("a server's error reaches the model well-formed", async () => {
    const methods = { 'tools/call': () => Promise.reject(new Error('no \ud83c')) };
    const { results } = await play(['echo'], connect(fake({ tools: { echo: () => '' }, methods })));
    expect(results).toMatchObject([{ isError: true, text: expect.stringContaining('no \ufffd') }]);
  });

  test('`media: false` names images and documents in text', async () => {
    const { results } = await play([offeredAs('tiny'), 'lab__report'], hub, { adapter: { media: false } });
    expect(results).toMatchObject([
      { media: [], text: expect.stringContaining('image/png') },
      { media: [], text: expect.stringContaining('application/pdf') },
    ]);
  });

  test("the model reads an error's data, without secrets and not at any length, and the whole link of a visit", async () => {
    const server = fake({ protocolVersion: '2025-11-25', tools: { order: () => 'ordered' } });
    const url = `https://example.com/connect?state=${'s'.repeat(3000)}`;
    const failWith = (code, data) => () => {
      server.fail('tools/call', { error: { code, message: 'No', data } });
      return 'order';
    };
    const { results } = await play(
      [
        failWith(-32602, { field: 'warehouse', key: 'hunter2-hunter2', trace: 'x'.repeat(50_000) }),
        failWith(-32042, { elicitations: [{ mode: 'url', elicitationId: 'e', url, message: 'Connect it' }] }),
      ],
      connect({ url: await server.listen(), headers: { authorization: 'Bearer hunter2-hunter2' } }),
    );
    expect(results).toMatchObject([
      { isError: true, text: expect.stringContaining('warehouse') },
      { isError: true, text: expect.stringContaining(`${url} Connect it`) },
    ]);
    expect(results[0].text).not.toContain('hunter2');
    expect(results[0].text.length).toBeLessThan(3000);
  });

  test('a result that misses its output schema is no failure, and has a note', async () => {
    const outputSchema = { type: 'object', properties: { assignee: { type: 'string' } } };
    const run = () => ({ content: [{ type: 'text', text: 'Created' }], structuredContent: { assignee: null } });
    const { results } = await play(['create'], connect(fake({ tools: { create: { outputSchema, run } } })));
    expect(results).toMatchObject([{ isError: false, text: expect.stringMatching(/^Created.*has run.*"assignee"/s) }]);
  });

  test('through searchable, the filter, approval and progress apply to the real tool', async () => {
    const events = [];
    const { offered, results } = await play(
      [
        ['search_tools', { query: 'count the sum of two numbers' }],
        ['call_tool', { name: 'everything__get-sum', arguments: { a: 1, b: 2 } }],
        ['call_tool', { name: 'lab__lookup', arguments: '{"slug":"forbidden"}' }],
        ['call_tool', { name: 'lab__count' }],
        ['call_tool', { name: 'lab__unlock' }],
        ['call_tool', { name: 'lab__lock' }],
      ],
      searchable(hub, { alwaysLoad: ['pid'] }),
      {
        adapter: { filter: ({ server }) => server === 'lab', maxResultChars: 80 },
        onProgress: (event) => events.push(event),
      },
    );
    expect(new Set(offered.map(String))).toEqual(new Set(['search_tools,call_tool,lab__pid']));
    expect(JSON.parse(results[0].text).tools.map(({ name }) => name)).toEqual(['lab__count']);
    expect(results.slice(1)).toMatchObject([
      { isError: true, text: expect.stringContaining('There is no tool') },
      { isError: true, text: expect.stringContaining('not approved') },
      ...['counted', 'unlocked', 'locked'].map((text) => ({ isError: false, text })),
    ]);
    expect(events).toHaveLength(2);
  });

  test('a long id reaches the model once with its digits, and goes back as an integer or not at all', async () => {
    const id = 1234567890123456789n;
    const inputSchema = { type: 'object', properties: { id: { type: 'integer', maximum: 2n ** 63n - 1n } } };
    const server = fake({ tools: { t: { inputSchema, run: () => ({ id }) } } });
    const { results } = await play(
      [
        ['t', { id: String(id) }],
        ['t', { id: Number(id) }],
      ],
      connect(server),
    );
    expect(results[0].text.match(/\d{19}/g)).toEqual([String(id)]);
    expect(results[1]).toMatchObject({ isError: true, text: expect.stringContaining('string of digits') });
    expect(server.received('tools/call').map(({ params }) => params.arguments)).toEqual([{ id }]);
  });

  test('a source that is none, is closed or cannot start is refused with the cause', async () => {
    await expect(adapt({ mcpServers: {} })).rejects.toThrow('an McpAsyncClient or an McpHub');
    const client = new McpAsyncClient({ command: 'no-such-program' });
    await expect(adapt(client)).rejects.toThrow('no-such-program');
    const empty = new McpHub();
    for (const source of [client, empty]) {
      source.close();
      await expect(adapt(source)).rejects.toMatchObject({ kind: 'closed' });
    }
  });

  test('the example runs, prints no warning, and ends by itself', async () => {
    const output = await promisify(execFile)(process.execPath, [`docs/examples/${example}`], {
      env: { PATH: process.env.PATH },
    });
    expect(output).toEqual({ stdout: expect.stringContaining('The sum of 19 and 23 is 42'), stderr: '' });
  }, 60_000);

  return () => hub;
}
