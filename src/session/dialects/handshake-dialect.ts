import {
  catchError,
  concatMap,
  defer,
  finalize,
  ignoreElements,
  merge,
  NEVER,
  of,
  share,
  startWith,
  take,
  takeUntil,
  tap,
  type Observable,
} from 'rxjs';
import { retryWithBackoff } from '../../platform/backoff.js';
import { shareLatest } from '../../platform/streams.js';
import { after } from '../../platform/timers.js';
import type { McpError } from '../../protocol/errors.js';
import type { InitializeResult, LoggingLevel } from '../../protocol/types/index.js';
import { IGNORE, remembered } from '../../support/objects.js';
import type { SendOptions } from '../../transport/transport.js';
import type { Caller } from '../caller.js';
import { withHandlers } from '../handlers.js';
import type { SessionParts } from '../parts.js';
import { ask } from '../rpc/ask.js';
import type { Channel } from '../rpc/channel.js';
import type { Frame } from '../rpc/pending-request.js';
import {
  CANCELLED,
  FIRST_CALL_FIRST,
  isResourceTopic,
  lacks,
  type Dialect,
  type Intent,
  type ResourceTopic,
  type Topic,
} from './dialect.js';
import { keepOpenOn, STREAM_PATIENCE } from './keep-open.js';

/** How long the start waits for a step whose failure it can live with. */
const COURTESY = 2000;

/** Revisions 2024-11-05 to 2025-11-25. */
export class HandshakeDialect implements Dialect {
  readonly mirrorsArguments = false;
  readonly #options: SendOptions;
  readonly #stream$ = defer(() => this.#openStream()).pipe(shareLatest());
  readonly #subscriptions = new Map<string, Observable<void>>();
  readonly #unsubscribing = new Map<string, Observable<unknown>>();

  constructor(
    private readonly channel: Channel,
    readonly server: InitializeResult,
    private readonly parts: SessionParts,
  ) {
    const version = server.protocolVersion;
    // Earlier revisions have no such header, so the CORS settings of their servers do not allow it.
    const protocolHeaders = version < '2025-06-18' ? undefined : { 'mcp-protocol-version': version };
    this.#options = { protocolHeaders, resumable: true };
    channel.sendOptions = this.#options;
  }

  /** Ends the handshake, and restores what an earlier connection had set. */
  start(): Observable<unknown> {
    const { channel, parts } = this;
    const { logLevel } = parts.state;
    const courteously = (what: string, step: Observable<unknown>) =>
      merge(step, after(COURTESY)).pipe(
        catchError((error: McpError) => of(parts.reporter.report('background', `${what} failed: ${error.message}`))),
        take(1),
      );
    return courteously('notifications/initialized', this.#notify('notifications/initialized')).pipe(
      tap(() => this.#listenIfServerMaySpeak()),
      concatMap(() =>
        logLevel && !lacks(this.server, 'logging')
          ? courteously('restoring the log level', this.setLogLevel(logLevel, {}, channel.newCaller()))
          : of(undefined),
      ),
    );
  }

  /** In place of `start`, where another client has done the handshake. */
  resume(): void {
    after(FIRST_CALL_FIRST)
      .pipe(takeUntil(this.channel.ended$))
      .subscribe(() => this.#listenIfServerMaySpeak());
  }

  frame({ method, params, headers, handlers }: Intent): Frame {
    if (handlers) this.#reportUndeclared(handlers);
    return { method, params, options: headers ? { ...this.#options, headers } : this.#options, cancelledBy: CANCELLED };
  }

  /** The server asks by requests of its own. */
  questionsIn(): undefined {
    return undefined;
  }

  /** These revisions leave the later ones' codes free for a handler's own errors. */
  interpret(error: McpError): McpError {
    return error;
  }

  describeFor(): Observable<InitializeResult> {
    return of(this.server);
  }

  watch(topic: Topic): Observable<void> {
    if (typeof topic === 'string') return this.#stream$;
    if (!isResourceTopic(topic)) return this.#stream$.pipe(ignoreElements());
    return defer(() => remembered(this.#subscriptions, topic.uri, () => this.#subscription(topic)));
  }

  unwatched(uri: string): Observable<unknown> {
    return this.#unsubscribing.get(uri) ?? of(undefined);
  }

  setLogLevel(level: LoggingLevel, intent: Partial<Intent>, caller: Caller): Observable<unknown> {
    const frame = this.frame({ ...intent, method: 'logging/setLevel', params: { ...intent.params, level } });
    // Whoever asks has a deadline of their own.
    return ask(this.channel, frame, Infinity, caller);
  }

  announceRoots(): Observable<unknown> {
    const isExpected = this.parts.handlers.capabilities.roots?.listChanged;
    return isExpected ? this.#notify('notifications/roots/list_changed') : of(undefined);
  }

  /** The handshake is over by the time that a call brings a handler. */
  #reportUndeclared(ofCall: NonNullable<Intent['handlers']>): void {
    const { handlers, reporter } = this.parts;
    for (const name of Object.keys(withHandlers({}, ofCall)).filter((each) => !(each in handlers.capabilities))) {
      const advice = `Give the client capabilities: { ${name}: {} }, or a handler of its own`;
      reporter.report('negotiation', `a call has a handler for ${name}, which this server was not offered. ${advice}`);
    }
  }

  #notify(method: string): Observable<unknown> {
    return this.channel.tellWithRetries({ jsonrpc: '2.0', method });
  }

  /** A server that knows the session may speak at any time, if only to ping. */
  #listenIfServerMaySpeak(): void {
    const { transport, ended$ } = this.channel;
    const { roots, sampling, elicitation } = this.parts.handlers.capabilities;
    if ((roots ?? sampling ?? elicitation) || transport.hasSession)
      this.#stream$.pipe(takeUntil(ended$)).subscribe(IGNORE);
  }

  #openStream(): Observable<void> {
    const { channel, parts } = this;
    const { report } = parts.reporter;
    const ready$ = NEVER.pipe(startWith(undefined));
    if (!channel.transport.listen) return ready$;
    const opened$ = keepOpenOn(channel, () => channel.listen(), parts).pipe(
      catchError((error: McpError) => {
        if (error.kind !== 'unsupported') report('background', `there is no notification stream: ${error.message}`);
        return ready$;
      }),
      share(),
    );
    return merge(after(STREAM_PATIENCE).pipe(takeUntil(opened$)), opened$);
  }

  #subscription({ uri, headers, context }: ResourceTopic): Observable<void> {
    const { channel } = this;
    const { requestTimeout, reconnect } = this.parts.settings;
    const send = (method: string) =>
      ask(channel, this.frame({ method, params: { uri }, headers }), requestTimeout, channel.newCaller(context));
    let wasRefused = false;
    const subscribed$ = send('resources/subscribe').pipe(
      retryWithBackoff(reconnect, ({ transient }: McpError) => {
        wasRefused = !transient;
        return transient;
      }),
    );
    // Over HTTP a new subscribe could overtake the last unsubscribe.
    return this.unwatched(uri).pipe(
      concatMap(() => subscribed$),
      concatMap(() => this.#stream$),
      finalize(() => {
        this.#subscriptions.delete(uri);
        if (wasRefused || !channel.isUsable) return;
        const done$: Observable<unknown> = send('resources/unsubscribe').pipe(
          catchError(() => of(undefined)),
          finalize(() => this.#unsubscribing.get(uri) === done$ && this.#unsubscribing.delete(uri)),
          share(),
        );
        this.#unsubscribing.set(uri, done$);
        done$.subscribe();
      }),
      shareLatest(),
    );
  }
}
