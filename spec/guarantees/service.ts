// A server with many users, in either era, and a service that calls it for them.
import { AsyncLocalStorage } from 'node:async_hooks';
import { jest } from '@jest/globals';
import { InMemoryTransport } from 'rx-mcp/testing';
import { HANDSHAKE, reply, sendJson, serve, startEvents, STATELESS } from '../support/harness.js';

export const currentUser = new AsyncLocalStorage();
export const as = (user, work) => currentUser.run(user, work);
export const headers = () => ({ authorization: currentUser.getStore() && `Bearer token-of-${currentUser.getStore()}` });

/** A custom `fetch` that adds the token, where the client cannot see it. */
export function fetchWithToken(url, init) {
  const { authorization } = headers();
  return fetch(url, { ...init, headers: { ...init.headers, ...(authorization && { authorization }) } });
}

export const QUICK = { retry: { initialDelay: 1 }, reconnect: { initialDelay: 1 } };
export const pass = (ms = 0) => jest.advanceTimersByTimeAsync(ms);
export const never = () => new Promise(() => {});

export const event = (message) => `data: ${JSON.stringify({ jsonrpc: '2.0', ...message })}\n\n`;
export const rpcError = (id, code, message, data?) => ({ jsonrpc: '2.0', id, error: { code, message, data } });
export const tool = (name, more?) => ({ name, inputSchema: { type: 'object' }, ...more });

export const listing = (...names) => ({ 'tools/list': () => ({ tools: names.map((name) => tool(name)) }) });
/** A gate for a server that takes nothing without a token. */
export const needsToken = ({ user, response }) => !user && response.writeHead(401).end();

/** In place of a revision: a server that has the handshake, and gives out no sessions. */
export const SESSIONLESS = 'sessionless';

const CAPABILITIES = { tools: {}, resources: {} };

/**
 * A method returns its result, or nothing if it answers by itself. `gate` sees each message first, and returns something
 * truthy if it has taken it. `onGet` is given the response to a GET.
 */
export async function service(era, methods = {}, gate = (_exchange) => undefined, onGet?) {
  const isStateless = era === STATELESS;
  const hasSessions = !isStateless && era !== SESSIONLESS;
  const protocolVersion = era === SESSIONLESS ? HANDSHAKE : era;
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
    const user = userIn(headers);
    return { id, method, params, message, user, session: headers['mcp-session-id'], response, write, ask };
  }

  const { url, requests } = await serve(async (request, response) => {
    if (request.method === 'GET' && onGet) return onGet(response);
    if (request.method !== 'POST') return response.writeHead(405).end();
    const exchange = exchangeOf(request, response);
    const { id, method, params, message, session } = exchange;
    seen.push(exchange);
    if (gate(exchange)) return;
    if (hasSessions && method !== 'initialize' && !sessions.has(session))
      return response.writeHead(session ? 404 : 400).end();
    if (method === undefined) questions.get(id)?.(message.result ?? message.error);
    if (method === undefined || id === undefined) return response.writeHead(202).end();
    if (hasSessions && method === 'initialize') {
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
    /** Each HTTP request so far, as its user and its JSON-RPC method, or else its HTTP method. */
    log: () =>
      requests.map(({ headers, method, message }) => `${userIn(headers) ?? 'nobody'} ${message?.method ?? method}`),
  };
}

const userIn = (headers) => headers.authorization?.replace('Bearer token-of-', '');

/** A server in memory, of the handshake era, with the tool `t`. It leaves all but the opening requests to `handle`. */
export const peer = (handle) =>
  new InMemoryTransport(({ incoming$, send }) => {
    const say = (fields) => send({ jsonrpc: '2.0', ...fields });
    incoming$.subscribe((message) => {
      const { id, method } = message;
      if (method === 'initialize') say({ id, result: { protocolVersion: HANDSHAKE, capabilities: { tools: {} } } });
      else if (method === 'tools/list') say({ id, result: { tools: [tool('t')] } });
      else handle(message, say);
    });
  });

export const form = (message) => ({ message, requestedSchema: { type: 'object', properties: {} } });

export const LOCAL = { command: process.execPath, args: ['spec/guarantees/fixtures/server.mjs'] };
