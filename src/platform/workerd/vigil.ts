// workerd does not say when an invocation ends. What shows it is that its timers stop, while those of another go on.

const BEAT = 100;
/** Beats of other invocations are counted rather than time, since a busy isolate delays all timers alike. */
const MISSES = { ofBeat: 4, ofTimer: 6 };

interface Expectation {
  due: number;
  missesLeft: number;
  onMissed(): void;
}

const expectations = new Set<Expectation>();
let lastRound = 0;
let isTakenOver = false;

/** False while a module loads, when timers and I/O are forbidden. */
export function isInInvocation(): boolean {
  try {
    globalThis.clearTimeout(globalThis.setTimeout(makeRound, BEAT));
    return true;
  } catch {
    return false;
  }
}

/** Whether the running code was meant for an invocation that has ended. */
export function isTakingOver(): boolean {
  return isTakenOver;
}

export function takingOver(work: () => void): void {
  const before = isTakenOver;
  isTakenOver = true;
  try {
    work();
  } finally {
    isTakenOver = before;
  }
}

/**
 * Has another invocation call `onEnded` once the present one has ended. Meanwhile this one does the same for the others,
 * and workerd does not take it for hung. Returns the way to stop.
 */
export function watchInvocation(onEnded: () => void, onBeat?: () => void): () => void {
  const expectation = { due: 0, missesLeft: MISSES.ofBeat, onMissed: onEnded };
  const beating = globalThis.setInterval(() => {
    // Another invocation cannot clear this one's timer.
    if (!expectations.has(expectation)) return globalThis.clearInterval(beating);
    expectation.missesLeft = MISSES.ofBeat;
    makeRound();
    onBeat?.();
  }, BEAT);
  expectations.add(expectation);
  return () => {
    if (expectations.delete(expectation) && isInInvocation()) globalThis.clearInterval(beating);
  };
}

/**
 * Has another invocation call `fire` if a timer is overdue. That takes longer than noticing the end of an invocation, so
 * work that was cut off starts over before its timeout is believed. Returns the way to stop.
 */
export function watchTimer(delay: number, fire: () => void): () => void {
  const expectation = { due: Date.now() + delay, missesLeft: MISSES.ofTimer, onMissed: fire };
  expectations.add(expectation);
  return () => expectations.delete(expectation);
}

/** Counts a miss against all that is due. A round that follows too closely on the last does not count. */
export function makeRound(): void {
  const now = Date.now();
  if (Math.abs(now - lastRound) < BEAT * 0.9) return;
  lastRound = now;
  for (const expectation of [...expectations]) {
    const isMissed = expectation.due <= now && expectation.missesLeft-- <= 0;
    if (isMissed && expectations.delete(expectation)) takingOver(expectation.onMissed);
  }
}
