import { defer, Subscription, type Subscriber } from 'rxjs';
import { amend, ErrorCode, McpError } from '../protocol/errors.js';
import type { Capability } from '../protocol/methods.js';
import { messageOf } from '../support/objects.js';
import { after } from '../support/timers.js';
import { isOpaque } from '../transport/http/failures.js';
import { Clock, Deadline } from './clock.js';
import { lacks } from './dialects/dialect.js';
import type { Link } from './link.js';
import { checkSession, isWorthChecking } from './lost-session.js';
import type { RequestOptions } from './options.js';
import { mergePolicies, retryDelay } from './retry-policy.js';
import { closedError, timeoutError, type Scope } from './scope.js';
import type { Applicant, Supervisor } from './supervisor.js';

export interface CallPlan {
  method: string;
  params?: { name?: unknown };
  options: RequestOptions;
  /** What the server must offer. */
  capability?: Capability;
  /** The clock of a larger piece of work that this call is part of. */
  clock?: Clock;
}

/** How errors name a request. */
export function describeCall({ method, params }: Pick<CallPlan, 'method' | 'params'>): string {
  return typeof params?.name === 'string' ? `${method} "${params.name}"` : method;
}

/** One subscription to a request: it waits for a connection, times out, tries again where that is safe, and settles once. */
export abstract class Call<Plan extends CallPlan, Value> implements Applicant {
  readonly clock: Clock;
  protected readonly deadline: Deadline;
  protected link: Link | undefined;
  protected done = false;
  private queued = false;
  private attempts = 0;
  private mayHaveRun = false;
  private interlude: Subscription | undefined;

  constructor(
    protected readonly scope: Scope,
    private readonly supervisor: Supervisor,
    protected readonly plan: Plan,
    private readonly subscriber: Subscriber<Value>,
  ) {
    this.clock = plan.clock ?? new Clock(scope.clock);
    this.deadline = new Deadline(this.clock, plan.options.timeout ?? scope.settings.requestTimeout, () =>
      this.expire(),
    );
    scope.keepAlive.hold();
  }

  /** Starts one try, which ends in `succeed` or `reject`. */
  protected abstract begin(link: Link): void;
  /** Gives up the try under way, if there is one. */
  protected abstract abandon(reason?: string): void;
  protected abstract isRepeatable(): boolean;

  attempt(): void {
    this.attempts++;
    this.enqueue();
  }

  admit(link: Link): void {
    this.queued = false;
    const { capability } = this.plan;
    if (capability && lacks(link.dialect.server, capability)) return this.refuse(missing(capability));
    this.link = link;
    this.deadline.start();
    try {
      this.begin(link);
    } catch (cause) {
      // One request that cannot be written must not strand those that wait behind it.
      const message = `the request cannot be written: ${messageOf(cause)}`;
      this.refuse(cause instanceof McpError ? cause : new McpError('config', message, { cause, delivery: 'not-sent' }));
    }
  }

  refuse(error: McpError): void {
    if (this.done) return;
    this.unsubscribe();
    const outcome = this.mayHaveRun ? amend(error, { delivery: 'unknown' }) : error;
    this.subscriber.error(this.scope.explain(outcome, describeCall(this.plan)));
  }

  /** The try under way has failed. */
  reject(failure: McpError): void {
    const { link } = this;
    if (this.done) return;
    if (!link || !isWorthChecking(link, failure)) return this.retryOrRefuse(failure);
    this.deadline.stop();
    const checked$ = defer(() => checkSession(link, failure));
    this.waitFor(checked$.subscribe((verdict) => this.retryOrRefuse(verdict ? amend(failure, verdict) : failure)));
  }

  private retryOrRefuse(failure: McpError): void {
    const { link, plan, scope } = this;
    const error = this.interpret(failure);
    if (this.done) return;
    // A browser does not say that a connection was refused, which elsewhere starts the reconnect.
    if (isOpaque(error)) link?.verify();
    const repeatable = this.isRepeatable();
    this.deadline.stop();
    this.link = undefined;
    let delay: number | undefined;
    try {
      const policy = mergePolicies(scope.settings.retry, plan.options.retry);
      delay = retryDelay(policy, {
        error,
        method: plan.method,
        attempt: this.attempts,
        repeatable,
        reconnecting: link?.usable === false,
      });
    } catch (thrown) {
      scope.report('handler', `shouldRetry threw: ${messageOf(thrown)}`);
    }
    if (delay === undefined) {
      const wasHeldBack = error.delivery === 'unknown' && error.kind === 'transport' && !repeatable;
      return this.refuse(
        wasHeldBack ? amend(error, { message: `it may have run, so it was not repeated: ${error.message}` }) : error,
      );
    }
    this.mayHaveRun ||= error.delivery === 'unknown';
    scope.report('retry', `${describeCall(plan)} is tried again in ${delay} ms: ${error.message}`);
    if (delay === 0) this.attempt();
    else this.waitFor(after(delay).subscribe(() => this.attempt()));
  }

  /** Also the teardown: it cancels on the server whatever is still under way. */
  unsubscribe(): void {
    if (this.done) return;
    this.done = true;
    this.deadline.stop();
    this.interlude?.unsubscribe();
    if (this.queued) this.supervisor.withdraw(this);
    this.abandon();
    this.scope.keepAlive.release();
  }

  protected succeed(value: Value): void {
    if (this.done) return;
    this.unsubscribe();
    this.subscriber.next(value);
    this.subscriber.complete();
  }

  protected enqueue(): void {
    if (this.done) return;
    this.queued = true;
    this.supervisor.apply(this);
    // A first start has a deadline of its own.
    if (this.queued && !this.done && this.supervisor.phase !== 'starting') this.deadline.start();
  }

  /** Keeps `work` for as long as the call lasts, and fails the call if the client is closed meanwhile. */
  protected waitFor(work: Subscription): void {
    if (work.closed) return;
    if (this.done) return work.unsubscribe();
    if (this.supervisor.phase === 'closed') return (work.unsubscribe(), this.refuse(closedError('unknown')));
    (this.interlude ??= new Subscription()).add(work);
    work.add(this.scope.closing.stream$.subscribe((error) => this.refuse(error)));
  }

  private interpret(error: McpError): McpError {
    const { link, plan } = this;
    if (link?.dialect.isOutdatedBy(error)) {
      const outdated = amend(error, { delivery: 'rejected', transient: true });
      link.retire(outdated);
      return outdated;
    }
    const { capability } = plan;
    const isUndeclared = capability && !link?.dialect.server.capabilities[capability as 'tools'];
    return error.code === ErrorCode.methodNotFound && isUndeclared
      ? amend(missing(capability), { cause: error, code: error.code })
      : error;
  }

  private expire(): void {
    const { duration } = this.deadline;
    if (!this.queued) {
      this.abandon(`No answer within ${duration} ms`);
      return this.reject(timeoutError(duration));
    }
    this.queued = false;
    this.supervisor.withdraw(this);
    this.reject(
      timeoutError(
        duration,
        'not-sent',
        this.supervisor.cause && this.scope.explain(this.supervisor.cause, 'Connecting'),
      ),
    );
  }
}

export function missing(capability: Capability): McpError {
  return new McpError('unsupported', `the server does not offer the "${capability}" capability`, {
    delivery: 'not-sent',
  });
}
