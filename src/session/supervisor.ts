import { amend, McpError } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';
import type { InitializeResult } from '../protocol/types/index.js';
import { backoffDelay } from '../support/backoff.js';
import { Broadcast } from '../support/broadcast.js';
import { setBackgroundTimeout, type Timer } from '../support/timers.js';
import type { McpTransport, TransportContext } from '../transport/transport.js';
import { Heartbeat } from './heartbeat.js';
import type { Link } from './link.js';
import { Negotiation, type Findings } from './negotiation/negotiation.js';
import { closedError, type Scope } from './scope.js';
import type { McpStatus } from './status.js';

/** A request that waits for a connection. */
export interface Applicant {
  admit(link: Link): void;
  refuse(error: McpError): void;
}

/**
 * idle ──request──▶ starting ──▶ connected ──lost──▶ recovering ──▶ connected
 *   ▲───────gives up────┴────────────────────────────────┘        any ──▶ closed
 */
type Phase = 'idle' | 'starting' | 'connected' | 'recovering' | 'closed';

/** A connection that lasted this long clears the count of attempts; a flapping one does not. */
const STABLE_AFTER = 10_000;
/** How long a first connection keeps knocking at a server that is not there yet. */
const STARTING_PATIENCE = 1500;
const STARTING_RETRY_AFTERS = 3;
/** While a request waits, the server is tried at least this often. */
const PAUSE_WHILE_WANTED = 1000;
/** The queue of every client that has none, to save each its own. Never added to. */
const NOBODY = new Set<Applicant>();

/** The state machine that gets a connection, keeps it, and gets it back. */
export class Supervisor {
  readonly status = new Broadcast<McpStatus>({ state: 'disconnected' });
  readonly links = new Broadcast<Link | null>(null);
  phase: Phase = 'idle';
  link: Link | undefined;
  /** What the server last said of itself. */
  server: InitializeResult | undefined;
  cause: McpError | undefined;

  private queue = NOBODY;
  private unclosed: Link[] = [];
  private readonly findings: Findings;
  private readonly context: TransportContext;
  private shown: McpStatus = { state: 'disconnected' };
  private logins = 0;
  private attempts = 0;
  private phaseBegan = 0;
  private negotiation: Negotiation | undefined;
  private pause: { timer?: Timer; began: number; delay: number; least: number } | undefined;

  constructor(
    private readonly scope: Scope,
    transports: McpTransport[],
  ) {
    const { settings, secrets, report } = scope;
    this.findings = { transports, handshake: false };
    this.context = {
      maxMessageBytes: settings.maxMessageBytes,
      fetch: settings.fetch,
      auth: settings.auth,
      background: true,
      report,
      stderr: (line) => scope.stderr.next(line),
      conceal: (secret) => secrets.add(secret),
      redact: (text) => secrets.redact(text),
      awaitLogin: (login) => this.awaitLogin(login),
    };
  }

  apply(applicant: Applicant): void {
    if (this.link?.usable && this.queue.size === 0) return applicant.admit(this.link);
    if (this.phase === 'closed') return applicant.refuse(closedError('not-sent'));
    if (this.queue.size >= LIMITS.queuedRequests) {
      const message = `over the limit of ${LIMITS.queuedRequests} requests that wait for a connection`;
      return applicant.refuse(new McpError('transport', message, { delivery: 'not-sent', transient: true }));
    }
    if (this.queue === NOBODY) this.queue = new Set();
    this.queue.add(applicant);
    if (this.phase === 'idle') this.start();
    else if (this.queue.size === 1) this.armPause();
  }

  withdraw(applicant: Applicant): void {
    this.queue.delete(applicant);
  }

  /** Resolves once every connection is closed. */
  close(): Promise<unknown> {
    if (this.phase !== 'closed') {
      const error = closedError('unknown');
      this.enter('closed');
      clearTimeout(this.pause?.timer);
      this.pause = this.link = undefined;
      this.negotiation?.cancel(error);
      this.refuseAll(error);
      for (const link of this.unclosed) link.abort(error);
      this.scope.closing.next(error);
      this.show({ state: 'disconnected' });
      this.links.complete();
      this.status.complete();
      this.scope.finish();
    }
    return Promise.all(this.unclosed.map((link) => link.released()));
  }

  private enter(phase: Phase): void {
    this.phase = phase;
    this.phaseBegan = performance.now();
  }

  private start(): void {
    this.enter('starting');
    this.attempts = 1;
    this.cause = undefined;
    this.connect();
    this.show({ state: 'connecting', attempt: 1, delay: 0 });
  }

  private connect(): void {
    this.pause = undefined;
    const track = (link: Link) => (this.unclosed = this.unclosed.filter((each) => !each.isReleased).concat(link));
    this.negotiation = new Negotiation(this.scope, this.context, this.findings, track);
    this.negotiation.run().then(
      (link) => this.phase === 'closed' || (link.usable ? this.connected(link) : this.failed(link.lostBy as McpError)),
      (error: McpError) => this.phase === 'closed' || this.failed(error),
    );
  }

  private connected(link: Link): void {
    if (this.phase === 'starting') this.attempts = 0;
    this.enter('connected');
    this.negotiation = this.cause = undefined;
    this.link = link;
    this.server = link.dialect.server;
    link.onEnded = (cause) => this.phase === 'closed' || this.lost(cause);
    link.heartbeat = new Heartbeat(link);
    this.scope.forgetServer();
    // Subscriptions first, so that they are in place for what the waiting requests set off.
    this.links.next(link);
    if (link.usable)
      this.show({ state: 'connected', transport: link.connection.kind, protocolVersion: this.server.protocolVersion });
    for (const applicant of this.queue) {
      if (!link.usable) break;
      this.queue.delete(applicant);
      applicant.admit(link);
    }
    if (this.queue.size === 0) this.queue = NOBODY;
  }

  private lost(cause: McpError): void {
    if (performance.now() - this.phaseBegan >= STABLE_AFTER) this.attempts = 0;
    this.enter('recovering');
    this.link = undefined;
    this.links.next(null);
    if (this.phase === 'closed') return;
    // A server that only dropped the session is there, and need not be waited for.
    this.retryOrGiveUp(cause, 'The connection', cause.delivery === 'rejected' && this.attempts === 0 ? 0 : undefined);
  }

  private failed(error: McpError): void {
    this.negotiation = undefined;
    const isRefused = (error.kind === 'auth' && !error.transient) || error.kind === 'unsupported';
    const isHopeless = this.phase === 'starting' ? !this.mayStartYet(error) : isRefused;
    if (isHopeless) this.giveUp(error, 'Connecting');
    else this.retryOrGiveUp(error, 'Connecting');
  }

  /** A first connection is tried again only for a server that is not listening yet, or says that it is busy. */
  private mayStartYet({ kind, transient, retryAfter, data, cause }: McpError): boolean {
    const processExited = (data as { exitCode?: unknown } | undefined)?.exitCode !== undefined;
    if (kind === 'timeout' || !transient || processExited) return false;
    // A kept-alive socket may be closed just as it is reused, however long the opening has taken by then.
    if (this.attempts === 1 && (cause as { code?: unknown } | undefined)?.code === 'ECONNRESET') return true;
    const elapsed = performance.now() - this.phaseBegan;
    if (retryAfter === undefined)
      return elapsed + backoffDelay(this.scope.settings.reconnect, this.attempts) / 2 < STARTING_PATIENCE;
    return this.attempts <= STARTING_RETRY_AFTERS && elapsed + retryAfter < this.scope.settings.initializationTimeout;
  }

  private retryOrGiveUp(error: McpError, what: string, fixedDelay?: number): void {
    const { reconnect } = this.scope.settings;
    if (this.attempts >= reconnect.maxAttempts) return this.giveUp(error, what);
    const least = error.retryAfter ?? 0;
    const step = this.phase === 'starting' ? this.attempts : this.attempts + 1;
    const delay = Math.max(least, fixedDelay ?? backoffDelay(reconnect, step));
    this.attempts++;
    this.cause = error;
    this.pause = { began: performance.now(), delay, least };
    this.show({
      state: 'connecting',
      attempt: this.attempts,
      delay: this.armPause(),
      cause: this.scope.explain(error, what),
    });
  }

  /** Sets the timer for the next attempt, sooner if a request waits. Returns the whole length of the pause. */
  private armPause(): number | undefined {
    const { pause } = this;
    if (!pause) return undefined;
    const delay = this.queue.size > 0 ? Math.max(pause.least, Math.min(pause.delay, PAUSE_WHILE_WANTED)) : pause.delay;
    clearTimeout(pause.timer);
    pause.timer = setBackgroundTimeout(() => this.connect(), Math.max(0, pause.began + delay - performance.now()));
    return delay;
  }

  private giveUp(error: McpError, what: string): void {
    const waiting = [...this.queue];
    this.queue.clear();
    this.enter('idle');
    this.show({ state: 'error', cause: this.scope.explain(error, what) });
    for (const applicant of waiting) applicant.refuse(amend(error, { delivery: 'not-sent' }));
  }

  private refuseAll(error: McpError): void {
    for (const applicant of [...this.queue]) applicant.refuse(amend(error, { delivery: 'not-sent' }));
    this.queue.clear();
  }

  private awaitLogin<T>(login: Promise<T>): Promise<T> {
    const resume = this.scope.clock.pause();
    if (this.logins++ === 0) this.show(this.shown);
    return login.finally(() => {
      resume();
      if (--this.logins === 0) this.show(this.shown);
    });
  }

  private show(status: McpStatus): void {
    this.shown = status;
    this.status.next(this.logins > 0 && this.phase !== 'closed' ? { ...status, awaitingLogin: true } : status);
  }
}
