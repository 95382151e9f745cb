import { setBackgroundTimeout, type Timer } from './timers.js';

const LEAST_PATIENCE = 20;
/** A look at pending input costs time in proportion to its size, so a large one is waited for longer. */
const BYTES_PER_MS = 10_000;

/** Notices that input has stopped short of its terminator, which some servers never send. */
export class StallWatch {
  private timer: Timer | undefined;

  constructor(private readonly onStall: () => void) {}

  start(pendingBytes: number): void {
    this.stop();
    this.timer = setBackgroundTimeout(this.onStall, LEAST_PATIENCE + pendingBytes / BYTES_PER_MS);
  }

  stop(): void {
    if (this.timer !== undefined) clearTimeout(this.timer);
    this.timer = undefined;
  }
}
