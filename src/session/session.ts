import { defer, type Observable } from 'rxjs';
import { attending } from '../platform/invocations.js';
import { forEachSubscriber } from '../platform/streams.js';
import { checkOptions, type Rules } from '../protocol/check-options.js';
import { passingFault, type Diagnostic } from '../protocol/errors.js';
import type { InitializeResult, McpNotification, Result, Tool } from '../protocol/types.js';
import { Broadcast } from '../support/broadcast.js';
import { snapshot } from '../support/objects.js';
import { redactData } from '../support/secrets.js';
import type { AuthProvider } from '../transport/http/auth-provider.js';
import { enforceablePolicy } from '../transport/policy.js';
import { transportsFor, type McpServer } from '../transport/server.js';
import type { McpTransport, TransportContext } from '../transport/transport.js';
import type { Call } from './call.js';
import { DISCONNECTED } from './connection/connections.js';
import { Handlers } from './handlers.js';
import { KnownServer } from './negotiation/known-server.js';
import { findingsOf } from './negotiation/negotiate.js';
import type { CloseOptions, RequestOptions, SessionOptions } from './options.js';
import { Owner } from './owner.js';
import type { Partition } from './partition.js';
import { Partitions } from './partitions.js';
import { SessionState, type SessionParts } from './parts.js';
import { Reporter } from './reporter.js';
import { openState, sealState, type ClientState, type Findings, type Holder } from './saved-state.js';
import { connectionFor, perform, send } from './send.js';
import { CLOSE_RULES, REQUEST_RULES, SESSION_RULES, settingsFrom } from './settings.js';
import type { McpStatus, Traffic } from './status.js';

/** @internal All that a session gives to the client above it. */
export interface SessionPort extends SessionParts {
  partitions: Partitions;
  known: KnownServer;
  /** The status that stands for all partitions. */
  status: McpStatus;
  saveState(tools: readonly Tool[] | undefined): ClientState;
}

/** @internal For the client of a hub's server. */
export interface HubRole {
  name: string;
  /** Settles once the server's earlier client has closed. */
  after?: Promise<unknown>;
}

/**
 * JSON-RPC to one server, in any revision: ids, timeouts, cancellation, retry, heartbeat and reconnect, for each user
 * apart. It knows nothing of tools or resources; `McpAsyncClient` does.
 */
export class McpClientSession {
  readonly #port: SessionPort;
  readonly #statuses = new Broadcast(DISCONNECTED);
  #status = DISCONNECTED;
  #openLogins = 0;
  #closed: Promise<unknown> | undefined;

  constructor(server: McpServer, options?: SessionOptions);
  /** @internal For a client, which has more options. */
  constructor(server: McpServer, options: SessionOptions, rules: Rules, role?: HubRole);
  constructor(server: McpServer, options: SessionOptions = {}, rules = SESSION_RULES, role?: HubRole) {
    const transports = transportsFor(server);
    const [transport] = transports;
    checkOptions(options, rules);
    const settings = settingsFrom(options, role?.name);
    const reporter = new Reporter(transport.label ?? 'the server', role?.name);
    const handlers = new Handlers(options, reporter);
    const parts = { settings, reporter, handlers, owner: new Owner('client', reporter), state: new SessionState() };
    const { auth, fetch, state } = options;
    const holder = () => holderOf(transport, auth, handlers);
    const saved = state == null ? {} : openState(state, holder(), settings.protocolVersion);
    const known = new KnownServer(transports, saved.findings);
    const transportContext: TransportContext = {
      maxMessageBytes: settings.maxMessageBytes,
      fetch,
      auth,
      policy: enforceablePolicy(transport, options),
      background: true,
      report: reporter.report,
      stderr: (line) => reporter.stderr.next(line),
      conceal: (secret) => reporter.secrets.add(secret),
      redact: reporter.redact,
      awaitLogin: (login) => this.#awaitLogin(login),
    };
    const partitions = new Partitions({ parts, known, transportContext }, (status) => this.#show(status));
    partitions.nobody.released = role?.after;
    const saveState = (tools: readonly Tool[] | undefined) => sealState(holder(), this.#findings(tools));
    this.#port = { partitions, known, status: DISCONNECTED, saveState, ...parts };
    // It is too early for any subscriber.
    if (saved.fault)
      void Promise.resolve().then(() => reporter.report('negotiation', `the saved state ${saved.fault}`));
  }

  /** The current status, then each change. */
  get status$(): Observable<McpStatus> {
    return attending(this.#port.owner.context, forEachSubscriber(this.#statuses.latest$));
  }

  /** Every notification that arrives. It asks the server for none. */
  get notifications$(): Observable<McpNotification> {
    return forEachSubscriber(this.#port.state.notifications.stream$);
  }

  get diagnostics$(): Observable<Diagnostic> {
    return forEachSubscriber(this.#port.reporter.diagnostics.stream$);
  }

  get traffic$(): Observable<Traffic> {
    return forEachSubscriber(this.#port.reporter.traffic.stream$);
  }

  /** Connects, unless it is connected already. */
  initialize(options?: RequestOptions): Observable<InitializeResult> {
    return this.#start('initialize', undefined, options, initialize);
  }

  /** Sends a request on each subscription, and emits its result as it came. */
  request<T = Result>(method: string, params?: object, options?: RequestOptions): Observable<T> {
    return this.#start(method, params, options, (call, partition) => send(call, {}, partition) as Promise<T>);
  }

  /** Sends a notification on each subscription, and emits once it is written. */
  notify(method: string, params?: object, options?: RequestOptions): Observable<void> {
    return this.#start(method, params, options, async (call, partition) => {
      const { headers, retry = false } = call.options;
      await perform({ ...call, options: { ...call.options, retry } }, partition, ({ channel, era }) => {
        const frame = era.frame({ method, params: call.params, headers });
        const message = { jsonrpc: '2.0', method, ...(frame.params && { params: frame.params }) } as const;
        return channel.tell(message, frame.options, call.caller.context);
      });
    });
  }

  /** What a later session needs to go on without asking: see the option `state`. It still answers once this one is closed. */
  saveState(): ClientState {
    return this.#port.saveState(this.#port.known.saved?.tools);
  }

  /** Fails pending requests and completes all streams at once. The server is shut down in the background. */
  close(): void {
    const { partitions, owner, state, reporter } = this.#port;
    if (partitions.nobody.isClosed) return;
    // The connections go first: they cancel the calls, and leave tasks running.
    this.#closed = Promise.all(partitions.all.map((partition) => partition.close()));
    owner.close();
    this.#statuses.complete();
    state.notifications.complete();
    reporter.close();
  }

  /** Like `close()`, and emits once the server process has ended or the HTTP session is deleted. */
  closeGracefully(options: CloseOptions = {}): Observable<void> {
    const { owner, partitions } = this.#port;
    const closed$ = defer(async () => {
      checkOptions(options, CLOSE_RULES);
      // A session that stays would keep its tasks and subscriptions, which a drain ends.
      const { keepSession, drain = keepSession ? 0 : undefined } = options;
      if (drain !== undefined && !owner.isClosed) await owner.drain(drain);
      if (keepSession) partitions.nobody.latest?.channel.transport.session?.keep();
      this.close();
      await this.#closed;
    });
    return attending(owner.context, closed$);
  }

  /** @internal A getter would lead whoever inspects the session inside. */
  getPort(): SessionPort {
    return this.#port;
  }

  #start<Value>(
    method: string,
    params: object | undefined,
    options: RequestOptions | undefined,
    work: (call: Call, partition: Partition) => Promise<Value>,
  ): Observable<Value> {
    const { owner, partitions } = this.#port;
    return owner.start(method, params, options, REQUEST_RULES, (call) => partitions.use(call, work));
  }

  /** Without an argument it shows the same again, for a login that has begun or ended. */
  #show(status = this.#status): void {
    const port = this.#port;
    const isAwaitingLogin = this.#openLogins > 0 && !port.partitions.nobody.isClosed;
    const shown: McpStatus = isAwaitingLogin ? { ...status, awaitingLogin: true } : status;
    this.#status = status;
    if (shown === port.status) return;
    port.status = shown;
    this.#statuses.next(shown);
  }

  #awaitLogin<T>(login: Promise<T>): Promise<T> {
    const resume = this.#port.owner.logins.pause();
    if (++this.#openLogins === 1) this.#show();
    return login.finally(() => {
      resume();
      if (--this.#openLogins === 0) this.#show();
    });
  }

  /** A state holds no user's session, and no credential that the server has echoed. */
  #findings(tools: readonly Tool[] | undefined): Findings | undefined {
    const { partitions, known, reporter } = this.#port;
    const { nobody } = partitions;
    if (nobody.latest) nobody.latest.isShared = true;
    const own = nobody.latest && findingsOf(nobody.latest);
    const findings = own ?? known.learned;
    if (!findings) return known.saved;
    const { transport, protocolVersion, sessionId, ...described } = findings;
    // A definition with a blot in it would mislead, so it is listed again instead.
    const json = JSON.stringify(tools ?? []);
    return {
      transport,
      protocolVersion,
      sessionId: own || !sessionId ? sessionId : undefined,
      needsCaller: (!own && (nobody.wasRefused() || known.saved?.needsCaller)) || undefined,
      ...redactData(described, reporter.redact),
      tools: reporter.redact(json) === json ? (tools as Tool[]) : undefined,
    };
  }
}

function holderOf(transport: McpTransport, auth: AuthProvider | undefined, handlers: Handlers): Holder {
  const { address = transport.label, credentials } = transport.identity?.() ?? {};
  const offer = [handlers.capabilities, handlers.roots.list()];
  return { server: address, credentials: [credentials, auth?.identity?.()], offer };
}

/** @internal What the server says of itself to this user. A connection that goes on from another user's knows only what that one was told. */
export async function initialize(call: Call, partition: Partition): Promise<InitializeResult> {
  const { channel, era, isResumed } = await connectionFor(call, partition);
  if (!isResumed || partition.parts.isNobody) return snapshot(era.server);
  channel.closeWhenDone(passingFault('the connection is opened anew', 'rejected'));
  return initialize(call, partition);
}
