// Each framework's tools by name: `ours` through rx-mcp, and `theirs` through its maker's own MCP client.
// `call` runs a tool as the framework does, and gives the text for the model.
import { CLIENTS } from './clients.mjs';

const clientOf = async (server) => new (await import('rx-mcp')).McpAsyncClient(server);
const byName = (tools) => Object.fromEntries(tools.map((tool) => [tool.name, tool]));

async function agentTools(mcpServer) {
  const { getAllMcpTools } = await import('@openai/agents');
  return byName(await getAllMcpTools([mcpServer]));
}

let runContext;

export const ADAPTERS = {
  aiSdk: {
    ours: async (server) => (await import('rx-mcp/ai-sdk')).mcpTools(await clientOf(server)),
    async theirs(server) {
      return (await CLIENTS['@ai-sdk/mcp'](server)).client.tools();
    },
    async call(tool, input) {
      const outputs = tool.execute(input, { toolCallId: 'bench', messages: [] });
      let output;
      if (Symbol.asyncIterator in outputs) for await (const each of outputs) output = each;
      else output = await outputs;
      const { value } = await tool.toModelOutput({ toolCallId: 'bench', input, output });
      return value[0].text ?? value;
    },
  },

  langChain: {
    ours: async (server) => byName(await (await import('rx-mcp/langchain')).mcpTools(await clientOf(server))),
    async theirs(server) {
      const { MCPAdapter } = await import('@langchain/mcp-adapters');
      return byName(
        await new MCPAdapter({ servers: { shop: server }, prefixToolNameWithServerName: false }).listTools(),
      );
    },
    call: async (tool, args) => (await tool.invoke({ type: 'tool_call', id: 'bench', name: tool.name, args })).text,
  },

  agents: {
    ours: async (server) => agentTools(await (await import('rx-mcp/openai-agents')).mcpServer(await clientOf(server))),
    async theirs(server) {
      const mcpServer = new (await import('@openai/agents')).MCPServerStdio(server);
      await mcpServer.connect();
      return agentTools(mcpServer);
    },
    async call(tool, input) {
      runContext ??= new (await import('@openai/agents')).RunContext();
      return (await tool.invoke(runContext, JSON.stringify(input))).text;
    },
  },
};
