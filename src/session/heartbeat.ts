import { firstValueFrom } from 'rxjs';
import { McpError } from '../protocol/errors.js';
import { after, setBackgroundTimeout, type Timer } from '../support/timers.js';
import { SECOND_LOOK } from './clock.js';
import type { Link } from './link.js';
import { hintsAtLostSession } from './lost-session.js';

/** Pings a server that has been quiet for a whole interval, and gives the connection up if it stays so. */
export class Heartbeat {
  private checking: Promise<void> | undefined;
  private timer: Timer | undefined;

  constructor(private readonly link: Link) {
    this.beat();
  }

  verify(): Promise<void> {
    return (this.checking ??= check(this.link).finally(() => (this.checking = undefined)));
  }

  stop(): void {
    clearTimeout(this.timer);
  }

  private beat(): void {
    const { received, usable, scope } = this.link;
    if (!usable || scope.settings.heartbeatInterval === 0) return;
    this.timer = setBackgroundTimeout(
      () => (this.link.received === received ? void this.verify().then(() => this.beat()) : this.beat()),
      scope.settings.heartbeatInterval,
    );
  }
}

async function check(link: Link): Promise<void> {
  const heard = link.received;
  const earlierWork = link.work;
  let failure = await ping(link);
  // One broken socket says little about the server.
  if (failure?.kind === 'transport') failure = await ping(link);
  if (!failure) return;
  await firstValueFrom(after(SECOND_LOOK));
  const isBusy = earlierWork.some(({ settled }) => !settled) || link.serverRequests.areOpen;
  if (link.received !== heard || isBusy || !link.usable) return;
  const reason = failure.kind === 'timeout' ? 'the server stopped answering, even to a ping' : failure.message;
  link.abort(new McpError('transport', reason, { cause: failure, transient: true }));
}

/** Resolves to the failure if there was no sign of life. Any reply is one, even an error. */
async function ping(link: Link): Promise<McpError | undefined> {
  if (!link.usable) return undefined;
  const { requestTimeout, heartbeatInterval } = link.scope.settings;
  const patience = requestTimeout === Infinity ? heartbeatInterval || 30_000 : requestTimeout;
  try {
    await firstValueFrom(link.ask(link.dialect.frame({ method: 'ping' }), patience));
    return undefined;
  } catch (thrown) {
    const error = thrown as McpError;
    if (link.dialect.isOutdatedBy(error) || hintsAtLostSession(error)) link.retire(error);
    return error.kind === 'timeout' || (error.kind === 'transport' && error.status === undefined) ? error : undefined;
  }
}
