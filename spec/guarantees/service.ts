// A server with many users, in either era, and a service that calls it for them.
import { AsyncLocalStorage } from 'node:async_hooks';
import { reply, sendJson, serve, startEvents, STATELESS } from '../support/harness.js';

export const currentUser = new AsyncLocalStorage();
export const as = (user, work) => currentUser.run(user, work);
export const headers = () => ({ authorization: currentUser.getStore() && `Bearer token-of-${currentUser.getStore()}` });

export const event = (message) => `data: ${JSON.stringify({ jsonrpc: '2.0', ...message })}\n\n`;
export const rpcError = (id, code, message, data?) => ({ jsonrpc: '2.0', id, error: { code, message, data } });
export const tool = (name, more?) => ({ name, inputSchema: { type: 'object' }, ...more });

const CAPABILITIES = { tools: {}, resources: {} };

/**
 * A method returns its result, or nothing if it answers by itself. `gate` sees each message first, and returns something
 * truthy if it has taken it. `onGet` is given the response to a GET.
 */
export async function service(protocolVersion, methods = {}, gate = (_exchange) => undefined, onGet?) {
  const isStateless = protocolVersion === STATELESS;
  const [sessions, questions, seen] = [new Set(), new Map(), []];
  let lastId = 0;

  const builtIn = {
    'server/discover': () => ({ supportedVersions: [STATELESS], capabilities: CAPABILITIES }),
    initialize: () => ({ protocolVersion, capabilities: CAPABILITIES }),
    ping: () => ({}),
    'tools/list': () => ({ tools: [] }),
  };

  function exchangeOf({ message, headers }, response) {
    const { id, method, params = {} } = message;
    const write = (fields) => (response.headersSent ? response : startEvents(response)).write(event(fields));
    /** In the stateless era the method runs again from its start, with the answer. */
    function ask(question) {
      if (isStateless && params.inputResponses) return params.inputResponses.question;
      const request = { method: 'elicitation/create', params: question };
      return new Promise((resolve) => {
        if (isStateless)
          return sendJson(response, reply(id, { resultType: 'input_required', inputRequests: { question: request } }));
        questions.set(++lastId, resolve);
        write({ id: lastId, ...request });
      });
    }
    const user = headers.authorization?.replace('Bearer token-of-', '');
    return { id, method, params, message, user, session: headers['mcp-session-id'], response, write, ask };
  }

  const { url } = await serve(async (request, response) => {
    if (request.method === 'GET' && onGet) return onGet(response);
    if (request.method !== 'POST') return response.writeHead(405).end();
    const exchange = exchangeOf(request, response);
    const { id, method, params, message, session } = exchange;
    seen.push(exchange);
    if (gate(exchange)) return;
    if (!isStateless && method !== 'initialize' && !sessions.has(session))
      return response.writeHead(session ? 404 : 400).end();
    if (method === undefined) questions.get(id)?.(message.result ?? message.error);
    if (method === undefined || id === undefined) return response.writeHead(202).end();
    if (method === 'initialize') {
      sessions.add(`session-${++lastId}`);
      response.setHeader('mcp-session-id', `session-${lastId}`);
    }
    const result = await (methods[method] ?? builtIn[method])(params, exchange);
    if (result === undefined) return;
    if (response.headersSent) response.end(event({ id, result }));
    else sendJson(response, reply(id, result));
  });
  return {
    url,
    forgetSessions: () => sessions.clear(),
    seen: (method) => seen.filter((each) => each.method === method),
  };
}

export const form = (message) => ({ message, requestedSchema: { type: 'object', properties: {} } });
