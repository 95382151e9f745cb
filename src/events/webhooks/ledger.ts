import { sha256Of } from '../../support/bytes.js';
import { Recent } from '../../support/recent.js';

const REMEMBERED = 10_000;
/** Work that hangs, or that its host has frozen, must not turn away every retry. */
const CLAIM_LASTS = 60_000;

/** The deliveries that one handler has handled lately, or is handling. */
export class Ledger {
  private readonly entries = new Recent<string, 'handled' | { claimedAt: number }>(REMEMBERED);

  /**
   * Runs `work` unless that has been done for this identity, or is under way. A duplicate does not wait for the first:
   * an edge runtime may never settle a promise that belongs to another request.
   */
  async once(identity: string[], work: () => Promise<unknown>): Promise<'handled' | 'busy'> {
    // A digest keeps each key short, and free of secrets.
    const key = await sha256Of(new TextEncoder().encode(JSON.stringify(identity)));
    const entry = this.entries.get(key);
    if (entry === 'handled') return 'handled';
    if (entry && Date.now() - entry.claimedAt < CLAIM_LASTS) return 'busy';
    const claim = { claimedAt: Date.now() };
    this.entries.set(key, claim);
    try {
      await work();
      this.entries.set(key, 'handled');
      return 'handled';
    } finally {
      if (this.entries.get(key) === claim) this.entries.delete(key);
    }
  }
}
