import { firstValueFrom, map, race } from 'rxjs';
import { backoffDelay } from '../../platform/backoff.js';
import { setBackgroundTimeout, timer, type Timer } from '../../platform/timers.js';
import { badOption, checkOptions, TEXT, type Rules } from '../../protocol/check-options.js';
import { configError, McpError } from '../../protocol/errors.js';
import { excerpt, noop, parseObject, raise } from '../../support/objects.js';
import { randomToken } from '../encoding.js';
import { abandoned, unlessAborted } from '../waiting.js';
import type { AuthStore } from './store.js';

/** How long a database has to answer, in ms. Clients queue commands while they are offline, with no end. */
export const ANSWER_TIME = 3000;

interface Reading {
  text: string | undefined;
  /** By the database's clock, in ms since 1970. The clocks of the machines that share it never count. */
  now: number;
}

export interface Fault {
  /** Holds no secret. */
  reason: string;
  /** It will not pass until somebody changes the set-up. */
  isMistake: boolean;
}

/** The part of a database under one prefix. Each operation is one atomic command, which is harmless to repeat. */
export interface Database {
  name: string;
  read(key: string): Promise<Reading>;
  /** Removes the entry if there is no `text`. Does nothing, and says so, once its clock has reached `deadline`. */
  write(key: string, text: string | undefined, deadline: number): Promise<boolean>;
  /** Gives `holder` the lock for `duration` ms, unless another has it. */
  take(key: string, holder: string, duration: number): Promise<boolean>;
  /** Only if `holder` has had the lock without a break. */
  extend(key: string, holder: string, duration: number): Promise<boolean>;
  /** Only if `holder` has the lock. */
  release(key: string, holder: string): Promise<unknown>;
  diagnose(error: unknown): Fault;
}

/** The client's own error is never the cause: it may carry the command's arguments, or the connection's password. */
async function answerOf<T>(database: Database, operation: Promise<T>, limit = ANSWER_TIME): Promise<T> {
  const silence$ = timer(limit).pipe(map(() => raise(unavailable(database, `no answer within ${limit} ms`))));
  try {
    return await firstValueFrom(race(operation, silence$));
  } catch (error) {
    if (error instanceof McpError) throw error;
    const { reason, isMistake } = database.diagnose(error);
    if (!isMistake) throw unavailable(database, reason);
    throw configError(`The auth store in ${database.name} is not set up right: ${excerpt(reason)}.`);
  }
}

function unavailable({ name }: Database, reason: string): McpError {
  return new McpError('auth', `The auth store in ${name} is unavailable: ${excerpt(reason)}.`, { transient: true });
}

/** Keeps apart, and storable, texts that differ in a NUL or half a surrogate pair. Ordinary text stays as it is. */
export function escaped(text: string): string {
  return JSON.stringify(text).slice(1, -1);
}

/** What the stores in Redis and PostgreSQL have in common. */
export function databaseStore(database: Database): AuthStore {
  const leases = new Map<string, Lease>();
  const read = (key: string) => answerOf(database, database.read(key));

  async function change(key: string, text: string | undefined): Promise<void> {
    // The write is void by the time that it is given up, so one that lingers in a queue cannot undo a later one.
    const write = async (now: number) => {
      const isDone = await answerOf(database, database.write(key, text, now + ANSWER_TIME));
      if (!isDone) throw unavailable(database, `a write took over ${ANSWER_TIME} ms to arrive, and was dropped`);
    };
    const lease = leases.get(key);
    return lease ? lease.guard(text, write) : write((await read(key)).now);
  }

  return {
    async get(key) {
      const { text } = await read(key);
      // As a string, it is reported as a damaged entry.
      return text === undefined ? undefined : (parseObject(text) ?? text);
    },
    set: (key, value) => change(key, JSON.stringify(value)),
    delete: (key) => change(key, undefined),
    async lock(key, work, signal) {
      const lease = new Lease(database, key);
      try {
        await lease.begin(signal);
        leases.set(key, lease);
        return await work();
      } finally {
        if (leases.get(key) === lease) leases.delete(key);
        await lease.end();
      }
    },
  };
}

/** The prefix has no default: users whose ids went missing would share their logins. */
export function checkStoreOptions(options: { prefix?: string } = {}, more?: Rules): void {
  checkOptions(options, { prefix: TEXT, ...more });
  if (!options.prefix) throw badOption('prefix', "a string that is not empty, such as the user's id");
}

/** Above ANSWER_TIME, so that a write ends within its lease, and below the 10 s for which a request waits. */
const DURATION = 5000;
const HEARTBEAT = 1000;
const POLLING = { initialDelay: 20, maxDelay: 250 };
const PATIENCE = 180_000;

/** The lock of one key. It runs out unless its holder keeps extending it, and it occupies no connection. */
class Lease {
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

  async begin(signal?: AbortSignal): Promise<void> {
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
      await this.acquire();
      found = await this.read();
    }
    if (this.hasLapsed && found.text !== this.known) {
      const message = `This process lost its lock in ${this.database.name}, and another has changed the entry since.`;
      throw new McpError('auth', `${message} The newer entry was kept.`, { transient: true });
    }
    await write(found.now);
    this.known = text;
  }

  private async acquire(signal?: AbortSignal): Promise<void> {
    clearTimeout(this.heartbeat);
    const holder = randomToken();
    const deadline = Date.now() + PATIENCE;
    for (let attempt = 1; !(await this.take(holder, signal)); attempt++) {
      if (Date.now() > deadline) throw unavailable(this.database, `a lock has been taken for ${PATIENCE / 1000} s`);
      await unlessAborted(firstValueFrom(timer(backoffDelay(POLLING, attempt))), signal);
    }
    this.holder = holder;
    this.keepExtending();
  }

  private async take(holder: string, signal?: AbortSignal): Promise<boolean> {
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
