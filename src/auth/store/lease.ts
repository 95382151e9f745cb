import { backoffDelay } from '../../platform/backoff.js';
import { setBackgroundTimeout, type Timer } from '../../platform/timers.js';
import { McpError } from '../../protocol/errors.js';
import { noop } from '../../support/objects.js';
import { randomToken } from '../encoding.js';
import { abandoned, unlessAborted } from '../waiting.js';
import { answerOf, unavailable, type Database, type Reading } from './database.js';

/** Above ANSWER_TIME, so that a write ends within its lease, and below the 10 s for which a request waits. */
const DURATION = 5000;
const HEARTBEAT = 1000;
const POLLING = { initialDelay: 20, maxDelay: 250 };
const PATIENCE = 180_000;

/** The lock of one key. It runs out unless its holder keeps extending it, and it occupies no connection. */
export class Lease {
  private holder = '';
  private heartbeat: Timer | undefined;
  /** The entry as the holder found or left it. */
  private known: string | undefined;
  private hasLapsed = false;
  /** One that outlasted the lease would take the lock again, and keep it. */
  private writes: Promise<void> = Promise.resolve();

  constructor(
    private readonly database: Database,
    private readonly key: string,
  ) {}

  async begin(signal: AbortSignal | undefined): Promise<void> {
    await this.acquire(signal);
    this.known = (await unlessAborted(this.read(), signal)).text;
  }

  /**
   * Calls `write` with a time from which the lock is held for a whole DURATION. A holder that has lost the lock takes
   * it again, since its tokens may be the only good ones, but does not replace what another has stored meanwhile.
   */
  guard(text: string | undefined, write: (now: number) => Promise<void>): Promise<void> {
    const result = this.writes.then(() => this.writeAsHolder(text, write));
    this.writes = result.catch(noop);
    return result;
  }

  /** Never fails, and waits little for the release: a lock that is not released runs out. */
  async end(): Promise<void> {
    const { database, key } = this;
    await this.writes;
    clearTimeout(this.heartbeat);
    if (this.holder) await answerOf(database, database.release(key, this.holder), HEARTBEAT).catch(noop);
  }

  private async writeAsHolder(text: string | undefined, write: (now: number) => Promise<void>): Promise<void> {
    let found = await this.read();
    while (!(await this.extend())) {
      this.hasLapsed = true;
      await this.acquire(undefined);
      found = await this.read();
    }
    if (this.hasLapsed && found.text !== this.known) {
      const message = `This process lost its lock in ${this.database.name}, and another has changed the entry since.`;
      throw new McpError('auth', `${message} The newer entry was kept.`, { transient: true });
    }
    await write(found.now);
    this.known = text;
  }

  private async acquire(signal: AbortSignal | undefined): Promise<void> {
    clearTimeout(this.heartbeat);
    const holder = randomToken();
    const deadline = Date.now() + PATIENCE;
    for (let attempt = 1; !(await this.take(holder, signal)); attempt++) {
      if (Date.now() > deadline) throw unavailable(this.database, `a lock has been taken for ${PATIENCE / 1000} s`);
      await unlessAborted(new Promise((resolve) => setTimeout(resolve, backoffDelay(POLLING, attempt))), signal);
    }
    this.holder = holder;
    this.keepExtending();
  }

  private async take(holder: string, signal: AbortSignal | undefined): Promise<boolean> {
    const { database, key } = this;
    if (signal?.aborted) throw abandoned();
    const taking = database.take(key, holder, DURATION);
    try {
      return await unlessAborted(answerOf(database, taking), signal);
    } catch (error) {
      // The command may yet be carried out, for nobody.
      taking.then((isTaken) => isTaken && database.release(key, holder)).catch(noop);
      throw error;
    }
  }

  /** One beat does not wait for the last, which may hang on a dead connection. */
  private keepExtending(): void {
    this.heartbeat = setBackgroundTimeout(() => {
      this.database.extend(this.key, this.holder, DURATION).catch(noop);
      this.keepExtending();
    }, HEARTBEAT);
  }

  private extend(): Promise<boolean> {
    return answerOf(this.database, this.database.extend(this.key, this.holder, DURATION));
  }

  private read(): Promise<Reading> {
    return answerOf(this.database, this.database.read(this.key));
  }
}
