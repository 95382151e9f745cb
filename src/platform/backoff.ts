// The one backoff. Whatever tries again takes its pauses from here.
import { retry, type MonoTypeOperatorFunction } from 'rxjs';
import { after } from './timers.js';

export interface Backoff {
  initialDelay: number;
  maxDelay: number;
}

/** A fault may say how long to stay away. */
interface Fault {
  retryAfter?: number;
}

/** Doubles with each attempt, counted from 1. Jitter takes off up to a quarter, so that clients do not return in step. */
export function backoffDelay({ initialDelay, maxDelay }: Backoff, attempt: number, fault?: Fault): number {
  const ceiling = Math.min(maxDelay, initialDelay * 2 ** Math.min(attempt - 1, 40));
  return Math.max(fault?.retryAfter ?? 0, Math.round(ceiling * (1 - Math.random() / 4)));
}

/** Subscribes again after each error that `isWorthRetrying` accepts. A value starts the count of attempts over. */
export function retryWithBackoff<T, Failure extends Fault>(
  backoff: Backoff,
  isWorthRetrying: (error: Failure, attempt: number) => boolean,
): MonoTypeOperatorFunction<T> {
  return retry({
    resetOnSuccess: true,
    delay(error: Failure, attempt) {
      if (!isWorthRetrying(error, attempt)) throw error;
      return after(backoffDelay(backoff, attempt, error));
    },
  });
}
