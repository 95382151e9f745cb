// Tasks of 2025-11-25 and of the later extension: how they are told from results, read, and polled.
import { concatMap, EMPTY, expand, of, type Observable } from 'rxjs';
import { conform } from '../../protocol/conform.js';
import type { Report } from '../../protocol/diagnostic.js';
import { ErrorCode, McpError } from '../../protocol/errors.js';
import { task as taskSchema } from '../../protocol/schemas.js';
import type { Task } from '../../protocol/types/index.js';
import { isObject, type JsonObject } from '../../support/objects.js';
import { after } from '../../support/timers.js';

const DEFAULT_POLL = 1000;
const SHORTEST_POLL = 10;

export interface Status {
  task: Task;
  /** As it came, with the outcome or the questions. */
  raw: JsonObject;
  /** It came with the task's creation, and holds neither. */
  isSeed?: boolean;
}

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

/** Each status of a task, at the pace that the server asks for, until it has ended. */
export function pollStatus(poll$: Observable<Status>, seed?: Status): Observable<Status> {
  const pollAfter = (delay: number) => after(delay).pipe(concatMap(() => poll$));
  return (seed ? of(seed) : pollAfter(0)).pipe(
    expand(({ task, isSeed }) => {
      if (isSeed && task.status !== 'working') return pollAfter(0);
      return isRunning(task) ? pollAfter(Math.max(task.pollIntervalMs ?? DEFAULT_POLL, SHORTEST_POLL)) : EMPTY;
    }),
  );
}

export function isRunning({ status }: Task): boolean {
  return status === 'working' || status === 'input_required';
}

export function statusOf(knownId: string, answer: unknown, report: Report): Status {
  const raw = isObject(answer) ? answer : {};
  const { taskId = knownId, status, statusMessage, createdAt, lastUpdatedAt } = raw;
  const times = { ttlMs: raw.ttlMs ?? raw.ttl, pollIntervalMs: raw.pollIntervalMs ?? raw.pollInterval };
  const fields = Object.entries({ taskId, status, statusMessage, createdAt, lastUpdatedAt, ...times });
  const given = Object.fromEntries(fields.filter(([, value]) => value != null));
  return { task: conform(taskSchema, given, 'task status', report), raw };
}
