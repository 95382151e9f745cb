// node docs/examples/langchain.mjs     from the root of a built clone
import { fakeModel } from '@langchain/core/testing';
import { AIMessage, createAgent } from 'langchain';
import { loadConfig, McpHub } from 'rx-mcp/hub';
import { mcpMiddleware } from 'rx-mcp/langchain';

// A real model goes here, such as 'openai:gpt-5'. This one calls one tool, then repeats what that said.
const model = fakeModel()
  .respondWithTools([{ name: 'everything__get-sum', args: { a: 19, b: 23 } }])
  .respond((messages) => new AIMessage(messages.at(-1).text));

const hub = new McpHub(await loadConfig('docs/examples/mcp.json'));
const agent = createAgent({ model, middleware: [await mcpMiddleware(hub)] });
const { messages } = await agent.invoke({ messages: 'What is 19 + 23?' });
console.log(messages.at(-1).text);
hub.close();
