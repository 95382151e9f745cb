import { take, type Observable, type Subscriber } from 'rxjs';
import { amend, type Delivery, type McpError } from '../../protocol/errors.js';
import type { Capability } from '../../protocol/methods.js';
import type { McpNotification } from '../../protocol/types/index.js';
import { noop, type JsonObject } from '../../support/objects.js';
import type { HeaderCredentials as Credentials } from '../../transport/http/headers.js';
import type { Caller } from '../caller.js';
import type { Deadline } from '../clock.js';
import type { RequestOptions } from '../options.js';
import { describeRequest, type Reporter } from '../reporter.js';

/** What is to be asked of the server, for whom, and how. */
export interface Plan {
  method: string;
  params?: JsonObject;
  options: RequestOptions;
  caller: Caller;
  /** What the server must offer. */
  capability?: Capability;
  /** Whether running it twice does no more than running it once. By default its method tells. */
  isRepeatable?(): Observable<boolean>;
  /** Gets the notifications that belong to the request. */
  onNotification?(notification: McpNotification): void;
  /** Gets the identity that a try went out with, where the transport can tell. */
  onIdentity?(identity: string): void;
  /** The request is a stream: any of its notifications starts the timeout again, not only progress. */
  longLived?: boolean;
  /** The request starts work that outlives it. Its progress goes on to `onNotification` until `lifetime` ends. */
  outlives?: {
    lifetime: { add(teardown: () => void): void };
    /** Such work is not cancelled by a notification. If nobody waits for the reply any more, this gets it. */
    onLateResult(result: unknown): void;
  };
}

/** One subscription to a request. It settles once, and whatever step it is in is then stopped and never resumes. */
export class OpenRequest<Value = unknown> {
  isOver = false;
  /** How far it has got. */
  currentTry: { readonly delivery: Delivery } = { delivery: 'not-sent' };
  /** An earlier try may have run. */
  mayHaveRun = false;
  /** The server has begun the work, and asked for input. */
  hasBegun = false;
  /** That of the try under way. */
  deadline: Deadline | undefined;
  private stopStep: () => void = noop;
  private readonly teardowns: (() => void)[] = [];

  constructor(
    readonly plan: Plan,
    readonly timeout: number,
    private readonly subscriber: Subscriber<Value>,
    private readonly reporter: Reporter,
  ) {}

  /** Tells how to stop the step that has just begun. */
  during(stop: () => void): void {
    if (this.isOver) stop();
    else this.stopStep = stop;
  }

  /** A step that waits for the first value of `source`. */
  waitFor<T>(source: Observable<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      if (this.isOver) return;
      const waiting = source.pipe(take(1)).subscribe({ next: resolve, error: reject });
      this.during(() => waiting.unsubscribe());
    });
  }

  onEnd(teardown: () => void): void {
    this.teardowns.push(teardown);
  }

  readonly notify = (notification: McpNotification): void => {
    if (this.plan.longLived || notification.method === 'notifications/progress') this.deadline?.extend();
    this.plan.onNotification?.(notification);
  };

  /** The secrets of a try stay hidden for as long as the request can still fail, however many others come meanwhile. */
  readonly noteCredentials = ({ secrets, identity }: Credentials): void => {
    if (secrets.length > 0) this.onEnd(this.reporter.secrets.hold(secrets));
    this.plan.onIdentity?.(identity);
  };

  succeed(value: Value): void {
    if (this.isOver) return this.plan.outlives?.onLateResult(value);
    this.end();
    this.subscriber.next(value);
    this.subscriber.complete();
  }

  fail(error: McpError): void {
    if (this.isOver) return;
    const isUncertain = this.mayHaveRun || (this.hasBegun && error.delivery !== undefined);
    const explained = this.reporter.explain(
      isUncertain ? amend(error, { delivery: 'unknown' }) : error,
      describeRequest(this.plan),
    );
    this.end();
    this.subscriber.error(explained);
  }

  /** Also for a caller who leaves: it cancels on the server whatever is still under way. */
  end(): void {
    if (this.isOver) return;
    this.isOver = true;
    this.stopStep();
    for (const teardown of this.teardowns) teardown();
  }
}
