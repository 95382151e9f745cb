import { takeUntil, type Subscription } from 'rxjs';
import { after } from '../../platform/timers.js';
import type { McpClientSession } from '../../session/session.js';

/** For a task that the server keeps without a limit. */
const LONGEST = 24 * 3600 * 1000;

/** Detached tasks that nobody follows. Each counts as a use of the server, which must not be stopped under it. */
export class LeftTasks {
  readonly #uses = new Map<string, Subscription>();

  constructor(private readonly session: McpClientSession) {}

  /** Until it is picked up again, or the server's time for it has passed. */
  leave(taskId: string, ttlMs = LONGEST): void {
    this.forget(taskId);
    const use = this.session.use$.pipe(takeUntil(after(ttlMs))).subscribe();
    this.#uses.set(taskId, use);
    use.add(() => this.#uses.delete(taskId));
  }

  forget(taskId: string): void {
    this.#uses.get(taskId)?.unsubscribe();
  }
}
