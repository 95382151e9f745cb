// Tasks of 2025-11-25 and of the later extension: how they are told from results, read, and kept track of.
import {
  catchError,
  concatMap,
  concatWith,
  defer,
  EMPTY,
  expand,
  filter,
  ignoreElements,
  map,
  NEVER,
  Observable,
  of,
  race,
  Subject,
  take,
  tap,
} from 'rxjs';
import { backoffDelay } from '../../platform/backoff.js';
import { after } from '../../platform/timers.js';
import { ErrorCode, McpError, type Report } from '../../protocol/errors.js';
import { conform } from '../../protocol/repairs.js';
import { task as taskSchema } from '../../protocol/schemas.js';
import type { Task } from '../../protocol/types.js';
import type { Partition } from '../../session/partition.js';
import { fieldsOf, filterFields, isObject, itemsOf, snapshot, type JsonObject } from '../../support/objects.js';

const DEFAULT_POLL = 1000;
const SHORTEST_POLL = 10;
/** Behind a load balancer, the replica that has promised news may not be the one that runs the task. */
const CHECKS = { initialDelay: 2000, maxDelay: 30_000 };
const STATUS_NOTIFICATIONS = ['notifications/tasks', 'notifications/tasks/status'];

export interface Status {
  task: Task;
  /** As it came, with the outcome or the questions. */
  raw: JsonObject;
  /** It came with the task's creation or in a notification, and holds neither. */
  isBare?: boolean;
}

/** The task that a `tools/call` result stands for, if it is no result yet. */
export function taskIn(result: unknown): JsonObject | undefined {
  if (!isObject(result)) return undefined;
  if (result.resultType === 'task' && typeof result.taskId === 'string') return result;
  const { task, content } = result;
  const hasContent = itemsOf(content).length > 0;
  return isObject(task) && typeof task.taskId === 'string' && (!hasContent || 'createdAt' in task) ? task : undefined;
}

/** Whether a server may have refused a plain call because the tool runs only as a task. Some say so in a result. */
export function asksForTask(outcome: unknown): boolean {
  if (outcome instanceof McpError) return outcome.code === ErrorCode.methodNotFound;
  return isObject(outcome) && outcome.isError === true && /-32601.*task/.test(JSON.stringify(outcome.content));
}

/** What a server says of a task unasked. */
export interface News {
  statuses$: Observable<Status>;
  /** True when the server has promised to tell every change from now on, and false when that no longer holds. */
  arePromised$: Observable<boolean>;
}

export function newsOf(taskId: string, partition: Partition): News {
  const statuses$ = partition.notifications.stream$.pipe(
    filter(({ method, params }) => params?.taskId === taskId && STATUS_NOTIFICATIONS.includes(method)),
    map(({ params = {} }) => ({
      ...statusOf(taskId, snapshot(params), partition.parts.reporter.report),
      isBare: (params.result ?? params.error ?? params.inputRequests) == null,
    })),
    concatWith(NEVER),
  );
  return { statuses$, arePromised$: partition.watch({ taskId }).pipe(catchError(() => of(false))) };
}

/**
 * Each status of a task until it has ended: as the server tells it, and by polls at the pace that it asks for. While it
 * has promised news, polls are only a check on that promise, and grow rare.
 */
export function pollStatus(poll$: Observable<Status>, first: Status, news: News): Observable<Status> {
  return defer(() => {
    /** Since the promise, if there is one. */
    let checks: number | undefined;
    const promiseChanged$ = new Subject<void>();
    const promises$ = news.arePromised$.pipe(
      filter((isPromised) => isPromised || checks !== undefined),
      tap((isPromised) => {
        checks = isPromised ? 0 : undefined;
        promiseChanged$.next();
      }),
      ignoreElements(),
    );
    // A change may have come just before a promise began or after it ended, so each of those brings a poll.
    const nextAfter = (delay: number) =>
      race(
        news.statuses$.pipe(take(1)),
        race(after(delay), promiseChanged$.pipe(take(1))).pipe(concatMap(() => poll$)),
      );
    const statuses$ = of(first).pipe(
      expand(({ task, isBare }) => {
        if (isBare && task.status !== 'working') return nextAfter(0);
        if (!isRunning(task)) return EMPTY;
        const pace = Math.max(task.pollIntervalMs ?? DEFAULT_POLL, SHORTEST_POLL);
        return nextAfter(checks === undefined ? pace : Math.max(pace, backoffDelay(CHECKS, ++checks)));
      }),
    );
    return new Observable<Status>((subscriber) => {
      statuses$.subscribe(subscriber);
      return subscriber.closed ? undefined : promises$.subscribe();
    });
  });
}

export function isRunning({ status }: Task): boolean {
  return status === 'working' || status === 'input_required';
}

export function statusOf(knownId: string, answer: unknown, report: Report): Status {
  const raw = fieldsOf(answer);
  const { taskId = knownId, status, statusMessage, createdAt, lastUpdatedAt } = raw;
  const times = { ttlMs: raw.ttlMs ?? raw.ttl, pollIntervalMs: raw.pollIntervalMs ?? raw.pollInterval };
  const given = filterFields(
    { taskId, status, statusMessage, createdAt, lastUpdatedAt, ...times },
    (value) => value != null,
  );
  return { task: conform(taskSchema, given, 'task status', report), raw };
}
