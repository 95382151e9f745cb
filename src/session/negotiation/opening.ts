import { firstValueFrom, takeUntil } from 'rxjs';
import { ErrorCode } from '../../protocol/errors.js';
import { HANDSHAKE_VERSIONS, STATELESS_VERSION } from '../../protocol/versions.js';
import { asText, fieldsOf, type JsonObject } from '../../support/objects.js';
import type { SendOptions } from '../../transport/transport.js';
import type { Caller } from '../caller.js';
import type { Dialect, Intent } from '../dialects/dialect.js';
import { HandshakeDialect } from '../dialects/handshake-dialect.js';
import type { Inbox } from '../dialects/inbox.js';
import { selfDescription } from '../dialects/self-description.js';
import { DISCOVER, envelopeFor, frameStateless, StatelessDialect } from '../dialects/stateless-dialect.js';
import type { SessionParts } from '../parts.js';
import type { Channel } from '../rpc/channel.js';
import type { Frame } from '../rpc/pending-request.js';
import type { Findings } from '../saved-state.js';
import { classifyProbe, nothingShared, refusesVersion, supportedIn, versionToOfferNext } from './classify.js';
import type { Outcome, Verdict } from './classify.js';

const OLDEST = '2024-11-05';

/** A channel whose revision is settled. */
export interface Agreement {
  channel: Channel;
  inbox: Inbox;
  dialect: Dialect;
  /** It was taken from a saved state, without a word with the server. */
  isResumed?: boolean;
}

/** The first words on a new channel: the two opening requests, and the agreement that each success leads to. */
export class Opening {
  /** Whether requests of the stateless revision are sent so that servers which would die of them turn them away. */
  isWary: boolean;
  /** Whether a refusal of such a request is no reason yet for a login, since the handshake may do without one. */
  isTentative: boolean;
  #isOver = false;

  constructor(
    readonly channel: Channel,
    private readonly inbox: Inbox,
    private readonly caller: Caller,
    private readonly parts: SessionParts,
  ) {
    this.isWary = channel.transport.streamPerRequest === true;
    this.isTentative = parts.settings.protocolVersion === undefined;
  }

  /** A request of the stateless revision, for a server that may not know it. */
  frameStateless(intent: Intent): Frame {
    const { method, params, options } = frameStateless(this.channel, envelopeFor(this.parts), intent);
    if (!this.channel.transport.streamPerRequest) return { method, params, options };
    return { method, params, options: { ...options, isOpening: true, wary: this.isWary, tentative: this.isTentative } };
  }

  /** A doubtful answer may be a passing fault, so it has to come twice. */
  async probe(): Promise<Verdict> {
    const discover = async () =>
      classifyProbe(await this.#send(this.frameStateless({ method: DISCOVER })), this.isWary);
    const verdict = await discover();
    const mayAskAgain = this.channel.isUsable && !this.#isOver;
    return verdict.is === 'doubtful' && verdict.error.retryAfter === undefined && mayAskAgain ? discover() : verdict;
  }

  pingStateless(): Promise<Outcome> {
    return this.#send(frameStateless(this.channel, envelopeFor(this.parts), { method: 'ping' }));
  }

  /** Offers older revisions as long as the server refuses the newer ones. */
  async initialize(offered: string = HANDSHAKE_VERSIONS[0], more?: Pick<SendOptions, 'tentative'>): Promise<Outcome> {
    const { settings, handlers } = this.parts;
    const { elicitation } = handlers.capabilities;
    // The same as `{ form: {} }`, which servers from before that field may refuse.
    const capabilities = { ...handlers.capabilities, ...(elicitation && !elicitation.url && { elicitation: {} }) };
    const params = { protocolVersion: offered, capabilities, clientInfo: settings.clientInfo };
    const outcome = await this.#send({ method: 'initialize', params, options: { resumable: true, ...more } });
    const older = outcome.error && !settings.protocolVersion && versionToOfferNext(outcome.error, offered);
    return older ? this.initialize(older, more) : outcome;
  }

  resume({ protocolVersion, sessionId, capabilities, serverInfo, instructions }: Findings): Agreement {
    const fields = { protocolVersion, capabilities, serverInfo, ...(instructions !== undefined && { instructions }) };
    if (protocolVersion === STATELESS_VERSION) return { ...this.agreeOnStateless(fields), isResumed: true };
    if (sessionId) this.channel.transport.session?.resume(sessionId);
    const dialect = this.#handshakeDialect(fields);
    dialect.resume();
    return { ...this.#agreeOn(dialect), isResumed: true };
  }

  agreeOnStateless(discovered: JsonObject): Agreement {
    this.inbox.serverCancels = 'our streams';
    return this.#agreeOn(new StatelessDialect(this.channel, discovered, this.parts));
  }

  /** `outcome` is that of `initialize`. */
  async agreeOnHandshake(outcome: Outcome): Promise<Agreement> {
    const { settings, reporter } = this.parts;
    const { error } = outcome;
    if (error?.kind === 'remote' && error.code === ErrorCode.methodNotFound) {
      reporter.report('negotiation', 'the server does not implement initialize, so requests are sent without it');
      return this.#agreeOn(this.#handshakeDialect({ protocolVersion: OLDEST }));
    }
    if (error) throw refusesVersion(error) ? nothingShared(supportedIn(error), settings.protocolVersion) : error;

    const fields = fieldsOf(outcome.result);
    if (fields.protocolVersion == null) reporter.report('malformed', 'the initialize result names no protocolVersion');
    const protocolVersion = asText(fields.protocolVersion ?? settings.protocolVersion ?? OLDEST);
    const acceptable: readonly string[] = settings.protocolVersion ? [settings.protocolVersion] : HANDSHAKE_VERSIONS;
    if (!acceptable.includes(protocolVersion)) throw nothingShared([protocolVersion], settings.protocolVersion);
    const dialect = this.#handshakeDialect({ ...fields, protocolVersion });
    await firstValueFrom(dialect.start().pipe(takeUntil(this.channel.ended$)), { defaultValue: undefined });
    return this.#agreeOn(dialect);
  }

  #handshakeDialect(described: JsonObject): HandshakeDialect {
    return new HandshakeDialect(this.channel, selfDescription(described, this.parts.reporter), this.parts);
  }

  #agreeOn(dialect: Dialect): Agreement {
    const { channel, inbox } = this;
    this.#isOver = true;
    const unanswered = channel.requests.filter(({ handler }) => handler.opening);
    const cancelAll = () => unanswered.forEach((each) => channel.cancel(each));
    // Over HTTP an unanswered request holds a socket. On a pipe it costs nothing, and a late answer still tells the era.
    if (channel.transport.streamPerRequest) cancelAll();
    else if (unanswered.length > 0) channel.ended$.subscribe(cancelAll);
    return { channel, inbox, dialect };
  }

  /** Waits without a timeout of its own: the negotiation's deadline covers it. */
  #send(frame: Frame): Promise<Outcome> {
    return new Promise((resolve) => {
      this.channel.start(frame, this.caller, {
        opening: true,
        longLived: frame.method === DISCOVER,
        resolve: (result) => resolve({ result }),
        reject: (error) => resolve({ error }),
      });
    });
  }
}
