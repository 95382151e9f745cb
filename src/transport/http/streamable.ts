import { defer, firstValueFrom, ignoreElements, Observable, race, type Subscriber } from 'rxjs';
import { backoffDelay } from '../../platform/backoff.js';
import { after, pause, timer } from '../../platform/timers.js';
import { amend, McpError } from '../../protocol/errors.js';
import { isRequest, type JsonRpcMessage } from '../../protocol/json-rpc.js';
import { onAbort } from '../../support/awaitable.js';
import { merged, noop } from '../../support/objects.js';
import type { LastingSession, McpConnection, SendOptions } from '../transport.js';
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

/** Streamable HTTP in all its revisions, and plain JSON-RPC over POST. */
export class StreamableHttpClientTransport extends HttpTransport {
  /** @internal */
  readonly kind = 'http';

  /** @internal */
  protected open(http: HttpClient, subscriber: Subscriber<McpConnection>): void {
    subscriber.next(new StreamableConnection(http));
  }
}

const DELETE_PATIENCE = 1500;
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

/** Takes what comes in answer to one POST. */
interface Reply extends MessageSink {
  /** Whether the request has its response. A notification needs none. */
  answered: boolean;
}

/** @internal Streamable HTTP, with or without a session. Plain JSON-RPC over POST is the same with less in it. */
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
  /** The sessions that the server has opened for other requests than `initialize`. Nobody uses them. */
  readonly #strays = new Map<string, SendOptions>();
  /** The answers that may yet name one, and the deletions under way. */
  readonly #chores: Promise<unknown>[] = [];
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
      const call = this.http.startCall();
      const owner = idOf(message);
      const isNotice = owner === undefined;
      const reply: Reply = {
        context: this.http.context(),
        cursor: {},
        owner,
        answered: isNotice,
        emit: (each) => {
          reply.answered ||= answers(each, owner);
          this.#everAnswered ||= reply.answered;
          subscriber.next(each);
        },
        endpoint: () => {
          if (!this.#everAnswered) subscriber.add(after(AFTER_ENDPOINT).subscribe(() => subscriber.error(speaksSse())));
        },
      };
      this.#exchange(message, options, call, reply).then(
        (repliesElsewhere) => {
          if (isNotice) call.abort();
          else call.finish();
          const complete = () => subscriber.complete();
          // A reply on the listening stream can come for as long as the connection lasts.
          if (repliesElsewhere) subscriber.add(this.incoming$.subscribe({ error: complete, complete }));
          else complete();
        },
        (error) => {
          call.abort();
          if (reply.answered && !isNotice) subscriber.complete();
          else subscriber.error(error);
        },
      );
      // The answer to a request that is no longer wanted may yet name a session.
      return () => (reply.answered || (options.isOpening && call.hasLeft) ? call.linger() : call.abort());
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

  protected override noteSessionless(response: FetchResponse, { headers, sender, isOpening }: SendOptions): void {
    const id = response.headers.get(SESSION_HEADER);
    if (!id || id === this.#sessionId) return;
    const inSendersName = { headers, sender: { context: sender?.context, reached: noop } };
    if (!succeeded(response)) this.#chores.push(this.#deleteSession(id, inSendersName));
    // Its reply may still be on its way, in that session.
    else if (isOpening) this.#strays.set(id, inSendersName);
  }

  /** Resolves to true if the server accepted a request and will reply on the listening stream. */
  async #exchange(message: JsonRpcMessage, options: SendOptions, call: HttpCall, sink: Reply): Promise<boolean> {
    const fixedHeaders = this.#withSession(options.wary ? WARY_POST_HEADERS : POST_HEADERS);
    const posted = this.post({ message, options, url: this.http.url(), fixedHeaders }, call);
    // A `headers` function that hangs does not heed the signal, and must not hold up closing.
    if (options.isOpening)
      this.#chores.push(Promise.race([posted.catch(noop), new Promise<void>((done) => onAbort(call.signal, done))]));
    const response = await posted;
    if ('jsonrpc' in response) {
      sink.emit(response);
      return false;
    }
    if (!isRequest(message)) {
      await readText(response, 65_536, 500).catch(noop);
      return false;
    }
    if (message.method === 'initialize') this.#adoptSession(response.headers.get(SESSION_HEADER));
    const canResume = () =>
      Boolean(options.resumable && sink.cursor.lastEventId) && !sink.answered && !call.signal.aborted;
    try {
      await readMessages(response, sink);
    } catch (error) {
      if (!(error as McpError).transient || !canResume()) throw error;
    }
    if (canResume()) await this.#resume(options, call.signal, sink, canResume);
    if (sink.answered) return false;
    if (response.status === 202 && (await this.#listening)) return true;
    const { status } = response;
    if (!isEventStream(response))
      throw wrongEndpoint('transport', `the answer (HTTP ${status}) holds no reply`, { status });
    const details = { status, reason: 'connection-failed', transient: true } as const;
    throw wrongEndpoint('transport', 'the response stream ended without a reply', details);
  }

  /** Fetches the rest of a response stream. The server has the request, so no failure here means that it was refused. */
  async #resume(options: SendOptions, signal: AbortSignal, sink: MessageSink, isWanted: () => boolean): Promise<void> {
    let fault: McpError | undefined;
    for (let tries = 1, refusals = 0; isWanted(); tries++) {
      const { lastEventId, retry } = sink.cursor;
      const delay = retry === undefined ? backoffDelay(RESUMING, tries) : Math.max(retry, 10 * tries);
      await pause(Math.max(delay, fault?.retryAfter ?? 0), signal);
      if (signal.aborted) return;

      const call = this.http.startCall();
      const stopListening = onAbort(signal, () => call.abort());
      const silence = after(backoffDelay(RESUME_PATIENCE, tries)).subscribe(() => call.abort());
      fault = await this.#follow(options, call, sink, () => silence.unsubscribe()).then(
        () => undefined,
        (error: McpError) => (call.signal.aborted ? undefined : error),
      );
      const neverOpened = !silence.closed;
      silence.unsubscribe();
      stopListening();
      call.abort();

      if (fault && neverOpened && fault.status !== 429) refusals++;
      if (fault && (!fault.transient || refusals === RESUMING.mostRefusals)) {
        const message = `the response stream broke and could not be resumed: ${fault.message}`;
        throw amend(fault, { message, delivery: 'unknown', transient: fault.kind !== 'protocol' });
      }
      if (sink.cursor.lastEventId !== lastEventId) [tries, refusals] = [0, 0];
    }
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
      void readBriefly(response);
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
    return this.#sessionId === undefined ? headers : merged(headers, { [SESSION_HEADER]: this.#sessionId });
  }

  async #endSession(options: SendOptions): Promise<void> {
    this.incoming.complete();
    const id = this.sessionGone || this.#keepsSession ? undefined : this.#sessionId;
    this.sessionGone ||= id !== undefined;
    await Promise.all([this.#deleteStrays(), id !== undefined && this.#deleteSession(id, options)]);
    this.http.unsubscribe();
  }

  async #deleteStrays(): Promise<void> {
    for (const chore of this.#chores) await chore;
    // Some servers have one session for all.
    await Promise.all(
      [...this.#strays].map(([id, options]) => id !== this.#sessionId && this.#deleteSession(id, options)),
    );
  }

  /** Resolves whatever comes of it, and soon. */
  #deleteSession(id: string, options: SendOptions): Promise<unknown> {
    const deleted = this.http
      .request({ options, method: 'DELETE', fixedHeaders: { [SESSION_HEADER]: id } }, this.http.startCall())
      .then(readBriefly);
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
