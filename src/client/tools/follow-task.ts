// What a task's status holds decides the next step, not which era sent it.
import {
  catchError,
  concatMap,
  defer,
  EMPTY,
  ignoreElements,
  map,
  merge,
  mergeMap,
  of,
  retry,
  takeUntil,
  tap,
  type Observable,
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
import { hold, release } from '../holds.js';
import type { CallToolOptions } from '../options.js';
import type { Requester, Route } from '../requester.js';
import { isRunning, newsOf, pollStatus, statusOf, type Status } from './tasks.js';

/** A poll is tried again through an outage, since the task goes on without the client. */
const OUTAGE = { initialDelay: 200, maxDelay: 10_000, tries: 30 };
/** How long a detached task holds its server, if that keeps it without a limit. */
const LONGEST_DETACHED = 24 * 3600 * 1000;
const CANCEL = customMethod('tasks/cancel');

/** A tool call under way. It is also its own route, so that a task's polls go where the request went. */
export interface ToolCall extends Route {
  call: Call<CallToolOptions>;
  requester: Requester;
}

/** Sends a request about the task. */
type Ask = (method: string, more?: JsonObject, isStream?: boolean) => Observable<unknown>;

/**
 * Resolves to the raw result of a task that has just been created, or has this id. A caller who leaves cancels it,
 * unless it is detached.
 */
export async function followTask(given: JsonObject | string, toolCall: ToolCall): Promise<unknown> {
  const { call, requester } = toolCall;
  const { caller } = call;
  const { detach, headers, meta, retry: policy, timeout } = call.options;
  const { partitions, reporter, handlers } = requester.port;
  const taskId = isObject(given) ? String(given.taskId) : given;
  const partition = () => toolCall.partition ?? partitions.nobody;
  let last: Task | undefined;
  /** Whether the task needs neither to be kept for later nor to be cancelled. */
  let isDoneWith = false;

  const ask: Ask = (method, more, isStream) => {
    const params = { taskId, ...more };
    const options = { headers, meta, retry: policy, timeout: isStream ? Infinity : timeout };
    const sitOut = (error: McpError, attempt: number) => {
      if (!error.transient || !last || attempt > OUTAGE.tries) throw error;
      return afterOutage(partition().status$, backoffDelay(OUTAGE, attempt, error), error);
    };
    return caller
      .fork((part) =>
        requester.request(customMethod(method), { method, params, options, caller: part }, toolCall, { isStream }),
      )
      .pipe(retry({ delay: sitOut }));
  };
  const poll$ = ask('tasks/get').pipe(map((raw) => statusOf(taskId, raw, reporter.report)));
  // Without the status that came with the task's creation, a first poll finds the task and its partition.
  const first$ = isObject(given)
    ? defer(() => of({ ...statusOf(taskId, given, reporter.report), isBare: true }))
    : poll$;
  const result$ = first$.pipe(
    concatMap((first) => merge(partition().hold$, pollStatus(poll$, first, newsOf(taskId, partition())))),
    tap(({ task }) => {
      const isNews = task.status !== last?.status || task.statusMessage !== last.statusMessage;
      last = task;
      if (isNews && caller.wantsEvents) caller.emit({ type: 'status', task: snapshot(task) });
    }),
    mergeMap(stepsToResult(ask, (requests) => handlers.answerAll(requests, caller))),
  );

  caller.mayHaveRun = true;
  caller.data = { taskId };
  caller.add(() => {
    release(requester, taskId);
    if (isDoneWith) return;
    // Its session stays open, and its server running, until it is picked up again or the server's time for it has passed.
    if (detach) hold(requester, taskId, partition().use$.pipe(takeUntil(after(last?.ttlMs ?? LONGEST_DETACHED))));
    else if (!last || isRunning(last)) abandonTask(taskId, call, requester, partition());
  });
  try {
    const result = await caller.wait(result$);
    isDoneWith = true;
    return result;
  } catch (thrown) {
    const error = asMcpError(thrown);
    // A task that is only out of reach is left for `watchTask`.
    isDoneWith = detach ? error.kind === 'remote' && !error.transient : error.transient;
    const message = error.server === undefined ? error.message : `Task ${taskId}: ${error.message}`;
    // Whatever became of the last poll, the tool itself has started.
    const outcome = amend(error, { message, delivery: 'unknown', data: error.data ?? { taskId } });
    throw reporter.explain(outcome, `Task ${taskId}`);
  }
}

export async function cancelTask(call: Call, requester: Requester): Promise<void> {
  await requester.request(CANCEL, call);
  release(requester, String(call.params?.taskId));
}

/** Stops a task without keeping the caller waiting. */
export function abandonTask(
  taskId: string,
  { caller, options }: Call,
  requester: Requester,
  partition: Partition,
): void {
  const { headers, meta } = options;
  const cancel = (call: Call) =>
    requester.request(CANCEL, { ...call, params: { taskId }, options: { headers, meta } }, { partition });
  const error = ({ message }: McpError) =>
    requester.port.reporter.report('background', `task ${taskId} could not be cancelled: ${message}`);
  partition.background(CANCEL.name, cancel, caller).subscribe({ error });
}

/** Gives the step for each status of one task, which emits the task's result if that status leads to it. */
function stepsToResult(ask: Ask, answerAll: (requests: JsonObject) => Observable<unknown>) {
  const answered = new Set<string>();
  /** The status at which `tasks/result` was last sent. */
  let resultAskedAt: Task['status'] | undefined;

  /** Polls repeat an input request until the server has taken in the response, so each is answered once. */
  function answer(requests: JsonObject): Observable<never> {
    const unanswered = filterFields(requests, (_request, key) => !answered.has(key));
    const keys = Object.keys(unanswered);
    if (keys.length === 0) return EMPTY;
    for (const key of keys) answered.add(key);
    return answerAll(unanswered).pipe(
      concatMap((inputResponses) => ask('tasks/update', { inputResponses })),
      ignoreElements(),
    );
  }

  /** `tasks/result` blocks until the task ends, and the server asks for input on the way. */
  function awaitResult({ status, statusMessage }: Task): Observable<unknown> {
    // The blocking one has no timeout and may have died unseen, so it is not relied on once the task has ended.
    if (resultAskedAt === status) return EMPTY;
    resultAskedAt = status;
    return ask('tasks/result', {}, status === 'input_required').pipe(
      catchError((error: McpError) => {
        throw status === 'failed' && statusMessage && error.kind === 'remote'
          ? amend(error, { message: `${error.message}: ${statusMessage}` })
          : error;
      }),
    );
  }

  return ({ task, raw, isBare }: Status): Observable<unknown> => {
    const hasEnded = !isRunning(task);
    if (hasEnded && raw.result != null) return of(raw.result);
    if (hasEnded && raw.error != null) throw remoteError(raw.error);
    if (task.status === 'cancelled') throw ended(task);
    if (isBare && task.status !== 'working') return EMPTY;
    if (!hasEnded && isObject(raw.inputRequests)) return answer(raw.inputRequests);
    if (task.status !== 'working' && raw.resultType === undefined) return awaitResult(task);
    if (hasEnded) throw ended(task);
    return EMPTY;
  };
}

function ended(task: Task): McpError {
  const reason = task.statusMessage ? `: ${task.statusMessage}` : '';
  return new McpError('remote', `the task ended as ${task.status}${reason}`, { data: task });
}
