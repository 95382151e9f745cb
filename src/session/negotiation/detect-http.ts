import { shows } from '../../protocol/errors.js';
import { mayKnowStateless, type Verdict } from './classify.js';
import { awaitLateProbe, conclude, type Detection } from './detection.js';
import type { Agreement } from './opening.js';

/** How long a server may ignore the probe before `initialize` is sent too. Silence is most often a cold start. */
const SILENCE = 5000;

/** Finds the era where each request has a stream of its own, so that the two opening requests cannot disturb each other. */
export async function detectOverHttp(detection: Detection): Promise<Agreement> {
  const { opening, pause, report } = detection;
  const probing = opening.probe();
  const prompt = await Promise.race([probing, pause(SILENCE)]);
  if (prompt?.is === 'barred' && shows(prompt.error, 'login-withheld')) return spareLogin(detection, prompt);
  if (prompt) return prompt.is === 'unread' ? askInKnownWords(detection) : conclude(detection, prompt);

  const initializing = opening.initialize();
  const verdict = await Promise.race([probing, initializing.then(() => undefined)]);
  if (verdict?.is === 'stateless') return conclude(detection, verdict);
  const outcome = await initializing;
  if (outcome.error)
    return conclude(detection, await awaitLateProbe(detection, probing, outcome.error, SILENCE), outcome);
  report('negotiation', `server/discover went unanswered for ${SILENCE} ms, so the handshake is used`);
  return conclude(detection, verdict, outcome);
}

/** A gateway may bar the probe alone. Only if the handshake is refused too is the probe sent again, and may open a login. */
async function spareLogin(detection: Detection, verdict: Verdict): Promise<Agreement> {
  const { opening } = detection;
  const outcome = await opening.initialize(undefined, { tentative: true });
  if (!outcome.error) return conclude(detection, verdict, outcome);
  opening.isTentative = false;
  return detectOverHttp(detection);
}

/**
 * For a server that has turned the wary probe away, and may not survive a plain one. Every old server knows `ping`,
 * which the stateless revision has dropped, so only one that does not is probed again.
 */
async function askInKnownWords(detection: Detection): Promise<Agreement> {
  const { opening } = detection;
  const [outcome, pinged] = await Promise.all([
    opening.initialize(),
    Promise.race([opening.pingStateless(), detection.pause(SILENCE)]),
  ]);
  if (!pinged || !mayKnowStateless(pinged)) return conclude(detection, { is: 'handshake' }, outcome);
  // The handshake may have opened a session.
  const plain = await detection.restart();
  plain.isWary = false;
  plain.isTentative = false;
  return detectOverHttp({ ...detection, opening: plain });
}
