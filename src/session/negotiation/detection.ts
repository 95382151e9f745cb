// What the two ways of finding a server's era have in common.
import { ErrorCode, shows, type McpError } from '../../protocol/errors.js';
import type { Report } from '../../protocol/diagnostic.js';
import { STATELESS_VERSION } from '../../protocol/versions.js';
import { supportedIn, type Outcome, type Verdict } from './classify.js';
import type { Agreement, Opening } from './opening.js';

export interface Detection {
  opening: Opening;
  /** Never resolves if the negotiation ends first. */
  pause(duration: number): Promise<undefined>;
  /** How long a server that has refused `initialize` may still take to answer the probe. */
  lateProbePatience: number;
  /** Gives up this channel, and opens another. */
  restart(): Promise<Opening>;
  /** Tells the next connection whether to start with the handshake. */
  rememberHandshake(isKnown: boolean): void;
  report: Report;
}

const NOT_UNDERSTOOD: unknown[] = [
  ErrorCode.methodNotFound,
  ErrorCode.invalidParams,
  ErrorCode.invalidRequest,
  ErrorCode.unsupportedVersion,
];

/** A server that does not understand `initialize` is likely to be stateless and just slow. Any other gets `patience`. */
export function awaitLateProbe(detection: Detection, probing: Promise<Verdict>, refusal: McpError, patience: number) {
  const isLikelyStateless = NOT_UNDERSTOOD.includes(refusal.code) || shows(refusal, 'wrong-version');
  // One that says so itself may have missed the probe.
  const probes = supportedIn(refusal)?.includes(STATELESS_VERSION) ? [probing, detection.opening.probe()] : [probing];
  return Promise.race([...probes, detection.pause(isLikelyStateless ? detection.lateProbePatience : patience)]);
}

/** Goes on from the probe's verdict, if there was one, and from the outcome of `initialize`, if that has been sent. */
export async function conclude(
  detection: Detection,
  verdict: Verdict | undefined,
  early?: Outcome,
): Promise<Agreement> {
  const { opening } = detection;
  if (verdict?.is === 'stateless') return opening.agreeOnStateless(verdict.result);
  if (verdict?.is === 'failure' && (!early || early.error)) throw verdict.error;
  const outcome = early ?? (await opening.initialize(verdict?.is === 'handshake' ? verdict.version : undefined));
  if (verdict?.is === 'doubtful' && outcome.error?.code === ErrorCode.unsupportedVersion) throw verdict.error;
  if (outcome.error && supportedIn(outcome.error)?.includes(STATELESS_VERSION)) {
    // It has missed the probe, so it is asked again.
    opening.isWary = false;
    opening.isTentative = false;
    const second = await opening.probe();
    if (second.is === 'stateless') return opening.agreeOnStateless(second.result);
    if (second.is !== 'handshake') throw second.error;
  }
  const agreement = await opening.agreeOnHandshake(outcome);
  detection.rememberHandshake(verdict?.is === 'handshake' && !outcome.error);
  return agreement;
}
