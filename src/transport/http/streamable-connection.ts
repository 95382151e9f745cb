import { defer, firstValueFrom, ignoreElements, Observable, race, type Subscriber } from 'rxjs';
import { after, pause, timer } from '../../platform/timers.js';
import { amend, McpError } from '../../protocol/errors.js';
import {
  encode,
  isRequest,
  isResponse,
  sameId,
  type JsonRpcMessage,
  type JsonRpcRequest,
} from '../../protocol/json-rpc.js';
import { noop } from '../../support/objects.js';
import type { LastingSession, McpConnection, SendOptions } from '../transport.js';
import { discardBody, readText } from './body.js';
import type { StreamCursor } from './event-stream.js';
import { wrongEndpoint } from './failures.js';
import type { FetchResponse } from './fetch.js';
import { SESSION_HEADER } from './headers.js';
import type { HttpCall } from './http-call.js';
import type { HttpRequest } from './http-client.js';
import { HttpConnection, POST_HEADERS, STREAM_HEADERS, streamRefusal, succeeded } from './http-connection.js';
import { isEventStream, readMessages, type MessageSink } from './read-messages.js';
import { resumeStream } from './resume-stream.js';
import { StraySessions } from './stray-sessions.js';

const DELETE_PATIENCE = 1500;
/** How long a first reply may still take after an `endpoint` event, which belongs to the other HTTP transport. */
const AFTER_ENDPOINT = 500;

/**
 * Media types are the same in any case, but the Python SDK knows only the usual spelling, and answers 415 before it
 * looks at the method. Its versions 1.8.0 to 1.9.3 stop serving everyone once they read a method that they do not know.
 */
const WARY_POST_HEADERS = { ...POST_HEADERS, 'content-type': 'application/JSON' };

/** One POST and its answer. */
interface Posting {
  body: string;
  rpcMethod: string | undefined;
  request: JsonRpcRequest | undefined;
  options: SendOptions;
  call: HttpCall;
  sink: MessageSink;
  answered: boolean;
}

/** Streamable HTTP, with or without a session. Plain JSON-RPC over POST is the same with less in it. */
export class StreamableConnection extends HttpConnection implements McpConnection {
  readonly kind = 'http';
  readonly streamPerRequest = true;
  readonly session: LastingSession = {
    id: () => (this.sessionGone ? undefined : (this.#sessionId ?? null)),
    resume: (id) => this.#adoptSession(id),
    keep: () => {
      this.#keepsSession = true;
    },
  };
  #sessionId: string | undefined;
  #keepsSession = false;
  readonly #strays = new StraySessions((id, options) => this.#deleteSession(id, options));
  readonly #listenCursor: StreamCursor = {};
  /** Whether the listening stream is open, once that is known. */
  #listening = Promise.resolve(false);
  #everAnswered = false;
  #closing: Promise<void> | undefined;

  get hasSession(): boolean {
    return this.#sessionId !== undefined;
  }

  send(message: JsonRpcMessage, options: SendOptions = {}): Observable<JsonRpcMessage> {
    return new Observable((subscriber) => {
      const posting = this.#prepare(message, options, subscriber);
      const { call, request } = posting;
      this.#exchange(posting).then(
        (repliesElsewhere) => {
          if (request) call.finish();
          else call.abort();
          const complete = () => subscriber.complete();
          // A reply on the listening stream can come for as long as the connection lasts.
          if (repliesElsewhere) subscriber.add(this.incoming$.subscribe({ error: complete, complete }));
          else complete();
        },
        (error) => {
          call.abort();
          if (posting.answered && request) subscriber.complete();
          else subscriber.error(error);
        },
      );
      // The answer to a request that is no longer wanted may yet name a session.
      return () => (posting.answered || (options.isOpening && call.hasLeft) ? call.linger() : call.abort());
    });
  }

  listen(options: SendOptions = {}): Observable<void> {
    return new Observable((subscriber) => {
      const call = this.http.startCall();
      const cursor = this.#listenCursor;
      const sink: MessageSink = { context: this.http.context(), cursor, emit: (each) => this.incoming.next(each) };
      let tell: (isOpen: boolean) => void = noop;
      const listening = new Promise<boolean>((resolve) => {
        tell = resolve;
      });
      this.#listening = listening;
      const opened = () => {
        tell(true);
        subscriber.next();
      };
      const ended = () => {
        tell(false);
        if (this.#listening === listening) this.#listening = Promise.resolve(false);
        return pause(cursor.retry ?? 0, call.signal);
      };
      this.#follow(options, call, sink, opened)
        .finally(ended)
        .then(
          () => subscriber.complete(),
          (error: McpError) => subscriber.error(asListenFailure(error, cursor)),
        );
      return () => call.abort();
    });
  }

  close(options: SendOptions = {}): Observable<never> {
    return defer(() => {
      this.#closing ??= this.#endSession(options);
      return this.#closing;
    }).pipe(ignoreElements());
  }

  protected override noteSessionless(response: FetchResponse, { options = {} }: HttpRequest): void {
    const id = response.headers.get(SESSION_HEADER);
    if (!id || id === this.#sessionId) return;
    if (!succeeded(response)) this.#strays.deleteNow(id, options);
    // Its reply may still be on its way, in that session.
    else if (options.isOpening) this.#strays.deleteAtClose(id, options);
  }

  #prepare(message: JsonRpcMessage, options: SendOptions, subscriber: Subscriber<JsonRpcMessage>): Posting {
    const request = isRequest(message) ? message : undefined;
    const sink: MessageSink = {
      context: this.http.context(),
      cursor: {},
      owner: request?.id,
      emit: (each) => {
        if (request && isResponse(each) && sameId(each.id, request.id)) posting.answered = true;
        this.#everAnswered ||= posting.answered;
        subscriber.next(each);
      },
      endpoint: () => {
        if (!this.#everAnswered) subscriber.add(after(AFTER_ENDPOINT).subscribe(() => subscriber.error(speaksSse())));
      },
    };
    const rpcMethod = 'method' in message ? message.method : undefined;
    const posting = {
      body: encode(message),
      rpcMethod,
      request,
      options,
      call: this.http.startCall(),
      sink,
      answered: !request,
    };
    return posting;
  }

  /** Resolves to true if the server accepted a request and will reply on the listening stream. */
  async #exchange(posting: Posting): Promise<boolean> {
    const { body, rpcMethod, request, options, call, sink } = posting;
    const fixedHeaders = this.#withSession(options.wary ? WARY_POST_HEADERS : POST_HEADERS);
    const posted = this.post({ options, method: 'POST', body, rpcMethod, fixedHeaders }, call, request?.id);
    if (options.isOpening) this.#strays.mayComeWith(posted);
    const response = await posted;
    if ('jsonrpc' in response) {
      sink.emit(response);
      return false;
    }
    if (!request) {
      await readText(response, 65_536, 500).catch(noop);
      return false;
    }
    if (request.method === 'initialize') this.#adoptSession(response.headers.get(SESSION_HEADER));
    const canResume = () =>
      Boolean(options.resumable && sink.cursor.lastEventId) && !posting.answered && !call.signal.aborted;
    try {
      await readMessages(response, sink);
    } catch (error) {
      if (!(error as McpError).transient || !canResume()) throw error;
    }
    if (canResume()) {
      await resumeStream({
        cursor: sink.cursor,
        signal: call.signal,
        isWanted: canResume,
        startCall: () => this.http.startCall(),
        follow: (attempt, onOpen) => this.#follow(options, attempt, sink, onOpen),
      });
    }
    if (posting.answered) return false;
    if (response.status === 202 && (await this.#listening)) return true;
    const { status } = response;
    if (!isEventStream(response))
      throw wrongEndpoint('transport', `the answer (HTTP ${status}) holds no reply`, { status });
    const details = { status, reason: 'connection-failed', transient: true } as const;
    throw wrongEndpoint('transport', 'the response stream ended without a reply', details);
  }

  /** Opens a stream with GET, where the cursor stands, and reads it to its end. */
  async #follow(options: SendOptions, call: HttpCall, sink: MessageSink, onOpen: () => void): Promise<void> {
    const { lastEventId } = sink.cursor;
    const position = lastEventId && /^[\x20-\x7e]+$/.test(lastEventId) ? { 'last-event-id': lastEventId } : undefined;
    const response = await this.http.request(
      { options, method: 'GET', fixedHeaders: this.#withSession({ ...STREAM_HEADERS, ...position }) },
      call,
    );
    if (!succeeded(response)) throw await streamRefusal(response, sink.context);
    if (!isEventStream(response)) {
      discardBody(response);
      sink.context.report('background', 'there is no notification stream: the GET was not answered with events');
      throw new McpError('unsupported', 'the server offers no event stream', { status: response.status });
    }
    onOpen();
    await readMessages(response, sink);
  }

  #adoptSession(id: string | null): void {
    if (!id) return;
    // A header that both a server and its proxy set arrives doubled.
    this.#sessionId = id.replace(/^(\S+), \1$/, '$1');
    this.http.context().conceal(this.#sessionId);
  }

  #withSession(headers: Record<string, string>): Record<string, string> {
    return this.#sessionId === undefined ? headers : { ...headers, [SESSION_HEADER]: this.#sessionId };
  }

  async #endSession(options: SendOptions): Promise<void> {
    this.incoming.complete();
    const id = this.sessionGone || this.#keepsSession ? undefined : this.#sessionId;
    this.sessionGone ||= id !== undefined;
    await Promise.all([this.#strays.deleteAll(this.#sessionId), id !== undefined && this.#deleteSession(id, options)]);
    this.http.unsubscribe();
  }

  /** Resolves whatever comes of it, and soon. */
  #deleteSession(id: string, options: SendOptions): Promise<unknown> {
    const deleted = this.http
      .request({ options, method: 'DELETE', fixedHeaders: { [SESSION_HEADER]: id } }, this.http.startCall())
      .then((response) => readText(response, 65_536));
    return firstValueFrom(race(deleted.catch(noop), timer(DELETE_PATIENCE)));
  }
}

function asListenFailure(error: McpError, cursor: StreamCursor): McpError {
  if (error.status === 405) return amend(error, { kind: 'unsupported' });
  // The server has yet to notice that the last stream is gone.
  if (error.status === 409) return amend(error, { transient: true });
  if (error.delivery !== 'rejected' || cursor.lastEventId === undefined) return error;
  // A server that refuses a position may have forgotten it, and still serve a new stream. One that is busy has not.
  if (!error.transient && error.kind !== 'auth') cursor.lastEventId = undefined;
  return amend(error, { transient: true });
}

function speaksSse(): McpError {
  const message = 'the server names an endpoint in place of a reply, so it speaks HTTP+SSE';
  return wrongEndpoint('protocol', message, { status: 200, advice: "Give type: 'sse'" });
}
