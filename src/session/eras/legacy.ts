import {
  catchError,
  concatMap,
  defer,
  endWith,
  finalize,
  ignoreElements,
  merge,
  NEVER,
  of,
  ReplaySubject,
  share,
  startWith,
  take,
  takeUntil,
  tap,
  type Observable,
} from 'rxjs';
import type { AsyncContext } from '../../platform/async-context.js';
import { retryWithBackoff } from '../../platform/backoff.js';
import { shareLatest } from '../../platform/streams.js';
import { after } from '../../platform/timers.js';
import type { McpError } from '../../protocol/errors.js';
import type { InitializeResult, LoggingLevel } from '../../protocol/types.js';
import { IGNORE, remembered } from '../../support/objects.js';
import type { SendOptions } from '../../transport/transport.js';
import { withHandlers } from '../handlers.js';
import type { QuestionHandlers } from '../options.js';
import type { Channel } from '../rpc/channel.js';
import type { Frame } from '../rpc/pending-request.js';
import { lacks, type Era, type Intent, type Topic } from './era.js';
import { keepOpenOn, STREAM_PATIENCE } from './keep-open.js';

/** How long the start waits for a step whose failure it can live with. */
const COURTESY = 2000;
/** How long the stream that a user's call has opened stays open for the next. */
const LINGER = 5000;

/** Revisions 2024-11-05 to 2025-11-25. */
export class LegacyEra implements Era {
  readonly inputStream$: Observable<unknown> | undefined;
  readonly #options: SendOptions;
  #stream$: Observable<void> | undefined;
  readonly #subscriptions = new Map<string, Observable<void>>();
  readonly #unsubscribing = new Map<string, Observable<unknown>>();

  constructor(
    private readonly channel: Channel,
    readonly server: InitializeResult,
  ) {
    const version = server.protocolVersion;
    // Earlier revisions have no such header, so the CORS settings of their servers do not allow it.
    const protocolHeaders = version < '2025-06-18' ? undefined : { 'mcp-protocol-version': version };
    this.#options = { protocolHeaders, resumable: true };
    channel.sendOptions = this.#options;
    const { roots, sampling, elicitation } = channel.parts.handlers.capabilities;
    if (!channel.transport.listen || !(roots ?? sampling ?? elicitation)) return;
    this.inputStream$ = this.#stream().pipe(
      takeUntil(channel.ended$),
      endWith(undefined),
      share({ connector: () => new ReplaySubject(1), resetOnRefCountZero: () => after(LINGER) }),
    );
  }

  /** Ends the handshake, and restores what an earlier connection had set. */
  start(): Observable<unknown> {
    const { state, reporter } = this.channel.parts;
    const courteously = (what: string, step: Observable<unknown>) =>
      merge(step, after(COURTESY)).pipe(
        catchError((error: McpError) => of(reporter.report('background', `${what} failed: ${error.message}`))),
        take(1),
      );
    return courteously('notifications/initialized', this.#notify('notifications/initialized')).pipe(
      tap(() => this.listenIfServerMaySpeak()),
      concatMap(() =>
        state.logLevel && !lacks(this.server, 'logging')
          ? courteously('restoring the log level', this.setLogLevel(state.logLevel))
          : of(undefined),
      ),
    );
  }

  /** A server that knows the session may speak at any time, if only to ping. A service's many users cannot all listen. */
  listenIfServerMaySpeak(): void {
    const { transport, ended$, parts } = this.channel;
    if (parts.isNobody && (this.inputStream$ || transport.hasSession))
      this.#stream().pipe(takeUntil(ended$)).subscribe(IGNORE);
  }

  frame({ method, params, headers, handlers }: Intent): Frame {
    if (handlers) this.#reportUndeclared(handlers);
    return {
      method,
      params,
      options: headers ? { ...this.#options, headers } : this.#options,
      isCancellable: true,
    };
  }

  watch(topic: Topic): Observable<void> {
    if (typeof topic === 'string') return this.#stream();
    if ('taskId' in topic) return this.#stream().pipe(ignoreElements());
    return defer(() => remembered(this.#subscriptions, topic.uri, () => this.#subscription(topic.uri)));
  }

  unwatched(uri: string): Observable<unknown> | undefined {
    return this.#unsubscribing.get(uri);
  }

  /** Whoever asks has a deadline of their own. */
  setLogLevel(level: LoggingLevel, intent: Partial<Intent> = {}, context?: AsyncContext): Observable<unknown> {
    const frame = this.frame({ ...intent, method: 'logging/setLevel', params: { ...intent.params, level } });
    return this.channel.ask(frame, {}, context);
  }

  announceRoots(): Observable<unknown> | undefined {
    const isExpected = this.channel.parts.handlers.capabilities.roots?.listChanged;
    return isExpected ? this.#notify('notifications/roots/list_changed') : undefined;
  }

  /** The handshake is over by the time that a call brings a handler. */
  #reportUndeclared(ofCall: QuestionHandlers): void {
    const { handlers, reporter } = this.channel.parts;
    for (const name of Object.keys(withHandlers({}, ofCall)).filter((each) => !(each in handlers.capabilities))) {
      const advice = `Give the client capabilities: { ${name}: {} }, or a handler of its own`;
      reporter.report('negotiation', `a call has a handler for ${name}, which this server was not offered. ${advice}`);
    }
  }

  #notify(method: string): Observable<unknown> {
    return this.channel.tellWithRetries({ jsonrpc: '2.0', method });
  }

  /** Emits each time that the notification stream opens. Without one, or if it is slow, it emits all the same. */
  #stream(): Observable<void> {
    const { channel } = this;
    const ready$ = NEVER.pipe(startWith(undefined));
    if (!channel.transport.listen) return ready$;
    this.#stream$ ??= defer(() => {
      const opened$ = keepOpenOn(channel, () => channel.listen()).pipe(
        catchError(({ kind, message }: McpError) => {
          if (kind !== 'unsupported')
            channel.parts.reporter.report('background', `there is no notification stream: ${message}`);
          return ready$;
        }),
        share(),
      );
      return merge(after(STREAM_PATIENCE).pipe(takeUntil(opened$)), opened$);
    }).pipe(shareLatest());
    return this.#stream$;
  }

  #subscription(uri: string): Observable<void> {
    const { channel } = this;
    const { requestTimeout: timeout, reconnect } = channel.parts.settings;
    const send = (method: string) => channel.ask(this.frame({ method, params: { uri } }), { timeout });
    let wasRefused = false;
    const subscribed$ = send('resources/subscribe').pipe(
      retryWithBackoff(reconnect, ({ transient }: McpError) => {
        wasRefused = !transient;
        return transient;
      }),
    );
    // Over HTTP a new subscribe could overtake the last unsubscribe.
    return (this.unwatched(uri) ?? of(undefined)).pipe(
      concatMap(() => subscribed$),
      concatMap(() => this.#stream()),
      finalize(() => {
        this.#subscriptions.delete(uri);
        if (wasRefused || channel.endedBy) return;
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
