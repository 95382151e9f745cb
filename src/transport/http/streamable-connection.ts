import { defer, ignoreElements, Observable } from 'rxjs';
import { amend, McpError } from '../../protocol/errors.js';
import {
  encode,
  isRequest,
  isResponse,
  sameId,
  type JsonRpcMessage,
  type JsonRpcRequest,
} from '../../protocol/json-rpc.js';
import { onAbort } from '../../support/abort.js';
import { backoffDelay } from '../../support/backoff.js';
import { extended, noop } from '../../support/objects.js';
import { after, setBackgroundTimeout } from '../../support/timers.js';
import type { McpConnection, SendOptions } from '../transport.js';
import { discardBody, readText } from './body.js';
import type { StreamCursor } from './event-stream.js';
import type { HttpCall } from './http-client.js';
import { HttpConnection, POST_HEADERS, STREAM_HEADERS, streamRefusal, succeeded } from './http-connection.js';
import { isEventStream, readMessages, type MessageSink } from './read-messages.js';

const SESSION = 'mcp-session-id';
const RESUME_BACKOFF = { initialDelay: 100, maxDelay: 2000 };
const RESUME_FAILURES = 3;
const DELETE_PATIENCE = 1500;
/** How long a first reply may still take after an `endpoint` event, which belongs to the other HTTP transport. */
const AFTER_ENDPOINT = 500;

/** Streamable HTTP, with or without a session. Plain JSON-RPC over POST is the same with less in it. */
export class StreamableConnection extends HttpConnection implements McpConnection {
  readonly kind = 'http';
  readonly streamPerRequest = true;
  private sessionId: string | undefined;
  private readonly listenCursor: StreamCursor = {};
  /** Whether the listening stream is open, once that is known. */
  private listening = Promise.resolve(false);
  private everAnswered = false;
  private closing: Promise<void> | undefined;

  get hasSession(): boolean {
    return this.sessionId !== undefined;
  }

  send(message: JsonRpcMessage, options: SendOptions = {}): Observable<JsonRpcMessage> {
    return new Observable((subscriber) => {
      const body = encode(message);
      const request = isRequest(message) ? message : undefined;
      const call = this.http.startCall();
      let answered = !request;
      const sink: MessageSink = {
        context: this.http.context,
        cursor: {},
        owner: request?.id,
        emit: (each) => {
          answered ||= isResponse(each) && sameId(each.id, (request as JsonRpcRequest).id);
          this.everAnswered ||= answered;
          subscriber.next(each);
        },
        endpoint: () => {
          if (!this.everAnswered) subscriber.add(after(AFTER_ENDPOINT).subscribe(() => subscriber.error(speaksSse())));
        },
      };
      this.exchange(body, request, options, call, sink, () => answered).then(
        (repliesElsewhere) => (request ? call.finish() : call.abort(), repliesElsewhere || subscriber.complete()),
        (error) => (call.abort(), answered && request ? subscriber.complete() : subscriber.error(error)),
      );
      return () => (answered ? call.linger() : call.abort());
    });
  }

  listen(options: SendOptions = {}): Observable<void> {
    return new Observable((subscriber) => {
      const call = this.http.startCall();
      const cursor = this.listenCursor;
      const sink: MessageSink = { context: this.http.context, cursor, emit: (each) => this.incoming.next(each) };
      let tell: (isOpen: boolean) => void = noop;
      const listening = (this.listening = new Promise((resolve) => (tell = resolve)));
      const opened = () => (tell(true), subscriber.next());
      const ended = () => (tell(false), this.listening === listening && (this.listening = Promise.resolve(false)));
      this.follow(options, call, sink, opened)
        .finally(() => (ended(), pause(cursor.retry ?? 0, call.signal)))
        .then(
          () => subscriber.complete(),
          (error: McpError) => {
            // The server may have forgotten that position, and still serve a new stream.
            const mayStartAfresh = error.delivery === 'rejected' && cursor.lastEventId !== undefined;
            if (mayStartAfresh) cursor.lastEventId = undefined;
            subscriber.error(mayStartAfresh ? amend(error, { transient: true }) : error);
          },
        );
      return () => call.abort();
    });
  }

  close(options: SendOptions = {}): Observable<never> {
    return defer(() => (this.closing ??= this.endSession(options))).pipe(ignoreElements());
  }

  /** Resolves to true if the server accepted a request and will reply on the listening stream. */
  private async exchange(
    body: string,
    request: JsonRpcRequest | undefined,
    options: SendOptions,
    call: HttpCall,
    sink: MessageSink,
    isAnswered: () => boolean,
  ): Promise<boolean> {
    const response = await this.post(
      { options, method: 'POST', body, fixedHeaders: this.withSession(POST_HEADERS) },
      call,
      request?.id,
    );
    if ('jsonrpc' in response) return (sink.emit(response), false);
    if (!request)
      return readText(response, 65_536, 500).then(
        () => false,
        () => false,
      );
    if (request.method === 'initialize') this.adoptSession(response.headers.get(SESSION));
    const canResume = () =>
      Boolean(options.resumable && sink.cursor.lastEventId) && !isAnswered() && !call.signal.aborted;
    try {
      await readMessages(response, sink);
    } catch (error) {
      if (!(error as McpError).transient || !canResume()) throw error;
    }
    if (canResume()) await this.resume(options, call, sink, canResume);
    if (isAnswered()) return false;
    if (response.status === 202 && (await this.listening)) return true;
    const { status } = response;
    const reason = isEventStream(response)
      ? 'the response stream ended without a reply'
      : `the answer (HTTP ${status}) holds no reply`;
    throw new McpError('transport', reason, { status, delivery: 'unknown', transient: isEventStream(response) });
  }

  /** Fetches the rest of a response stream. The server has the request, so no failure here means that it was refused. */
  private async resume(
    options: SendOptions,
    call: HttpCall,
    sink: MessageSink,
    canResume: () => boolean,
  ): Promise<void> {
    const { cursor } = sink;
    for (let failures = 0, fruitless = 1; canResume(); fruitless++) {
      const { lastEventId, retry } = cursor;
      await pause(
        retry === undefined ? backoffDelay(RESUME_BACKOFF, fruitless) : Math.max(retry, 10 * fruitless),
        call.signal,
      );
      let opened = false;
      try {
        await this.follow(options, call, sink, () => (opened = true));
      } catch (thrown) {
        const error = thrown as McpError;
        if (!error.transient || (!opened && ++failures === RESUME_FAILURES)) {
          const message = `the response stream broke and could not be resumed: ${error.message}`;
          throw amend(error, { message, delivery: 'unknown', transient: error.kind !== 'protocol' });
        }
      }
      if (cursor.lastEventId !== lastEventId) failures = fruitless = 0;
    }
  }

  /** Opens a stream with GET, where the cursor stands, and reads it to its end. */
  private async follow(options: SendOptions, call: HttpCall, sink: MessageSink, onOpen: () => void): Promise<void> {
    const { lastEventId } = sink.cursor;
    const position = lastEventId && /^[\x20-\x7e]+$/.test(lastEventId) ? { 'last-event-id': lastEventId } : undefined;
    const response = await this.http.request(
      { options, method: 'GET', fixedHeaders: this.withSession({ ...STREAM_HEADERS, ...position }) },
      call,
    );
    if (!succeeded(response)) throw await streamRefusal(response, sink.context);
    if (!isEventStream(response)) {
      discardBody(response);
      throw new McpError('unsupported', 'the server offers no event stream', { status: response.status });
    }
    onOpen();
    await readMessages(response, sink);
  }

  private adoptSession(id: string | null): void {
    if (!id) return;
    // A header that both a server and its proxy set arrives doubled.
    this.sessionId = id.replace(/^(\S+), \1$/, '$1');
    this.http.context.conceal(this.sessionId);
  }

  private withSession(headers: Record<string, string>): Record<string, string> {
    return this.sessionId === undefined ? headers : extended(headers, { [SESSION]: this.sessionId });
  }

  private async endSession(options: SendOptions): Promise<void> {
    this.incoming.complete();
    if (this.hasSession && !this.sessionGone) {
      const deleted = this.http
        .request({ options, method: 'DELETE', fixedHeaders: this.withSession({}) }, this.http.startCall())
        .then((response) => readText(response, 65_536));
      await new Promise<void>((resolve) => {
        const timer = setTimeout(resolve, DELETE_PATIENCE);
        void deleted.catch(noop).then(() => (clearTimeout(timer), resolve()));
      });
    }
    this.http.unsubscribe();
  }
}

function speaksSse(): McpError {
  const message = "the server names an endpoint in place of a reply, so it speaks HTTP+SSE. Give type: 'sse'";
  return new McpError('protocol', message, { status: 200, delivery: 'unknown' });
}

/** Resolves after `delay`, or as soon as `signal` aborts. */
function pause(delay: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal.aborted || delay === 0) return resolve();
    const stopListening = onAbort(signal, () => (clearTimeout(timer), stopListening(), resolve()));
    const timer = setBackgroundTimeout(() => (stopListening(), resolve()), delay);
  });
}
