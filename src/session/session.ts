import { defer, EMPTY, endWith, filter, merge, Observable, of, takeUntil } from 'rxjs';
import { AsyncContext } from '../platform/async-context.js';
import { attending, carriedOn, inInvocationOf, outlasting, ownerContext } from '../platform/invocations.js';
import { forEachSubscriber } from '../platform/streams.js';
import { KeepAlive } from '../platform/timers.js';
import { checkOptions, type Rules } from '../protocol/check-options.js';
import type { Diagnostic } from '../protocol/diagnostic.js';
import { closedError, type McpError } from '../protocol/errors.js';
import { isRepeatable } from '../protocol/methods.js';
import type { InitializeResult, McpNotification, Result, Tool } from '../protocol/types/index.js';
import { Broadcast } from '../support/broadcast.js';
import { IdTable } from '../support/id-table.js';
import { snapshot } from '../support/snapshot.js';
import { enforceablePolicy } from '../transport/policy.js';
import { transportsFor, type McpServer } from '../transport/server.js';
import type { TransportContext } from '../transport/transport.js';
import { namesCaller, type Caller } from './caller.js';
import { Clock } from './clock.js';
import type { Connection } from './connection/connection.js';
import { Connections } from './connection/connections.js';
import { Logins } from './connection/logins.js';
import { watch } from './connection/watch.js';
import { isResourceTopic, type Dialect, type Topic } from './dialects/dialect.js';
import { Handlers } from './handlers.js';
import { Negotiator } from './negotiation/negotiate.js';
import { Recollection } from './negotiation/recollection.js';
import type { CloseOptions, RequestOptions, SessionOptions } from './options.js';
import { Reporter } from './reporter.js';
import { Calls } from './request/calls.js';
import { drainCalls } from './request/drain.js';
import { forCaller, type Call } from './request/for-caller.js';
import { OpenRequest, type Plan } from './request/open-request.js';
import { runOnConnection, runRequest, type RequestParts } from './request/run-request.js';
import { CUT_OFF$ } from './rpc/cut-off.js';
import type { ClientState, Findings } from './saved-state.js';
import { CLOSE_RULES, REQUEST_RULES, SESSION_RULES, settingsFrom, type Settings } from './settings.js';
import { StateSaver } from './state-saver.js';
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
  /** @internal Emits when the time of a drain is up, with the error for a call that has yet to leave. */
  readonly drainOver = new Broadcast<McpError>();
  readonly #context = ownerContext();
  readonly #logins = new Logins(() => this.#connections.show());
  readonly #requests = new IdTable<OpenRequest<never>>();
  readonly #credentialSource: 'fixed' | 'per-caller' | 'unseen' | undefined;
  readonly #calls = new Calls('the client');
  readonly #saver: StateSaver;
  readonly #connections: Connections;
  readonly #parts: RequestParts;
  #lastRequest = 0;
  #closed: Promise<unknown> | undefined;

  constructor(server: McpServer, options?: SessionOptions);
  /** @internal For a client, which has more options. */
  constructor(server: McpServer, options: SessionOptions, rules: Rules);
  constructor(server: McpServer, options: SessionOptions = {}, rules = SESSION_RULES) {
    const transports = transportsFor(server);
    checkOptions(options, rules);
    this.settings = settingsFrom(options);
    this.reporter = new Reporter(transports[0].label ?? 'the server');
    this.handlers = new Handlers(options, this.reporter);
    const source = transports[0].credentialSource?.(options);
    this.#credentialSource = source && (source.mayHide ? 'unseen' : source.followsCaller ? 'per-caller' : 'fixed');
    this.#saver = new StateSaver(transports[0], options, this.handlers, this.reporter);

    const { settings, reporter, handlers, state } = this;
    const logins = this.#logins;
    const transportContext: TransportContext = {
      maxMessageBytes: settings.maxMessageBytes,
      fetch: options.fetch,
      auth: options.auth,
      policy: enforceablePolicy(transports[0], options),
      // A hub would stop listing the server's tools meanwhile, so no call would ever come.
      isAwaited$: options.serverName === undefined ? defer(() => this.#connections.isWanted.latest$) : undefined,
      background: true,
      report: reporter.report,
      stderr: (line) => reporter.stderr.next(line),
      conceal: (secret) => reporter.secrets.add(secret),
      redact: reporter.redact,
      awaitLogin: (login) => logins.await(login),
    };
    const shared = { settings, reporter, handlers, state, loginClock: logins.clock, clientContext: this.#context };
    const saved = this.#saver.given;
    const recollection = new Recollection(transports, saved.findings, settings);
    const negotiator = new Negotiator(recollection, transportContext, shared);
    const mayCredentialsDiffer = (this.#credentialSource ?? 'fixed') !== 'fixed';
    this.#connections = new Connections({ ...shared, negotiator, logins, mayCredentialsDiffer, saved });
    this.#parts = { ...shared, connections: this.#connections, mayCredentialsDiffer };
  }

  /** The current status, then each change. */
  get status$(): Observable<McpStatus> {
    return this.attending(forEachSubscriber(this.#connections.status.latest$));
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
    return this.forCaller('initialize', undefined, options, REQUEST_RULES, (call) =>
      this.perform(call, ({ dialect }) => of(snapshot(dialect.server))),
    );
  }

  /** Sends a request on each subscription, and emits its result as it came. */
  request<T = Result>(method: string, params?: object, options: RequestOptions = {}): Observable<T> {
    return this.forCaller(method, params, options, REQUEST_RULES, (call) => this.send(call) as Observable<T>);
  }

  /** Sends a notification on each subscription, and emits once it is written. */
  notify(method: string, params?: object, options: RequestOptions = {}): Observable<void> {
    return this.forCaller(method, params, options, REQUEST_RULES, (call) => {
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

  /** What a later session needs to go on without asking: see the option `state`. It still answers once this one is closed. */
  saveState(): ClientState {
    return this.stateWith(this.savedFindings?.tools);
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
  closeGracefully(options: CloseOptions = {}): Observable<void> {
    const closed$ = defer(async () => {
      checkOptions(options, CLOSE_RULES);
      // Deleting a session cancels its calls. In one that stays, each has to be cancelled.
      const { keepSession, drain = keepSession ? 0 : undefined } = options;
      const parts = { calls: this.#calls, requests: this.#requests, errands: this.state.errands, over: this.drainOver };
      if (drain !== undefined && this.#connections.phase !== 'closed') await drainCalls(drain, parts);
      if (keepSession) this.#connections.latest?.channel.transport.session?.keep();
      this.close();
      await this.#closed;
    });
    return this.attending(closed$);
  }

  /** @internal */
  get savedFindings(): Findings | undefined {
    return this.#saver.given.findings;
  }

  /** @internal Emits whenever a probe leaves that a list of tools could go along with. */
  get probing$(): Observable<unknown> {
    return this.#connections.probes$.pipe(filter(Boolean));
  }

  /** @internal Whether no call is under way: now, then after each change. */
  get hasNoCalls$(): Observable<boolean> {
    return this.#calls.areNone$;
  }

  /** @internal Counts as a use of the server while it is subscribed to. It completes when the session begins to close. */
  get use$(): Observable<never> {
    const ending$ = merge(this.#calls.isDraining$.pipe(filter(Boolean)), this.closing.stream$.pipe(endWith(true)));
    return this.state.uses.hold$.pipe(takeUntil(ending$));
  }

  /** @internal For an owner that decides when there is a connection. A getter would lead an inspection inside. */
  getConnections(): Pick<Connections, 'suspend' | 'hurry' | 'latest'> {
    return this.#connections;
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
  get credentialSource(): 'fixed' | 'per-caller' | 'unseen' {
    return this.#credentialSource ?? (this.credentialsVary ? 'unseen' : 'fixed');
  }

  /** @internal */
  stateWith(tools: Tool[] | undefined): ClientState {
    return this.#saver.save(this.#connections, tools);
  }

  /** @internal Connects for a stream. Unlike `initialize` it is no call, so no drain waits for it. */
  connect(): Observable<unknown> {
    return defer(() => {
      const caller = this.newCaller(new AsyncContext());
      return this.perform({ method: 'initialize', options: { timeout: Infinity }, caller }, () => of(undefined));
    });
  }

  /** @internal The caller's context if it may decide the credentials. Otherwise its work can be shared with others'. */
  contextThatMatters({ context }: Caller): AsyncContext | undefined {
    return namesCaller(context) && this.credentialSource !== 'fixed' ? context : undefined;
  }

  /** @internal A caller for work that nobody's time limit covers. By default it is in nobody's name. */
  newCaller(context = this.#context): Caller {
    return { context: outlasting(context), clock: new Clock(this.#logins.clock) };
  }

  /** @internal For a stream whose subscriber depends on the session's shared work. */
  attending<Value>(source: Observable<Value>): Observable<Value> {
    return attending(this.#context, source);
  }

  /** @internal For shared work that is safe to start over. */
  carriedOn<Value>(source: Observable<Value>): Observable<Value> {
    return carriedOn(this.#context, source);
  }

  /** @internal */
  forCaller<Options extends RequestOptions, Value>(
    method: string,
    params: object | undefined,
    options: Options,
    rules: Rules,
    work: (call: Call<Options>) => Observable<Value>,
  ): Observable<Value> {
    return forCaller({ method, params, options, rules }, work, this.#parts, this.#calls);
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
    const flowing$ = watch(topic, this.#connections, this.keepAlive);
    const used$ = isResourceTopic(topic) ? this.state.uses.hold$ : EMPTY;
    return this.attending(merge(used$, flowing$).pipe(takeUntil(this.closing.stream$)));
  }

  #open<Value>(plan: Plan, run: (request: OpenRequest<Value>) => Promise<void>): Observable<Value> {
    const request$ = new Observable<Value>((subscriber) => {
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
    const mayStartOver = plan.method === 'initialize' || isRepeatable(plan.method);
    return inInvocationOf(plan.caller.context, carriedOn(this.#context, request$, mayStartOver ? request$ : CUT_OFF$));
  }
}
