import { filter, map, merge, ReplaySubject, type Observable, type Subscription } from 'rxjs';
import { inInvocationOf } from '../../platform/invocations.js';
import { after } from '../../platform/timers.js';
import { timeoutError, type McpError } from '../../protocol/errors.js';
import { STATELESS_VERSION } from '../../protocol/versions.js';
import { raise } from '../../support/objects.js';
import type { Connection } from '../connection/connection.js';
import type { Intent } from '../dialects/dialect.js';
import type { Opening } from '../negotiation/opening.js';
import { ask } from '../rpc/ask.js';
import type { Channel } from '../rpc/channel.js';
import type { OpenRequest } from './open-request.js';

/** Sends a harmless request along with the probe, which saves a round trip if the server turns out to be stateless. */
export class HeadStart {
  private readonly watching: Subscription;
  private sent: { channel: Channel; reply$: Observable<unknown>; waiting: Subscription } | undefined;

  constructor(
    private readonly request: OpenRequest,
    probes$: Observable<Opening | null>,
    private readonly intent: () => Intent,
  ) {
    this.watching = probes$.pipe(filter(Boolean)).subscribe((opening) => this.send(opening));
    request.onEnd(() => {
      this.watching.unsubscribe();
      this.discard();
    });
  }

  /** The outcome of the try that has gone ahead, if it holds on this connection. It is given once. */
  replyOn({ channel, dialect }: Connection, sendAnew: () => Promise<unknown>): Promise<unknown> | undefined {
    const { request, sent } = this;
    this.watching.unsubscribe();
    if (sent?.channel !== channel || dialect.server.protocolVersion !== STATELESS_VERSION) return void this.discard();
    const expired$ = after(request.timeout).pipe(map(() => raise(timeoutError(request.timeout))));
    request.currentTry = { delivery: 'unknown' };
    const reply = request.waitFor(merge(sent.reply$, expired$)).finally(() => this.discard());
    // It was refused at a time when it could not lead to a login.
    return reply.catch((error: McpError) => (error.kind === 'auth' ? sendAnew() : Promise.reject(error)));
  }

  private send(opening: Opening): void {
    const { plan, noteCredentials } = this.request;
    const { channel } = opening;
    const reply$ = new ReplaySubject<unknown>(1);
    const asked$ = ask(channel, opening.frameStateless(this.intent()), Infinity, plan.caller, noteCredentials);
    this.discard();
    this.sent = { channel, reply$, waiting: inInvocationOf(plan.caller.context, asked$).subscribe(reply$) };
  }

  private discard(): void {
    this.sent?.waiting.unsubscribe();
    this.sent = undefined;
  }
}
