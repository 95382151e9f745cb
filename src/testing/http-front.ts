// Streamable HTTP and HTTP+SSE, as a fake server speaks them.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { isRequest, type JsonRpcMessage } from '../protocol/json-rpc.js';
import { parseWithBigInts } from '../support/json.js';
import { isObject } from '../support/objects.js';
import { converse, jsonRpc, type Channel, type Conversation } from './conversation.js';
import type { HttpFront, Stage } from './script.js';

const SESSION = 'mcp-session-id';
const JSON_TYPE = { 'content-type': 'application/json' };

interface Session extends Conversation {
  id: string;
  /** For what the server says unasked, and over HTTP+SSE for all that it says. */
  stream?: ServerResponse;
}

export function httpFront(stage: Stage, type: 'http' | 'sse'): HttpFront {
  const sessions = new Map<unknown, Session>();
  let port = 0;

  function openSession(): Session {
    const session: Session = { id: randomUUID(), ...converse(stage, (line) => writeEvent(session.stream, line)) };
    sessions.set(session.id, session);
    return session;
  }

  /** Refuses the request if there is none. */
  function sessionFor(id: unknown, response: ServerResponse): Session | undefined {
    const error = { code: -32000, message: id ? 'Session not found' : 'No valid session ID provided' };
    return sessions.get(id) ?? void response.writeHead(id ? 404 : 400, JSON_TYPE).end(jsonRpc({ id: null, error }));
  }

  function forget(session: Session): void {
    sessions.delete(session.id);
    session.end();
  }

  function streamable({ method, headers }: IncomingMessage, response: ServerResponse, message?: JsonRpcMessage) {
    if (stage.isStateless) {
      if (!message) return response.writeHead(405).end();
      const conversation = converse(stage);
      response.on('close', conversation.end);
      return receive(conversation, message, response);
    }
    const opens = message && isRequest(message) && message.method === 'initialize';
    const session = opens ? openSession() : sessionFor(headers[SESSION], response);
    if (!session) return;
    if (opens) response.setHeader(SESSION, session.id);
    if (message) return receive(session, message, response);
    session.stream?.end();
    if (method === 'GET') session.stream = startEvents(response);
    else {
      forget(session);
      response.writeHead(204).end();
    }
  }

  function sse({ method, url = '' }: IncomingMessage, response: ServerResponse, message?: JsonRpcMessage) {
    if (method === 'GET') {
      const session = openSession();
      session.stream = startEvents(response).on('close', () => forget(session));
      return response.write(`event: endpoint\ndata: /message?sessionId=${session.id}\n\n`);
    }
    if (!message || !url.startsWith('/message?')) return response.writeHead(405).end();
    const session = sessionFor(url.split('=')[1], response);
    const write = (line: string) => writeEvent(session?.stream, line);
    session?.receive(message, { ...ownChannel(response), write, reply: write, cut: () => session.stream?.destroy() });
    if (!response.headersSent) response.writeHead(202).end();
  }

  async function serve(request: IncomingMessage, response: ServerResponse) {
    const route = type === 'sse' ? sse : streamable;
    if (request.method === 'GET' || request.method === 'DELETE') return route(request, response);
    if (request.method !== 'POST') return response.writeHead(405).end();
    const message = parseWithBigInts(await text(request));
    if (!isObject(message)) throw new Error('not a message');
    stage.record({ ...message, headers: request.headers });
    route(request, response, message as never);
  }

  const server = createServer((request, response) => {
    serve(request, response).catch(() => (response.headersSent ? response.destroy() : response.writeHead(400).end()));
  });
  stage.outages.subscribe(() => {
    sessions.forEach(forget);
    server.closeAllConnections();
  });
  return {
    async open() {
      if (!server.listening) await once(server.listen(port, '127.0.0.1'), 'listening');
      ({ port } = server.address() as AddressInfo);
      return `http://127.0.0.1:${port}/${type === 'sse' ? 'sse' : 'mcp'}`;
    },
    close: () => new Promise((resolve) => server.close(resolve)),
  };
}

function receive(conversation: Conversation, message: JsonRpcMessage, response: ServerResponse): void {
  conversation.receive(message, ownChannel(response));
  if (!isRequest(message)) response.writeHead(202).end();
}

/** A lone reply goes out as JSON, and anything more as events. */
function ownChannel(response: ServerResponse): Channel {
  return {
    write: (line) => writeEvent(response.headersSent ? response : startEvents(response), line),
    reply(line) {
      if (!response.headersSent) return void response.writeHead(200, JSON_TYPE).end(line);
      writeEvent(response, line);
      response.end();
    },
    cut: () => response.destroy(),
    refuse: ({ status, body, headers }) => response.writeHead(status, headers).end(body),
  };
}

function startEvents(response: ServerResponse): ServerResponse {
  response.writeHead(200, { 'content-type': 'text/event-stream' }).flushHeaders();
  return response;
}

function writeEvent(stream: ServerResponse | undefined, line: string): void {
  if (!stream?.writableEnded) stream?.write(`event: message\ndata: ${line.replaceAll('\n', '\ndata: ')}\n\n`);
}
