import { defer, Observable, of, takeUntil } from 'rxjs';
import type { Diagnostic } from '../protocol/diagnostic.js';
import { closedError, type McpError } from '../protocol/errors.js';
import type { InitializeResult, McpNotification, Result } from '../protocol/types/index.js';
import { AsyncContext } from '../support/async-context.js';
import { Broadcast } from '../support/broadcast.js';
import { IdTable } from '../support/id-table.js';
import { snapshot } from '../support/snapshot.js';
import { forEachSubscriber } from '../support/streams.js';
import { KeepAlive } from '../support/timers.js';
import { transportsFor, type McpServer } from '../transport/server.js';
import type { CredentialSource, TransportContext } from '../transport/transport.js';
import type { Caller } from './caller.js';
import { Clock } from './clock.js';
import type { Connection } from './connection/connection.js';
import { Connections } from './connection/connections.js';
import { Logins } from './connection/logins.js';
import { watch } from './connection/watch.js';
import type { Dialect, Topic } from './dialects/dialect.js';
import { Handlers } from './handlers.js';
import { Negotiator } from './negotiation/negotiate.js';
import type { RequestOptions, SessionOptions } from './options.js';
import { Reporter } from './reporter.js';
import { forCaller, type Asked, type Call } from './request/for-caller.js';
import { OpenRequest, type Plan } from './request/open-request.js';
import { runOnConnection, runRequest, type RequestParts } from './request/run-request.js';
import { REQUEST_RULES, settingsFrom, type Settings } from './settings.js';
import { SessionState } from './state.js';
import type { McpStatus, Traffic } from './status.js';

/**
 * JSON-RPC to one server, in any revision: ids, timeouts, cancellation, retry, heartbeat and reconnect.
 * It knows nothing of tools or resources; `McpAsyncClient` does.
 */
export class McpClientSession {
  /** @internal */
  readonly settings: Settings;
  /** @internal */
  readonly reporter: Reporter;
  /** @internal */
  readonly handlers: Handlers;
  /** @internal */
  readonly state = new SessionState();
  /** @internal */
  readonly keepAlive = new KeepAlive();
  /** @internal Emits once, when the session is closed. */
  readonly closing = new Broadcast<McpError>();
  readonly #context = new AsyncContext();
  readonly #logins = new Logins(() => this.#connections.show());
  readonly #requests = new IdTable<OpenRequest<never>>();
  readonly #credentialSource: CredentialSource | undefined;
  readonly #connections: Connections;
  readonly #parts: RequestParts & { loginClock: Clock };
  #lastRequest = 0;
  #closed: Promise<unknown> | undefined;

  constructor(server: McpServer, options: SessionOptions = {}) {
    const transports = transportsFor(server);
    this.settings = settingsFrom(options);
    this.reporter = new Reporter(transports[0].label ?? 'the server');
    this.handlers = new Handlers(options, this.reporter);
    this.#credentialSource = transports[0].credentialSource?.(options);

    const { settings, reporter, handlers, state } = this;
    const [logins, clientContext] = [this.#logins, this.#context];
    const transportContext: TransportContext = {
      maxMessageBytes: settings.maxMessageBytes,
      fetch: options.fetch,
      auth: options.auth,
      background: true,
      report: reporter.report,
      stderr: (line) => reporter.stderr.next(line),
      conceal: (secret) => reporter.secrets.add(secret),
      redact: reporter.redact,
      awaitLogin: (login) => logins.await(login),
    };
    const shared = { settings, reporter, handlers, state, loginClock: logins.clock };
    const channelParts = { ...shared, nextId: () => state.nextId(), requestTimeout: settings.requestTimeout };
    const negotiator = new Negotiator(transports, transportContext, clientContext, channelParts);
    const mayCredentialsDiffer = (this.#credentialSource ?? 'fixed') !== 'fixed';
    this.#connections = new Connections({
      negotiator,
      logins,
      settings,
      reporter,
      state,
      clientContext,
      mayCredentialsDiffer,
    });
    this.#parts = { ...shared, connections: this.#connections, mayCredentialsDiffer };
  }

  /** The current status, then each change. */
  get status$(): Observable<McpStatus> {
    return forEachSubscriber(this.#connections.status.latest$);
  }

  /** Every notification that arrives. It asks the server for none. */
  get notifications$(): Observable<McpNotification> {
    return forEachSubscriber(this.state.notifications.stream$);
  }

  get diagnostics$(): Observable<Diagnostic> {
    return forEachSubscriber(this.reporter.diagnostics.stream$);
  }

  get traffic$(): Observable<Traffic> {
    return forEachSubscriber(this.reporter.traffic.stream$);
  }

  /** Connects, unless it is connected already. */
  initialize(options: RequestOptions = {}): Observable<InitializeResult> {
    return this.forCaller({ method: 'initialize', options, rules: REQUEST_RULES }, (call) =>
      this.perform(call, ({ dialect }) => of(snapshot(dialect.server))),
    );
  }

  /** Sends a request on each subscription, and emits its result as it came. */
  request<T = Result>(method: string, params?: object, options: RequestOptions = {}): Observable<T> {
    return this.forCaller(
      { method, params, options, rules: REQUEST_RULES },
      (call) => this.send(call) as Observable<T>,
    );
  }

  /** Sends a notification on each subscription, and emits once it is written. */
  notify(method: string, params?: object, options: RequestOptions = {}): Observable<void> {
    return this.forCaller({ method, params, options, rules: REQUEST_RULES }, (call) => {
      const { headers, retry = false } = call.options;
      return this.perform({ ...call, options: { ...call.options, retry } }, ({ channel, dialect }) => {
        const frame = dialect.frame({ method, params: call.params, headers });
        return channel.tell(
          { jsonrpc: '2.0', method, ...(frame.params && { params: frame.params }) },
          frame.options,
          call.caller,
        );
      });
    });
  }

  /** Fails pending requests and completes all streams at once. The server is shut down in the background. */
  close(): void {
    if (this.#connections.phase === 'closed') return;
    // The connection goes first, so that the requests have nothing left to cancel on it.
    this.#closed = this.#connections.close();
    for (const request of this.#requests.values()) request.fail(closedError(request.currentTry.delivery));
    this.closing.next(closedError('unknown'));
    this.closing.complete();
    this.#connections.completeStreams();
    this.state.notifications.complete();
    this.state.forgetServer();
    this.reporter.close();
    this.keepAlive.dispose();
  }

  /** Like `close()`, and emits once the server process has ended or the HTTP session is deleted. */
  closeGracefully(): Observable<void> {
    return defer(async () => {
      this.close();
      await this.#closed;
    });
  }

  /** @internal The dialect of the last connection that there was. */
  get dialect(): Dialect | undefined {
    return this.#connections.latest?.dialect;
  }

  /** @internal */
  get isConnected(): boolean {
    return this.#connections.phase === 'connected';
  }

  /** @internal Whether it has stopped trying, although it is meant to reconnect. */
  get hasGivenUp(): boolean {
    return this.#connections.phase === 'idle' && this.#connections.rest.closed && this.settings.reconnect.isOn;
  }

  /** @internal Whether even one user's credentials may change. */
  get credentialsVary(): boolean {
    return this.#connections.latest?.channel.transport.credentialsVary === true;
  }

  /** @internal */
  get credentialSource(): CredentialSource {
    return this.#credentialSource ?? (this.credentialsVary ? 'unseen' : 'fixed');
  }

  /** @internal A caller for work that nobody's time limit covers. By default it is in nobody's name. */
  newCaller(context = this.#context): Caller {
    return { context, clock: new Clock(this.#logins.clock) };
  }

  /** @internal */
  forCaller<Options extends RequestOptions, Value>(
    asked: Asked<Options>,
    work: (call: Call<Options>) => Observable<Value>,
  ): Observable<Value> {
    return forCaller(asked, work, this.#parts);
  }

  /** @internal */
  send(plan: Plan): Observable<unknown> {
    return this.#open(plan, (request) => runRequest(request, this.#parts));
  }

  /** @internal */
  perform<Value>(plan: Plan, work: (connection: Connection) => Observable<Value>): Observable<Value> {
    return this.#open({ ...plan, isRepeatable: () => of(true) }, (request: OpenRequest<Value>) =>
      runOnConnection(request, work, this.#parts),
    );
  }

  /** @internal */
  watch(topic: Topic): Observable<boolean> {
    return watch(topic, this.#connections, this.keepAlive).pipe(takeUntil(this.closing.stream$));
  }

  #open<Value>(plan: Plan, run: (request: OpenRequest<Value>) => Promise<void>): Observable<Value> {
    return new Observable((subscriber) => {
      const key = ++this.#lastRequest;
      const request = new OpenRequest(
        plan,
        plan.options.timeout ?? this.settings.requestTimeout,
        subscriber,
        this.reporter,
      );
      this.#requests.add(key, request as OpenRequest<never>);
      this.keepAlive.hold();
      request.onEnd(() => {
        this.#requests.delete(key);
        this.keepAlive.release();
      });
      subscriber.add(() => request.end());
      void plan.caller.context.run(() => run(request));
    });
  }
}
