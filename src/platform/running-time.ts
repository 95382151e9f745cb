let leftOut = 0;

/** Like `performance.now()`, without the time for which this thread was made to stand still. */
export function runningTime(): number {
  return performance.now() - leftOut;
}

/** For work that blocks the thread through no fault of a server's, so that no deadline passes meanwhile. */
export function standingStill<Result>(work: () => Result): Result {
  const began = performance.now();
  try {
    return work();
  } finally {
    leftOut += performance.now() - began;
  }
}
