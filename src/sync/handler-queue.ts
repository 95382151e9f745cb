import type { HandlerInvocation } from './messages.js';

/** Far below what overflows the stack, which leaves room for the application's own frames. */
export const MOST_NESTED = 200;

/**
 * Decides which handler runs next. One that calls the client blocks, and others can then only run inside it. So that
 * a burst does not pile up on the stack, what had come before a handler began waits until it has returned.
 */
export class HandlerQueue {
  private readonly waiting: HandlerInvocation[] = [];
  /** For each running handler, innermost last: the latest invocation that had come when it began. */
  private readonly begunAfter: number[] = [];
  private latest = 0;

  constructor(
    private readonly handle: (invocation: HandlerInvocation) => void,
    private readonly refuse: (invocation: HandlerInvocation) => void,
  ) {}

  get isEmpty(): boolean {
    return this.waiting.length === 0;
  }

  add(invocation: HandlerInvocation): void {
    this.waiting.push(invocation);
    this.latest = invocation.id;
  }

  /** `before` is given once the blocked call has its reply: the first invocation that came after that. */
  due(before?: number): HandlerInvocation | undefined {
    const depth = this.begunAfter.length;
    if (depth === 0) return this.waiting.find(({ id }) => id < (before ?? Infinity));
    return before === undefined && depth < MOST_NESTED ? this.sinceInnermostBegan()[0] : undefined;
  }

  run(invocation: HandlerInvocation): void {
    this.remove(invocation);
    this.begunAfter.push(this.latest);
    try {
      this.handle(invocation);
    } finally {
      this.begunAfter.pop();
    }
  }

  /** For when a handler's call gets no reply: the server may be waiting for an answer that is held back here. */
  unblock(): void {
    const [oldest] = this.waiting;
    if (oldest && this.begunAfter.length < MOST_NESTED) return this.run(oldest);
    const recent = this.sinceInnermostBegan();
    for (const invocation of recent.length > 0 ? recent : this.waiting.slice(0, 1)) {
      this.remove(invocation);
      this.refuse(invocation);
    }
  }

  private sinceInnermostBegan(): HandlerInvocation[] {
    return this.waiting.filter(({ id }) => id > (this.begunAfter.at(-1) ?? 0));
  }

  private remove(invocation: HandlerInvocation): void {
    this.waiting.splice(this.waiting.indexOf(invocation), 1);
  }
}
