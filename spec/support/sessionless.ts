import { once } from 'node:events';
import { createServer, request as forward } from 'node:http';
import { pipeline } from 'node:stream';

/** Makes a loopback server of the handshake era look like one without sessions, by keeping the session id to itself. */
export async function withoutSessions(target: string) {
  const session = {};
  const front = createServer((request, response) => {
    if (request.method !== 'POST') return void response.writeHead(405).end();
    const passed = forward(target, { method: 'POST', headers: { ...request.headers, ...session }, agent: false });
    passed.on('response', (answer) => {
      const { 'mcp-session-id': id, ...headers } = answer.headers;
      if (id) session['mcp-session-id'] = id;
      response.writeHead(answer.statusCode, headers).flushHeaders();
      pipeline(answer, response, () => {});
    });
    request.pipe(passed).on('error', () => response.destroy());
    response.on('close', () => passed.destroy());
  });
  await once(front.listen(0, '127.0.0.1'), 'listening');
  return { url: `http://127.0.0.1:${front.address().port}/mcp`, stop: () => void front.close().closeAllConnections() };
}
