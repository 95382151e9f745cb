import { BaseChatModel } from '@langchain/core/language_models/chat_models';
import { Command, MemorySaver } from '@langchain/langgraph';
import { AIMessage, createAgent, createMiddleware, humanInTheLoopMiddleware, tool } from 'langchain';
import { McpHub } from 'rx-mcp/hub';
import { mcpMiddleware, mcpTools } from 'rx-mcp/langchain';
import { searchable } from 'rx-mcp/search';
import { connect, fake } from '../support/harness.js';
import { adapterContract, Player } from './contract.js';

// Whatever the shell has set, no run is reported to LangSmith.
for (const name of Object.keys(process.env)) if (/^LANG(CHAIN|SMITH)_/.test(name)) delete process.env[name];

class ScriptedModel extends BaseChatModel {
  constructor(
    private player,
    private tools = [],
  ) {
    super({});
  }

  _llmType() {
    return 'scripted';
  }

  bindTools = (tools) => new ScriptedModel(this.player, tools);

  async _generate(messages) {
    const last = messages.findLast(({ type }) => type === 'tool');
    const call = await this.player.next({
      tools: Object.fromEntries(this.tools.map(({ name, schema }) => [name, schema])),
      result: last && {
        isError: last.status === 'error',
        text: last.text,
        media: last.contentBlocks.filter(({ data }) => data).map(({ mimeType, data }) => [mimeType, data]),
      },
    });
    const tool_calls = call ? [{ id: call.id, name: call.name, args: call.input }] : [];
    return { generations: [{ text: '', message: new AIMessage({ content: '', tool_calls }) }] };
  }
}

const hub = adapterContract({
  example: 'langchain.mjs',
  adapt: mcpMiddleware,
  async run(source, player, { signal, onProgress, adapter }) {
    const agent = createAgent({ model: new ScriptedModel(player), middleware: [await mcpMiddleware(source, adapter)] });
    for await (const chunk of await agent.stream({ messages: 'Go.' }, { signal, streamMode: 'custom' })) {
      onProgress?.(chunk);
    }
  },
});

async function toolMessages(script, settings) {
  const agent = createAgent({ model: new ScriptedModel(new Player(script)), ...settings });
  const { messages } = await agent.invoke({ messages: 'Go.' });
  return messages.filter(({ type }) => type === 'tool');
}
const own = (name, work) => tool(work, { name, schema: { type: 'object' } });

test('the plain tools work in an agent, with the whole result as the artifact', async () => {
  expect(await toolMessages(['lab__weather', 'lab__fail'], { tools: await mcpTools(hub()) })).toMatchObject([
    { status: 'success', artifact: { structuredContent: { celsius: 21 } } },
    { status: 'error', artifact: { isError: true } },
  ]);
});

test('a tool has its title and annotations as metadata, and the whole of a cut result as the artifact', async () => {
  const tools = await mcpTools(hub(), { maxResultChars: 3, filter: ({ originalName }) => originalName === 'echo' });
  expect(tools).toMatchObject([
    { metadata: { server: 'everything', title: 'Echo Tool', annotations: { readOnlyHint: true } } },
  ]);
  expect(await toolMessages([['everything__echo', { message: 'hi' }]], { tools })).toMatchObject([
    { content: expect.stringContaining('Cut here'), artifact: { content: [{ text: 'Echo: hi' }] } },
  ]);
});

test('called with bare arguments, a tool returns its content or throws', async () => {
  const tools = Object.fromEntries((await mcpTools(hub())).map((each) => [each.name, each]));
  expect(await tools.everything__echo.invoke({ message: 'hi' })).toBe('Echo: hi');
  await expect(tools.lab__fail.invoke({})).rejects.toThrow('the disk is full');
});

test("the agent's own tools win a clash, and one that throws or is unknown does not end the run", async () => {
  const empty = new McpHub();
  const tools = [own('lab__pid', () => 'mine'), own('broken', () => Promise.reject(new Error('out of order')))];
  const middleware = [await mcpMiddleware(hub()), await mcpMiddleware(empty)];
  expect(await toolMessages(['lab__pid', 'broken', 'invented'], { tools, middleware })).toMatchObject([
    { content: 'mine' },
    { status: 'error', content: expect.stringContaining('out of order') },
    { status: 'error', content: expect.stringContaining('invented') },
  ]);
  empty.close();
});

test('another middleware can still end the run', async () => {
  const mcp = await mcpMiddleware(hub());
  const guard = createMiddleware({ name: 'guard', wrapToolCall: () => Promise.reject(new Error('over budget')) });
  await expect(toolMessages(['lab__pid'], { middleware: [mcp, guard] })).rejects.toThrow('over budget');
});

test('a later middleware can invoke the call_tool that it finds in a model request', async () => {
  const results = [];
  async function wrapModelCall(request, next) {
    results.push(await request.tools.find(({ name }) => name === 'call_tool').invoke({ name: 'echo' }));
    return next(request);
  }
  const mcp = await mcpMiddleware(searchable(connect(fake({ tools: { echo: () => 'hi' } }))));
  await toolMessages([], { middleware: [mcp, createMiddleware({ name: 'runner', wrapModelCall })] });
  expect(results).toEqual(['hi']);
});

describe('approval behind searchable', () => {
  const THREAD = { configurable: { thread_id: '1' } };
  const inputSchema = { type: 'object', properties: { id: { type: 'integer' } } };

  async function start(settingsFor) {
    const server = fake({ tools: { wipe: { inputSchema, run: () => 'wiped' } } });
    const player = new Player([['call_tool', { name: 'wipe', arguments: { id: '1234567890123456789' } }]]);
    const { middleware = [], tools } = await settingsFor(searchable(connect(server)));
    const prompts = [];
    const spy = createMiddleware({
      name: 'spy',
      wrapModelCall(request, next) {
        prompts.push(request.messages);
        return next(request);
      },
    });
    const model = new ScriptedModel(player);
    const agent = createAgent({ model, tools, middleware: [...middleware, spy], checkpointer: new MemorySaver() });
    const state = await agent.invoke({ messages: 'Go.' }, THREAD);
    const resume = (answer) => agent.invoke(new Command({ resume: answer }), THREAD);
    return { state, resume, prompts, calls: () => server.received('tools/call').map(({ params }) => params.arguments) };
  }
  const withRule = (rule) => async (source) => ({
    middleware: [await mcpMiddleware(source), humanInTheLoopMiddleware(rule)],
  });

  test.each(['wipe', 'call_tool'])('holds for a rule on %s, and the model sees one call', async (name) => {
    const { state, resume, prompts, calls } = await start(withRule({ interruptOn: { [name]: true } }));
    expect([state.__interrupt__[0].value.actionRequests, calls()]).toMatchObject([[{ name }], []]);
    await resume({ decisions: [{ type: 'approve' }] });
    expect(calls()).toEqual([{ id: 1234567890123456789n }]);
    expect(prompts.at(-1)).toMatchObject([
      { type: 'human' },
      { tool_calls: [{ id: 'call-1', name: 'call_tool' }] },
      { tool_call_id: 'call-1', name: 'call_tool', content: 'wiped' },
    ]);
  });

  test.each(['batched', 'per_call'])('tells the model of a rejection, in the mode %s', async (interruptMode) => {
    const { resume, prompts, calls } = await start(withRule({ interruptOn: { wipe: true }, interruptMode }));
    const decision = { type: 'reject', message: 'No.' };
    await resume(interruptMode === 'batched' ? { decisions: [decision] } : decision);
    expect([prompts.at(-1).slice(2), calls()]).toMatchObject([[{ tool_call_id: 'call-1', content: 'No.' }], []]);
  });

  test('cannot hold for the plain tools, so an agent that could pause runs none', async () => {
    const { state, calls } = await start(async (source) => ({ tools: await mcpTools(source) }));
    expect([state.messages[2].content, calls()]).toEqual([expect.stringContaining('Use mcpMiddleware'), []]);
  });
});
