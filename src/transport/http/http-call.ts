import { setBackgroundTimeout, type Timer } from '../../platform/timers.js';

/** How long a request that nobody waits for any more may take to end by itself, which saves its connection. */
const LINGER = 1000;

/** One HTTP request, or a few in a row, that can be given up. */
export class HttpCall {
  readonly signal: AbortSignal;
  /** Whether any of it has gone to the network. */
  hasLeft = false;
  private lingering: Timer | undefined;

  constructor(
    private readonly open: Set<HttpCall>,
    private readonly controller: AbortController,
  ) {
    this.signal = controller.signal;
    open.add(this);
  }

  finish(): void {
    this.open.delete(this);
    clearTimeout(this.lingering);
  }

  abort(): void {
    if (!this.open.has(this)) return;
    this.finish();
    this.controller.abort();
  }

  linger(): void {
    if (this.open.has(this)) this.lingering = setBackgroundTimeout(() => this.abort(), LINGER);
  }
}
