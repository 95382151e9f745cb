// The pipelines that run for as long as a client does, as marbles. One frame is a millisecond.
import { jest } from '@jest/globals';
import { defer, map, NEVER } from 'rxjs';
import { TestScheduler } from 'rxjs/testing';
import { McpError } from 'rx-mcp';
import { refetch } from '../../src/client/refetch.js';
import { pollStatus } from '../../src/client/tools/tasks.js';
import { heartbeat } from '../../src/session/connection/heartbeat.js';
import { keepConnected } from '../../src/session/connection/reconnect.js';
import { keepOpen } from '../../src/session/dialects/keep-open.js';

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

describe('reconnect', () => {
  const events = (open$, isWanted$ = NEVER, rules = RULES) =>
    keepConnected(() => open$, isWanted$, rules).pipe(map((event) => (event.connection ? 'c' : 'p')));
  const lasting = (cold, time) => cold('c', { c: { ended$: cold(`${time} x`, { x: AWAY }) } });

  marbles('doubles its pause, and gives up after the last attempt', ({ cold, expectObservable }) => {
    const open$ = inTurn(lasting(cold, '10ms'), cold('#', {}, AWAY));
    expectObservable(events(open$)).toBe('c 9ms p 99ms p 199ms p 399ms #', undefined, AWAY);
  });

  marbles('gives up on a server that flaps', ({ cold, expectObservable }) => {
    expectObservable(events(lasting(cold, '1ms'))).toBe('cp 99ms cp 199ms cp 399ms c#', undefined, AWAY);
  });

  marbles('starts over after a connection that lasted', ({ cold, expectObservable }) => {
    expectObservable(events(lasting(cold, '10s')), '25s !').toBe('c 9999ms p 99ms c 9999ms p 99ms c');
  });

  marbles('cuts a long pause short for a request that waits', ({ cold, hot, expectObservable }) => {
    const rules = { ...RULES, reconnect: { ...RULES.reconnect, initialDelay: 4000 } };
    const open$ = inTurn(lasting(cold, '1ms'), lasting(cold, '60s'));
    expectObservable(events(open$, hot('1500ms y'), rules), '10s !').toBe('cp 1498ms c');
  });
});

describe('the heartbeat', () => {
  const SILENT = new McpError('timeout', 'no answer');
  const beat = (pulse) =>
    heartbeat({ received: () => 0, noteWork: () => () => false, doubts$: NEVER, ...pulse }, 1000).pipe(map(() => 'd'));

  marbles('finds a server dead that is quiet, and then ignores a ping', ({ cold, expectObservable }) => {
    expectObservable(beat({ ping: () => cold('200ms (x|)', { x: SILENT }) })).toBe('1250ms (d|)');
  });

  marbles('pings only after a whole quiet interval', ({ cold, expectObservable, expectSubscriptions }) => {
    let received = 0;
    cold('500ms m 999ms m').subscribe(() => received++);
    const ping$ = cold('5ms (x|)', { x: undefined });
    expectObservable(beat({ received: () => received, ping: () => ping$ }), '3500ms !').toBe('');
    expectSubscriptions(ping$.subscriptions).toBe('3000ms ^ 4ms !');
  });

  marbles('spares a server while it may be busy with earlier work', ({ cold, expectObservable }) => {
    let isBusy = true;
    cold('2000ms x').subscribe(() => (isBusy = false));
    expectObservable(beat({ noteWork: () => () => isBusy, ping: () => cold('200ms (x|)', { x: SILENT }) })).toBe(
      '2500ms (d|)',
    );
  });

  marbles('pings at once on a doubt', ({ cold, hot, expectObservable }) => {
    expectObservable(beat({ doubts$: hot('10ms x'), ping: () => cold('200ms (x|)', { x: SILENT }) })).toBe(
      '260ms (d|)',
    );
  });
});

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
  const FLOW = { y: true, n: false };

  marbles('is fetched once for a burst of changes', ({ cold, hot, expectObservable }) => {
    const fetch$ = inTurn(cold('-(a|)'), cold('-(b|)'));
    expectObservable(refetch(fetch$, { flowing$: hot('y', FLOW), changes$: hot('100ms xxx') })).toBe('-a 119ms b');
  });

  marbles('is fetched again for a change that came during a fetch', ({ cold, hot, expectObservable }) => {
    const fetch$ = inTurn(cold('50ms (a|)'), cold('50ms (b|)'));
    expectObservable(refetch(fetch$, { flowing$: hot('y', FLOW), changes$: hot('10ms x') })).toBe('50ms a 69ms b');
  });

  marbles('rests while notifications do not flow, and catches up after', ({ cold, hot, expectObservable }) => {
    const signals = { flowing$: hot('y 9ms n 489ms y', FLOW), changes$: hot('100ms x') };
    expectObservable(refetch(inTurn(cold('-(a|)'), cold('-(b|)')), signals)).toBe('-a 499ms b');
  });
});
