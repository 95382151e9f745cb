import { noop } from '../../support/objects.js';
import type { SendOptions } from '../transport.js';

/** The sessions that a server opens for requests other than `initialize`. Nobody uses them, so they are deleted. */
export class StraySessions {
  readonly #left = new Map<string, SendOptions>();
  readonly #answers: Promise<unknown>[] = [];
  #deletions: Promise<unknown> = Promise.resolve();

  constructor(private readonly deleteSession: (id: string, options: SendOptions) => Promise<unknown>) {}

  mayComeWith(answer: Promise<unknown>): void {
    this.#answers.push(answer.catch(noop));
  }

  /** In the name of whoever sent the request with these options. */
  deleteNow(id: string, { headers, sender }: SendOptions): void {
    const options = { headers, sender: { context: sender?.context, reached: noop } };
    this.#deletions = Promise.all([this.#deletions, this.deleteSession(id, options)]);
  }

  deleteAtClose(id: string, options: SendOptions): void {
    this.#left.set(id, options);
  }

  /** Some servers have one session for all, which is then the connection's `own`. */
  async deleteAll(own: string | undefined): Promise<void> {
    await Promise.all(this.#answers);
    for (const [id, options] of this.#left) if (id !== own) this.deleteNow(id, options);
    await this.#deletions;
  }
}
