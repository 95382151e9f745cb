import { backoffDelay } from '../platform/backoff.js';
import { after } from '../platform/timers.js';
import { amend, configError, didNotRun, elicitationsIn, ErrorCode, McpError } from '../protocol/errors.js';
import { isRepeatable, type Capability } from '../protocol/methods.js';
import { messageOf } from '../support/objects.js';
import type { Call } from './call.js';
import type { Connection } from './connection/connection.js';
import { missing } from './eras/era.js';
import type { SessionParts } from './parts.js';
import { describeRequest } from './reporter.js';

interface FailedTry {
  call: Call;
  plan: { capability?: Capability; mayRepeat?(): boolean | Promise<boolean> };
  parts: SessionParts;
  /** The one that the try was made on, if it got that far. */
  connection: Connection | undefined;
  /** Which try this was, from 1. */
  tries: number;
}

/** Rejects with the request's error, or resolves when its next try is due: to true if the failed one counts. */
export async function pauseOrFail(thrown: unknown, failed: FailedTry): Promise<boolean> {
  const { call, plan, parts, connection, tries } = failed;
  const { method, options, caller } = call;
  const { reporter, settings } = parts;
  if (!(thrown instanceof McpError))
    throw reporter.explain(configError(`the request cannot be written: ${messageOf(thrown)}`, thrown), call);
  // Connecting has had tries of its own.
  if (!connection && thrown.reason !== 'timeout') throw reporter.explain(thrown, call);

  // 1. What does the failure amount to? This may take a ping.
  const error = connection ? await caller.wait(connection.diagnose(thrown, call)) : thrown;
  const isRepeat = caller.mayHaveRun;
  const isLost = Boolean(connection?.channel.endedBy);
  caller.mayHaveRun ||= !didNotRun(error);
  caller.transit = undefined;
  // What was only taken over, and has turned out to be stale, costs no try.
  if (connection?.isUnconfirmed && isLost && didNotRun(error)) return false;

  // 2. Would a second run do harm? That matters only if there may have been a first.
  const policy =
    options.retry === undefined ? (settings.retry ?? {}) : options.retry && { ...settings.retry, ...options.retry };
  const { maxAttempts = 4, initialDelay = 100, maxDelay = 10_000, onTimeout, repeatUnsafe } = policy || {};
  const isTemporary = policy && (error.kind === 'timeout' ? onTimeout : error.transient);
  const isUnsafe =
    isTemporary && !didNotRun(error) && !repeatUnsafe && !(await (plan.mayRepeat?.() ?? isRepeatable(method)));

  // 3. The policy decides.
  let isDue = false;
  try {
    if (policy && tries < maxAttempts && error.kind !== 'closed')
      isDue =
        policy.shouldRetry?.(error, { method, attempt: tries }) ??
        Boolean(isTemporary && !isUnsafe && (error.retryAfter ?? 0) <= maxDelay);
  } catch (fault) {
    reporter.report('handler', `shouldRetry threw: ${messageOf(fault)}`);
  }
  if (!isDue) throw reporter.explain(finalForm(error, isUnsafe && !isRepeat, failed), call);

  // A failure that ended the connection has set off the reconnect, which has a backoff of its own.
  const delay = isLost ? (error.retryAfter ?? 0) : backoffDelay({ initialDelay, maxDelay }, tries, error);
  reporter.report('retry', `${describeRequest(call)} is tried again in ${delay} ms: ${error.message}`);
  if (delay > 0) await caller.wait(after(delay));
  return true;
}

function finalForm(error: McpError, wasUnsafe: unknown, { plan: { capability }, parts, connection }: FailedTry) {
  for (const { elicitationId } of elicitationsIn(error)) parts.handlers.noteLink(elicitationId);
  if (wasUnsafe && error.kind === 'transport')
    return amend(error, { message: `it may have run, so it was not repeated: ${error.message}` });
  const isUndeclared = capability && !connection?.era.server.capabilities[capability as 'tools'];
  return isUndeclared && error.code === ErrorCode.methodNotFound
    ? amend(missing(capability), { cause: error, code: error.code })
    : error;
}
