// node docs/examples/openai-agents.mjs     from the root of a built clone
import { Agent, run, setTracingDisabled } from '@openai/agents';
import { assistantMessage, functionCall, modelResponder, ScriptedModel } from '@openai/agents/testing';
import { loadConfig, McpHub } from 'rx-mcp/hub';
import { mcpServer } from 'rx-mcp/openai-agents';

// The SDK would send its traces to OpenAI.
setTracingDisabled(true);

// A real model goes here, such as 'gpt-5'. This one calls one tool, then repeats what that said.
const model = new ScriptedModel([
  [functionCall('everything__get_sum', { a: 19, b: 23 }, { callId: '1' })],
  modelResponder(({ request }) => [assistantMessage(request.input.at(-1).output[0].text)]),
]);

const hub = new McpHub(await loadConfig('docs/examples/mcp.json'));
const agent = new Agent({ name: 'Assistant', model, mcpServers: [await mcpServer(hub)] });
const { finalOutput } = await run(agent, 'What is 19 + 23?');
console.log(finalOutput);
hub.close();
