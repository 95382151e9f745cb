import { defer, map, Observable } from 'rxjs';
import type { Diagnostic } from '../protocol/diagnostic.js';
import { McpError } from '../protocol/errors.js';
import type { InitializeResult, McpNotification, Result } from '../protocol/types/index.js';
import { onAbort } from '../support/abort.js';
import { of } from '../support/operators.js';
import { transportsFor, type McpServer } from '../transport/server.js';
import { describeCall, type CallPlan } from './call.js';
import { Clock, Deadline } from './clock.js';
import type { Dialect, Topic } from './dialects/dialect.js';
import { LinkCall, type LinkPlan } from './link-call.js';
import { checkRequestOptions, settingsFrom, type RequestOptions, type SessionOptions } from './options.js';
import { Scope, type Memory } from './scope.js';
import type { McpStatus, Traffic } from './status.js';
import { Supervisor } from './supervisor.js';
import { watchAcrossLinks } from './watch.js';
import { WireCall, type WirePlan } from './wire-call.js';

/**
 * JSON-RPC to one server, in any revision: ids, timeouts, cancellation, retry, heartbeat and reconnect.
 * It knows nothing of tools or resources; `McpAsyncClient` does.
 */
export class McpClientSession {
  /** @internal */
  readonly scope: Scope;
  readonly #supervisor: Supervisor;

  constructor(server: McpServer, options: SessionOptions = {}) {
    const transports = transportsFor(server);
    this.scope = new Scope(transports[0].label ?? 'the server', settingsFrom(options));
    this.#supervisor = new Supervisor(this.scope, transports);
  }

  /** The current status, then each change. */
  get status$(): Observable<McpStatus> {
    return this.#supervisor.status.latest$;
  }

  /** Every notification that arrives. It asks the server for none. */
  get notifications$(): Observable<McpNotification> {
    return this.scope.notifications.stream$;
  }

  get diagnostics$(): Observable<Diagnostic> {
    return this.scope.diagnostics.stream$;
  }

  get traffic$(): Observable<Traffic> {
    return this.scope.traffic.stream$;
  }

  /** Connects, unless it is connected already. */
  initialize(options: RequestOptions = {}): Observable<InitializeResult> {
    const plan = { method: 'initialize', options };
    return this.bound(plan, (clock) => this.perform({ ...plan, clock, run: ({ dialect }) => of(dialect.server) }));
  }

  /** Sends a request on each subscription, and emits its result as it came. */
  request<T = Result>(method: string, params?: object, options: RequestOptions = {}): Observable<T> {
    const plan = { method, params: params as WirePlan['params'], options };
    return this.bound(plan, (clock) => this.send({ ...plan, clock }) as Observable<T>);
  }

  /** Sends a notification on each subscription, and emits once it is written. */
  notify(method: string, params?: object, options: RequestOptions = {}): Observable<void> {
    const plan = { method, options: { ...options, retry: options.retry ?? (false as const) } };
    const run: LinkPlan<void>['run'] = (link) => {
      const framed = link.dialect.frame({ method, params: params as WirePlan['params'], headers: options.headers });
      return link.tell({ jsonrpc: '2.0', method, ...(framed.params && { params: framed.params }) }, framed.options);
    };
    return this.bound(plan, (clock) => this.perform({ ...plan, clock, run }));
  }

  /** Fails pending requests and completes all streams at once. The server is shut down in the background. */
  close(): void {
    void this.#supervisor.close();
  }

  /** Like `close()`, and emits once the server process has ended or the HTTP session is deleted. */
  closeGracefully(): Observable<void> {
    return defer(() => this.#supervisor.close()).pipe(map(() => undefined));
  }

  /** @internal What the server last said of itself. */
  get server(): InitializeResult | undefined {
    return this.#supervisor.server;
  }

  /** @internal The dialect of the current connection. */
  get dialect(): Dialect | undefined {
    return this.#supervisor.link?.dialect;
  }

  /** @internal */
  get credentialsVary(): boolean {
    const { link } = this.#supervisor;
    return !link || link.connection.credentialsVary === true;
  }

  /** @internal */
  remember(memory: Memory): void {
    this.scope.memories = this.scope.memories.concat(memory);
  }

  /** @internal */
  send(plan: WirePlan): Observable<unknown> {
    return new Observable((subscriber) => {
      const call = new WireCall(this.scope, this.#supervisor, plan, subscriber);
      subscriber.add(call);
      call.attempt();
    });
  }

  /** @internal */
  perform<T>(plan: LinkPlan<T>): Observable<T> {
    return new Observable((subscriber) => {
      const call = new LinkCall(this.scope, this.#supervisor, plan, subscriber);
      subscriber.add(call);
      call.attempt();
    });
  }

  /** @internal Puts `signal` and `maxTotalTimeout` around all that a caller's request leads to: pages, retries, polls. */
  bound<T>(plan: CallPlan, work: (clock?: Clock) => Observable<T>): Observable<T> {
    return new Observable((subscriber) => {
      const { signal, maxTotalTimeout } = plan.options;
      const fail = (error: McpError) => subscriber.error(this.scope.explain(error, describeCall(plan)));
      checkRequestOptions(plan.options);
      if (signal) {
        const aborted = (delivery: 'not-sent' | 'unknown') =>
          new McpError('closed', 'the request was aborted', { cause: signal.reason, delivery });
        if (signal.aborted) return fail(aborted('not-sent'));
        subscriber.add(onAbort(signal, () => fail(aborted('unknown'))));
      }
      if (maxTotalTimeout === undefined) return work().subscribe(subscriber);
      const clock = new Clock(this.scope.clock);
      const message = `no result within ${maxTotalTimeout} ms in all. To wait longer, raise maxTotalTimeout`;
      const deadline = new Deadline(clock, maxTotalTimeout, () =>
        fail(new McpError('timeout', message, { delivery: 'unknown' })),
      ).start();
      subscriber.add(() => deadline.stop());
      return work(clock).subscribe(subscriber);
    });
  }

  /**
   * @internal Has the server report on a topic, across reconnects, and keeps the process alive meanwhile. It does not
   * connect. Emits true when notifications flow but earlier ones may have been missed, and false when they stop.
   */
  watch(topic: Topic): Observable<boolean> {
    return watchAcrossLinks(this.scope, this.#supervisor, topic);
  }
}
