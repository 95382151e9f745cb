import { CLIENT_AND_HUB } from '../guarantees/subjects.js';
import { failure, fake, HANDSHAKE, textOf } from '../support/harness.js';

const form = (message) => ({ message, requestedSchema: { type: 'object', properties: { word: { type: 'string' } } } });
const accept = (word) => ({ action: 'accept', content: { word } });
const wordFor = async (message, { ask }) => (await ask('elicitation/create', form(message))).content.word;
const ALLOW = { allowInputRequired: true };
const DECLARED = { capabilities: { elicitation: {} } };

/** What another process would make of a stored result. */
function answered(request, paused, word) {
  const { inputRequests, requestState } = JSON.parse(JSON.stringify(paused));
  const inputResponses = Object.fromEntries(Object.keys(inputRequests).map((key) => [key, accept(word)]));
  return { ...request, inputResponses, requestState };
}

const asking = (options?) =>
  fake({
    tools: {
      order: async (_, call) => `${await wordFor('What?', call)} to ${await wordFor('Where?', call)}`,
      typed: {
        outputSchema: { type: 'object', required: ['word'] },
        run: async (_, call) => ({ word: await wordFor('What?', call) }),
      },
    },
    prompts: { greet: (_, call) => wordFor('Whom?', call) },
    resources: { 'file:///note': '' },
    methods: {
      'resources/read': async ({ uri }, call) => ({
        contents: [{ uri, text: await wordFor('Which?', call) }],
        ttlMs: 60_000,
        cacheScope: 'public',
      }),
    },
    ...options,
  });

describe.each(CLIENT_AND_HUB)('allowInputRequired on %s', (_, open) => {
  test('each round of a tool call can be answered by another client, and no handler runs', async () => {
    const server = asking();
    const replica = () => open(server, { elicitation: () => accept('from the handler') });
    const request = { name: `${replica().prefix}order` };
    const first = await replica().source.promises.callTool(request, ALLOW);
    expect(first.resultType).toBe('input_required');
    expect(Object.values(first.inputRequests)).toEqual([{ method: 'elicitation/create', params: form('What?') }]);
    const second = await replica().source.promises.callTool(answered(request, first, 'tea'), ALLOW);
    const third = await replica().source.promises.callTool(answered(request, second, 'Oslo'), ALLOW);
    expect(textOf(third)).toBe('tea to Oslo');
  });

  test('the handlers take over a resumed call that does not allow it, with no stale response or state', async () => {
    const rounds = [
      { inputRequests: { a: { method: 'elicitation/create', params: form('?') } } },
      { requestState: 's' },
    ];
    const next = () => ({
      resultType: rounds.length > 0 ? 'input_required' : 'complete',
      content: [],
      ...rounds.shift(),
    });
    const server = fake({ tools: { order: () => '' }, methods: { 'tools/call': next } });
    const { source, prefix } = open(server, { elicitation: () => accept('new') });
    await source.promises.callTool({
      name: `${prefix}order`,
      inputResponses: { z: accept('old') },
      requestState: 'old',
    });
    expect(server.received('tools/call').map(({ params }) => [params.inputResponses, params.requestState])).toEqual([
      [{ z: accept('old') }, 'old'],
      [{ a: accept('new') }, undefined],
      [undefined, 's'],
    ]);
  });

  test('a pause is not held to an output schema, and passes interceptors', async () => {
    const { source, prefix } = open(asking(), { ...DECLARED, interceptors: [(request, next) => next(request)] });
    const outputSchema = { '~standard': { validate: (value) => ({ value: value.word }) } };
    const request = { name: `${prefix}typed` };
    const paused = await source.promises.callTool(request, { ...ALLOW, outputSchema });
    const result = await source.promises.callTool(answered(request, paused, 'tea'), { ...ALLOW, outputSchema });
    expect(result.structuredContent).toBe('tea');
  });

  test('a prompt pauses and resumes', async () => {
    const { source, prefix } = open(asking(), DECLARED);
    const request = { name: `${prefix}greet` };
    const paused = await source.promises.getPrompt(request, ALLOW);
    expect((await source.promises.getPrompt(answered(request, paused, 'Ann'))).messages[0].content.text).toBe('Ann');
  });

  test('a resource pauses and resumes, and what depends on an answer is never cached', async () => {
    const server = asking();
    const { source } = open(server, DECLARED);
    const request = { uri: 'file:///note' };
    const resumed = answered(request, await source.promises.readResource(request, ALLOW), 'mine');
    expect((await source.promises.readResource(resumed)).contents[0].text).toBe('mine');
    await source.promises.readResource(resumed);
    expect((await source.promises.readResource(request, ALLOW)).resultType).toBe('input_required');
    expect(server.received('resources/read')).toHaveLength(4);
  });

  test('an unusable pause is a protocol error', async () => {
    const methods = { 'tools/call': () => ({ resultType: 'input_required', inputRequests: { a: 7 } }) };
    const { source, prefix } = open(asking({ methods }), DECLARED);
    expect((await failure(source.callTool({ name: `${prefix}order` }, ALLOW))).kind).toBe('protocol');
  });

  test("on an older server the call's handler is used", async () => {
    const { call } = open(asking({ protocolVersion: HANDSHAKE }), DECLARED);
    expect(await call('order', {}, { ...ALLOW, elicitation: () => accept('tea') })).toBe('tea to tea');
  });

  test('without a handler it fails there, says why, and is cancelled', async () => {
    const server = asking({ protocolVersion: HANDSHAKE });
    const error = await failure(open(server, DECLARED).call('order', {}, ALLOW));
    expect(error).toMatchObject({ kind: 'unsupported', delivery: 'unknown' });
    expect(error.message).toMatch(/before revision 2026-07-28 cannot pause.*handler/);
    await server.waitFor('notifications/cancelled');
  });

  test('an older server is not sent a resumed call, which it would run from the start', async () => {
    const server = asking({ protocolVersion: HANDSHAKE });
    const { source, prefix } = open(server, DECLARED);
    const error = await failure(source.callTool({ name: `${prefix}order`, requestState: 's' }));
    expect(error).toMatchObject({ kind: 'unsupported', delivery: 'not-sent' });
    expect(server.received('tools/call')).toEqual([]);
  });
});
