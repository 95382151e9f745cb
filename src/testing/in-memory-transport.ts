import { defer, EMPTY, Observable } from 'rxjs';
import { checkValue, FUNCTION } from '../protocol/check-options.js';
import { decode, standInFor, tooLarge } from '../protocol/decode.js';
import { McpError, passingFault } from '../protocol/errors.js';
import { encode, type JsonRpcMessage } from '../protocol/json-rpc.js';
import { Inlet } from '../support/broadcast.js';
import { parseWithBigInts } from '../support/json.js';
import { messageOf } from '../support/objects.js';
import { standaloneContext } from '../transport/context.js';
import type { McpConnection, McpTransport, TransportContext } from '../transport/transport.js';

/** The server's end of one in-memory connection. */
export interface InMemoryPeer {
  /** What the client sends. Completes when either side closes. */
  readonly incoming$: Observable<JsonRpcMessage>;
  /** A string goes out as it is, like a line on stdout. */
  send(message: JsonRpcMessage | string): void;
  close(): void;
}

/** Connects a client to a server in the same process. Messages are written as JSON and arrive in order, in a microtask. */
export class InMemoryTransport implements McpTransport {
  readonly label = 'the in-memory server';
  readonly #serve: (peer: InMemoryPeer) => void;

  /** `serve` is called for each connection. If it throws, the connection is refused. */
  constructor(serve: (peer: InMemoryPeer) => void) {
    checkValue('serve', serve, FUNCTION);
    this.#serve = serve;
  }

  connect(context: TransportContext = standaloneContext()): Observable<McpConnection> {
    return new Observable((subscriber) => {
      const { peer, connection } = pair(context);
      try {
        this.#serve(peer);
      } catch (cause) {
        if (cause instanceof McpError) throw cause;
        const message = `the server cannot be reached: ${messageOf(cause)}`;
        throw passingFault(message, 'not-sent', cause);
      }
      subscriber.add(peer.close);
      subscriber.next(connection);
    });
  }
}

function pair(context: TransportContext): { peer: InMemoryPeer; connection: McpConnection } {
  const toServer = new Inlet<JsonRpcMessage>();
  const toClient = new Inlet<JsonRpcMessage>();
  let open = true;
  // Not `queueMicrotask`, which fake timers replace.
  const deliver = (work: () => void) => void (open && Promise.resolve().then(work));
  const close = () => {
    deliver(() => {
      toServer.complete();
      toClient.complete();
    });
    open = false;
  };
  const send = (message: JsonRpcMessage) => {
    if (!open) throw passingFault('the connection is closed', 'not-sent');
    const text = encode(message);
    deliver(() => toServer.next(parseWithBigInts(text) as JsonRpcMessage));
    return EMPTY;
  };
  return {
    peer: {
      incoming$: toServer.stream$,
      send(message) {
        const text = typeof message === 'string' ? message : encode(message);
        deliver(() => read(text, context).forEach((each) => toClient.next(each)));
      },
      close,
    },
    connection: {
      kind: 'memory',
      incoming$: toClient.stream$,
      send: (message) => defer(() => send(message)),
      close: () =>
        defer(() => {
          close();
          return EMPTY;
        }),
    },
  };
}

function read(text: string, context: TransportContext): JsonRpcMessage[] {
  const limit = context.maxMessageBytes;
  if (text.length * 3 <= limit || new TextEncoder().encode(text).length <= limit) return decode(text, context);
  const standIn = standInFor(text.slice(0, 256), text.slice(-256), tooLarge(limit));
  context.report('malformed', tooLarge(limit).message);
  return standIn ? [standIn] : [];
}
