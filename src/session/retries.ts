import { backoffDelay } from '../platform/backoff.js';
import { after } from '../platform/timers.js';
import { amend, configError, didNotRun, elicitationsIn, ErrorCode, McpError } from '../protocol/errors.js';
import { isRepeatable, type Capability } from '../protocol/methods.js';
import { filterFields, messageOf, raise } from '../support/objects.js';
import type { Call } from './call.js';
import type { Connection } from './connection/connection.js';
import { missing } from './eras/era.js';
import type { Partition } from './partition.js';
import type { SessionParts } from './parts.js';
import { describeRequest } from './reporter.js';
import type { RetryPolicy } from './options.js';
import { Throttle } from './throttle.js';

interface FailedTry {
  call: Call;
  plan: { capability?: Capability; mayRepeat?(): boolean | Promise<boolean> };
  partition: Partition;
  /** The one that the try was made on, if it got that far. */
  connection: Connection | undefined;
  /** Which try this was, from 1. */
  tries: number;
}

const DEFAULTS = { maxAttempts: 4, initialDelay: 100, maxDelay: 10_000 };

/** Rejects with the request's error, or resolves to the number of its next try, once that is due. */
export async function nextTryOrFail(thrown: unknown, failed: FailedTry): Promise<number> {
  const { call, plan, partition, connection, tries } = failed;
  const { method, caller } = call;
  const { reporter, settings } = partition.parts;
  if (!(thrown instanceof McpError))
    throw reporter.explain(configError(`the request cannot be written: ${messageOf(thrown)}`, thrown), call);

  // 1. What does the failure amount to? Most stand as they are. Talk of a lost session takes a ping.
  const error = connection ? await caller.wait(connection.diagnose(thrown, call)) : thrown;
  const throttle = throttleAfter(error, failed);
  // Connecting has had tries of its own.
  if (!connection && error.reason !== 'timeout') throw reporter.explain(error, call);
  const hasRunBefore = caller.mayHaveRun;
  // A lost connection sets off the reconnect, which has a backoff and a status of its own.
  const isLost = Boolean(connection?.channel.endedBy);
  const isConnected = connection !== undefined && !isLost;
  caller.endTry(error);
  if (isConnected) partition.parts.state.noteTry(method, error);
  // What was only taken over, and has turned out to be stale, costs no try.
  if (connection?.isUnconfirmed && isLost && didNotRun(error)) return tries;
  const policy = policyOf(call, partition.parts);
  if (!policy) throw reporter.explain(finalForm(error, false, failed), call);

  // 2. Would a second run do harm? That matters only if there may have been a first.
  // The transport has set the error's `transient` and `delivery`: for an HTTP status, see `httpFailure`.
  const isTemporary = error.kind === 'timeout' ? policy.onTimeout === true : error.transient;
  const isHarmless = async () =>
    didNotRun(error) || policy.repeatUnsafe || (plan.mayRepeat?.() ?? isRepeatable(method));
  const isUnsafe = isTemporary && !(await isHarmless());

  // 3. The policy decides.
  const verdict = tries < policy.maxAttempts && error.kind !== 'closed' && verdictOf(policy, error, failed);
  const isDue = verdict ?? (isTemporary && !isUnsafe && (error.retryAfter ?? 0) <= policy.maxDelay);
  // The error must not say that a call was not repeated when an earlier try was.
  if (!isDue) throw reporter.explain(finalForm(error, isUnsafe && !hasRunBefore, failed), call);

  // 4. Can the server bear it? The wait for that counts towards the pause.
  const delay = isLost ? (error.retryAfter ?? 0) : backoffDelay(policy, tries, error);
  const dueAt = performance.now() + delay;
  const budget = isConnected && !verdict ? throttle : undefined;
  if (budget && !(await budget.mayRetry(call, policy.maxAttempts - 1, delay + settings.requestTimeout))) {
    reporter.report('retry', `${describeRequest(call)} is not tried again, as too many retries have failed`);
    throw reporter.explain(finalForm(error, false, failed), call);
  }
  const pause = Math.max(0, Math.ceil(dueAt - performance.now()));
  reporter.report('retry', `${describeRequest(call)} is tried again in ${pause} ms: ${error.message}`);
  if (pause > 0) await caller.wait(after(pause));
  return tries + 1;
}

/** A `Retry-After` holds for all the user's requests. They wait for as long as a retry would, unless an answer would be lost. */
export function awaitRetryAfter(call: Call, throttle: Throttle, parts: SessionParts, hasInput = false): Promise<void> {
  const patience = hasInput ? Infinity : (policyOf(call, parts) ?? DEFAULTS).maxDelay;
  return throttle.awaitRelease(call, patience).catch((error: unknown) => raise(parts.reporter.explain(error, call)));
}

/** A 429 is about one user. Where the client cannot tell its users apart, it bears on its own call alone. */
function throttleAfter(error: McpError, { call, partition }: FailedTry): Throttle | undefined {
  const isHeeded = error.transient && error.kind !== 'auth' && !(error.status === 429 && partition.mayHideUsers);
  partition.throttle?.endTry(call, isHeeded ? 'failed' : 'other');
  if (!isHeeded) return undefined;
  partition.throttle ??= new Throttle();
  partition.throttle.hold(error);
  return partition.throttle;
}

function verdictOf({ shouldRetry }: RetryPolicy, error: McpError, { call, partition, tries }: FailedTry) {
  try {
    return shouldRetry?.(error, { method: call.method, attempt: tries });
  } catch (fault) {
    partition.parts.reporter.report('handler', `shouldRetry threw: ${messageOf(fault)}`);
    return false;
  }
}

/** The call's over the client's. There is none if the nearer of them is `false`. */
function policyOf({ options }: Call, { settings }: SessionParts) {
  if ((options.retry ?? settings.retry) === false) return undefined;
  const given = filterFields({ ...settings.retry, ...options.retry }, (value) => value !== undefined);
  return { ...DEFAULTS, ...(given as RetryPolicy) };
}

function finalForm(error: McpError, wasUnsafe: boolean, { plan: { capability }, partition, connection }: FailedTry) {
  for (const { elicitationId } of elicitationsIn(error)) partition.parts.handlers.noteLink(elicitationId);
  if (wasUnsafe && error.kind === 'transport')
    return amend(error, { message: `it may have run, so it was not repeated: ${error.message}` });
  const isUndeclared = capability && !connection?.era.server.capabilities[capability as 'tools'];
  return isUndeclared && error.code === ErrorCode.methodNotFound
    ? amend(missing(capability), { cause: error, code: error.code })
    : error;
}
