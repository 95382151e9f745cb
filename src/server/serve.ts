import type { Duplex } from 'node:stream';
import { InMemoryTransport, type Transport } from '@modelcontextprotocol/server';
import { StdioServerTransport } from '@modelcontextprotocol/server/stdio';
import { firstValueFrom, Subscription } from 'rxjs';
import type { McpAsyncClient } from '../client/async-client.js';
import type { McpHub } from '../hub/hub.js';
import { timer } from '../platform/timers.js';
import { ANYTHING, checkOptions, checkValue, FUNCTION, hasMethods, only, TEXT } from '../protocol/check-options.js';
import { configError, unsent } from '../protocol/errors.js';
import type { Implementation } from '../protocol/types.js';
import type { SdkTransport } from '../sdk/transport.js';
import type { Searchable } from '../search/searchable.js';
import { CLIENT_INFO, CLOSE_RULES, SESSION_RULES } from '../session/settings.js';
import { DEFAULT_MAX_MESSAGE_BYTES } from '../transport/context.js';
import { serveConnection } from './connection.js';
import type { Offer } from './handlers.js';
import { HttpFront } from './http.js';
import { Relays } from './relay.js';

export interface ServeOptions {
  /** What the server calls itself. */
  serverInfo?: Implementation;
  /** Every client gets these. `instructionsOf(hub)` gives those of the servers. */
  instructions?: string;
  /**
   * Names the user of a request, who alone can go on with its session, or with a call that waits for input. By default
   * it is the `context` as JSON. Give it where a user's `context` differs from request to request.
   */
  user?(request: { context?: unknown }): string | undefined;
}

interface InContext {
  /** The `context` of the calls at the source. */
  context?: unknown;
}

/** A client, a hub or a `searchable`, whatever the type of its tools. */
type Servable = Pick<McpAsyncClient | McpHub | Searchable, 'closeGracefully'>;

const SOURCE = hasMethods('an McpAsyncClient, an McpHub or a searchable', 'getSource', 'callToolStream');
const SERVE_RULES = { serverInfo: SESSION_RULES.clientInfo ?? ANYTHING, instructions: TEXT, user: FUNCTION };
const CONTEXT_RULES = { context: ANYTHING };
const REQUEST = hasMethods('a Request of the Fetch API', 'clone');

/** Offers a hub, a client or a `searchable` as one MCP server, to clients of either era. */
export function serve(source: Servable, options: ServeOptions = {}): Served {
  checkValue('the source to serve', source, SOURCE);
  checkOptions(options, SERVE_RULES);
  return new Served(source as Offer['source'], options);
}

export class Served {
  readonly #offer: Offer;
  readonly #http: HttpFront;
  readonly #open = new Subscription();

  /** @internal */
  constructor(source: Offer['source'], options: ServeOptions) {
    const { serverInfo = CLIENT_INFO, instructions } = options;
    const user = options.user?.bind(options);
    const userOf = (context: unknown) => jsonOf(user ? user({ context }) : context);
    const origin = 'getOrigin' in source ? source.getOrigin() : source;
    this.#offer = { source, origin, serverInfo, instructions, relays: new Relays(userOf) };
    this.#http = new HttpFront(this.#offer, userOf, this.#open);
  }

  /** Serves on this process's stdin and stdout, and resolves when the client has left. */
  async stdio(options: InContext = {}): Promise<void> {
    checkOptions(options, CONTEXT_RULES);
    return this.serveStreams(undefined, options.context);
  }

  /** Answers a request of Streamable HTTP. It checks no credentials, `Host` or `Origin`: the application does that first. */
  async fetch(request: Request, options: InContext = {}): Promise<Response> {
    checkValue('the request', request, REQUEST);
    checkOptions(options, CONTEXT_RULES);
    return this.#http.fetch(request, options.context);
  }

  /** An in-memory transport for one `Client` of the official SDK, version 1 or 2. */
  transport(options: InContext = {}): SdkTransport {
    checkOptions(options, CONTEXT_RULES);
    const [near, far] = InMemoryTransport.createLinkedPair();
    this.#connect(far, options.context);
    return near;
  }

  /** Closes the source, and then every connection. With `drain`, the calls under way get that many ms to finish. */
  async close(options: { drain?: number } = {}): Promise<void> {
    checkOptions(options, only(CLOSE_RULES, 'drain'));
    await firstValueFrom(this.#offer.source.closeGracefully({ drain: options.drain ?? 0 }));
    // The last responses are written first.
    await firstValueFrom(timer(0));
    this.#open.unsubscribe();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** @internal Like `stdio`, on a socket if one is given. */
  serveStreams(socket?: Duplex, context?: unknown): Promise<void> {
    const transport = new StdioServerTransport(socket, socket, { maxBufferSize: DEFAULT_MAX_MESSAGE_BYTES });
    return new Promise((resolve) => this.#connect(transport, context).add(resolve));
  }

  #connect(transport: Transport, context: unknown): Subscription {
    if (this.#open.closed) throw unsent('closed', 'The server is closed.');
    const connection = serveConnection(this.#offer, transport, context);
    this.#open.add(connection);
    return connection;
  }
}

function jsonOf(user: unknown): string {
  try {
    return JSON.stringify([user]);
  } catch {
    throw configError('The context is no JSON, so it cannot name the user. Give serve() the option user');
  }
}
