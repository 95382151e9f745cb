import type { Subscription } from 'rxjs';
import { noop } from '../../support/objects.js';
import { watchInvocation } from './vigil.js';

/** A caller's subscription with all that it leads to, and the way back into the invocation that made it. */
export class Visit {
  readonly #subscriptions = new Set<Subscription>();
  readonly #mail: (() => void)[] = [];
  readonly #stopWatching = watchInvocation(() => this.#abandon());
  #ring: () => void = noop;
  /** Whether the running code is known to be in its invocation. */
  #isHome = false;

  /** Begins one in the present invocation. `start` adds its first subscription. */
  static begin(start: (visit: Visit) => void): void {
    const visit = new Visit();
    visit.#awaitMail();
    visit.#atHome(() => start(visit));
  }

  get isOpen(): boolean {
    return this.#subscriptions.size > 0;
  }

  add(subscription: Subscription): void {
    this.#subscriptions.add(subscription);
    subscription.add(() => {
      this.#subscriptions.delete(subscription);
      if (!this.isOpen) this.#stopWatching();
    });
  }

  /** Runs `work` in its invocation, in the order of posting. */
  post(work: () => void): void {
    if (this.#isHome && this.#mail.length === 0) return work();
    this.#mail.push(work);
    this.#ring();
  }

  /** A promise continues in the invocation that made it, whichever one resolves it. */
  #awaitMail(): void {
    const rung = new Promise<void>((resolve) => (this.#ring = resolve));
    void rung.then(() => {
      this.#awaitMail();
      this.#atHome(() => {
        while (this.#mail.length > 0) this.#mail.shift()?.();
      });
    });
  }

  #atHome(work: () => void): void {
    this.#isHome = true;
    try {
      work();
    } finally {
      this.#isHome = false;
    }
  }

  /** As if the caller had unsubscribed: its code must not run in another's invocation. */
  #abandon(): void {
    this.#ring = noop;
    for (const subscription of [...this.#subscriptions]) subscription.unsubscribe();
    // What is left to do is shared work.
    for (const work of this.#mail.splice(0)) work();
  }
}
