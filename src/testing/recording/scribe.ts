import { tap, type Observable } from 'rxjs';
import { asMcpError, McpError } from '../../protocol/errors.js';
import { isRequest, isResponse, type JsonRpcMessage, type JsonRpcNotification } from '../../protocol/json-rpc.js';
import { mayAskForInput } from '../../protocol/methods.js';
import { Meta } from '../../protocol/versions.js';
import { ACKNOWLEDGED, LISTEN } from '../../session/eras/listen-stream.js';
import { DISCOVER } from '../../session/eras/modern.js';
import { CANCELLED } from '../../session/rpc/channel.js';
import { fieldsOf } from '../../support/objects.js';
import type { McpConnection, SendOptions } from '../../transport/transport.js';
import type { Step } from './file.js';
import { asRecorded, lastingParams } from './matching.js';

interface Sent {
  number: number;
  /** Its line waits for its first step, since the client learns of a request's credentials only while sending it. */
  unwritten?: object;
  /** It finds out what the server speaks, and a replay needs only the try that succeeded. */
  isOpening: boolean;
  /** It went along with the probe, so what the transport made of it may be about the revision. */
  isAhead?: boolean;
}

/** Writes down one connection: each message of the client's, and each of the server's with the requests it belongs to. */
export class Scribe {
  readonly incoming$: Observable<JsonRpcMessage>;
  /** By id, as text: the requests without a reply, and those of them that may run a handler of the server's. */
  readonly #open = new Map<string, Sent>();
  readonly #calls = new Map<string, Sent>();
  /** A task's progress comes after the reply, so these stay. */
  readonly #byToken = new Map<string, Sent>();
  readonly #questions = new Map<unknown, (answer: unknown) => void>();
  #latest: Sent | undefined;

  constructor(
    private readonly connection: McpConnection,
    private readonly write: (line: object) => void,
    private readonly nextNumber: () => number,
  ) {
    const { kind, streamPerRequest, credentialsVary, incoming$ } = connection;
    write({ connection: { kind, streamPerRequest, credentialsVary } });
    this.incoming$ = incoming$.pipe(tap((message) => this.#hear(message)));
  }

  send(message: JsonRpcMessage, options?: SendOptions): Observable<JsonRpcMessage> {
    const id = isRequest(message) ? String(message.id) : undefined;
    let own: Sent | undefined;
    if (isResponse(message)) this.#questions.get(message.id)?.(asRecorded(message.result ?? null));
    else if (message.method === CANCELLED) this.#end(message.params?.requestId);
    else if (message.method !== 'ping') own = this.#begin(message, id, options);
    return this.connection.send(message, options).pipe(
      tap({
        next: (each) => this.#hear(each, own),
        error: (thrown) => this.#end(id, { error: asMcpError(thrown) }),
        finalize: () => this.connection.streamPerRequest && this.#end(id),
      }),
    );
  }

  /** Gives the request, if all on its stream is about it. */
  #begin(message: JsonRpcNotification, id: string | undefined, options?: SendOptions): Sent | undefined {
    const { method, params } = message;
    const number = this.nextNumber();
    const unwritten = asRecorded({ request: number, method, params: lastingParams(message) });
    const isOpening = method === DISCOVER || method === 'initialize';
    const sent = { number, unwritten, isOpening, isAhead: options?.isOpening };
    if (!isOpening) this.#latest = sent;
    if (id === undefined) return void this.#introduce(sent);
    this.#open.set(id, sent);
    if (mayAskForInput(method)) this.#calls.set(id, sent);
    this.#byToken.set(String(fieldsOf(params?._meta).progressToken), sent);
    return method === LISTEN ? undefined : sent;
  }

  #hear(message: JsonRpcMessage, own?: Sent): void {
    if (isResponse(message)) return this.#end(message.id, message);
    const { method } = message;
    if (method === 'ping' || method === CANCELLED) return;
    const { progressToken, ...params } = lastingParams(message);
    if (isRequest(message)) {
      // Where the server does not say which call asks, each one's result may depend on the answer.
      const owners = own ? [own] : this.#calls.size > 0 ? [...this.#calls.values()] : [this.#latest];
      this.#questions.set(message.id, (answer) => {
        this.#questions.delete(message.id);
        this.#note(owners, { method, params, answer });
      });
      return;
    }
    const [likeliest = this.#latest] = this.#calls.values();
    const stream = method === ACKNOWLEDGED && String(fieldsOf(message.params?._meta)[Meta.subscriptionId]);
    const named = stream ? this.#open.get(stream) : progressToken != null && this.#byToken.get(String(progressToken));
    this.#note([named || own || likeliest], { method, params });
  }

  #end(id: unknown, outcome?: Step): void {
    const sent = this.#open.get(String(id));
    this.#open.delete(String(id));
    this.#calls.delete(String(id));
    if (!sent || !outcome) return;
    const { result, error } = outcome;
    if ((error && sent.isOpening) || (error instanceof McpError && sent.isAhead)) return;
    this.#note(
      [sent],
      error instanceof McpError ? { failure: { ...error, message: error.message } } : { result, error },
    );
  }

  #note(owners: (Sent | undefined)[], step: Step): void {
    const numbers = owners.flatMap((sent) => (sent ? this.#introduce(sent) : []));
    if (numbers.length > 0) this.write({ for: numbers, ...step });
  }

  #introduce(sent: Sent): number {
    if (sent.unwritten) this.write(sent.unwritten);
    sent.unwritten = undefined;
    return sent.number;
  }
}
