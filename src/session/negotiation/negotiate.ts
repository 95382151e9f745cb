import { Observable, Subscription } from 'rxjs';
import type { AsyncContext } from '../../platform/async-context.js';
import { amend, asMcpError, McpError, shows } from '../../protocol/errors.js';
import { STATELESS_VERSION } from '../../protocol/versions.js';
import { Broadcast } from '../../support/broadcast.js';
import { connectionsOf } from '../../transport/server.js';
import type { McpTransport, TransportContext } from '../../transport/transport.js';
import type { Caller } from '../caller.js';
import { Clock, Deadline } from '../clock.js';
import { Inbox } from '../dialects/inbox.js';
import { ServerRequests } from '../dialects/server-requests.js';
import type { SessionParts } from '../parts.js';
import { Channel } from '../rpc/channel.js';
import { mayBeOfOtherEra, mayKnowStateless, nothingShared } from './classify.js';
import { detectOverHttp } from './detect-http.js';
import { detectOnPipe } from './detect-pipe.js';
import type { Detection } from './detection.js';
import { Opening, type Agreement } from './opening.js';
import type { Recollection } from './recollection.js';

/** Gets from a server's address to a channel whose transport and revision are settled. */
export class Negotiator {
  /** The opening whose probe is on its way over HTTP, and `null` while there is none. */
  readonly probes = new Broadcast<Opening | null>(null);
  readonly #channels = new Set<Channel>();
  readonly #transportContext: TransportContext;

  constructor(
    private readonly recollection: Recollection,
    transportContext: TransportContext,

    private readonly parts: SessionParts,
  ) {
    this.#transportContext = transportContext;
  }

  /** One try, in the name of `owner`, of at most `patience` ms. Unsubscribing before the agreement gives it up. */
  negotiate(owner: AsyncContext, patience: number): Observable<Agreement> {
    return new Observable((subscriber) => {
      const attempt = new Attempt({ context: owner, clock: new Clock(this.parts.loginClock) });
      let cause = new McpError('closed', 'the connection is no longer wanted');
      const fail = (thrown: unknown) => {
        cause = asMcpError(thrown);
        subscriber.error(cause);
      };
      const { initializationTimeout } = this.parts.settings;
      void attempt.pause(patience).then(() => fail(notReady(patience, initializationTimeout, attempt.channel)));
      const agreed = (agreement: Agreement) => {
        attempt.channel = undefined;
        subscriber.next(agreement);
        subscriber.complete();
      };
      owner.run(() => this.#tryTransports(attempt)).then(agreed, fail);
      return () => {
        attempt.underWay.unsubscribe();
        attempt.channel?.close(cause);
      };
    });
  }

  /** Closes every channel that it has opened, and resolves once their transports are released. */
  close(cause: McpError): Promise<unknown> {
    const channels = [...this.#channels];
    for (const channel of channels) channel.close(cause);
    return Promise.all(channels.map(({ resources }) => new Promise<void>((resolve) => resources.add(resolve))));
  }

  async #tryTransports(attempt: Attempt): Promise<Agreement> {
    let first: McpError | undefined;
    this.recollection.consult();
    for (const transport of this.recollection.transports) {
      try {
        const agreement = await this.#agree(transport, attempt);
        if (agreement.channel.endedBy) throw agreement.channel.endedBy;
        this.recollection.prefer(transport);
        return agreement;
      } catch (thrown) {
        const error = asMcpError(thrown);
        if (!shows(error, 'wrong-transport')) throw error;
        attempt.channel?.close(error);
        if (!first || shows(error, 'opaque')) first = error;
      }
    }
    throw first as McpError;
  }

  async #agree(transport: McpTransport, attempt: Attempt): Promise<Agreement> {
    const { protocolVersion: pinned, initializationTimeout } = this.parts.settings;
    const { recollection } = this;
    const opening = await this.#open(transport, attempt);
    const { kind, streamPerRequest, session } = opening.channel.transport;
    const saved = recollection.takeResumable();
    this.parts.state.chooseIds(Boolean(session && saved?.sessionId));
    if (session && saved) return opening.resume(saved);
    if (pinned === STATELESS_VERSION) return insistOnStateless(opening);
    if (pinned) return opening.agreeOnHandshake(await opening.initialize(pinned));
    if (recollection.startsWithHandshake || kind === 'sse') {
      const outcome = await opening.initialize();
      const { error } = outcome;
      if (!error && kind === 'sse') recollection.learnHandshake(transport);
      const isOfOtherEra = mayBeOfOtherEra(outcome);
      if (error ? error.delivery !== 'not-sent' && error.status !== 401 : isOfOtherEra) recollection.forgetHandshake();
      if (!isOfOtherEra) return opening.agreeOnHandshake(outcome);
    }
    const detection: Detection = {
      opening,
      pause: (duration) => attempt.pause(duration),
      lateProbePatience: Math.min(initializationTimeout, 60_000) / 2,
      restart: () => {
        attempt.channel?.close(new McpError('closed', 'the connection is opened anew'));
        return this.#open(transport, attempt);
      },
      rememberHandshake: (isKnown) =>
        isKnown ? recollection.learnHandshake(transport) : recollection.forgetHandshake(),
      report: this.parts.reporter.report,
    };
    if (!streamPerRequest) return detectOnPipe(detection);
    const detecting = detectOverHttp(detection);
    this.probes.next(opening);
    return detecting.finally(() => this.probes.next(null));
  }

  #open(transport: McpTransport, attempt: Attempt): Promise<Opening> {
    const { parts } = this;
    return new Promise((resolve, reject) => {
      if (attempt.underWay.closed) return;
      const resources = new Subscription();
      let channel: Channel | undefined;
      attempt.underWay.add(() => channel ?? resources.unsubscribe());
      const connecting = connectionsOf(transport, this.#transportContext).subscribe({
        next: (connection) => {
          if (channel) return;
          const opened = new Channel(connection, resources, attempt.caller.context, parts);
          const inbox = new Inbox(opened, new ServerRequests(opened, parts), parts.state);
          channel = opened;
          attempt.channel = opened;
          this.#channels.add(opened);
          resources.add(() => this.#channels.delete(opened));
          opened.open(inbox);
          resolve(new Opening(opened, inbox, attempt.caller, parts));
        },
        error(thrown) {
          if (channel) channel.lose(asMcpError(thrown));
          else reject(amend(asMcpError(thrown), { delivery: 'not-sent' }));
        },
        complete: () => channel ?? reject(new McpError('transport', 'the transport gave no connection')),
      });
      resources.add(connecting);
    });
  }
}

class Attempt {
  /** Ends with the attempt, taking along whatever it was waiting for. */
  readonly underWay = new Subscription();
  /** The one to close if the attempt fails. */
  channel: Channel | undefined;

  constructor(readonly caller: Caller) {}

  pause(duration: number): Promise<undefined> {
    return new Promise((resolve) => {
      this.underWay.add(new Deadline(this.caller.clock, duration, () => resolve(undefined)).start());
    });
  }
}

async function insistOnStateless(opening: Opening): Promise<Agreement> {
  let verdict = await opening.probe();
  if (verdict.is === 'unread') {
    opening.isWary = false;
    verdict = mayKnowStateless(await opening.pingStateless()) ? await opening.probe() : { is: 'handshake' };
  }
  if (verdict.is === 'handshake') throw nothingShared([verdict.version ?? 'only older revisions'], STATELESS_VERSION);
  if (verdict.is !== 'stateless') throw verdict.error;
  return opening.agreeOnStateless(verdict.result);
}

function notReady(patience: number, initializationTimeout: number, channel: Channel | undefined): McpError {
  const stderr = channel?.transport.lastWords?.();
  // A reconnect starts with less patience, and gains more by itself.
  const advice = patience < initializationTimeout ? '' : '. To wait longer, raise initializationTimeout';
  const message = `the server was not ready within ${Math.round(patience)} ms${advice}`;
  if (!stderr) return new McpError('timeout', message, { transient: true });
  return new McpError('timeout', `${message}. Its stderr ended with:\n${stderr}`, {
    transient: true,
    data: { stderr },
  });
}
