// The pipelines that run for as long as a client does, as marbles. One frame is a millisecond.
import { jest } from '@jest/globals';
import { defer, map, NEVER } from 'rxjs';
import { TestScheduler } from 'rxjs/testing';
import { McpError } from 'rx-mcp';
import { refetch } from '../../src/client/follow.js';
import { pollStatus } from '../../src/client/tools/tasks.js';
import { keepOpen } from '../../src/session/eras/keep-open.js';

const marbles = (name, draw) =>
  test(name, () => new TestScheduler((actual, expected) => expect(actual).toEqual(expected)).run(draw));
/** Each subscription gets the next source, and the last one from then on. */
const inTurn = (...sources) => defer(() => (sources.length > 1 ? sources.shift() : sources[0]));

const AWAY = new McpError('transport', 'away', { transient: true, delivery: 'not-sent' });
const RULES = {
  requestTimeout: 1000,
  initializationTimeout: 60_000,
  reconnect: { initialDelay: 100, maxDelay: 4000, maxAttempts: 3 },
};

// No jitter.
beforeEach(() => void jest.spyOn(Math, 'random').mockReturnValue(0));
afterEach(() => jest.restoreAllMocks());

describe('listening', () => {
  const listen = (...streams) => {
    const stream$ = inTurn(...streams);
    return keepOpen(
      () => stream$,
      RULES,
      () => {},
    );
  };

  marbles('opens again after an end and after a fault, with a growing pause', ({ cold, expectObservable }) => {
    expectObservable(listen(cold('o|'), cold('o#', undefined, AWAY), cold('o'))).toBe('o 100ms o 200ms o');
  });

  marbles('gets past a try that stays silent', ({ cold, expectObservable }) => {
    expectObservable(listen(NEVER, cold('o'))).toBe('2600ms o');
  });

  marbles('fails if the server offers no stream', ({ cold, expectObservable }) => {
    const refusal = new McpError('unsupported', 'no stream');
    expectObservable(listen(cold('-#', {}, refusal))).toBe('-#', undefined, refusal);
  });
});

describe('polling', () => {
  const STATUSES = { w: { task: { status: 'working', pollIntervalMs: 300 } }, c: { task: { status: 'completed' } } };

  marbles("goes at the server's pace, one poll at a time, until the task ends", ({ cold, expectObservable }) => {
    const poll$ = inTurn(cold('50ms (w|)', STATUSES), cold('(c|)', STATUSES));
    const news = { statuses$: cold('-'), arePromised$: cold('-') };
    expectObservable(pollStatus(poll$, STATUSES.w, news)).toBe('w 349ms w 299ms (c|)', STATUSES);
  });
});

describe('a live list', () => {
  const values = (...given) => refetch(...given).pipe(map(({ value }) => value));
  const FLOW = { y: true, n: false };

  marbles('is fetched once for a burst of changes', ({ cold, hot, expectObservable }) => {
    const fetch$ = inTurn(cold('-(a|)'), cold('-(b|)'));
    expectObservable(values(fetch$, { flowing$: hot('y', FLOW), changes$: hot('100ms xxx') })).toBe('-a 119ms b');
  });

  marbles('is fetched again for a change that came during a fetch', ({ cold, hot, expectObservable }) => {
    const fetch$ = inTurn(cold('50ms (a|)'), cold('50ms (b|)'));
    expectObservable(values(fetch$, { flowing$: hot('y', FLOW), changes$: hot('10ms x') })).toBe('50ms a 69ms b');
  });

  marbles('rests while notifications do not flow, and catches up after', ({ cold, hot, expectObservable }) => {
    const signals = { flowing$: hot('y 9ms n 489ms y', FLOW), changes$: hot('100ms x') };
    expectObservable(values(inTurn(cold('-(a|)'), cold('-(b|)')), signals)).toBe('-a 499ms b');
  });
});
