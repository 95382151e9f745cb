// An MCP server that does next to no work, so that a run measures the client. `stdio [TOOLS]` and `http`, which
// prints its port, speak 2025-11-25. `stateless` speaks 2026-07-28 on stdio.
import { createServer } from 'node:http';

const textResult = (text) => ({ content: [{ type: 'text', text }] });
const LOG_LINE = JSON.stringify({
  jsonrpc: '2.0',
  method: 'notifications/message',
  params: { level: 'info', data: 'tick' },
});

const objectOf = (properties) => ({ type: 'object', properties });
const arrayOf = (items) => ({ type: 'array', items });
const STRING = { type: 'string' };
const ORDERS = objectOf({
  orders: arrayOf(objectOf({ id: { type: 'integer' }, customer: STRING, items: arrayOf(STRING) })),
});
const TOOLS = [
  ...['echo', 'blob', 'flood'].map((name) => ({ name, inputSchema: { type: 'object' } })),
  { name: 'mirror', inputSchema: ORDERS },
  { name: 'mirror_checked', inputSchema: ORDERS, outputSchema: ORDERS },
  {
    name: 'mirror_matched',
    inputSchema: ORDERS,
    outputSchema: objectOf({ ...ORDERS.properties, currency: { type: 'string', pattern: '^[A-Z]{3}$' } }),
  },
];
while (TOOLS.length < Number(process.argv[3] ?? 0)) {
  const topic = `topic_${TOOLS.length}`;
  const parameter = (name) => [name, { type: 'string', description: `The ${name} of the ${topic} to find` }];
  TOOLS.push({
    name: `find_${topic}`,
    description: `Finds the records of ${topic} that match all of the given fields, and lists the newest first.`,
    inputSchema: objectOf(Object.fromEntries(['title', 'owner', 'state', 'label'].map(parameter))),
  });
}

const IS_STATELESS = process.argv[2] === 'stateless';
const capabilities = { tools: {}, logging: {} };
const serverInfo = { name: 'bench', version: '1' };
const CACHE_HINT = IS_STATELESS && { ttlMs: 0, cacheScope: 'public' };
const discovery = { supportedVersions: ['2026-07-28'], capabilities, ...CACHE_HINT };

const RESULTS = {
  ...(IS_STATELESS
    ? { 'server/discover': () => ({ ...discovery, _meta: { 'io.modelcontextprotocol/serverInfo': serverInfo } }) }
    : { initialize: () => ({ protocolVersion: '2025-11-25', capabilities, serverInfo }), ping: () => ({}) }),
  'tools/list': () => ({ tools: TOOLS, ...CACHE_HINT }),
  'tools/call': ({ name, arguments: args }) =>
    name.startsWith('mirror')
      ? { ...textResult('done'), structuredContent: args }
      : textResult(name === 'blob' ? 'x'.repeat(args.size) : (args.text ?? 'done')),
};

/** The JSON texts to send for one message, the response last. */
function respond(json) {
  const { id, method, params } = JSON.parse(json);
  if (id === undefined) return [];
  const outcome = RESULTS[method]
    ? { result: { ...(IS_STATELESS && { resultType: 'complete' }), ...RESULTS[method](params) } }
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

if (process.argv[2] === 'http') serveHttp();
else serveStdio();
