import { defer, take, type Observable, type Subscription } from 'rxjs';
import { Call, type CallPlan } from './call.js';
import type { Link } from './link.js';
import { asMcpError } from './scope.js';

export interface LinkPlan<Value> extends CallPlan {
  /** Must be safe to run again. */
  run(link: Link): Observable<Value>;
}

/** Work that needs a connection, and whose messages, if any, depend on the dialect. */
export class LinkCall<Value> extends Call<LinkPlan<Value>, Value> {
  private running: Subscription | undefined;

  protected begin(link: Link): void {
    const running = defer(() => this.plan.run(link))
      .pipe(take(1))
      .subscribe({ next: (value) => this.succeed(value), error: (error) => this.reject(asMcpError(error)) });
    if (running.closed) return;
    this.running = running;
    const interrupted = link.ended$.subscribe((cause) => running.closed || (running.unsubscribe(), this.reject(cause)));
    running.add(interrupted);
  }

  protected abandon(): void {
    this.running?.unsubscribe();
  }

  protected isRepeatable(): boolean {
    return true;
  }
}
