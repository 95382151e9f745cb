import { jest } from '@jest/globals';
import { Agent, Runner, setTracingDisabled } from '@openai/agents';
import { assistantMessage, functionCall, modelResponder, ScriptedModel } from '@openai/agents/testing';
import { firstValueFrom } from 'rxjs';
import { McpHub } from 'rx-mcp/hub';
import { mcpServer } from 'rx-mcp/openai-agents';
import { searchable } from 'rx-mcp/search';
import { connect, fake } from '../support/harness.js';
import { adapterContract, Player } from './contract.js';

setTracingDisabled(true);

function resultIn(input) {
  const output = [input].flat().findLast(({ type }) => type === 'function_call_result')?.output;
  if (!output) return undefined;
  const parts = [output].flat();
  const text = parts.flatMap((part) => part.text ?? []).join('\n');
  const media = parts.flatMap((part) => part.image ?? part.file ?? []);
  return {
    text,
    isError: text.startsWith('Error: '),
    media: media.map((url) => /^data:(.*);base64,(.*)/.exec(url).slice(1)),
  };
}

async function run(source, player, { signal, onProgress, adapter, toolFilter } = {}) {
  const respond = modelResponder(async ({ request: { tools, input } }) => {
    const schemas = Object.fromEntries(tools.map(({ name, parameters }) => [name, parameters]));
    const call = await player.next({ tools: schemas, result: resultIn(input) });
    return [call ? functionCall(call.name, call.input, { callId: call.id }) : assistantMessage('Done.')];
  });
  const model = new ScriptedModel(Array(10).fill(respond));
  const server = { ...(await mcpServer(source, { onProgress, ...adapter })), ...(toolFilter && { toolFilter }) };
  const agent = new Agent({ name: 'agent', model, mcpServers: [server] });
  return new Runner({ tracingDisabled: true }).run(agent, 'Go.', { signal });
}

const hub = adapterContract({ example: 'openai-agents.mjs', adapt: mcpServer, run });

test('the application gets structured content as custom data, and the SDK has nothing to warn of', async () => {
  const warn = jest.spyOn(console, 'warn');
  const { newItems } = await run(hub(), new Player(['lab__weather']));
  const output = newItems.find(({ type }) => type === 'tool_call_output_item');
  expect(output.customData).toEqual({ structuredContent: { celsius: 21 } });
  expect(warn).not.toHaveBeenCalled();
});

test('the application keeps the whole of a result that may be cut', async () => {
  const { newItems } = await run(hub(), new Player(['lab__count']), { adapter: { maxResultChars: 3 } });
  const { customData } = newItems.find(({ type }) => type === 'tool_call_output_item');
  expect(customData).toMatchObject({ result: { content: [{ text: 'counted' }] } });
});

describe('toolFilter', () => {
  const tools = { read: () => 'read', 'files.delete': { annotations: { destructiveHint: true }, run: () => 'gone' } };
  const RENAMED = expect.stringContaining('files_delete');
  async function play(source, toolFilter, script = []) {
    const player = new Player(script);
    await run(source, player, { toolFilter });
    return player.seen;
  }

  test.each([
    [{ blockedToolNames: ['files.delete'] }, ['read']],
    [{ allowedToolNames: ['files.delete'] }, [RENAMED]],
    [async (_, { name }) => name !== 'files.delete', ['read']],
    [async (_, { annotations }) => annotations?.destructiveHint, [RENAMED]],
  ])("goes by the server's own names and annotations (%#)", async (toolFilter, names) => {
    const [seen] = await play(connect(fake({ tools })), toolFilter);
    expect(Object.keys(seen.tools)).toEqual(names);
  });

  test("takes a hub's tool with or without its server", async () => {
    await using own = new McpHub({ mcpServers: { a: fake({ tools }), b: fake({ tools }) } });
    const [seen] = await play(own, { blockedToolNames: ['files.delete', 'b__read'] });
    expect(Object.keys(seen.tools)).toEqual(['a__read']);
  });

  test("is an option too, and lets no server's tool pass under another server's name", async () => {
    await using own = new McpHub({ mcpServers: { a: fake({ tools }), b: fake({ tools: { a__read: () => '' } }) } });
    const server = await mcpServer(own, { toolFilter: { allowedToolNames: ['a__read'] } });
    expect(await server.listTools()).toMatchObject([{ name: 'a__read' }]);
  });

  test('applies to the tools behind searchable, or is refused', async () => {
    const source = searchable(connect(fake({ tools })));
    const script = ['read', 'files.delete'].map((name) => ['call_tool', { name }]);
    const seen = await play(source, { allowedToolNames: ['read'] }, script);
    expect(seen.slice(1).map(({ result }) => result.isError)).toEqual([false, true]);
    await expect(play(source, async () => true)).rejects.toThrow('Give mcpServer() a `filter`');
  });
});

test('input guardrails are refused behind searchable, where they would see only call_tool', async () => {
  const server = await mcpServer(searchable(connect(fake())));
  server.toolInputGuardrails = [{ name: 'no wiping', run() {} }];
  await expect(server.listTools()).rejects.toThrow("Use the hub's `approve`");
});

test('invalidateToolsCache asks a server that announces no changes', async () => {
  for (const sourceOf of [connect, (server) => new McpHub({ mcpServers: { a: server } })]) {
    let name = 'before';
    const methods = { 'tools/list': () => ({ tools: [{ name, inputSchema: {} }] }) };
    const server = await mcpServer(sourceOf(fake({ tools: {}, methods })));
    name = 'after';
    await server.invalidateToolsCache();
    expect(await server.listTools()).toMatchObject([{ originalName: 'after' }]);
    await server.close();
  }
});

test("the SDK's _meta reaches the server", async () => {
  const [{ text }] = await (await mcpServer(hub())).callTool('lab__meta', null, { tenant: 'a' });
  expect(JSON.parse(text)).toMatchObject({ tenant: 'a' });
});

test('closing the server closes its source, and listing still does not throw', async () => {
  const empty = new McpHub();
  const server = await mcpServer(empty, { name: 'tools' });
  await server.close();
  await expect(firstValueFrom(empty.listTools())).rejects.toMatchObject({ kind: 'closed' });
  expect([server.name, await server.listTools()]).toEqual(['tools', []]);
});
