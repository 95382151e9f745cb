import { Observable, Subscription } from 'rxjs';
import { outlasting } from '../../platform/invocations.js';
import { amend, asMcpError, closedError, McpError, shows } from '../../protocol/errors.js';
import { STATELESS_VERSION } from '../../protocol/versions.js';
import { Broadcast } from '../../support/broadcast.js';
import { connectionsOf } from '../../transport/server.js';
import type { McpTransport, TransportContext } from '../../transport/transport.js';
import { Caller } from '../call.js';
import { Clock, Deadline } from '../clock.js';
import type { PartitionParts } from '../parts.js';
import { Channel } from '../rpc/channel.js';
import type { Findings } from '../saved-state.js';
import type { Settings } from '../settings.js';
import { mayBeModern, mayBeOfOtherEra, nothingShared } from './classify.js';
import { detectOnPipe, detectOverHttp, type Detection } from './detection.js';
import type { KnownServer } from './known-server.js';
import { Opening, type Negotiated } from './opening.js';

/** Gets from a server's address to a channel whose transport and revision are settled. One serves one partition. */
export class Negotiator {
  /** The opening whose probe is on its way over HTTP, and `null` while there is none. */
  readonly probes = new Broadcast<Opening | null>(null);
  readonly #channels = new Set<Channel>();
  readonly #transportContext: TransportContext;
  #mayResume = true;

  constructor(
    private readonly known: KnownServer,
    transportContext: TransportContext,
    private readonly parts: PartitionParts,
  ) {
    this.#transportContext = transportContext;
  }

  /** One try, of at most `patience` ms. Unsubscribing before its end gives it up. */
  negotiate(patience: number): Observable<Negotiated> {
    const { user, owner, settings } = this.parts;
    return new Observable((subscriber) => {
      const attempt = new Attempt(new Caller(outlasting(user.context), new Clock(owner.logins)));
      let cause: McpError | undefined;
      const fail = (thrown: unknown) => {
        cause = asMcpError(thrown);
        subscriber.error(cause);
      };
      void attempt.pause(patience).then(() => fail(notReady(patience, settings, attempt.channel)));
      const succeed = (negotiated: Negotiated) => {
        attempt.channel = undefined;
        // The caller lives as long as the connection, and would keep the handshake's request.
        attempt.caller.transit = undefined;
        subscriber.next(negotiated);
        subscriber.complete();
      };
      attempt.caller.context.run(() => this.#tryTransports(attempt)).then(succeed, fail);
      return () => {
        attempt.unsubscribe();
        if (!attempt.channel) return;
        attempt.channel.close(cause ?? closedError('unknown'));
        attempt.caller.unsubscribe();
      };
    });
  }

  /** Closes every channel that it has opened, and resolves once their transports are released. */
  close(): Promise<unknown> {
    const channels = [...this.#channels];
    for (const channel of channels) channel.leave(closedError('unknown'));
    return Promise.all(channels.map(({ resources }) => new Promise<void>((resolve) => resources.add(resolve))));
  }

  async #tryTransports(attempt: Attempt): Promise<Negotiated> {
    let first: McpError | undefined;
    this.known.consult();
    for (const transport of this.known.transports) {
      try {
        const negotiated = await this.#agree(transport, attempt);
        if (negotiated.channel.endedBy) throw negotiated.channel.endedBy;
        this.known.prefer(transport);
        if (!negotiated.isResumed) this.known.learned = findingsOf(negotiated);
        if (!negotiated.isResumed || !this.known.server) this.known.server = negotiated.era.server;
        return negotiated;
      } catch (thrown) {
        const error = asMcpError(thrown);
        if (!shows(error, 'wrong-transport')) throw error;
        attempt.channel?.close(error);
        if (!first || shows(error, 'opaque')) first = error;
      }
    }
    throw first as McpError;
  }

  async #agree(transport: McpTransport, attempt: Attempt): Promise<Negotiated> {
    const { known, parts } = this;
    const { protocolVersion: pinned, initializationTimeout, negotiation } = parts.settings;
    const opening = await this.#open(transport, attempt);
    const { kind, streamPerRequest, session } = opening.channel.transport;
    const resumable = this.#mayResume && session && known.resumable(parts.isNobody);
    this.#mayResume = false;
    if (resumable) return opening.resume(resumable);
    if (pinned === STATELESS_VERSION) return insistOnModern(opening);
    if (pinned) return opening.agreeOnLegacy(await opening.initialize(pinned));
    if (known.isLegacy || negotiation === 'handshake-first' || kind === 'sse') {
      const outcome = await opening.initialize();
      const { error } = outcome;
      if (!error && kind === 'sse') known.noteEra(true, transport);
      const isOfOtherEra = mayBeOfOtherEra(outcome);
      if (error ? error.delivery !== 'not-sent' && error.status !== 401 : isOfOtherEra) known.noteEra(false, transport);
      if (!isOfOtherEra) return opening.agreeOnLegacy(outcome);
    }
    const detection: Detection = {
      opening,
      pause: (duration) => attempt.pause(duration),
      lateProbePatience: Math.min(initializationTimeout, 60_000) / 2,
      restart: () => {
        attempt.channel?.close(new McpError('closed', 'the connection is opened anew'));
        return this.#open(transport, attempt);
      },
      noteEra: (isLegacy) => known.noteEra(isLegacy, transport),
      report: parts.reporter.report,
    };
    if (!streamPerRequest) return detectOnPipe(detection);
    const detecting = detectOverHttp(detection);
    this.probes.next(opening);
    return detecting.finally(() => this.probes.next(null));
  }

  #open(transport: McpTransport, attempt: Attempt): Promise<Opening> {
    return new Promise((resolve, reject) => {
      if (attempt.closed) return;
      const resources = new Subscription();
      let channel: Channel | undefined;
      attempt.add(() => channel ?? resources.unsubscribe());
      const connecting = connectionsOf(transport, this.#transportContext).subscribe({
        next: (connection) => {
          if (channel) return;
          const opened = new Channel(connection, resources, this.parts);
          channel = opened;
          attempt.channel = opened;
          this.#channels.add(opened);
          resources.add(() => this.#channels.delete(opened));
          resolve(new Opening(opened, attempt.caller));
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

/** It takes along whatever it was waiting for when it ends. */
class Attempt extends Subscription {
  /** The one to close if the attempt fails. */
  channel: Channel | undefined;

  constructor(readonly caller: Caller) {
    super();
  }

  pause(duration: number): Promise<undefined> {
    return new Promise((resolve) => this.add(new Deadline(this.caller.clock, duration, () => resolve(undefined))));
  }
}

export function findingsOf({ channel: { transport }, era }: Negotiated): Findings {
  const { protocolVersion, capabilities, serverInfo, instructions } = era.server;
  const sessionId = transport.session?.id();
  return { transport: transport.kind, protocolVersion, sessionId, capabilities, serverInfo, instructions };
}

async function insistOnModern(opening: Opening): Promise<Negotiated> {
  let verdict = await opening.probe();
  if (verdict.is === 'unread') {
    opening.isWary = false;
    verdict = mayBeModern(await opening.pingModern()) ? await opening.probe() : { is: 'legacy' };
  }
  if (verdict.is === 'legacy') throw nothingShared([verdict.version ?? 'only older revisions'], STATELESS_VERSION);
  if (verdict.is !== 'modern') throw verdict.error;
  return opening.agreeOnModern(verdict.result);
}

function notReady(patience: number, { initializationTimeout }: Settings, channel: Channel | undefined): McpError {
  const stderr = channel?.transport.lastWords?.();
  // A reconnect starts with less patience, and gains more by itself.
  const advice = patience < initializationTimeout ? undefined : 'To wait longer, raise initializationTimeout';
  const sentences = [
    `the server was not ready within ${Math.round(patience)} ms`,
    advice,
    stderr && `Its stderr ended with:\n${stderr}`,
  ];
  const details = { reason: 'not-ready', advice, transient: true, data: stderr ? { stderr } : undefined } as const;
  return new McpError('timeout', sentences.filter(Boolean).join('. '), details);
}
