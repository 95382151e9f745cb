import { Subject } from 'rxjs';
import { STATELESS_VERSION } from '../protocol/versions.js';
import type { FakeServerOptions, Fault, Received } from './script.js';

/** Where the server writes: a shared channel, or the answer to one POST. */
export interface Channel {
  write(text: string): void;
  /** Writes the reply, which ends a stream of the request's own. */
  reply(text: string): void;
  cut(): void;
  /** Over HTTP: answers the POST with a status. */
  refuse?(status: number, body?: string, headers?: Record<string, string>): void;
}

/** A fake server's loopback port. */
export interface HttpFront {
  readonly url: string;
  /** Listens, on the same port as before. */
  open(): Promise<void>;
  close(): Promise<void>;
}

/** What all connections of one fake server share. */
export class Stage {
  readonly received: Received[] = [];
  readonly arrivals = new Subject<Received>();
  /** Notifications for every client that listens. */
  readonly announcements = new Subject<{ method: string; params?: object }>();
  /** Emits when all connections are to be cut and all sessions forgotten. */
  readonly outages = new Subject<void>();
  readonly faults: { method: string; fault: Fault; times: number }[] = [];

  constructor(public options: FakeServerOptions) {}

  get isStateless(): boolean {
    return this.options.protocolVersion === STATELESS_VERSION;
  }

  record(message: Received): void {
    this.received.push(message);
    this.arrivals.next(message);
  }

  takeFault(method: string): Fault | undefined {
    const planned = this.faults.find((each) => each.times > 0 && (each.method === method || each.method === '*'));
    if (planned) planned.times--;
    return planned?.fault;
  }
}
