import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { toNodeHandler } from '@modelcontextprotocol/node';
import { createMcpHandler, McpServer } from '@modelcontextprotocol/server';
import * as z from 'zod';

function tools() {
  const server = new McpServer({ name: 'demo', version: '1.0.0' });
  server.registerTool(
    'brew',
    { description: 'Brews tea, and reports each step.', inputSchema: z.object({ steps: z.number().default(10) }) },
    async ({ steps: total }, { mcpReq: { notify, signal, _meta } }) => {
      for (let progress = 1; progress <= total; progress++) {
        await sleep(400, undefined, { signal });
        const params = {
          progressToken: _meta?.progressToken,
          progress,
          total,
          message: `Step ${progress} of ${total}`,
        };
        await notify({ method: 'notifications/progress', params });
      }
      return { content: [{ type: 'text', text: 'The tea is ready.' }] };
    },
  );
  server.registerTool(
    'add',
    {
      description: 'Adds two numbers.',
      inputSchema: z.object({ a: z.number(), b: z.number() }),
      outputSchema: z.object({ sum: z.number() }),
    },
    ({ a, b }) => ({ content: [], structuredContent: { sum: a + b } }),
  );
  return server;
}

/** An MCP server on the official SDK, which only the page at `origin` may use. */
export function demoServer(origin) {
  const handle = toNodeHandler(createMcpHandler(tools));
  return createServer((request, response) => {
    if (request.headers.origin !== origin) return response.writeHead(403).end();
    response.setHeader('access-control-allow-origin', origin);
    response.setHeader('access-control-expose-headers', 'mcp-session-id, www-authenticate, retry-after');
    if (request.method !== 'OPTIONS') return handle(request, response);
    response.setHeader('access-control-allow-methods', 'GET, POST, DELETE');
    response.setHeader('access-control-allow-headers', request.headers['access-control-request-headers'] ?? '');
    response.writeHead(204).end();
  });
}
