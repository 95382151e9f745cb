// An MCP server on the official SDK that knows its users by their tokens, and asks before it takes an order.
import { createServer } from 'node:http';
import { toNodeHandler } from '@modelcontextprotocol/node';
import { acceptedContent, createMcpHandler, inputRequired, McpServer } from '@modelcontextprotocol/server';
import * as z from 'zod';
import { toyLogins } from './toy-logins.mjs';

const address = z.object({ city: z.string() });

function shopFor({ authInfo }) {
  const server = new McpServer({ name: 'shop', version: '1.0.0' });
  server.registerTool('order', { inputSchema: z.object({ item: z.string() }) }, ({ item }, { mcpReq }) => {
    const { user } = authInfo.extra;
    const answer = acceptedContent(mcpReq.inputResponses, 'address', address);
    if (!answer) {
      const question = inputRequired.elicit({ message: `Where shall ${user}'s ${item} go?`, requestedSchema: address });
      return inputRequired({ inputRequests: { address: question } });
    }
    const text = `${item} for ${user}, to ${answer.city}`;
    console.log(`Ordered: ${text}`);
    return { content: [{ type: 'text', text }] };
  });
  return server;
}

const handle = toNodeHandler(createMcpHandler(shopFor));
const admit = toyLogins();
const http = createServer(async (request, response) => {
  const user = await admit(request, response);
  if (!user) return;
  request.auth = { extra: { user } };
  return handle(request, response);
});
http.listen(process.env.PORT ?? 3001, '127.0.0.1', () => console.log(`http://127.0.0.1:${http.address().port}/mcp`));
