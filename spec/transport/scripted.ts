import { reply, said, sendJson, serve } from '../support/harness.js';

/**
 * A Streamable HTTP server with sessions. `script` sees every request first, and returns something truthy if it has
 * taken it. `what` is the JSON-RPC method, or the HTTP method where there is no message.
 */
export function scriptedHandler(script = () => undefined) {
  let sessions = 0;
  return (request, response) => {
    const { id, method: what = request.method } = request.message ?? {};
    const session = request.headers['mcp-session-id'];
    request.what = what;
    if (script({ what, id, session, request, response })) return;
    if (request.method !== 'POST') return response.writeHead(405).end();
    if (id === undefined) return response.writeHead(202).end();
    if (what === 'initialize') {
      const result = { protocolVersion: '2025-11-25', capabilities: { tools: { listChanged: true } } };
      return sendJson(response, reply(id, result), 200, { 'mcp-session-id': `session-${++sessions}` });
    }
    if (!session)
      return sendJson(response, { jsonrpc: '2.0', id: null, error: { code: -32000, message: 'Bad Request' } }, 400);
    sendJson(response, reply(id, { 'tools/list': { tools: [] }, 'tools/call': said('ok') }[what] ?? {}));
  };
}

export async function scripted(script?) {
  const server = await serve(scriptedHandler(script));
  return { ...server, seen: (what) => server.requests.filter((request) => request.what === what) };
}
