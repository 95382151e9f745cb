import { jest } from '@jest/globals';
import { Agent, Runner, setTracingDisabled } from '@openai/agents';
import { assistantMessage, functionCall, modelResponder, ScriptedModel } from '@openai/agents/testing';
import { firstValueFrom } from 'rxjs';
import { McpHub } from 'rx-mcp/hub';
import { mcpServer } from 'rx-mcp/openai-agents';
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

async function run(source, player, { signal, onProgress } = {}) {
  const respond = modelResponder(async ({ request: { tools, input } }) => {
    const schemas = Object.fromEntries(tools.map(({ name, parameters }) => [name, parameters]));
    const call = await player.next({ tools: schemas, result: resultIn(input) });
    return [call ? functionCall(call.name, call.input, { callId: call.id }) : assistantMessage('Done.')];
  });
  const model = new ScriptedModel(Array(10).fill(respond));
  const agent = new Agent({ name: 'agent', model, mcpServers: [await mcpServer(source, { onProgress })] });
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
