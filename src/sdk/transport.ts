import { defer, ignoreElements, Observable } from 'rxjs';
import { checkValue, FUNCTION, hasMethods } from '../protocol/check-options.js';
import { decode } from '../protocol/decode.js';
import { amend, McpError } from '../protocol/errors.js';
import { isRequest, isResponse, type JsonRpcMessage } from '../protocol/json-rpc.js';
import { Inlet } from '../support/broadcast.js';
import { fieldsOf, messageOf, noop } from '../support/objects.js';
import { standaloneContext } from '../transport/context.js';
import type { McpConnection, McpTransport, SendOptions, TransportContext } from '../transport/transport.js';

/* eslint-disable @typescript-eslint/no-explicit-any -- versions 1 and 2 each have their own types for these */
/** The `Transport` of the official SDK, version 1 or 2. */
export interface SdkTransport {
  start(): Promise<void>;
  send(message: any, options?: any): Promise<void>;
  close(): Promise<void>;
  onmessage?(message: any, extra?: any): void;
  onerror?(error: Error): void;
  onclose?(): void;
  sessionId?: string;
  readonly hasPerRequestStream?: boolean;
  setProtocolVersion?(version: string): void;
  terminateSession?(): Promise<void>;
}
/* eslint-enable @typescript-eslint/no-explicit-any */

const TRANSPORT = hasMethods('a transport of the official SDK', 'start', 'send', 'close');
/** Servers answer so to a session that they no longer know. */
const LOST_SESSION = [400, 404];

/** Carries a client on a transport of the official SDK. `create` is called for each connection, and gives a new one. */
export function fromSdkTransport(create: () => SdkTransport | Promise<SdkTransport>): McpTransport {
  checkValue('the argument of fromSdkTransport', create, {
    ...FUNCTION,
    expected: 'a function that makes a transport',
  });
  return {
    label: "the official SDK's transport",
    connect: (context = standaloneContext()) =>
      new Observable((subscriber) => {
        const open = async () => {
          const transport = await create();
          checkValue("the result of fromSdkTransport's function", transport, TRANSPORT);
          const connection = new SdkConnection(transport, context);
          if (!subscriber.closed)
            await transport.start().finally(() => subscriber.add(() => void connection.release()));
          subscriber.next(connection);
        };
        open().catch((thrown: unknown) => subscriber.error(amend(failureOf(thrown), { delivery: 'not-sent' })));
      }),
  };
}

class SdkConnection implements McpConnection {
  readonly kind = 'sdk';
  /** The transport may add credentials that the client never sees. */
  readonly credentialsVary = true;
  readonly #incoming = new Inlet<JsonRpcMessage>();
  readonly incoming$ = this.#incoming.stream$;
  readonly #transport: SdkTransport;
  /** The ids of the requests that have a stream of their own, and no response yet. */
  readonly #unanswered = new Set<unknown>();
  #released: Promise<void> | undefined;

  constructor(transport: SdkTransport, context: TransportContext) {
    this.#transport = transport;
    transport.onclose = () => this.#incoming.complete();
    transport.onerror = (error) => this.#released ?? context.report('background', messageOf(error));
    // As text, a message is read like any other, and shares no object with a server in this process.
    transport.onmessage = (received) => {
      for (const message of decode(JSON.stringify(received), context)) {
        if (isResponse(message)) this.#unanswered.delete(message.id);
        this.#incoming.next(message);
      }
    };
  }

  get streamPerRequest(): boolean | undefined {
    return this.#transport.hasPerRequestStream;
  }

  get hasSession(): boolean {
    return this.#transport.sessionId !== undefined;
  }

  send(message: JsonRpcMessage, { headers, protocolHeaders }: SendOptions = {}): Observable<never> {
    return new Observable((subscriber) => {
      const version = protocolHeaders?.['mcp-protocol-version'];
      if (version && !protocolHeaders['mcp-method']) this.#transport.setProtocolVersion?.(version);
      const complete = () => subscriber.complete();
      const fail = (thrown: unknown) => {
        const error = failureOf(thrown);
        subscriber.error(error);
        if (this.hasSession && LOST_SESSION.includes(Number(error.status))) this.#incoming.error(error);
      };
      const options = { headers: { ...headers, ...protocolHeaders } };
      if (!this.streamPerRequest || !isRequest(message))
        return void this.#transport.send(message, options).then(complete, fail);

      const stream = new AbortController();
      this.#unanswered.add(message.id);
      this.#transport
        .send(message, { ...options, requestSignal: stream.signal, onRequestStreamEnd: complete })
        .catch(fail);
      return () => this.#unanswered.delete(message.id) && stream.abort();
    });
  }

  close(): Observable<never> {
    const close = async () => {
      await this.#transport.terminateSession?.().catch(noop);
      await this.release();
    };
    return defer(close).pipe(ignoreElements());
  }

  release(): Promise<void> {
    this.#released ??= this.#transport.close().catch(noop);
    return this.#released;
  }
}

/** An official transport does not say how far a message got. */
function failureOf(thrown: unknown): McpError {
  if (thrown instanceof McpError) return thrown;
  // Version 1 has the HTTP status in `code`.
  const { code, status = code } = fieldsOf(thrown);
  const known = typeof status === 'number' && status >= 400 ? status : undefined;
  const isRefused =
    known === 401 || known === 403 || (thrown as Error)?.constructor?.name.endsWith('UnauthorizedError');
  const details = { cause: thrown, status: known, delivery: 'unknown', transient: !isRefused } as const;
  return new McpError(isRefused ? 'auth' : 'transport', messageOf(thrown), details);
}
