// A process remembers for ten minutes which servers are old, and a later test's server may get the same port.
// So an hour passes between any two tests. The files of one worker share this clock.
const clock = performance;
const SKIPPED = Symbol.for('spec.skippedTime');

if (!(SKIPPED in clock)) {
  const now = clock.now.bind(clock);
  Object.assign(clock, { [SKIPPED]: 0, now: () => now() + clock[SKIPPED] });
}

beforeEach(() => {
  clock[SKIPPED] += 3_600_000;
});
