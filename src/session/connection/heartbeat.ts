import { concatMap, defer, delayWhen, EMPTY, filter, map, merge, of, repeat, take, type Observable } from 'rxjs';
import { after } from '../../platform/timers.js';
import { McpError } from '../../protocol/errors.js';
import { SECOND_LOOK } from '../clock.js';

export interface Pulse {
  /** Counts all that arrives. */
  received(): number;
  /** Emits a failure if nothing answered. Any reply is a sign of life, even an error. */
  ping(): Observable<McpError | undefined>;
  /** Takes note of what the server has been given to do. The result tells whether it may still be busy with that. */
  noteWork(): () => boolean;
  /** Asks for a ping now. */
  doubts$: Observable<unknown>;
}

/** Pings a server that has been quiet for a whole `interval`, and emits why it counts as dead if it stays so. */
export function heartbeat(pulse: Pulse, interval: number): Observable<McpError> {
  // Only work from the start of a silence excuses it. Otherwise a steady flow of calls would excuse a frozen server.
  let silence: { heard: number; isBusy(): boolean } | undefined;

  const quiet$ = defer(() => {
    const heard = pulse.received();
    return after(interval).pipe(filter(() => pulse.received() === heard));
  }).pipe(repeat());

  function check(): Observable<McpError> {
    const heard = pulse.received();
    if (silence?.heard !== heard) silence = { heard, isBusy: pulse.noteWork() };
    const { isBusy } = silence;
    return pulse.ping().pipe(
      // One broken socket says little about the server.
      concatMap((failure) => (failure?.kind === 'transport' ? pulse.ping() : of(failure))),
      filter((failure) => failure !== undefined),
      delayWhen(() => after(SECOND_LOOK)),
      filter(() => pulse.received() === heard && !isBusy()),
      map((cause) => {
        const reason = cause.kind === 'timeout' ? 'the server stopped answering, even to a ping' : cause.message;
        return new McpError('transport', reason, { cause, transient: true });
      }),
    );
  }

  return merge(interval > 0 ? quiet$ : EMPTY, pulse.doubts$).pipe(take(1), concatMap(check), repeat(), take(1));
}
