import { backoffDelay } from '../platform/backoff.js';
import { Recent } from '../support/recent.js';

const PAUSE = { initialDelay: 250, maxDelay: 5000 };
/** Misses that are this far apart are no flood. */
const FORGET_AFTER = 30_000;
const MOST_NAMES = 256;

/**
 * Limits how often a server is asked for its list over names that it turns out not to have. Names that have missed
 * before are counted apart, so that a caller who insists on one does not hide a tool that is really new.
 */
export class RelistLimit {
  private readonly missed = new Recent<string, true>(MOST_NAMES);
  private readonly ofNewNames = new Misses(5);
  private readonly ofOldNames = new Misses(2);

  allows(name: string): boolean {
    return performance.now() >= this.missesOf(name).pausedUntil;
  }

  miss(name: string): void {
    this.missesOf(name).add();
    this.missed.set(name, true);
  }

  /** The server has announced a change, so any name is worth a look. */
  lift(): void {
    this.ofNewNames.pausedUntil = 0;
    this.ofOldNames.pausedUntil = 0;
  }

  private missesOf(name: string): Misses {
    return this.missed.has(name) ? this.ofOldNames : this.ofNewNames;
  }
}

class Misses {
  pausedUntil = 0;
  private count = 0;
  private latest = 0;

  /** `free` misses in a row bring no pause. */
  constructor(private readonly free: number) {}

  add(): void {
    const now = performance.now();
    this.count = now - this.latest > FORGET_AFTER ? 1 : this.count + 1;
    this.latest = now;
    if (this.count > this.free) this.pausedUntil = now + backoffDelay(PAUSE, this.count - this.free);
  }
}
