// An MCP server that does next to no work, so that a run measures the client. `stdio`, or `http`, which prints its port.
import { createServer } from 'node:http';

const textResult = (text) => ({ content: [{ type: 'text', text }] });
const toolsNamed = (names) => names.map((name) => ({ name, inputSchema: { type: 'object' } }));
const LOG_LINE = JSON.stringify({
  jsonrpc: '2.0',
  method: 'notifications/message',
  params: { level: 'info', data: 'tick' },
});

const RESULTS = {
  initialize: () => ({
    protocolVersion: '2025-11-25',
    capabilities: { tools: {}, logging: {} },
    serverInfo: { name: 'bench', version: '1' },
  }),
  ping: () => ({}),
  'tools/list': () => ({ tools: toolsNamed(['echo', 'blob', 'flood']) }),
  'tools/call': ({ name, arguments: { text, size } }) =>
    textResult(name === 'blob' ? 'x'.repeat(size) : (text ?? 'done')),
};

/** The JSON texts to send for one message, the response last. */
function respond(json) {
  const { id, method, params } = JSON.parse(json);
  if (id === undefined) return [];
  const outcome = RESULTS[method]
    ? { result: RESULTS[method](params) }
    : { error: { code: -32601, message: 'No such method' } };
  const logs = params?.name === 'flood' ? new Array(params.arguments.size).fill(LOG_LINE) : [];
  return logs.concat(JSON.stringify({ jsonrpc: '2.0', id, ...outcome }));
}

function serveStdio() {
  let partial = '';
  process.stdin.setEncoding('utf8').on('data', (chunk) => {
    const lines = (partial + chunk).split('\n');
    partial = lines.pop();
    const replies = lines.flatMap(respond);
    if (replies.length > 0) process.stdout.write(`${replies.join('\n')}\n`);
  });
}

function serveHttp() {
  const server = createServer({ keepAliveTimeout: 60_000 }, (request, response) => {
    if (request.method !== 'POST') return response.writeHead(405).end();
    const chunks = [];
    request.on('data', (chunk) => chunks.push(chunk));
    request.on('end', () => {
      const replies = respond(Buffer.concat(chunks));
      if (replies.length === 0) response.writeHead(202).end();
      else if (request.url === '/json')
        response.writeHead(200, { 'content-type': 'application/json' }).end(replies.at(-1));
      else
        response
          .writeHead(200, { 'content-type': 'text/event-stream' })
          .end(replies.map((data) => `event: message\ndata: ${data}\n\n`).join(''));
    });
  });
  server.listen(0, '127.0.0.1', () => console.log(server.address().port));
  process.stdin.on('end', () => process.exit()).resume();
}

if (process.argv[2] === 'stdio') serveStdio();
else serveHttp();
