import type { McpError } from '../protocol/errors.js';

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
