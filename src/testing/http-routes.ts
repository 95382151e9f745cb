import { randomUUID } from 'node:crypto';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { isRequest, type JsonRpcMessage } from '../protocol/json-rpc.js';
import { noop } from '../support/objects.js';
import { Conversation, jsonRpc } from './conversation.js';
import type { Channel, Stage } from './stage.js';

const SESSION = 'mcp-session-id';
const JSON_TYPE = { 'content-type': 'application/json' };

class Session {
  readonly id = randomUUID();
  readonly conversation: Conversation;
  stream: ServerResponse | undefined;

  constructor(stage: Stage) {
    this.conversation = new Conversation(stage, (text) => this.stream && writeEvent(this.stream, text));
  }
}

/** Streamable HTTP or HTTP+SSE, as a fake server speaks them. */
export class HttpRoutes {
  private readonly sessions = new Map<unknown, Session>();

  constructor(
    private readonly stage: Stage,
    private readonly type: 'http' | 'sse',
  ) {}

  post(message: JsonRpcMessage, request: IncomingMessage, response: ServerResponse): void {
    if (this.type === 'sse') return this.postToEndpoint(message, request, response);
    let conversation: Conversation | undefined;
    if (this.stage.isStateless) {
      conversation = new Conversation(this.stage, noop);
      response.on('close', () => conversation?.end());
    } else if (isRequest(message) && message.method === 'initialize') {
      const session = this.openSession();
      response.setHeader(SESSION, session.id);
      ({ conversation } = session);
    } else conversation = this.sessionFor(request.headers[SESSION], response)?.conversation;
    conversation?.receive(message, ownChannel(response));
    if (!isRequest(message) && !response.headersSent) response.writeHead(202).end();
  }

  other(request: IncomingMessage, response: ServerResponse): void {
    const isGet = request.method === 'GET';
    if (this.type === 'sse' && isGet) return this.openEndpoint(response);
    if (this.type === 'sse' || this.stage.isStateless || !(isGet || request.method === 'DELETE'))
      return void response.writeHead(405).end();
    const session = this.sessionFor(request.headers[SESSION], response);
    if (!session) return;
    session.stream?.end();
    session.stream = isGet ? startEvents(response) : undefined;
    if (isGet) return;
    this.forget(session);
    response.writeHead(204).end();
  }

  forgetSessions(): void {
    this.sessions.forEach((session) => this.forget(session));
  }

  private openEndpoint(response: ServerResponse): void {
    const session = this.openSession();
    session.stream = startEvents(response).on('close', () => this.forget(session));
    response.write(`event: endpoint\ndata: /message?sessionId=${session.id}\n\n`);
  }

  private postToEndpoint(message: JsonRpcMessage, { url = '' }: IncomingMessage, response: ServerResponse): void {
    if (!url.startsWith('/message?')) return void response.writeHead(405).end();
    const session = this.sessionFor(url.split('=')[1], response);
    const stream = session?.stream;
    if (!stream) return;
    const write = (text: string) => writeEvent(stream, text);
    const { refuse } = ownChannel(response);
    session.conversation.receive(message, { write, reply: write, cut: () => stream.destroy(), refuse });
    if (!response.headersSent) response.writeHead(202).end();
  }

  private openSession(): Session {
    const session = new Session(this.stage);
    this.sessions.set(session.id, session);
    return session;
  }

  /** Refuses the request if there is none. */
  private sessionFor(id: unknown, response: ServerResponse): Session | undefined {
    if (this.sessions.has(id)) return this.sessions.get(id);
    const error = { code: -32000, message: id ? 'Session not found' : 'No valid session ID provided' };
    return void response.writeHead(id ? 404 : 400, JSON_TYPE).end(jsonRpc({ id: null, error }));
  }

  private forget(session: Session): void {
    this.sessions.delete(session.id);
    session.conversation.end();
  }
}

/** A lone reply goes out as JSON, and anything more as events. */
function ownChannel(response: ServerResponse): Channel {
  return {
    write: (text) => writeEvent(response.headersSent ? response : startEvents(response), text),
    reply(text) {
      if (!response.headersSent) return void response.writeHead(200, JSON_TYPE).end(text);
      writeEvent(response, text);
      response.end();
    },
    cut: () => response.destroy(),
    refuse: (status, body, headers) => response.writeHead(status, headers).end(body),
  };
}

function startEvents(response: ServerResponse): ServerResponse {
  response.writeHead(200, { 'content-type': 'text/event-stream' }).flushHeaders();
  return response;
}

function writeEvent(response: ServerResponse, text: string): void {
  if (!response.writableEnded) response.write(`event: message\ndata: ${text.replaceAll('\n', '\ndata: ')}\n\n`);
}
