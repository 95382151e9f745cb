import { backoffDelay } from '../platform/backoff.js';
import { after } from '../platform/timers.js';
import { amend, configError, didNotRun, elicitationsIn, ErrorCode, McpError } from '../protocol/errors.js';
import { isRepeatable, type Capability } from '../protocol/methods.js';
import { filterFields, messageOf } from '../support/objects.js';
import type { Call } from './call.js';
import type { Connection } from './connection/connection.js';
import { missing } from './eras/era.js';
import type { SessionParts } from './parts.js';
import { describeRequest } from './reporter.js';
import type { RetryPolicy } from './retry-policy.js';

interface FailedTry {
  call: Call;
  plan: { capability?: Capability; mayRepeat?(): boolean | Promise<boolean> };
  parts: SessionParts;
  /** The one that the try was made on, if it got that far. */
  connection: Connection | undefined;
  /** Which try this was, from 1. */
  tries: number;
}

const DEFAULTS = { maxAttempts: 4, initialDelay: 100, maxDelay: 10_000 };

/** Rejects with the request's error, or resolves to the number of its next try, once that is due. */
export async function nextTryOrFail(thrown: unknown, failed: FailedTry): Promise<number> {
  const { call, plan, parts, connection, tries } = failed;
  const { method, caller } = call;
  const { reporter } = parts;
  if (!(thrown instanceof McpError))
    throw reporter.explain(configError(`the request cannot be written: ${messageOf(thrown)}`, thrown), call);
  // Connecting has had tries of its own.
  if (!connection && thrown.reason !== 'timeout') throw reporter.explain(thrown, call);

  // 1. What does the failure amount to? Most stand as they are. Talk of a lost session takes a ping.
  const error = connection ? await caller.wait(connection.diagnose(thrown, call)) : thrown;
  const hasRunBefore = caller.mayHaveRun;
  const isLost = Boolean(connection?.channel.endedBy);
  caller.endTry(error);
  // What was only taken over, and has turned out to be stale, costs no try.
  if (connection?.isUnconfirmed && isLost && didNotRun(error)) return tries;
  const policy = policyOf(call, parts);
  if (!policy) throw reporter.explain(finalForm(error, false, failed), call);

  // 2. Would a second run do harm? That matters only if there may have been a first.
  const isTemporary = error.kind === 'timeout' ? policy.onTimeout === true : error.transient;
  const isHarmless = async () =>
    didNotRun(error) || policy.repeatUnsafe || (plan.mayRepeat?.() ?? isRepeatable(method));
  const isUnsafe = isTemporary && !(await isHarmless());

  // 3. The policy decides.
  let isDue = false;
  try {
    if (tries < policy.maxAttempts && error.kind !== 'closed')
      isDue =
        policy.shouldRetry?.(error, { method, attempt: tries }) ??
        (isTemporary && !isUnsafe && (error.retryAfter ?? 0) <= policy.maxDelay);
  } catch (fault) {
    reporter.report('handler', `shouldRetry threw: ${messageOf(fault)}`);
  }
  // The error must not say that a call was not repeated when an earlier try was.
  if (!isDue) throw reporter.explain(finalForm(error, isUnsafe && !hasRunBefore, failed), call);

  // A failure that ended the connection has set off the reconnect, which has a backoff of its own.
  const delay = isLost ? (error.retryAfter ?? 0) : backoffDelay(policy, tries, error);
  reporter.report('retry', `${describeRequest(call)} is tried again in ${delay} ms: ${error.message}`);
  if (delay > 0) await caller.wait(after(delay));
  return tries + 1;
}

/** The call's over the client's. There is none if the nearer of them is `false`. */
function policyOf({ options }: Call, { settings }: SessionParts) {
  if ((options.retry ?? settings.retry) === false) return undefined;
  const given = filterFields({ ...settings.retry, ...options.retry }, (value) => value !== undefined);
  return { ...DEFAULTS, ...(given as RetryPolicy) };
}

function finalForm(error: McpError, wasUnsafe: boolean, { plan: { capability }, parts, connection }: FailedTry) {
  for (const { elicitationId } of elicitationsIn(error)) parts.handlers.noteLink(elicitationId);
  if (wasUnsafe && error.kind === 'transport')
    return amend(error, { message: `it may have run, so it was not repeated: ${error.message}` });
  const isUndeclared = capability && !connection?.era.server.capabilities[capability as 'tools'];
  return isUndeclared && error.code === ErrorCode.methodNotFound
    ? amend(missing(capability), { cause: error, code: error.code })
    : error;
}
