// node docs/examples/ai-sdk.mjs     from the root of a built clone
import { ToolLoopAgent } from 'ai';
import { MockLanguageModelV4 } from 'ai/test';
import { mcpTools } from 'rx-mcp/ai-sdk';
import { loadConfig, McpHub } from 'rx-mcp/hub';

// A real model goes here, such as openai('gpt-5') from @ai-sdk/openai.
const model = scriptedModel();

const hub = new McpHub(await loadConfig('docs/examples/mcp.json'));
const agent = new ToolLoopAgent({ model, tools: await mcpTools(hub) });
const { text } = await agent.generate({ prompt: 'What is 19 + 23?' });
console.log(text);
hub.close();

/** Calls one tool, then repeats what that said. */
function scriptedModel() {
  const call = { type: 'tool-call', toolCallId: '1', toolName: 'everything__get-sum', input: '{"a":19,"b":23}' };
  return new MockLanguageModelV4({
    async doGenerate({ prompt }) {
      const { output } = prompt.at(-1).content[0];
      return {
        content: [output ? { type: 'text', text: output.value } : call],
        finishReason: { unified: output ? 'stop' : 'tool-calls' },
        usage: { inputTokens: {}, outputTokens: {} },
        warnings: [],
      };
    },
  });
}
