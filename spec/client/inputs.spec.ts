import { inputRequired } from '@modelcontextprotocol/server';
import { NEVER, of } from 'rxjs';
import { eventually, failure, get, record, sleep, text, textOf } from './helpers.js';
import { connect, HANDSHAKE, SETUPS, STATELESS } from './sdk-server.js';

const SAMPLE = { messages: [{ role: 'user', content: { type: 'text', text: 'Why?' } }], maxTokens: 9 };
const TOOLS = [{ name: 'lookup', inputSchema: { type: 'object' } }];
const FORM = {
  message: 'Who?',
  requestedSchema: {
    type: 'object',
    properties: {
      name: { type: 'string', default: 'Nobody' },
      age: { type: 'integer', default: 0 },
      vip: { type: 'boolean', default: false },
    },
  },
};
const LINK = { message: 'Log in', url: 'https://example.com/login' };
const reply = (content) => ({ role: 'assistant', model: 'scripted', content });
const because = reply({ type: 'text', text: 'Because' });

/** A tool that asks once and returns the answers. In the older era the SDK turns this into requests of the server's. */
const asking = (inputRequests) => ({
  run: (_args, { inputResponses }) =>
    inputResponses ? text(JSON.stringify(inputResponses)) : inputRequired({ inputRequests }),
});
const answersOf = async (client, name = 'ask', options = {}) =>
  JSON.parse(textOf(await get(client.callTool({ name }, options))));

describe.each(SETUPS)('what a server asks, in $revision over $transport', (setup) => {
  const connectAsking = (requests, options) => connect(setup, { tools: { ask: asking(requests) } }, options);
  const isStateless = setup.revision === STATELESS;

  it('gives the roots as they are at the time', async () => {
    const [a, b, c] = ['a', 'b', 'c'].map((name) => ({ uri: `file:///${name}`, name }));
    const { client, server } = await connectAsking({ where: inputRequired.listRoots() }, { roots: [a] });
    await get(client.addRoot(b));
    expect(server.received).toEqual([]);
    expect((await answersOf(client)).where.roots).toEqual([a, b]);
    await get(client.addRoot(c));
    await get(client.removeRoot(a.uri));
    await get(client.rootsListChangedNotification());
    expect((await answersOf(client)).where.roots).toEqual([b, c]);
    expect(client.getRoots()).toEqual([b, c]);
    expect(server.all('notifications/roots/list_changed')).toHaveLength(isStateless ? 0 : 3);
  });

  it('takes a value, a Promise or an Observable from a handler', async () => {
    const requests = {
      sample: inputRequired.createMessage(SAMPLE),
      form: inputRequired.elicit(FORM),
      link: inputRequired.elicitUrl(LINK),
    };
    const { client } = await connectAsking(requests, {
      sampling: ({ messages }) => reply(messages[0].content),
      elicitation: async ({ message }) => ({ action: 'accept', content: { name: message } }),
      urlElicitation: ({ url }) => of({ action: url === LINK.url ? 'accept' : 'decline' }),
    });
    expect(await answersOf(client)).toEqual({
      sample: reply(SAMPLE.messages[0].content),
      form: { action: 'accept', content: { name: 'Who?', age: 0, vip: false } },
      link: { action: 'accept' },
    });
    expect(client.getClientCapabilities()).toEqual({ sampling: {}, elicitation: { form: {}, url: {} } });
  });

  it('samples with tools', async () => {
    const sampling = ({ tools }) => reply([{ type: 'tool_use', id: '1', name: tools[0].name, input: {} }]);
    const requests = { sample: inputRequired.createMessage({ ...SAMPLE, tools: TOOLS }) };
    const { client } = await connectAsking(requests, { sampling, capabilities: { sampling: { tools: {} } } });
    expect((await answersOf(client)).sample.content).toMatchObject([{ type: 'tool_use', name: 'lookup' }]);
  });

  it('goes through several rounds, also for prompts and resources', async () => {
    const twice = (result) => (_params, context) => {
      const round = Number(context.requestState() ?? 0);
      if (round === 2) return result;
      return inputRequired({ inputRequests: { form: inputRequired.elicit(FORM) }, requestState: String(round + 1) });
    };
    let asked = 0;
    const handlers = {
      'prompts/get': twice({ messages: [] }),
      'resources/read': twice({ contents: [], ttlMs: 60_000 }),
    };
    const { client } = await connect(
      setup,
      { handlers },
      {
        elicitation: () => {
          asked++;
          return { action: 'decline' };
        },
      },
    );
    expect((await get(client.getPrompt({ name: 'x' }))).messages).toEqual([]);
    expect((await get(client.readResource({ uri: 'x:1' }))).contents).toEqual([]);
    expect(asked).toBe(4);
    if (!isStateless) return;
    await get(client.readResource({ uri: 'x:1' }));
    expect(asked).toBe(6);
  });

  it('does not count the time spent in a handler', async () => {
    const sampling = () => sleep(700, because);
    const { client } = await connectAsking({ sample: inputRequired.createMessage(SAMPLE) }, { sampling });
    await get(client.listTools());
    expect(await answersOf(client, 'ask', { timeout: 600, maxTotalTimeout: 600 })).toEqual({ sample: because });
  });

  it('aborts a handler whose caller has left', async () => {
    const signals = [];
    const sampling = (_params, { signal }) => {
      signals.push(signal);
      return NEVER;
    };
    const { client } = await connectAsking({ sample: inputRequired.createMessage(SAMPLE) }, { sampling });
    const call = record(client.callTool({ name: 'ask' }));
    await eventually(() => expect(signals).toMatchObject([{ aborted: false }]));
    call.stop();
    await eventually(() => expect(signals[0].aborted).toBe(true));

    const closed = failure(client.callTool({ name: 'ask' }));
    await eventually(() => expect(signals).toHaveLength(2));
    client.close();
    expect([(await closed).kind, signals[1].aborted]).toEqual(['closed', true]);
  });

  it('reports a handler that throws, and carries on', async () => {
    const answers = [() => Promise.reject(new Error('No model')), () => because];
    const { client, server } = await connectAsking(
      { sample: inputRequired.createMessage(SAMPLE) },
      { sampling: () => answers.shift()() },
    );
    const diagnostics = record(client.diagnostics$);
    const refusal = { code: -32603, message: expect.stringContaining('No model') };
    const outcome = await get(client.callTool({ name: 'ask' })).catch((error) => error);
    expect(isStateless ? outcome : server.received.find(({ error }) => error).error).toMatchObject(refusal);
    expect(diagnostics.values).toContainEqual({ kind: 'handler', message: refusal.message });
    expect(await answersOf(client)).toEqual({ sample: because });
  });
});

describe.each(['stdio', 'http'])("a server's own requests over %s", (transport) => {
  it('are answered, or refused with the fitting code', async () => {
    const anything = { '~standard': { version: 1, vendor: 'spec', validate: (value) => ({ value }) } };
    const send = {
      run: async (request, context) =>
        text(await context.send(request, anything).then(JSON.stringify, ({ code }) => code)),
    };
    const options = { sampling: () => because, elicitation: () => ({ action: 'cancel' }) };
    const { client } = await connect({ revision: HANDSHAKE, transport }, { tools: { send } }, options);
    const answerTo = async (method, params) =>
      textOf(await get(client.callTool({ name: 'send', arguments: { method, params } })));
    expect(await answerTo('ping')).toBe('{}');
    expect(await answerTo('acme/unknown')).toBe('-32601');
    expect(await answerTo('roots/list')).toBe('-32601');
    expect(await answerTo('sampling/createMessage', { ...SAMPLE, tools: TOOLS })).toBe('-32602');
    expect(await answerTo('elicitation/create', { ...LINK, mode: 'url', elicitationId: '1' })).toBe('-32602');
    expect(await answerTo('elicitation/create', { ...FORM, mode: 'voice' })).toBe('-32602');
  });
});

describe('inputs', () => {
  const setup = { revision: STATELESS, transport: 'http' };
  const tools = { ask: asking({ form: inputRequired.elicit(FORM) }) };

  it.each([
    ['when told not to', { applyElicitationDefaults: false }, { action: 'accept', content: {} }],
    ['for a refusal', {}, { action: 'decline' }],
  ])('adds no defaults %s', async (_when, options, answer) => {
    const { client } = await connect(setup, { tools }, { ...options, elicitation: () => answer });
    expect(await answersOf(client)).toEqual({ form: answer });
  });

  it('passes on that the server needs a capability of the client', async () => {
    const { client } = await connect(setup, { tools });
    expect(await failure(client.callTool({ name: 'ask' }))).toMatchObject({
      code: -32021,
      message: expect.stringContaining('elicitation'),
    });
  });

  it('gives up on a server that never stops asking', async () => {
    const run = () => inputRequired({ inputRequests: { where: inputRequired.listRoots() } });
    const { client, server } = await connect(setup, { tools: { ask: { run } } }, { roots: [] });
    expect((await failure(client.callTool({ name: 'ask' }))).message).toContain('16 rounds');
    expect(new Set(server.all('tools/call').map(({ id }) => id)).size).toBe(17);
  });

  it('says what is wrong with a change of roots', async () => {
    const { client } = await connect(setup, {}, { roots: [{ uri: 'file:///a' }] });
    const { client: rootless } = await connect(setup);
    expect((await failure(client.addRoot({ uri: 'file:///a' }))).message).toContain('already');
    expect((await failure(client.addRoot({ uri: '/home/project' }))).message).toContain('pathToFileURL');
    expect((await failure(client.removeRoot('file:///b'))).message).toContain('no root file:///b');
    expect((await failure(rootless.addRoot({ uri: 'file:///a' }))).message).toContain('roots: []');
  });
});
