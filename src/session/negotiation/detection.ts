// Finds a server's era: over HTTP, and on a pipe.
import { ErrorCode, shows, type McpError, type Report } from '../../protocol/errors.js';
import { STATELESS_VERSION } from '../../protocol/versions.js';
import { mayBeModern, supportedIn, type Outcome, type Verdict } from './classify.js';
import type { Negotiated, Opening } from './opening.js';

export interface Detection {
  opening: Opening;
  /** Never resolves if the negotiation ends first. */
  pause(duration: number): Promise<undefined>;
  /** How long a server that has refused `initialize` may still take to answer the probe. */
  lateProbePatience: number;
  /** Gives up this channel, and opens another. */
  restart(): Promise<Opening>;
  /** Tells the next connection whether to start with the handshake. */
  noteEra(isLegacy: boolean): void;
  report: Report;
}

const NOT_UNDERSTOOD: unknown[] = [
  ErrorCode.methodNotFound,
  ErrorCode.invalidParams,
  ErrorCode.invalidRequest,
  ErrorCode.unsupportedVersion,
];

/** A server that does not understand `initialize` is likely to be modern and just slow. Any other gets `patience`. */
export function awaitLateProbe(detection: Detection, probing: Promise<Verdict>, refusal: McpError, patience: number) {
  const isLikelyModern = NOT_UNDERSTOOD.includes(refusal.code) || shows(refusal, 'wrong-version');
  // One that says so itself may have missed the probe.
  const probes = supportedIn(refusal)?.includes(STATELESS_VERSION) ? [probing, detection.opening.probe()] : [probing];
  return Promise.race([...probes, detection.pause(isLikelyModern ? detection.lateProbePatience : patience)]);
}

/** Goes on from the probe's verdict, if there was one, and from the outcome of `initialize`, if that has been sent. */
export async function conclude(
  detection: Detection,
  verdict: Verdict | undefined,
  early?: Outcome,
): Promise<Negotiated> {
  const { opening } = detection;
  if (verdict?.is === 'modern') return opening.agreeOnModern(verdict.result);
  if (verdict?.is === 'failure' && (!early || early.error)) throw verdict.error;
  const outcome = early ?? (await opening.initialize(verdict?.is === 'legacy' ? verdict.version : undefined));
  if (verdict?.is === 'doubtful' && outcome.error?.code === ErrorCode.unsupportedVersion) throw verdict.error;
  if (outcome.error && supportedIn(outcome.error)?.includes(STATELESS_VERSION)) {
    // It has missed the probe, so it is asked again.
    opening.isWary = false;
    opening.isTentative = false;
    const second = await opening.probe();
    if (second.is === 'modern') return opening.agreeOnModern(second.result);
    if (second.is !== 'legacy') throw second.error;
  }
  const negotiated = await opening.agreeOnLegacy(outcome);
  detection.noteEra(verdict?.is === 'legacy' && !outcome.error);
  return negotiated;
}

/** How long a server may ignore the probe before `initialize` is sent too. Silence is most often a cold start. */
const HTTP_SILENCE = 5000;

/** Finds the era where each request has a stream of its own, so that the two opening requests cannot disturb each other. */
export async function detectOverHttp(detection: Detection): Promise<Negotiated> {
  const { opening, pause, report } = detection;
  const probing = opening.probe();
  const prompt = await Promise.race([probing, pause(HTTP_SILENCE)]);
  if (prompt?.is === 'barred' && shows(prompt.error, 'login-withheld')) return spareLogin(detection, prompt);
  if (prompt) return prompt.is === 'unread' ? askInKnownWords(detection) : conclude(detection, prompt);

  const initializing = opening.initialize();
  const verdict = await Promise.race([probing, initializing.then(() => undefined)]);
  if (verdict?.is === 'modern') return conclude(detection, verdict);
  const outcome = await initializing;
  if (outcome.error)
    return conclude(detection, await awaitLateProbe(detection, probing, outcome.error, HTTP_SILENCE), outcome);
  report('negotiation', `server/discover went unanswered for ${HTTP_SILENCE} ms, so the handshake is used`);
  return conclude(detection, verdict, outcome);
}

/** A gateway may bar the probe alone. Only if the handshake is refused too is the probe sent again, and may open a login. */
async function spareLogin(detection: Detection, verdict: Verdict): Promise<Negotiated> {
  const { opening } = detection;
  const outcome = await opening.initialize(undefined, { tentative: true });
  if (!outcome.error) return conclude(detection, verdict, outcome);
  opening.isTentative = false;
  return detectOverHttp(detection);
}

/**
 * For a server that has turned the wary probe away, and may not survive a plain one. Every old server knows `ping`,
 * which the modern revision has dropped, so only one that does not is probed again.
 */
async function askInKnownWords(detection: Detection): Promise<Negotiated> {
  const { opening } = detection;
  const [outcome, pinged] = await Promise.all([
    opening.initialize(),
    Promise.race([opening.pingModern(), detection.pause(HTTP_SILENCE)]),
  ]);
  if (!pinged || !mayBeModern(pinged)) return conclude(detection, { is: 'legacy' }, outcome);
  // The handshake may have opened a session.
  const plain = await detection.restart();
  plain.isWary = false;
  plain.isTentative = false;
  return detectOverHttp({ ...detection, opening: plain });
}

/** How long a server may ignore the probe before `initialize` is sent too. */
const PIPE_SILENCE = 2000;

/** Finds the era on a shared channel, such as stdio. */
export async function detectOnPipe(detection: Detection): Promise<Negotiated> {
  const { opening, pause, restart, report } = detection;
  const probing = opening.probe();
  let verdict = await Promise.race([probing, pause(PIPE_SILENCE)]);
  // `initialize` locks a server of both eras into the old one, so once it has been sent its answer decides.
  const outcome = verdict ? undefined : await opening.initialize();
  if (outcome && !outcome.error) {
    report('negotiation', `server/discover went unanswered for ${PIPE_SILENCE} ms, so the handshake is used`);
    const negotiated = await opening.agreeOnLegacy(outcome);
    // A server that was only slow to start answers the probe yet, and gets another chance when it next starts.
    detection.noteEra(true);
    void probing.then(({ is }) => is === 'modern' && detection.noteEra(false));
    return negotiated;
  }
  if (outcome?.error) verdict = await awaitLateProbe(detection, probing, outcome.error, PIPE_SILENCE);
  if (verdict?.is === 'modern' || !opening.channel.endedBy?.transient) return conclude(detection, verdict, outcome);

  report('negotiation', 'the server went away on server/discover, so it is started again for the handshake');
  const second = await restart();
  const retried = await second.initialize();
  const late = retried.error?.kind === 'remote' ? await Promise.race([second.probe(), pause(PIPE_SILENCE)]) : undefined;
  return conclude({ ...detection, opening: second }, late?.is === 'modern' ? late : { is: 'legacy' }, retried);
}
