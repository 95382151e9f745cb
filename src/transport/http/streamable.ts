import { defer, ignoreElements, Observable, type Subscriber } from 'rxjs';
import { backoffDelay } from '../../platform/backoff.js';
import { after, pause } from '../../platform/timers.js';
import { amend, McpError } from '../../protocol/errors.js';
import { isRequest, type JsonRpcMessage } from '../../protocol/json-rpc.js';
import { onAbort } from '../../support/awaitable.js';
import { noop } from '../../support/objects.js';
import type { McpConnection, SendOptions } from '../transport.js';
import {
  answers,
  HttpConnection,
  HttpTransport,
  idOf,
  POST_HEADERS,
  STREAM_HEADERS,
  streamRefusal,
} from './connection.js';
import type { StreamCursor } from './event-stream.js';
import { wrongEndpoint } from './failures.js';
import { readBriefly, readText, succeeded, type FetchResponse } from './fetch.js';
import { SESSION_HEADER } from './headers.js';
import type { HttpCall, HttpClient } from './http-client.js';
import { isEventStream, readMessages, type MessageSink } from './read-messages.js';
import { HttpSession } from './session.js';

/** Streamable HTTP in all its revisions, and plain JSON-RPC over POST. */
export class StreamableHttpClientTransport extends HttpTransport {
  /** @internal */
  readonly kind = 'http';

  /** @internal */
  protected open(http: HttpClient, subscriber: Subscriber<McpConnection>): void {
    subscriber.next(new StreamableConnection(http));
  }
}

const RESUMING = { initialDelay: 100, maxDelay: 2000, mostRefusals: 3 };
/** How long a try at resuming may stay without headers. Another costs nothing, since the server replays from the same place. */
const RESUME_PATIENCE = { initialDelay: 3000, maxDelay: 60_000 };
/** How long a first reply may still take after an `endpoint` event, which belongs to the other HTTP transport. */
const AFTER_ENDPOINT = 500;

/**
 * Media types are the same in any case, but the Python SDK knows only the usual spelling, and answers 415 before it
 * looks at the method. Its versions 1.8.0 to 1.9.3 stop serving everyone once they read a method that they do not know.
 */
const WARY_POST_HEADERS = { ...POST_HEADERS, 'content-type': 'application/JSON' };

/** One POST, and what comes in answer to it. */
interface Exchange extends MessageSink {
  message: JsonRpcMessage;
  options: SendOptions;
  call: HttpCall;
  subscriber: Subscriber<JsonRpcMessage>;
  /** Whether the request has its response. A notification needs none. */
  answered: boolean;
}

/** @internal Streamable HTTP, with or without a session. Plain JSON-RPC over POST is the same with less in it. */
export class StreamableConnection extends HttpConnection implements McpConnection {
  readonly kind = 'http';
  readonly streamPerRequest = true;
  override readonly session = new HttpSession(this.http);
  readonly #listenCursor: StreamCursor = {};
  /** The listening stream, from when it is asked for until it ends. */
  #listening: Promise<FetchResponse> | undefined;
  #everAnswered = false;
  #closing: Promise<void> | undefined;

  get hasSession(): boolean {
    return this.session.wasIssued;
  }

  send(message: JsonRpcMessage, options: SendOptions = {}): Observable<JsonRpcMessage> {
    return new Observable((subscriber) => {
      const call = this.http.startCall();
      const owner = idOf(message);
      const exchange: Exchange = {
        message,
        options,
        call,
        subscriber,
        context: this.http.context(),
        cursor: {},
        owner,
        answered: owner === undefined,
        emit: (each) => {
          exchange.answered ||= answers(each, owner);
          this.#everAnswered ||= exchange.answered;
          subscriber.next(each);
        },
        endpoint: () => {
          if (!this.#everAnswered) subscriber.add(after(AFTER_ENDPOINT).subscribe(() => subscriber.error(speaksSse())));
        },
      };
      void this.#carryOut(exchange);
      // The answer to a request that is no longer wanted may yet name a session.
      return () => (exchange.answered || (options.isOpening && call.hasLeft) ? call.linger() : call.abort());
    });
  }

  listen(options: SendOptions = {}): Observable<void> {
    return new Observable((subscriber) => {
      const call = this.http.startCall();
      const cursor = this.#listenCursor;
      const opening = this.#openStream(options, cursor, call);
      this.#listening = opening;
      opening
        .then((stream) => {
          subscriber.next();
          return readMessages(stream, {
            context: this.http.context(),
            cursor,
            emit: (each) => this.incoming.next(each),
          });
        })
        .finally(() => {
          if (this.#listening === opening) this.#listening = undefined;
          return pause(cursor.retry ?? 0, call.signal);
        })
        .then(
          () => subscriber.complete(),
          (error: McpError) => subscriber.error(asListenFailure(error, cursor)),
        );
      return () => call.abort();
    });
  }

  close(options: SendOptions = {}): Observable<never> {
    return defer(() => {
      this.incoming.complete();
      this.#closing ??= this.session.end(options).then(() => this.http.unsubscribe());
      return this.#closing;
    }).pipe(ignoreElements());
  }

  /** Posts the message, reads what comes of it, and ends the subscriber. */
  async #carryOut(exchange: Exchange): Promise<void> {
    const { message, options, call, subscriber, owner } = exchange;
    const { session } = this;
    const inSession = session.wasIssued;
    try {
      const fixedHeaders = session.addedTo(options.wary ? WARY_POST_HEADERS : POST_HEADERS);
      const posted = this.http.request({ method: 'POST', message, options, fixedHeaders }, call);
      if (options.isOpening) session.expectStray(posted, call.signal);
      const response = await posted;
      const isAccepted = succeeded(response);
      if (!inSession && (options.isOpening || !isAccepted)) session.noteStray(response, options);

      if (!isAccepted) {
        exchange.emit(await this.resultIn(response, owner, inSession));
      } else if (isRequest(message)) {
        if (message.method === 'initialize') session.resume(response.headers.get(SESSION_HEADER));
        await readMessages(response, exchange).catch((error: McpError) => {
          if (!error.transient || !canResume(exchange)) throw error;
        });
        if (!exchange.answered) await this.#findReply(exchange, response);
      } else {
        await readText(response, 65_536, 500).catch(noop);
        call.abort();
      }
      call.finish();
      subscriber.complete();
    } catch (error) {
      call.abort();
      if (exchange.answered && owner !== undefined) subscriber.complete();
      else this.fail(subscriber, error as McpError);
    }
  }

  /** For a response that has ended without the reply. */
  async #findReply(exchange: Exchange, response: FetchResponse): Promise<void> {
    await this.#resume(exchange);
    if (exchange.answered) return;
    const { status } = response;
    if (status === 202 && (await this.#listening?.catch(noop))) {
      // A reply on the listening stream can come for as long as the connection lasts.
      return new Promise((ended) =>
        exchange.subscriber.add(this.incoming$.subscribe({ error: ended, complete: ended })),
      );
    }
    if (!isEventStream(response))
      throw wrongEndpoint('transport', `the answer (HTTP ${status}) holds no reply`, { status });
    const details = { status, reason: 'connection-failed', transient: true } as const;
    throw wrongEndpoint('transport', 'the response stream ended without a reply', details);
  }

  /** Fetches the rest of a response stream. The server has the request, so no failure here means that it was refused. */
  async #resume(exchange: Exchange): Promise<void> {
    const { options, cursor } = exchange;
    const { signal } = exchange.call;
    let fault: McpError | undefined;
    for (let tries = 1, refusals = 0; canResume(exchange); tries++) {
      const { lastEventId, retry } = cursor;
      const delay = retry === undefined ? backoffDelay(RESUMING, tries) : Math.max(retry, 10 * tries);
      await pause(Math.max(delay, fault?.retryAfter ?? 0), signal);
      if (signal.aborted) return;

      const call = this.http.startCall();
      const stopListening = onAbort(signal, () => call.abort());
      const silence = after(backoffDelay(RESUME_PATIENCE, tries)).subscribe(() => call.abort());
      fault = undefined;
      try {
        const stream = await this.#openStream(options, cursor, call);
        silence.unsubscribe();
        await readMessages(stream, exchange);
      } catch (error) {
        if (!call.signal.aborted) fault = error as McpError;
      }
      const neverOpened = !silence.closed;
      silence.unsubscribe();
      stopListening();
      call.abort();

      if (fault && neverOpened && fault.status !== 429) refusals++;
      if (fault && (!fault.transient || refusals === RESUMING.mostRefusals)) {
        const message = `the response stream broke and could not be resumed: ${fault.message}`;
        throw amend(fault, { message, delivery: 'unknown', transient: fault.kind !== 'protocol' });
      }
      if (cursor.lastEventId !== lastEventId) [tries, refusals] = [0, 0];
    }
  }

  /** Opens a stream with GET, where the cursor stands. */
  async #openStream(options: SendOptions, { lastEventId }: StreamCursor, call: HttpCall): Promise<FetchResponse> {
    const position = lastEventId && /^[\x20-\x7e]+$/.test(lastEventId) ? { 'last-event-id': lastEventId } : undefined;
    const fixedHeaders = this.session.addedTo({ ...STREAM_HEADERS, ...position });
    const response = await this.http.request({ method: 'GET', options, fixedHeaders }, call);
    const context = this.http.context();
    if (!succeeded(response)) throw await streamRefusal(response, context);
    if (isEventStream(response)) return response;
    void readBriefly(response);
    context.report('background', 'there is no notification stream: the GET was not answered with events');
    throw new McpError('unsupported', 'the server offers no event stream', { status: response.status });
  }
}

function canResume({ options, cursor, answered, call }: Exchange): boolean {
  return Boolean(options.resumable && cursor.lastEventId) && !answered && !call.signal.aborted;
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
