import { catchError, concatMap, defer, finalize, NEVER, share, take, takeUntil, tap, type Observable } from 'rxjs';
import { ErrorCode, type McpError } from '../../protocol/errors.js';
import type { InitializeResult, LoggingLevel } from '../../protocol/types/index.js';
import { backoffDelay } from '../../support/backoff.js';
import { IGNORE, isObject } from '../../support/objects.js';
import { merge, of, retry, shareLatest } from '../../support/operators.js';
import { after } from '../../support/timers.js';
import type { SendOptions } from '../../transport/transport.js';
import type { Link } from '../link.js';
import { lacks, type Dialect, type Framed, type Intent, type Topic } from './dialect.js';
import { keepOpen, STREAM_PATIENCE } from './keep-open.js';

/** How long the start waits for a step whose failure it can live with. */
const COURTESY = 2000;

/** Revisions 2024-11-05 to 2025-11-25. */
export class HandshakeDialect implements Dialect {
  readonly needsToolDefinitions: boolean;
  readonly sendOptions: SendOptions;
  private stream: Observable<void> | undefined;
  private subscriptions: Map<string, Observable<void>> | undefined;
  private unsubscribing: Map<string, Observable<unknown>> | undefined;

  constructor(
    private readonly link: Link,
    readonly server: InitializeResult,
  ) {
    const version = server.protocolVersion;
    // Earlier revisions have no such header, so the CORS settings of their servers do not allow it.
    const protocolHeaders = version < '2025-06-18' ? undefined : { 'mcp-protocol-version': version };
    this.sendOptions = { protocolHeaders, resumable: true };
    this.needsToolDefinitions = server.capabilities.tasks?.requests?.tools?.call !== undefined;
  }

  private get stream$(): Observable<void> {
    return (this.stream ??= defer(() => this.openStream()).pipe(shareLatest()));
  }

  /** Ends the handshake, and restores what an earlier connection had set. */
  start(): Observable<unknown> {
    const { link } = this;
    const { logLevel, inputs, report } = link.scope;
    const courteously = (what: string, step: Observable<unknown>) =>
      merge([step, after(COURTESY)]).pipe(
        catchError((error: McpError) => of(report('background', `${what} failed: ${error.message}`))),
        take(1),
      );
    return courteously('notifications/initialized', this.notify('notifications/initialized')).pipe(
      // A server that knows the session may speak at any time, if only to ping.
      tap(() => (inputs.offered || link.connection.hasSession) && link.lifetime.add(this.stream$.subscribe(IGNORE))),
      concatMap(() =>
        logLevel && !lacks(this.server, 'logging')
          ? courteously('restoring the log level', this.setLogLevel(logLevel))
          : of(0),
      ),
    );
  }

  frame({ method, params, headers }: Intent): Framed {
    return {
      method,
      params,
      options: headers ? { ...this.sendOptions, headers } : this.sendOptions,
      announcesCancel: true,
    };
  }

  nextRound(): undefined {
    return undefined;
  }

  /** These revisions leave the code free for a tool's own errors, so it proves nothing by itself. */
  isOutdatedBy({ code, data, status }: McpError): boolean {
    return code === ErrorCode.unsupportedVersion && (status === 400 || (isObject(data) && 'supported' in data));
  }

  faultOf(): undefined {
    return undefined;
  }

  watch(topic: Topic): Observable<void> {
    if (typeof topic === 'string') return this.stream$;
    return defer(() => {
      this.subscriptions ??= new Map();
      if (!this.subscriptions.has(topic.uri))
        this.subscriptions.set(topic.uri, this.subscription(topic.uri, topic.headers));
      return this.subscriptions.get(topic.uri) as Observable<void>;
    });
  }

  unwatched(uri: string): Observable<unknown> {
    return this.unsubscribing?.get(uri) ?? of(undefined);
  }

  setLogLevel(level: LoggingLevel, intent?: Partial<Intent>): Observable<unknown> {
    const framed = this.frame({ ...intent, method: 'logging/setLevel', params: { ...intent?.params, level } });
    // Whoever asks has a deadline of their own.
    return this.link.ask(framed, Infinity);
  }

  announceRoots(): Observable<unknown> {
    return this.link.scope.inputs.capabilities.roots?.listChanged
      ? this.notify('notifications/roots/list_changed')
      : of(undefined);
  }

  private notify(method: string): Observable<unknown> {
    return this.link.tell({ jsonrpc: '2.0', method }, this.sendOptions);
  }

  private openStream(): Observable<void> {
    const { connection, scope } = this.link;
    const ready$ = merge([of(undefined), NEVER]);
    if (!connection.listen) return ready$;
    const opened$ = keepOpen(this.link, () => connection.listen?.(this.sendOptions) ?? NEVER).pipe(
      catchError((error: McpError) => {
        if (error.status !== 405) scope.report('background', `there is no notification stream: ${error.message}`);
        return ready$;
      }),
      share(),
    );
    return merge([after(STREAM_PATIENCE).pipe(takeUntil(opened$)), opened$]);
  }

  private subscription(uri: string, headers: Intent['headers']): Observable<void> {
    const { link } = this;
    const ask = (method: string) => link.ask(this.frame({ method, params: { uri }, headers }));
    let refused = false;
    const subscribed$ = ask('resources/subscribe').pipe(
      retry((error: McpError, attempt) => {
        refused = !error.transient;
        if (refused) throw error;
        return after(Math.max(error.retryAfter ?? 0, backoffDelay(link.scope.settings.reconnect, attempt)));
      }),
    );
    // Over HTTP a new subscribe could overtake the last unsubscribe.
    return this.unwatched(uri).pipe(
      concatMap(() => subscribed$),
      concatMap(() => this.stream$),
      finalize(() => {
        this.subscriptions?.delete(uri);
        if (refused || !link.usable) return;
        const done$: Observable<unknown> = ask('resources/unsubscribe').pipe(
          catchError(() => of(undefined)),
          finalize(() => this.unsubscribing?.get(uri) === done$ && this.unsubscribing.delete(uri)),
          share(),
        );
        (this.unsubscribing ??= new Map()).set(uri, done$);
        done$.subscribe();
      }),
      shareLatest(),
    );
  }
}
