import { randomUUID, timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import type { McpHub } from '../../hub/hub.js';
import { instructionsOf } from '../../hub/index.js';
import type { Served } from '../../server/index.js';
import { onAbort } from '../../support/awaitable.js';
import { noop } from '../../support/objects.js';
import { describeFailure, Failure } from '../failure.js';
import type { Run } from '../run.js';
import { SILENCE } from '../servers/connection.js';
import { Target, type Server } from '../servers/target.js';
import { digest } from '../sessions/records.js';
import { say, sayVerbatim } from '../terminal/streams.js';

/** The other commands do not load the official package. */
export const loadServer = () => import('../../server/index.js');

/** Each served command gets this variable, for a way back to `serve` that its entry does not show. */
const MARK = 'RX_MCP_SERVING';
/** How long the start waits for the servers' instructions, and later a list for a slow server. */
const STARTUP_WAIT = 3000;

/** Runs until the client has left, or with `--http` until it is interrupted. */
export async function serve(run: Run): Promise<void> {
  const { http: port, search } = run.options;
  if (process.env[MARK]) throw new Failure('"rx-mcp serve" does not run as a server of another "rx-mcp serve".');
  const target = await run.target(run.operands);
  const { hub } = run.connect(
    new Target(
      target.servers.map((server) => guarded(server, port)),
      target.warnings,
    ),
    {
      requestTimeout: SILENCE.work,
      startupWait: STARTUP_WAIT,
      // A legacy server is told this once, before it is known what the clients can answer.
      capabilities: { sampling: {}, elicitation: { form: {}, url: {} } },
    },
  );
  reportOutages(hub);
  const source = (target.isDirect && hub.getClient(String(target.sole))) || hub;
  const [server] = await Promise.all([
    loadServer(),
    hub.promises.listTools({ maxTotalTimeout: STARTUP_WAIT }).catch(noop),
  ]);
  const offered = search ? (await import('../../search/index.js')).searchable(source) : source;
  const served = server.serve(offered, { instructions: instructionsOf(source) || undefined });
  onAbort(run.signal, () => void served.close());
  return port === undefined ? served.stdio() : serveHttp(served, port, run.signal);
}

/** A host's config has the entry that starts this very command, beside those to be served. */
function guarded(server: Server, port: number | undefined): Server {
  const { command, args = [], env, url = '' } = server.entry;
  const isServe = /rx-mcp(@\S+|\.\w+)?["']?\s(.*\s)?serve\b/.test([command, ...args].join(' '));
  const isOwnPort = new RegExp(`^https?://(localhost|127\\.0\\.0\\.1):${port}(/|$)`, 'i').test(url);
  if (isServe || isOwnPort) return { ...server, withheld: 'it leads back to "rx-mcp serve".' };
  return command ? { ...server, entry: { ...server.entry, env: { ...env, [MARK]: '1' } } } : server;
}

/** A client only sees that tools are missing. */
function reportOutages(hub: McpHub): void {
  const told = new Map<string, unknown>();
  hub.status$.subscribe((status) => {
    for (const [name, { state, lastError }] of Object.entries(status)) {
      if (state === 'connected') told.delete(name);
      if (state !== 'error' || !lastError || told.get(name) === lastError.reason) continue;
      told.set(name, lastError.reason);
      say(`"${name}" is not available: ${describeFailure(lastError)}`);
    }
  });
}

async function serveHttp(served: Served, port: number, signal: AbortSignal): Promise<void> {
  const { createServer } = await import('node:http');
  const official = await import('@modelcontextprotocol/server');
  const given = process.env.RX_MCP_SERVE_TOKEN;
  const token = given || randomUUID();
  const expected = Buffer.from(digest(token));

  function answer(request: Request): Response | Promise<Response> {
    const presented = /^Bearer +(.*)/i.exec(request.headers.get('authorization') ?? '')?.[1] ?? '';
    return (
      official.hostHeaderValidationResponse(request, official.localhostAllowedHostnames()) ??
      official.originValidationResponse(request, official.localhostAllowedOrigins()) ??
      (timingSafeEqual(Buffer.from(digest(presented)), expected)
        ? served.fetch(request)
        : new Response('Send the token of "rx-mcp serve" as "Authorization: Bearer".', { status: 401 }))
    );
  }
  const listener = createServer(
    (incoming, outgoing) => void exchange(incoming, outgoing, answer).catch(() => outgoing.destroy()),
  );
  await once(listener.listen({ port, host: '127.0.0.1', signal }), 'listening').catch((error: Error) => {
    throw new Failure(`The port ${port} cannot be used: ${error.message}`);
  });
  say(`Serving at http://127.0.0.1:${(listener.address() as AddressInfo).port}/mcp`);
  if (!given)
    sayVerbatim(`Send the header "Authorization: Bearer ${token}". To choose the token, set RX_MCP_SERVE_TOKEN.`);
  await once(listener, 'close');
}

/** Node's request and response, for a handler of the Fetch API. */
async function exchange(
  incoming: IncomingMessage,
  outgoing: ServerResponse,
  answer: (request: Request) => Response | Promise<Response>,
) {
  const { method, headers } = incoming;
  const left = new AbortController();
  outgoing.on('close', () => left.abort());
  const body = method === 'POST' ? Readable.toWeb(incoming) : undefined;
  const init = { method, headers, body, duplex: 'half', signal: left.signal };
  const response = await answer(new Request('http://127.0.0.1/mcp', init as RequestInit));
  outgoing.writeHead(response.status, Object.fromEntries(response.headers)).flushHeaders();
  await pipeline(Readable.fromWeb((response.body ?? new Blob([]).stream()) as never), outgoing);
}
