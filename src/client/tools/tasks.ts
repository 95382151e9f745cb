// Tasks of 2025-11-25 and of the later extension. What a status holds decides the next step, not which era sent it.
import { catchError, concatMap, filter, Observable, tap, type Subscriber } from 'rxjs';
import { conform } from '../../protocol/conform.js';
import type { Report } from '../../protocol/diagnostic.js';
import { amend, ErrorCode, McpError } from '../../protocol/errors.js';
import { remoteError } from '../../protocol/json-rpc.js';
import { customMethod } from '../../protocol/methods.js';
import { task as taskSchema } from '../../protocol/schemas.js';
import type { Task } from '../../protocol/types/index.js';
import { Clock } from '../../session/clock.js';
import { backoffDelay } from '../../support/backoff.js';
import { isObject, type JsonObject } from '../../support/objects.js';
import { retry } from '../../support/operators.js';
import { after, LONGEST_DELAY } from '../../support/timers.js';
import type { TaskOptions } from '../options.js';
import type { Requester } from '../requester.js';

const DEFAULT_POLL = 1000;
const SHORTEST_POLL = 10;
/** A poll is tried again through an outage, since the task goes on without the client. */
const OUTAGE = { initialDelay: 200, maxDelay: 10_000, tries: 30 };

/** The task that a `tools/call` result stands for, if it is no result yet. */
export function taskIn(result: unknown): JsonObject | undefined {
  if (!isObject(result)) return undefined;
  if (result.resultType === 'task' && typeof result.taskId === 'string') return result;
  const { task, content } = result;
  const hasContent = Array.isArray(content) && content.length > 0;
  return isObject(task) && typeof task.taskId === 'string' && (!hasContent || 'createdAt' in task) ? task : undefined;
}

/** Whether a server may have refused a plain call because the tool runs only as a task. Some say so in a result. */
export function asksForTask(outcome: unknown): boolean {
  if (outcome instanceof McpError) return outcome.code === ErrorCode.methodNotFound;
  return isObject(outcome) && outcome.isError === true && /-32601.*task/.test(JSON.stringify(outcome.content));
}

/** Stops a task without keeping the caller waiting. */
export function abandonTask(requester: Requester, taskId: string, { headers, meta }: TaskOptions): void {
  requester.step(customMethod('tasks/cancel'), { taskId }, { headers, meta }).subscribe({
    error: (error: McpError) =>
      requester.session.scope.report('background', `task ${taskId} could not be cancelled: ${error.message}`),
  });
}

export interface TaskWatch {
  taskId: string;
  /** The status that came with the task's creation. */
  seed?: JsonObject;
  options: TaskOptions;
  clock?: Clock;
  onStatus?(task: Task): void;
}

/** Follows a task to its end, and emits its raw result. Unsubscribing cancels the task, unless it is detached. */
export function followTask(requester: Requester, watch: TaskWatch): Observable<unknown> {
  return new Observable((subscriber) => new TaskFollower(requester, watch, subscriber).start());
}

class TaskFollower {
  private readonly answered = new Set<string>();
  private shown: string | undefined;
  /** The status at which `tasks/result` was last sent. */
  private resultAskedAt: Task['status'] | undefined;
  /** There is nothing to cancel, or no way to. */
  private over = false;

  constructor(
    private readonly requester: Requester,
    private readonly watch: TaskWatch,
    private readonly subscriber: Subscriber<unknown>,
  ) {}

  start(): void {
    const { requester, subscriber } = this;
    const { taskId, seed, options } = this.watch;
    const { closing, keepAlive } = requester.session.scope;
    keepAlive.hold();
    subscriber.add(() => keepAlive.release());
    subscriber.add(closing.stream$.subscribe((error) => this.fail(error)));
    subscriber.add(() => this.over || options.detach || abandonTask(requester, taskId, options));
    if (seed) this.advance(seed, true);
    else this.poll(0);
  }

  private poll(delay: number): void {
    this.step(after(delay).pipe(concatMap(() => this.ask('tasks/get'))), (status) =>
      this.advance(isObject(status) ? status : {}, false),
    );
  }

  private advance(raw: JsonObject, isSeed: boolean): void {
    const task = toTask({ taskId: this.watch.taskId, ...raw }, this.requester.session.scope.report);
    const running = task.status === 'working' || task.status === 'input_required';
    this.over = !running;
    this.show(task);
    if (this.subscriber.closed) return;
    if (!running && raw.result != null) return this.finish(raw.result);
    if (!running && raw.error != null) return this.fail(remoteError(raw.error));
    if (task.status === 'cancelled') return this.fail(ended(task));
    // A seed never holds the outcome or the questions, so only a poll shows where they are to be had.
    if (isSeed && task.status !== 'working') return this.poll(0);
    if (isObject(raw.inputRequests)) this.answer(raw.inputRequests);
    else if (task.status !== 'working' && raw.resultType === undefined) this.awaitResult(task);
    else if (!running) return this.fail(ended(task));
    if (running) this.poll(Math.min(Math.max(task.pollIntervalMs ?? DEFAULT_POLL, SHORTEST_POLL), LONGEST_DELAY));
  }

  private show(task: Task): void {
    const summary = `${task.status} ${task.statusMessage}`;
    if (summary !== this.shown) this.watch.onStatus?.(task);
    this.shown = summary;
  }

  /** Polls repeat a question until the server has taken in the answer, so each is asked once. */
  private answer(requests: JsonObject): void {
    const { scope } = this.requester.session;
    const unanswered = Object.entries(requests).filter(([key]) => !this.answered.has(key));
    if (unanswered.length === 0) return;
    for (const [key] of unanswered) this.answered.add(key);
    const responses$ = scope.inputs.answerAll(Object.fromEntries(unanswered), this.watch.clock ?? new Clock());
    this.step(responses$.pipe(concatMap((inputResponses) => this.ask('tasks/update', { inputResponses }))));
  }

  /** `tasks/result` blocks until the task ends, and the server asks its questions on the way. */
  private awaitResult(task: Task): void {
    // The blocking one has no timeout and may have died unseen, so it is not relied on once the task has ended.
    if (this.resultAskedAt === task.status) return;
    this.resultAskedAt = task.status;
    const result$ = this.ask('tasks/result', {}, task.status === 'input_required');
    const explained$ = result$.pipe(
      catchError((error: McpError) => {
        throw task.status === 'failed' && task.statusMessage && error.kind === 'remote'
          ? amend(error, { message: `${error.message}: ${task.statusMessage}` })
          : error;
      }),
    );
    this.step(explained$, (result) => this.finish(result));
  }

  private ask(method: string, params?: JsonObject, longLived = false): Observable<unknown> {
    const { taskId, options, clock } = this.watch;
    const { headers, meta } = options;
    const sent = { headers, meta, retry: options.retry, timeout: longLived ? Infinity : options.timeout };
    return this.requester
      .step(customMethod(method), { taskId, ...params }, sent, { clock, longLived })
      .pipe(retry((error: McpError, attempt) => this.sitOut(error, attempt)));
  }

  /** Emits when a request that failed is due again. */
  private sitOut(error: McpError, attempt: number): Observable<unknown> {
    if (!error.transient || this.shown === undefined || attempt > OUTAGE.tries) throw error;
    return after(Math.max(error.retryAfter ?? 0, backoffDelay(OUTAGE, attempt))).pipe(
      // A waiting request would hurry the client through its attempts to reconnect.
      concatMap(() => this.requester.session.status$),
      filter(({ state }) => state === 'connected' || state === 'error'),
      tap(({ state, cause }) => {
        if (state === 'error') throw cause ?? error;
      }),
    );
  }

  private step(step$: Observable<unknown>, next?: (value: unknown) => void): void {
    this.subscriber.add(step$.pipe(tap(next)).subscribe({ error: (error: McpError) => this.fail(error) }));
  }

  private finish(result: unknown): void {
    this.over = true;
    this.subscriber.next(result);
    this.subscriber.complete();
  }

  private fail(error: McpError): void {
    // A task that is only out of reach is left for `watchTask`.
    this.over ||= error.transient || error.kind === 'closed';
    const { taskId } = this.watch;
    const { scope } = this.requester.session;
    // Whatever became of the last poll, the tool itself has started.
    const outcome = amend(error, { delivery: 'unknown', data: error.data ?? { taskId } });
    const explained =
      error.server === undefined ? outcome : amend(outcome, { message: `Task ${taskId}: ${error.message}` });
    this.subscriber.error(scope.explain(explained, `Task ${taskId}`));
  }
}

function toTask(raw: JsonObject, report: Report): Task {
  const { taskId, status, statusMessage, createdAt, lastUpdatedAt } = raw;
  const fields = {
    taskId,
    status,
    statusMessage,
    createdAt,
    lastUpdatedAt,
    ttlMs: raw.ttlMs ?? raw.ttl,
    pollIntervalMs: raw.pollIntervalMs ?? raw.pollInterval,
  };
  return conform(
    taskSchema,
    Object.fromEntries(Object.entries(fields).filter(([, value]) => value != null)),
    'task status',
    report,
  );
}

function ended(task: Task): McpError {
  return new McpError(
    'remote',
    `the task ended as ${task.status}${task.statusMessage ? `: ${task.statusMessage}` : ''}`,
    { data: task },
  );
}
