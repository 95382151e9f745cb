import { backoffDelay } from '../platform/backoff.js';
import { didNotRun, type McpError } from '../protocol/errors.js';

export interface RetryPolicy {
  /** Tries in all, the first included. Default 4. */
  maxAttempts?: number;
  /** Default 100 ms. It doubles with each attempt. */
  initialDelay?: number;
  /** Default 10,000 ms. A longer `Retry-After` is not waited for: the error carries it instead. */
  maxDelay?: number;
  /** Also try again after a timeout. Default false. */
  onTimeout?: boolean;
  /** Also repeat a request that has side effects and may have run. It may then run twice. Default false. */
  repeatUnsafe?: boolean;
  /** Has the last word, within `maxAttempts`. Returning `undefined` leaves it to the rules above. */
  shouldRetry?(error: McpError, failed: { method: string; attempt: number }): boolean | undefined;
}

export interface Failure {
  error: McpError;
  method: string;
  /** Which try failed, from 1. */
  attempt: number;
  /** Running the request twice is known to do no more than running it once. It is looked up only if `needsRepeatable`. */
  repeatable: boolean;
  /** The connection is gone, and its reconnect has a backoff of its own. */
  reconnecting: boolean;
}

export function mergePolicies(
  client: RetryPolicy | false = {},
  request: RetryPolicy | false | undefined,
): RetryPolicy | false {
  return request === undefined ? client : request && { ...client, ...request };
}

/** Whether the failure is worth another try only if a second run does no harm. */
export function needsRepeatable(policy: RetryPolicy | false, error: McpError): boolean {
  return policy && isTemporary(policy, error) && !didNotRun(error) && !policy.repeatUnsafe;
}

function isTemporary({ onTimeout = false }: RetryPolicy, error: McpError): boolean {
  return error.kind === 'timeout' ? onTimeout : error.transient;
}

/** The pause before the next try, or `undefined` if there is to be none. */
export function retryDelay(policy: RetryPolicy | false, failure: Failure): number | undefined {
  if (!policy) return undefined;
  const { maxAttempts = 4, initialDelay = 100, maxDelay = 10_000 } = policy;
  const { error, method, attempt } = failure;
  if (attempt >= maxAttempts || error.kind === 'closed') return undefined;
  const isSafe = failure.repeatable || !needsRepeatable(policy, error);
  const isSoonEnough = (error.retryAfter ?? 0) <= maxDelay;
  if (!(policy.shouldRetry?.(error, { method, attempt }) ?? (isTemporary(policy, error) && isSafe && isSoonEnough)))
    return undefined;
  return failure.reconnecting ? (error.retryAfter ?? 0) : backoffDelay({ initialDelay, maxDelay }, attempt, error);
}
