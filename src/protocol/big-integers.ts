import type { Report } from './diagnostic.js';

const LONG_INTEGER = /[:,[]\s*(-?\d{16,})(?=\s*[,\]}])/g;
const MOST_NAMED = 8;

/** A JavaScript number cannot hold every integer beyond 2^53. `suspects` are the numbers of that size parsed from `json`. */
export function reportRounding(json: string, suspects: ReadonlySet<number>, report: Report): void {
  const rounded = new Set<string>();
  for (const [, digits = ''] of json.matchAll(LONG_INTEGER)) {
    const parsed = Number(digits);
    if (suspects.has(parsed) && String(parsed) !== digits) rounded.add(`${digits.slice(0, 100)} as ${parsed}`);
    if (rounded.size === MOST_NAMED) break;
  }
  if (rounded.size === 0) return;
  report('malformed', `integers beyond 2^53 cannot be held exactly, and were read: ${[...rounded].join(', ')}`);
}
