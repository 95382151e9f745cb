import { ACKNOWLEDGED, LISTEN } from '../../session/eras/listen-stream.js';
import { DISCOVER } from '../../session/eras/modern.js';
import { canonicalJson, remembered, type JsonObject } from '../../support/objects.js';
import { BLOT, Secrets } from '../../support/secrets.js';
import type { Exchange, Step } from './file.js';
import { asRecorded, lastingParams, secretsToFit } from './matching.js';

export interface Take {
  steps: Step[];
  /** How often it has been taken. */
  times: number;
  /** It has been played to its end. */
  isOver?: boolean;
  /** The request that gave its task input. Polls must not run ahead of that to the result. */
  follows?: Take;
}

/** When a client sends these depends on timing, so they need no recording. */
const HOUSEKEEPING = new Map<string, Step>([
  ['ping', { result: {} }],
  [LISTEN, { method: ACKNOWLEDGED }],
]);

type Request = { method: string; params?: JsonObject };
const keyOf = (request: Request) => canonicalJson([request.method, asRecorded(lastingParams(request))]);

/** Finds what was recorded for a request. */
export class Shelf {
  readonly #rows = new Map<string, { takes: Take[]; at: number }>();
  readonly #blotted: string[];
  /** Those that requests have had in place of a blot. Only the first request with each needs a search. */
  readonly #secrets = new Secrets();

  constructor(exchanges: Exchange[]) {
    // A server that is slow to start answers the probe after the client has settled on the handshake.
    const isLegacy = exchanges.some(({ method }) => method === 'notifications/initialized');
    const inputs = new Map<unknown, Take>();
    for (const exchange of exchanges) {
      const { method, params, steps } = exchange;
      if (isLegacy && method === DISCOVER) continue;
      const take = { steps, times: 0, follows: inputs.get(params?.taskId) };
      if (method === 'tasks/update' || method === 'tasks/result') inputs.set(params?.taskId, take);
      remembered(this.#rows, keyOf(exchange), () => ({ takes: [], at: 0 })).takes.push(take);
    }
    this.#blotted = [...this.#rows.keys()].filter((key) => key.includes(BLOT));
  }

  /** Equal requests get theirs in the recorded order, and then the last one again. */
  take(request: Request): Take | undefined {
    const key = keyOf(request);
    const row = this.#rows.get(key) ?? this.#rows.get(this.#secrets.redact(key)) ?? this.#search(key);
    const standard = HOUSEKEEPING.get(request.method);
    if (!row) return standard && { steps: [standard], times: 0 };
    const next = row.takes[row.at + 1];
    if (row.takes[row.at]?.times && next && (!next.follows || next.follows.isOver)) row.at++;
    return row.takes[row.at];
  }

  #search(key: string) {
    for (const blotted of this.#blotted) {
      const secrets = secretsToFit(blotted, key);
      secrets?.forEach((secret) => this.#secrets.add(secret));
      if (secrets) return this.#rows.get(blotted);
    }
    return undefined;
  }
}
