import { concatMap, delayWhen, filter, finalize, of, takeUntil, type Observable } from 'rxjs';
import { after, setBackgroundTimeout, type Timer } from '../../platform/timers.js';
import { McpError } from '../../protocol/errors.js';
import { SECOND_LOOK } from '../clock.js';
import type { Negotiated } from '../negotiation/opening.js';
import type { PendingRequest } from '../rpc/pending-request.js';

/** Pings a server that has been quiet for a whole interval, or that is in doubt, and closes the channel if it stays silent. */
export class Heartbeat {
  #timer: Timer | undefined;
  #isChecking = false;
  /** Only work from the start of a silence excuses it. Otherwise a steady flow of calls would excuse a frozen server. */
  #silence: { heard: number; work: PendingRequest[] } | undefined;

  /** `ping` emits a failure if nothing answered. Any reply is a sign of life, even an error. */
  constructor(
    private readonly negotiated: Negotiated,
    private readonly ping: () => Observable<McpError | undefined>,
    private readonly isWanted: () => boolean,
  ) {
    const { channel } = negotiated;
    channel.doubt = () => this.#check();
    channel.ended$.subscribe(() => clearTimeout(this.#timer));
    this.#wait();
  }

  #wait(): void {
    const { channel } = this.negotiated;
    const { heartbeatInterval } = channel.parts.settings;
    const heard = channel.received;
    const beat = () => (channel.received === heard && this.isWanted() ? this.#check() : this.#wait());
    this.#isChecking = false;
    if (heartbeatInterval > 0 && !channel.endedBy) this.#timer = setBackgroundTimeout(beat, heartbeatInterval);
  }

  #check(): void {
    if (this.#isChecking) return;
    const { channel, inbox } = this.negotiated;
    const heard = channel.received;
    this.#isChecking = true;
    clearTimeout(this.#timer);
    if (this.#silence?.heard !== heard)
      this.#silence = { heard, work: channel.requests.filter(({ expectation }) => !expectation.isStream) };
    const { work } = this.#silence;
    this.ping()
      .pipe(
        // One broken socket says little about the server.
        concatMap((failure) => (failure?.kind === 'transport' ? this.ping() : of(failure))),
        filter((failure) => failure !== undefined),
        delayWhen(() => after(SECOND_LOOK)),
        filter(() => channel.received === heard && !inbox.areOpen && work.every(({ isSettled }) => isSettled)),
        takeUntil(channel.ended$),
        finalize(() => this.#wait()),
      )
      .subscribe((cause) => {
        const reason = cause.kind === 'timeout' ? 'the server stopped answering, even to a ping' : cause.message;
        channel.close(new McpError('transport', reason, { cause, transient: true }));
      });
  }
}
