// What a task's status holds decides the next step, not which era sent it.
import {
  catchError,
  concatMap,
  concatWith,
  defer,
  EMPTY,
  ignoreElements,
  map,
  merge,
  mergeMap,
  NEVER,
  of,
  retry,
  takeUntil,
  tap,
  type Observable,
  type Subscription,
} from 'rxjs';
import { backoffDelay } from '../../platform/backoff.js';
import { after } from '../../platform/timers.js';
import { amend, asMcpError, McpError } from '../../protocol/errors.js';
import { remoteError } from '../../protocol/json-rpc.js';
import { customMethod } from '../../protocol/methods.js';
import type { Task } from '../../protocol/types.js';
import type { Call } from '../../session/call.js';
import type { Partition } from '../../session/partition.js';
import { afterOutage } from '../../session/status.js';
import { filterFields, isObject, snapshot, type JsonObject } from '../../support/objects.js';
import type { TaskOptions } from '../options.js';
import type { Requester, Route } from '../requester.js';
import { isRunning, pollStatus, statusIn, statusOf, type Status } from './tasks.js';

/** A poll is tried again through an outage, since the task goes on without the client. */
const OUTAGE = { initialDelay: 200, maxDelay: 10_000, tries: 30 };
/** How long a detached task holds its server, if that keeps it without a limit. */
const LONGEST_DETACHED = 24 * 3600 * 1000;

/** The tasks of one client. */
export class Tasks {
  /** Detached tasks that nobody follows. Each keeps its session open, and its server running. */
  #left: Map<string, Subscription> | undefined;

  constructor(readonly requester: Requester) {}

  /** Resolves to the raw result of a task that has just been created, or has this id. A caller who leaves cancels it, unless it is detached. */
  async follow(call: Call<TaskOptions>, route: Route, task: JsonObject | string): Promise<unknown> {
    const { caller, options } = call;
    const { partitions, reporter } = this.requester.port;
    const taskId = typeof task === 'string' ? task : String(task.taskId);
    const follower = new TaskFollower(this.requester, call, route, taskId);
    /** The caller has its outcome, or there will be none. */
    let isCollected = false;
    let isOutOfReach = false;
    caller.mayHaveRun = true;
    caller.data = { taskId };
    caller.add(() => {
      const partition = route.partition ?? partitions.nobody;
      this.#forget(taskId);
      if (options.detach && !isCollected) this.#leave(taskId, partition, follower.ttlMs);
      if (!options.detach && !follower.hasEnded && !isOutOfReach) this.abandon(taskId, call, partition);
    });
    try {
      const result = await caller.wait(follower.outcome(typeof task === 'string' ? undefined : task));
      isCollected = true;
      follower.hasEnded = true;
      return result;
    } catch (thrown) {
      const error = asMcpError(thrown);
      // A task that is only out of reach is left for `watchTask`.
      isOutOfReach = error.transient;
      isCollected = error.kind === 'remote' && !error.transient;
      const message = error.server === undefined ? error.message : `Task ${taskId}: ${error.message}`;
      // Whatever became of the last poll, the tool itself has started.
      const outcome = amend(error, { message, delivery: 'unknown', data: error.data ?? { taskId } });
      throw reporter.explain(outcome, `Task ${taskId}`);
    }
  }

  async cancel(call: Call): Promise<void> {
    await this.requester.request(customMethod(call.method), call);
    this.#forget(String(call.params?.taskId));
  }

  /** Stops a task without keeping the caller waiting. */
  abandon(taskId: string, { caller, options: { headers, meta } }: Call, partition: Partition): void {
    const cancel = (call: Call) =>
      this.requester.request(
        customMethod(call.method),
        { ...call, params: { taskId }, options: { headers, meta } },
        { partition },
      );
    const error = ({ message }: McpError) =>
      partition.parts.reporter.report('background', `task ${taskId} could not be cancelled: ${message}`);
    partition.background('tasks/cancel', cancel, caller).subscribe({ error });
  }

  /** Until it is picked up again, or the server's time for it has passed. */
  #leave(taskId: string, partition: Partition, ttlMs = LONGEST_DETACHED): void {
    const use = partition.use$.pipe(takeUntil(after(ttlMs))).subscribe();
    this.#left ??= new Map();
    this.#left.set(taskId, use);
    use.add(() => this.#left?.delete(taskId));
  }

  #forget(taskId: string): void {
    this.#left?.get(taskId)?.unsubscribe();
  }
}

class TaskFollower {
  hasEnded = false;
  ttlMs: number | undefined;
  readonly #answered = new Set<string>();
  #shown: string | undefined;
  /** The status at which `tasks/result` was last sent. */
  #resultAskedAt: Task['status'] | undefined;

  constructor(
    private readonly requester: Requester,
    private readonly call: Call<TaskOptions>,
    private readonly route: Route,
    private readonly taskId: string,
  ) {}

  /** Without the status that came with the task's creation, a first poll finds the task and its partition. */
  outcome(created: JsonObject | undefined): Observable<unknown> {
    const { taskId } = this;
    const { report } = this.requester.port.reporter;
    const poll$ = this.#ask('tasks/get').pipe(map((raw) => statusOf(taskId, raw, report)));
    const first$ = created ? defer(() => of({ ...statusOf(taskId, created, report), isBare: true })) : poll$;
    return first$.pipe(
      concatMap((first) => {
        const partition = this.#partition;
        const statuses$ = partition.notifications.stream$.pipe(
          concatMap((notification) => [statusIn(notification, taskId, report) ?? []].flat()),
          concatWith(NEVER),
        );
        const arePromised$ = partition.watch({ taskId }).pipe(catchError(() => of(false)));
        return merge(partition.hold$, pollStatus(poll$, first, { statuses$, arePromised$ }));
      }),
      tap(({ task }) => this.#show(task)),
      mergeMap((status) => this.#react(status)),
    );
  }

  get #partition(): Partition {
    return this.route.partition ?? this.requester.port.partitions.nobody;
  }

  #show(task: Task): void {
    const { caller } = this.call;
    const summary = `${task.status} ${task.statusMessage}`;
    this.hasEnded = !isRunning(task);
    this.ttlMs = task.ttlMs ?? undefined;
    const isNews = summary !== this.#shown;
    this.#shown = summary;
    if (isNews && caller.wantsEvents) caller.emit({ type: 'status', task: snapshot(task) });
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

  /** Polls repeat an input request until the server has taken in the response, so each is answered once. */
  #answer(requests: JsonObject): Observable<never> {
    const unanswered = filterFields(requests, (_request, key) => !this.#answered.has(key));
    const keys = Object.keys(unanswered);
    if (keys.length === 0) return EMPTY;
    for (const key of keys) this.#answered.add(key);
    return this.requester.port.handlers.answerAll(unanswered, this.call.caller).pipe(
      concatMap((inputResponses) => this.#ask('tasks/update', { inputResponses })),
      ignoreElements(),
    );
  }

  /** `tasks/result` blocks until the task ends, and the server asks for input on the way. */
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

  #ask(method: string, more?: JsonObject, isStream = false): Observable<unknown> {
    const { headers, meta, retry: policy, timeout } = this.call.options;
    const options = { headers, meta, retry: policy, timeout: isStream ? Infinity : timeout };
    const params = { taskId: this.taskId, ...more };
    return this.call.caller
      .fork((caller) =>
        this.requester.request(customMethod(method), { method, params, options, caller }, this.route, { isStream }),
      )
      .pipe(retry({ delay: (error: McpError, attempt) => this.#sitOut(error, attempt) }));
  }

  /** Emits when a request that failed is due again. */
  #sitOut(error: McpError, attempt: number): Observable<unknown> {
    if (!error.transient || this.#shown === undefined || attempt > OUTAGE.tries) throw error;
    return afterOutage(this.#partition.status$, backoffDelay(OUTAGE, attempt, error), error);
  }
}

function ended(task: Task): McpError {
  const reason = task.statusMessage ? `: ${task.statusMessage}` : '';
  return new McpError('remote', `the task ended as ${task.status}${reason}`, { data: task });
}
