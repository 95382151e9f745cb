import {
  convertToModelMessages,
  generateText,
  jsonSchema,
  simulateReadableStream,
  stepCountIs,
  tool,
  ToolLoopAgent,
} from 'ai';
import { MockLanguageModelV4 } from 'ai/test';
import { mcpTools } from 'rx-mcp/ai-sdk';
import { searchable } from 'rx-mcp/search';
import { connect, fake, HANDSHAKE, until } from '../support/harness.js';
import { adapterContract, Player } from './contract.js';

function resultIn(prompt) {
  const output = prompt.findLast(({ role }) => role === 'tool')?.content[0].output;
  if (!output) return undefined;
  const { type, value } = output;
  const parts = type === 'content' ? value : [{ text: type === 'json' ? JSON.stringify(value) : value }];
  return {
    isError: type === 'error-text',
    text: parts.flatMap((part) => part.text ?? []).join('\n'),
    media: parts.filter((part) => part.type === 'file').map((part) => [part.mediaType, part.data.data]),
  };
}

function modelOf(player) {
  async function doGenerate({ tools, prompt }) {
    const schemas = Object.fromEntries(tools.map(({ name, inputSchema }) => [name, inputSchema]));
    const call = await player.next({ tools: schemas, result: resultIn(prompt) });
    return {
      content: call
        ? [{ type: 'tool-call', toolCallId: call.id, toolName: call.name, input: JSON.stringify(call.input) }]
        : [],
      finishReason: { unified: call ? 'tool-calls' : 'stop' },
      usage: { inputTokens: {}, outputTokens: {} },
      warnings: [],
    };
  }
  async function doStream(request) {
    const { content, finishReason, usage } = await doGenerate(request);
    return { stream: simulateReadableStream({ chunks: [...content, { type: 'finish', finishReason, usage }] }) };
  }
  return new MockLanguageModelV4({ doGenerate, doStream });
}

const hub = adapterContract({
  example: 'ai-sdk.mjs',
  adapt: mcpTools,
  async run(source, player, { signal, onProgress, adapter }) {
    const agent = new ToolLoopAgent({ model: modelOf(player), tools: await mcpTools(source, adapter) });
    const { fullStream } = await agent.stream({ prompt: 'Go.', abortSignal: signal });
    for await (const part of fullStream) {
      if (part.type === 'error') throw part.error;
      if (part.preliminary && part.output.type === 'progress') onProgress?.(part.output);
    }
  },
});

async function generate(script, options?) {
  const model = modelOf(new Player(script));
  const tools = await mcpTools(hub(), options);
  const { steps } = await generateText({ model, tools, prompt: 'Go.', stopWhen: stepCountIs(10) });
  const outputs = model.doGenerateCalls.at(-1).prompt.filter(({ role }) => role === 'tool');
  return { steps, outputs: outputs.map(({ content }) => content[0].output) };
}

test('the model gets structured content as JSON, and the application gets whole results', async () => {
  const { steps, outputs } = await generate([
    'lab__weather',
    ['everything__get-structured-content', { location: 'Chicago' }],
    'lab__fail',
  ]);
  expect(outputs).toMatchObject([{ type: 'json', value: { celsius: 21 } }, { type: 'json' }, { type: 'error-text' }]);
  expect(steps[0].toolResults[0].output).toMatchObject({ structuredContent: { celsius: 21 } });
  expect(steps[2].content.at(-1)).toMatchObject({ type: 'tool-error', error: { cause: { isError: true } } });
});

test("the application's own tools stay beside a changing list, and win a clash", async () => {
  const own = tool({ inputSchema: jsonSchema({ type: 'object' }), execute: () => 'mine' });
  const { outputs } = await generate(['lab__unlock', 'lab__lock', 'own', 'lab__pid'], {
    tools: { own, lab__pid: own },
  });
  expect(outputs.map(({ value }) => value)).toEqual(['unlocked', 'locked', 'mine', 'mine']);
});

test('the application keeps the whole of a result that is cut', async () => {
  const { steps, outputs } = await generate(['lab__weather'], { maxResultChars: 3 });
  expect(outputs[0].value).toContain('Cut here');
  expect(steps[0].toolResults[0].output.structuredContent).toEqual({ celsius: 21 });
});

test('a call that was stopped does not read as finished', async () => {
  const tools = await mcpTools(hub());
  const part = { type: 'dynamic-tool', toolName: 'lab__count', toolCallId: '1', state: 'output-available', input: {} };
  for (const output of [{ type: 'progress', progress: 1 }, { type: 'status', task: {} }, undefined]) {
    const messages = await convertToModelMessages([{ role: 'assistant', parts: [{ ...part, output }] }], { tools });
    expect(messages.at(-1).content[0].output).toEqual({
      type: 'error-text',
      value: expect.stringContaining('stopped'),
    });
  }
});

describe('approval', () => {
  const inputSchema = { type: 'object', properties: { force: { type: 'boolean' } } };
  const wipe = (more?) => ({ inputSchema, annotations: { destructiveHint: true }, run: () => 'wiped', ...more });
  const isAsked = async (tools, call) => {
    const { content } = await generateText({ model: modelOf(new Player([call])), tools, prompt: 'Go.' });
    return content.some(({ type }) => type === 'tool-approval-request');
  };

  test('that is set on a tool outlasts a new definition, and an absence', async () => {
    const server = fake({ protocolVersion: HANDSHAKE, tools: { wipe: wipe() } });
    const tools = await mcpTools(connect(server));
    tools.wipe.needsApproval = true;
    tools.wipe.description = 'Mine';
    await server.restart({ tools: { other: wipe() } });
    await until(() => tools.other);
    await server.restart({ tools: { wipe: wipe({ title: 'Wipe', description: 'New' }) } });
    await until(() => tools.wipe.title);
    expect(tools.wipe).toMatchObject({ description: 'Mine', metadata: { annotations: { destructiveHint: true } } });
    expect(await isAsked(tools, 'wipe')).toBe(true);
    expect(server.received('tools/call')).toEqual([]);
  });

  test('sees the arguments as they will be sent', async () => {
    const tools = await mcpTools(connect(fake({ tools: { wipe: wipe() } })));
    tools.wipe.needsApproval = ({ force }) => force === true;
    expect(await isAsked(tools, ['wipe', { force: 'true' }])).toBe(true);
  });

  test('as an option is about the real tool', async () => {
    const needsApproval = ({ tool, arguments: { force } }) => tool.annotations.destructiveHint && force === true;
    const tools = await mcpTools(searchable(connect(fake({ tools: { wipe: wipe() } }))), { needsApproval });
    expect(await isAsked(tools, ['search_tools', { query: 'wipe' }])).toBe(false);
    expect(await isAsked(tools, ['call_tool', { name: 'not_listed_yet' }])).toBe(true);
    expect(await isAsked(tools, ['call_tool', { name: 'wipe', arguments: { force: false } }])).toBe(false);
    expect(await isAsked(tools, ['call_tool', { name: 'wipe', arguments: { force: 'true' } }])).toBe(true);
  });

  test('is not needed to stop a tool that the filter has come to refuse', async () => {
    const server = fake({ protocolVersion: HANDSHAKE, tools: { wipe: wipe({ annotations: {} }) } });
    const tools = await mcpTools(connect(server), { filter: ({ annotations }) => !annotations.destructiveHint });
    const copy = { ...tools };
    await server.restart({ tools: { wipe: wipe() } });
    await until(() => Object.keys(tools).length === 0);
    await expect(copy.wipe.execute({}, {})[Symbol.asyncIterator]().next()).rejects.toThrow('not a tool');
    await server.restart({ tools: { other: wipe({ annotations: {} }) } });
    await until(() => tools.other);
    await expect(copy.wipe.execute({}, {})[Symbol.asyncIterator]().next()).rejects.toThrow('not a tool');
  });
});

test('an entry that the application replaces or deletes stays so when the list changes', async () => {
  const tools = await mcpTools(hub());
  const guarded = { ...tools.lab__pid, needsApproval: true };
  tools.lab__pid = guarded;
  delete tools.lab__crash;
  const model = modelOf(new Player(['lab__unlock', 'lab__lock']));
  const { steps } = await generateText({ model, tools, prompt: 'Go.', stopWhen: stepCountIs(10) });
  expect(steps[1].toolResults).toHaveLength(1);
  expect(tools.lab__pid).toBe(guarded);
  expect(tools).not.toHaveProperty('lab__crash');
});
