import { firstValueFrom, merge } from 'rxjs';
import { after } from '../../platform/timers.js';
import { ErrorCode, type McpError } from '../../protocol/errors.js';
import { HANDSHAKE_VERSIONS, STATELESS_VERSION } from '../../protocol/versions.js';
import { asText, fieldsOf, type JsonObject } from '../../support/objects.js';
import type { SendOptions } from '../../transport/transport.js';
import type { Caller } from '../call.js';
import { FIRST_CALL_FIRST, selfDescription, type Era, type Intent } from '../eras/era.js';
import { Inbox } from '../eras/inbox.js';
import { LegacyEra } from '../eras/legacy.js';
import { DISCOVER, frameModern, ModernEra } from '../eras/modern.js';
import { SHARED_IDS } from '../progress-tokens.js';
import type { Channel } from '../rpc/channel.js';
import type { Frame } from '../rpc/pending-request.js';
import type { Findings } from '../saved-state.js';
import {
  classifyProbe,
  isRefused,
  nothingShared,
  refusesVersion,
  supportedIn,
  versionToOfferNext,
  type Outcome,
  type Verdict,
} from './classify.js';

const [NEWEST] = HANDSHAKE_VERSIONS;
const OLDEST = '2024-11-05';

/** A channel whose revision is settled. */
export interface Negotiated {
  channel: Channel;
  inbox: Inbox;
  era: Era;
  /** It goes on from a saved state or from another user's connection, without a word with the server. */
  isResumed?: boolean;
}

/** The first words on a new channel: the two opening requests, and what each success leads to. */
export class Opening {
  /** Whether modern requests are sent so that servers which would die of them turn them away. */
  isWary: boolean;
  /** Whether a refusal of such a request is no reason yet for a login, since the handshake may do without one. */
  isTentative: boolean;
  readonly #inbox: Inbox;
  #isOver = false;

  constructor(
    readonly channel: Channel,
    private readonly caller: Caller,
  ) {
    this.isWary = channel.transport.streamPerRequest === true;
    this.isTentative = channel.parts.settings.protocolVersion === undefined;
    this.#inbox = new Inbox(channel);
    channel.open(this.#inbox);
  }

  /** A modern request, for a server that may not know it. */
  frame(intent: Intent): Frame {
    const { method, params, options } = frameModern(this.channel, intent);
    if (!this.channel.transport.streamPerRequest) return { method, params, options };
    return { method, params, options: { ...options, isOpening: true, wary: this.isWary, tentative: this.isTentative } };
  }

  /** A doubtful answer may be a passing fault, so it has to come twice. */
  async probe(): Promise<Verdict> {
    const discover = async () => classifyProbe(await this.#send(this.frame({ method: DISCOVER })), this.isWary);
    const verdict = await discover();
    const mayAskAgain = !this.channel.endedBy && !this.#isOver;
    return verdict.is === 'doubtful' && verdict.error.retryAfter === undefined && mayAskAgain ? discover() : verdict;
  }

  pingModern(): Promise<Outcome> {
    return this.#send(frameModern(this.channel, { method: 'ping' }));
  }

  /** Offers less as long as the server refuses: older revisions, or elicitation without its modes, as those knew it. */
  async initialize(
    offered: string = NEWEST,
    more?: Pick<SendOptions, 'tentative'>,
    hasModes = offered === NEWEST,
  ): Promise<Outcome> {
    const { settings, handlers } = this.channel.parts;
    const { elicitation, ...others } = handlers.capabilities;
    // `{}` means forms alone. Servers from before the modes may refuse their names.
    const modes = hasModes && elicitation?.url && elicitation;
    const capabilities = { ...others, ...(elicitation && { elicitation: modes || {} }) };
    const params = { protocolVersion: offered, capabilities, clientInfo: settings.clientInfo };
    const outcome = await this.#send({ method: 'initialize', params, options: { resumable: true, ...more } });
    const { error } = outcome;
    const older = error && !settings.protocolVersion && versionToOfferNext(error, offered);
    if (older) return this.initialize(older, more);
    const mayBeForModes =
      modes && error && isRefused(error) && !refusesVersion(error) && error.code !== ErrorCode.methodNotFound;
    return mayBeForModes ? this.initialize(offered, more, false) : outcome;
  }

  resume({ transport, sessionId, needsCaller, tools, ...described }: Findings): Negotiated {
    const { channel } = this;
    if (described.protocolVersion === STATELESS_VERSION) return { ...this.agreeOnModern(described), isResumed: true };
    if (sessionId) {
      channel.transport.session?.resume(sessionId);
      channel.firstId = SHARED_IDS.first + randomBelow(SHARED_IDS.count);
    }
    const era = this.#legacyEra(described);
    if (channel.parts.isNobody)
      channel.resources.add(after(FIRST_CALL_FIRST).subscribe(() => channel.endedBy ?? era.listenIfServerMaySpeak()));
    return { ...this.#agreeOn(era), isResumed: true };
  }

  agreeOnModern(discovered: JsonObject): Negotiated {
    this.#inbox.serverCancels = 'our streams';
    return this.#agreeOn(new ModernEra(this.channel, discovered));
  }

  /** `outcome` is that of `initialize`. */
  async agreeOnLegacy(outcome: Outcome): Promise<Negotiated> {
    const { settings, reporter } = this.channel.parts;
    const pinned = settings.protocolVersion;
    const { error } = outcome;
    if (error?.kind === 'remote' && error.code === ErrorCode.methodNotFound) {
      reporter.report('negotiation', 'the server does not implement initialize, so requests are sent without it');
      return this.#agreeOn(this.#legacyEra({ protocolVersion: OLDEST }));
    }
    if (error) throw refusesVersion(error) ? nothingShared(supportedIn(error), pinned) : error;

    const fields = fieldsOf(outcome.result);
    if (fields.protocolVersion == null) reporter.report('malformed', 'the initialize result names no protocolVersion');
    const protocolVersion = asText(fields.protocolVersion ?? pinned ?? OLDEST);
    const acceptable: readonly string[] = pinned ? [pinned] : HANDSHAKE_VERSIONS;
    if (!acceptable.includes(protocolVersion)) throw nothingShared([protocolVersion], pinned);
    const era = this.#legacyEra({ ...fields, protocolVersion });
    await firstValueFrom(merge(this.channel.ended$, era.start()));
    return this.#agreeOn(era);
  }

  #legacyEra(described: JsonObject): LegacyEra {
    return new LegacyEra(this.channel, selfDescription(described, this.channel.parts.reporter));
  }

  #agreeOn(era: Era): Negotiated {
    const { channel } = this;
    this.#isOver = true;
    // Over HTTP an unanswered request holds a socket. On a pipe it costs nothing, and a late answer still tells the era.
    if (channel.transport.streamPerRequest) this.caller.unsubscribe();
    else channel.ended$.subscribe(() => this.caller.unsubscribe());
    return { channel, inbox: this.#inbox, era };
  }

  /** Waits without a timeout of its own: the negotiation's deadline covers it. */
  #send(frame: Frame): Promise<Outcome> {
    return this.channel.request(frame, this.caller, { isOpening: true, isStream: frame.method === DISCOVER }).then(
      (result) => ({ result }),
      (error: McpError) => ({ error }),
    );
  }
}

/** Not `Math.random`, which gives the same numbers in processes that were started from one snapshot. */
function randomBelow(limit: number): number {
  const [random = 0n] = crypto.getRandomValues(new BigUint64Array(1));
  return Number(random % BigInt(limit));
}
