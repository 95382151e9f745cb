import { firstValueFrom, merge, type Observable } from 'rxjs';
import { LONGEST_DELAY, timer } from '../../platform/timers.js';
import { unsent, type McpError } from '../../protocol/errors.js';
import { Broadcast } from '../../support/broadcast.js';
import { IdTable } from '../../support/id-table.js';
import { Tally } from '../../support/tally.js';

/** The calls of a client or a hub that are under way, from subscription to settlement. */
export class Calls {
  readonly #isDraining = new Broadcast(false);
  readonly #tally = new Tally();
  readonly #open = new IdTable<(error: McpError) => void>();
  #lastKey = 0;
  #takesMore = true;

  /** `owner` is the word for it in errors. */
  constructor(private readonly owner: string) {}

  get areNone$(): Observable<boolean> {
    return this.#tally.isZero$;
  }

  get isDraining$(): Observable<boolean> {
    return this.#isDraining.latest$;
  }

  /** Returns the way to tell that the call has ended, unless the call is refused: then it fails at once. */
  admit(fail: (error: McpError) => void): (() => void) | undefined {
    if (!this.#takesMore) {
      fail(unsent('closed', `${this.owner} is closing, and takes no new calls`));
      return undefined;
    }
    const key = ++this.#lastKey;
    this.#open.add(key, fail);
    this.#tally.add();
    return () => {
      this.#open.delete(key);
      this.#tally.remove();
    };
  }

  /** Refuses new calls, and resolves when the last has ended or `limit` ms have passed. */
  drain(limit: number): Promise<unknown> {
    this.#takesMore = false;
    this.#isDraining.next(true);
    return firstValueFrom(merge(this.#tally.emptied$, timer(Math.min(limit, LONGEST_DELAY))));
  }

  failAll(error: McpError): void {
    for (const fail of this.#open.values()) fail(error);
  }
}
