import { awaitLateProbe, conclude, type Detection } from './detection.js';
import type { Agreement } from './opening.js';

/** How long a server may ignore the probe before `initialize` is sent too. */
const SILENCE = 2000;

/** Finds the era on a shared channel, such as stdio. */
export async function detectOnPipe(detection: Detection): Promise<Agreement> {
  const { opening, pause, restart, report } = detection;
  const probing = opening.probe();
  let verdict = await Promise.race([probing, pause(SILENCE)]);
  // `initialize` locks a server of both eras into the old one, so once it has been sent its answer decides.
  const outcome = verdict ? undefined : await opening.initialize();
  if (outcome && !outcome.error) {
    report('negotiation', `server/discover went unanswered for ${SILENCE} ms, so the handshake is used`);
    const agreement = await opening.agreeOnHandshake(outcome);
    // A server that was only slow to start answers the probe yet, and gets another chance when it next starts.
    detection.rememberHandshake(true);
    void probing.then(({ is }) => is === 'stateless' && detection.rememberHandshake(false));
    return agreement;
  }
  if (outcome?.error) verdict = await awaitLateProbe(detection, probing, outcome.error, SILENCE);
  if (verdict?.is === 'stateless' || !opening.channel.endedBy?.transient) return conclude(detection, verdict, outcome);

  report('negotiation', 'the server went away on server/discover, so it is started again for the handshake');
  const second = await restart();
  const retried = await second.initialize();
  const late = retried.error?.kind === 'remote' ? await Promise.race([second.probe(), pause(SILENCE)]) : undefined;
  return conclude({ ...detection, opening: second }, late?.is === 'stateless' ? late : { is: 'handshake' }, retried);
}
