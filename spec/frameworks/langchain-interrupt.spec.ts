import { setTimeout as sleep } from 'node:timers/promises';
import { Command, MemorySaver, MessagesAnnotation, StateGraph } from '@langchain/langgraph';
import { ToolNode } from '@langchain/langgraph/prebuilt';
import { AIMessage, createAgent, FakeToolCallingModel } from 'langchain';
import { mcpMiddleware, mcpTools } from 'rx-mcp/langchain';
import { searchable } from 'rx-mcp/search';
import { connect, fake, HANDSHAKE, said } from '../support/harness.js';

// Whatever the shell has set, no run is reported to LangSmith.
for (const name of Object.keys(process.env)) if (/^LANG(CHAIN|SMITH)_/.test(name)) delete process.env[name];

const INTERRUPT = { elicitation: 'interrupt' };
const thread = { configurable: { thread_id: 'one' } };
const form = (message) => ({ message, requestedSchema: { type: 'object', properties: {} } });

/** Each new request of `sell` gets another price, and all its questions have the same key. */
function shop() {
  const done = [];
  let price = 0;
  async function run({ name, arguments: { item, rounds = 1 }, inputResponses, requestState = '{}' }) {
    price += 10;
    const state = { price, round: 0, ...JSON.parse(requestState) };
    if (name === 'sell' && state.round++ < rounds) {
      const sure = { method: 'elicitation/create', params: form(`${item} for ${state.price}?`) };
      return { resultType: 'input_required', inputRequests: { sure }, requestState: JSON.stringify(state) };
    }
    // It is still running when the others pause.
    if (name === 'mail') await sleep(30);
    done.push(name === 'sell' ? `${item} for ${state.price}: ${inputResponses.sure.action}` : name);
    if (name === 'slip') throw new Error('it broke');
    return said(done.at(-1));
  }
  const tools = { sell: () => '', mail: () => '', slip: () => '' };
  return { done, server: fake({ tools, methods: { 'tools/call': run } }) };
}

const callsOf = (calls) => calls.map(([name, args = {}], at) => ({ id: `call-${at}`, name, args, type: 'tool_call' }));

/** Each step is made by a new client and a new graph, as on another replica. */
function graphOn(server, calls, nodeOf = (tools) => new ToolNode(tools), options?) {
  const checkpointer = new MemorySaver();
  return async (resume?, config?) => {
    const node = nodeOf(await mcpTools(connect(server, options), INTERRUPT));
    const graph = new StateGraph(MessagesAnnotation).addNode('tools', node).addEdge('__start__', 'tools');
    const first = { messages: [new AIMessage({ content: '', tool_calls: callsOf(calls) })] };
    return graph.compile({ checkpointer }).invoke(resume ? new Command({ resume }) : first, { ...thread, ...config });
  };
}

function agentOn(server, calls, sourceOf = (client) => client) {
  const checkpointer = new MemorySaver();
  const model = new FakeToolCallingModel({ toolCalls: [callsOf(calls), []] });
  return async (resume?) => {
    const middleware = [await mcpMiddleware(sourceOf(connect(server)), INTERRUPT)];
    const input = resume ? new Command({ resume }) : { messages: ['Go'] };
    return createAgent({ model, middleware, checkpointer }).invoke(input, thread);
  };
}

const requestsIn = ({ __interrupt__ = [] }) =>
  __interrupt__.flatMap(({ value }) => Object.entries(value.inputRequests));
const shown = (state) => requestsIn(state).map(([, { params }]) => params.message);
const answer = (state, action = 'accept', about = '') =>
  Object.fromEntries(
    requestsIn(state).flatMap(([key, { params }]) => (params.message.startsWith(about) ? [[key, { action }]] : [])),
  );
const toolTexts = ({ messages }) => messages.filter(({ type }) => type === 'tool').map(({ text }) => text);

describe.each([
  ['a ToolNode', graphOn],
  ['an agent', agentOn],
])("elicitation: 'interrupt' in %s", (_, on) => {
  test('answers the request that was shown, round after round, and repeats no finished call', async () => {
    const { server, done } = shop();
    const step = on(server, [['sell', { item: 'tea', rounds: 2 }], ['mail'], ['slip']]);
    const first = await step();
    const [question] = shown(first);
    const second = await step(answer(first));
    expect(shown(second)).toEqual([question]);
    const last = await step(answer(second));
    expect(done.toSorted()).toEqual(['mail', 'slip', question.replace('?', ': accept')]);
    expect(server.received('tools/call')).toHaveLength(5);
    expect(toolTexts(last).toSorted()).toEqual([expect.stringMatching(/^Error: .*it broke/s), 'mail', done.at(-1)]);
  });

  test("one call's answer never reaches another", async () => {
    const { server, done } = shop();
    const step = on(server, [
      ['sell', { item: 'tea' }],
      ['sell', { item: 'gold' }],
    ]);
    const next = await step(answer(await step(), 'accept', 'tea'));
    expect([done, shown(next)]).toEqual([['tea for 10: accept'], ['gold for 20?']]);
    await step({ [next.__interrupt__[0].id]: answer(next, 'decline') });
    expect(done).toEqual(['tea for 10: accept', 'gold for 20: decline']);
  });
});

test('a tool behind searchable pauses too', async () => {
  const { server, done } = shop();
  const step = agentOn(server, [['call_tool', { name: 'sell', arguments: { item: 'tea' } }]], searchable);
  await step(answer(await step()));
  expect(done).toEqual(['tea for 10: accept']);
});

test('in a node that calls tools in turn, an answer does not reach a question that is asked after it', async () => {
  const { server, done } = shop();
  const inTurn =
    ([sell]) =>
    async () => ({
      messages: [await sell.invoke({ item: 'tea' }), await sell.invoke({ item: 'gold' })],
    });
  const step = graphOn(server, [], inTurn);
  const second = await step(answer(await step()));
  expect([done, shown(second)]).toEqual([['tea for 10: accept'], ['gold for 30?']]);
  await step(answer(second, 'decline'));
  expect(done).toEqual(['tea for 10: accept', 'gold for 30: decline']);
});

test('calls keep their results when a slow callback changes their order', async () => {
  const { server, done } = shop();
  const step = graphOn(server, [['mail'], ['sell', { item: 'tea' }]]);
  const handleToolStart = (_tool, input) => (input.includes('tea') ? undefined : sleep(20));
  const last = await step(answer(await step()), { callbacks: [{ awaitHandlers: true, handleToolStart }] });
  expect(toolTexts(last)).toEqual(done);
});

test('it declares elicitation, and leaves a round without one to the handlers', async () => {
  const server = fake({ tools: { roots: async (_, { ask }) => (await ask('roots/list')).roots[0].uri } });
  const last = await graphOn(server, [['roots']], undefined, { roots: [{ uri: 'file:///work' }] })();
  expect(toolTexts(last)).toEqual(['file:///work']);
  const [{ params }] = server.received('tools/call');
  expect(params._meta['io.modelcontextprotocol/clientCapabilities'].elicitation).toEqual({ form: {}, url: {} });
});

test("an older server's elicitation goes to the client's handler, or fails the call with the reason", async () => {
  const tools = { sell: async (_, { ask }) => (await ask('elicitation/create', form('Sure?'))).action };
  const textsWith = async (options) =>
    toolTexts(await graphOn(fake({ protocolVersion: HANDSHAKE, tools }), [['sell']], undefined, options)());
  expect(await textsWith({ elicitation: () => ({ action: 'decline' }) })).toEqual(['decline']);
  expect(await textsWith({})).toEqual([expect.stringMatching(/^Error: .*cannot pause/)]);
});

test('outside a run that can pause, nothing is sent', async () => {
  const { server } = shop();
  const [sell] = await mcpTools(connect(server), INTERRUPT);
  await expect(sell.invoke({ item: 'tea' })).rejects.toThrow(/needs a LangGraph run with a checkpointer/);
  expect(server.received('tools/call')).toEqual([]);
});
