import type { Observer, Subscription } from 'rxjs';
import { McpError } from '../protocol/errors.js';
import type { JsonRpcMessage } from '../protocol/json-rpc.js';
import type { McpNotification } from '../protocol/types/index.js';
import { IGNORE } from '../support/objects.js';
import type { Clock } from './clock.js';
import type { Framed } from './dialects/dialect.js';
import type { Link } from './link.js';
import { asMcpError } from './scope.js';

/** Whoever waits for the answer to a request. Exactly one of `resolve` and `reject` is called, unless it cancels. */
export interface Waiter {
  /** Stopped while the client answers a request that the server makes on this one's stream. */
  readonly clock?: Clock;
  /** It stays open by design, so it is no sign of a busy server. */
  readonly longLived?: boolean;
  /** It belongs to the negotiation. */
  readonly opening?: boolean;
  resolve(result: unknown): void;
  reject(error: McpError): void;
  /** A notification that belongs to the request. */
  notify?(notification: McpNotification): void;
}

/** One request on the wire, from being sent until it is settled. It observes the transport's `send`. */
export class Exchange implements Observer<JsonRpcMessage> {
  /** The transport has no more to say of it: an answer can only come on the shared channel. */
  written = false;
  settled = false;
  sending: Subscription | undefined;

  constructor(
    private readonly link: Link,
    readonly id: number,
    readonly framed: Framed,
    readonly waiter: Waiter,
  ) {}

  next(message: JsonRpcMessage): void {
    this.link.receive(message, this);
  }

  error(thrown: unknown): void {
    this.fail(asMcpError(thrown));
  }

  complete(): void {
    this.written = true;
    if (this.settled) return;
    if (this.link.lostBy) this.fail(this.link.lostBy);
    else if (this.link.connection.streamPerRequest) {
      this.fail(
        new McpError('transport', 'the response stream ended without a reply', {
          delivery: 'unknown',
          transient: true,
        }),
      );
    }
  }

  succeed(result: unknown): void {
    if (this.settle()) this.waiter.resolve(result);
    this.link.closeIfDrained();
  }

  fail(error: McpError): void {
    if (this.settle()) this.waiter.reject(error);
    this.link.closeIfDrained();
  }

  /** Gives up on the answer, and tells the server. The caller never waits for that. */
  cancel(reason = 'The client no longer waits for the result'): void {
    if (!this.settle()) return;
    const { link, framed } = this;
    if (framed.announcesCancel && link.canSend) {
      link
        .tell(
          { jsonrpc: '2.0', method: 'notifications/cancelled', params: { requestId: this.id, reason } },
          framed.options,
        )
        .subscribe(IGNORE);
    }
    link.closeIfDrained();
  }

  /** Comes before the waiter hears, so that its teardown finds nothing left to cancel. */
  private settle(): boolean {
    if (this.settled) return false;
    this.settled = true;
    this.link.forget(this);
    this.sending?.unsubscribe();
    return true;
  }
}
