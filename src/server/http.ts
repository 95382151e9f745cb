// Streamable HTTP: the official handler for each modern request, and a session for each legacy client.
import {
  createMcpHandler,
  isLegacyRequest,
  WebStandardStreamableHTTPServerTransport as SessionTransport,
} from '@modelcontextprotocol/server';
import { Subscription } from 'rxjs';
import { after } from '../platform/timers.js';
import { ErrorCode } from '../protocol/errors.js';
import { createServer, listen, type Offer } from './handlers.js';

/** A session that has had no request and no open stream for this long is ended. */
const IDLE_SESSION = 30 * 60_000;
const SESSION_NOT_FOUND = -32001;

interface Session {
  transport: SessionTransport;
  user: string;
  openResponses: number;
  expiry?: Subscription;
}

export class HttpFront {
  readonly #sessions = new Map<string | undefined, Session>();

  /** Closing `open` ends all that is served. */
  constructor(
    private readonly offer: Offer,
    private readonly userOf: (context: unknown) => string,
    private readonly open: Subscription,
  ) {
    open.add(() => this.#sessions.forEach(({ transport }) => void transport.close()));
  }

  async fetch(request: Request, context: unknown): Promise<Response> {
    if (this.open.closed) return refusal(503, ErrorCode.internal, 'The server is closed');
    return (await isLegacyRequest(request)) ? this.#legacy(request, context) : this.#modern(request, context);
  }

  /** A handler gives each of its events to all its streams, so users do not share one. */
  async #modern(request: Request, context: unknown): Promise<Response> {
    const handler = createMcpHandler(() => createServer(this.offer, true, () => context), { legacy: 'reject' });
    if (request.headers.get('mcp-method') !== 'subscriptions/listen') return handler.fetch(request);

    const response = await handler.fetch(request.clone());
    if (!response.ok) return response;
    const stream = new Subscription(() => void handler.close());
    this.open.add(stream);
    await listen(this.offer, await request.json(), context, stream, (event) => handler.bus.publish(event));
    return untilSent(response, () => stream.unsubscribe());
  }

  /** Without a session, a legacy client could not be asked for input, be told of changes, or cancel. */
  async #legacy(request: Request, context: unknown): Promise<Response> {
    const id = request.headers.get('mcp-session-id');
    const user = this.userOf(context);
    const session = id === null ? await this.#newSession(user) : this.#sessions.get(id);
    if (session?.user !== user) return refusal(404, SESSION_NOT_FOUND, "Session not found, or it is another user's");

    const { transport } = session;
    session.expiry?.unsubscribe();
    session.openResponses++;
    // `authInfo` is the one thing that the transport hands from a request to its handler.
    const authInfo = { token: '', clientId: '', scopes: [], extra: { context } };
    return untilSent(await transport.handleRequest(request, { authInfo }), () => {
      if (--session.openResponses === 0 && this.#sessions.has(transport.sessionId))
        session.expiry = after(IDLE_SESSION).subscribe(() => void transport.close());
    });
  }

  async #newSession(user: string): Promise<Session> {
    const transport = new SessionTransport({
      sessionIdGenerator: () => crypto.randomUUID(),
      onsessioninitialized: (id) => void this.#sessions.set(id, session),
    });
    const session: Session = { transport, user, openResponses: 0 };
    transport.onclose = () => this.#sessions.delete(transport.sessionId);
    await createServer(this.offer, false, ({ http }) => http?.authInfo?.extra?.context).connect(transport);
    return session;
  }
}

/** Calls `end` once the body has been read or given up. */
function untilSent(response: Response, end: () => void): Response {
  const { readable, writable } = new TransformStream();
  Promise.resolve(response.body?.pipeTo(writable)).then(end, end);
  return new Response(response.body && readable, response);
}

function refusal(status: number, code: number, message: string): Response {
  return Response.json({ jsonrpc: '2.0', id: null, error: { code, message } }, { status });
}
