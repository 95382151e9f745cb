// What a task's status holds decides the next step, not which era sent it.
import { catchError, concatMap, defer, EMPTY, filter, finalize, ignoreElements, map, merge, mergeMap, of } from 'rxjs';
import { concatWith, NEVER, retry, take, tap, type Observable } from 'rxjs';
import { amend, McpError } from '../../protocol/errors.js';
import { remoteError } from '../../protocol/json-rpc.js';
import { customMethod } from '../../protocol/methods.js';
import type { Task } from '../../protocol/types/index.js';
import { afterOutage } from '../../session/status.js';
import { backoffDelay } from '../../platform/backoff.js';
import { filterFields, isObject, raise, type JsonObject } from '../../support/objects.js';
import { snapshot } from '../../support/snapshot.js';
import type { TaskOptions } from '../options.js';
import type { Requester, Step } from '../requester.js';
import type { LeftTasks } from './left-tasks.js';
import { isRunning, pollStatus, statusIn, statusOf, type News, type Status } from './tasks.js';

/** A poll is tried again through an outage, since the task goes on without the client. */
const OUTAGE = { initialDelay: 200, maxDelay: 10_000, tries: 30 };

export interface TaskWatch extends Step<TaskOptions> {
  taskId: string;
  /** The status that came with the task's creation. */
  seed?: JsonObject;
  leftTasks: LeftTasks;
  onStatus?(task: Task): void;
}

/** Follows a task to its end, and emits its raw result. Unsubscribing cancels the task, unless it is detached. */
export function followTask(requester: Requester, watch: TaskWatch): Observable<unknown> {
  return defer(() => new TaskFollower(requester, watch).follow());
}

/** Stops a task without keeping the caller waiting. */
export function abandonTask(requester: Requester, taskId: string, { caller, options }: Step): void {
  const { session } = requester;
  const step = { caller: session.newCaller(caller.context), options: { headers: options.headers, meta: options.meta } };
  const cancelled$ = requester.step(customMethod('tasks/cancel'), { taskId }, step);
  merge(session.state.errands.hold$, cancelled$)
    .pipe(take(1))
    .subscribe({
      error: (error: McpError) =>
        session.reporter.report('background', `task ${taskId} could not be cancelled: ${error.message}`),
    });
}

class TaskFollower {
  readonly #answered = new Set<string>();
  #shown: string | undefined;
  #ttlMs: number | undefined;
  /** The status at which `tasks/result` was last sent. */
  #resultAskedAt: Task['status'] | undefined;
  /** There is nothing to cancel, or no way to. */
  #isOver = false;
  /** The caller has its outcome, or there will be none. Until then the server must stay. */
  #isCollected = false;

  constructor(
    private readonly requester: Requester,
    private readonly watch: TaskWatch,
  ) {}

  follow(): Observable<unknown> {
    const { requester, watch } = this;
    const { closing, keepAlive, reporter } = requester.session;
    const { taskId, seed, options, leftTasks } = watch;
    const poll$ = defer(() => this.#ask('tasks/get')).pipe(map((raw) => statusOf(taskId, raw, reporter.report)));
    const outcome$ = defer(() =>
      pollStatus(poll$, seed && { ...statusOf(taskId, seed, reporter.report), isBare: true }, this.#news()),
    ).pipe(
      tap(({ task }) => this.#show(task)),
      mergeMap((status) => this.#react(status)),
    );
    return merge(keepAlive.hold$, closing.stream$.pipe(map(raise)), outcome$).pipe(
      take(1),
      tap(() => {
        this.#isOver = true;
        this.#isCollected = true;
      }),
      catchError((error: McpError) => {
        // A task that is only out of reach is left for `watchTask`.
        this.#isOver ||= error.transient || error.kind === 'closed';
        this.#isCollected = error.kind === 'remote' && !error.transient;
        throw this.#explain(error);
      }),
      finalize(() => {
        if (!this.#isCollected && options.detach) return leftTasks.leave(taskId, this.#ttlMs);
        leftTasks.forget(taskId);
        if (!this.#isOver) abandonTask(requester, taskId, watch);
      }),
    );
  }

  #news(): News {
    const { session } = this.requester;
    const { taskId, options, caller } = this.watch;
    const statuses$ = session.state.notifications.stream$.pipe(
      map((notification) => statusIn(notification, taskId, session.reporter.report)),
      filter((status) => status !== undefined),
      concatWith(NEVER),
    );
    const flowing$ = session.watch({ taskId, headers: options.headers, context: session.contextThatMatters(caller) });
    return { statuses$, arePromised$: flowing$.pipe(catchError(() => of(false))) };
  }

  #show(task: Task): void {
    const summary = `${task.status} ${task.statusMessage}`;
    this.#isOver = !isRunning(task);
    this.#ttlMs = task.ttlMs ?? undefined;
    if (summary !== this.#shown) this.watch.onStatus?.(snapshot(task));
    this.#shown = summary;
  }

  /** Emits the task's result, if this status leads to it. */
  #react({ task, raw, isBare }: Status): Observable<unknown> {
    const hasEnded = !isRunning(task);
    if (hasEnded && raw.result != null) return of(raw.result);
    if (hasEnded && raw.error != null) throw remoteError(raw.error);
    if (task.status === 'cancelled') throw ended(task);
    if (isBare && task.status !== 'working') return EMPTY;
    if (!hasEnded && isObject(raw.inputRequests)) return this.#answer(raw.inputRequests);
    if (task.status !== 'working' && raw.resultType === undefined) return this.#awaitResult(task);
    if (hasEnded) throw ended(task);
    return EMPTY;
  }

  /** Polls repeat a question until the server has taken in the answer, so each is asked once. */
  #answer(requests: JsonObject): Observable<never> {
    const unanswered = filterFields(requests, (_request, key) => !this.#answered.has(key));
    const keys = Object.keys(unanswered);
    if (keys.length === 0) return EMPTY;
    for (const key of keys) this.#answered.add(key);
    return this.requester.session.handlers.answerAll(unanswered, this.watch.caller).pipe(
      concatMap((inputResponses) => this.#ask('tasks/update', { inputResponses })),
      ignoreElements(),
    );
  }

  /** `tasks/result` blocks until the task ends, and the server asks its questions on the way. */
  #awaitResult(task: Task): Observable<unknown> {
    // The blocking one has no timeout and may have died unseen, so it is not relied on once the task has ended.
    if (this.#resultAskedAt === task.status) return EMPTY;
    this.#resultAskedAt = task.status;
    return this.#ask('tasks/result', {}, task.status === 'input_required').pipe(
      catchError((error: McpError) => {
        throw task.status === 'failed' && task.statusMessage && error.kind === 'remote'
          ? amend(error, { message: `${error.message}: ${task.statusMessage}` })
          : error;
      }),
    );
  }

  #ask(method: string, params?: JsonObject, longLived = false): Observable<unknown> {
    const { taskId, options, caller } = this.watch;
    const { headers, meta } = options;
    const sent = { headers, meta, retry: options.retry, timeout: longLived ? Infinity : options.timeout };
    return this.requester
      .step(customMethod(method), { taskId, ...params }, { caller, options: sent, longLived })
      .pipe(retry({ delay: (error: McpError, attempt) => this.#sitOut(error, attempt) }));
  }

  /** Emits when a request that failed is due again. */
  #sitOut(error: McpError, attempt: number): Observable<unknown> {
    if (!error.transient || this.#shown === undefined || attempt > OUTAGE.tries) throw error;
    return afterOutage(this.requester.session.status$, backoffDelay(OUTAGE, attempt, error), error);
  }

  #explain(error: McpError): McpError {
    const { taskId } = this.watch;
    // Whatever became of the last poll, the tool itself has started.
    const outcome = amend(error, { delivery: 'unknown', data: error.data ?? { taskId } });
    const named =
      error.server === undefined ? outcome : amend(outcome, { message: `Task ${taskId}: ${error.message}` });
    return this.requester.session.reporter.explain(named, `Task ${taskId}`);
  }
}

function ended(task: Task): McpError {
  const reason = task.statusMessage ? `: ${task.statusMessage}` : '';
  return new McpError('remote', `the task ended as ${task.status}${reason}`, { data: task });
}
