export interface Backoff {
  initialDelay: number;
  maxDelay: number;
}

/** Doubles with each attempt, counted from 1. Jitter takes off up to a quarter, so that clients do not return in step. */
export function backoffDelay({ initialDelay, maxDelay }: Backoff, attempt: number): number {
  const ceiling = Math.min(maxDelay, initialDelay * 2 ** Math.min(attempt - 1, 40));
  return Math.round(ceiling * (1 - Math.random() / 4));
}
