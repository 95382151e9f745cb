import { firstValueFrom, race } from 'rxjs';
import { backoffDelay } from '../../platform/backoff.js';
import { timer, unref } from '../../platform/timers.js';
import { badOption, checkOptions, TEXT, type Rules } from '../../protocol/check-options.js';
import { configError, McpError } from '../../protocol/errors.js';
import { excerpt, noop, parseObject } from '../../support/objects.js';
import { randomToken } from '../encoding.js';
import { abandoned, authError, failAfter, inTurn, unlessAborted } from '../waiting.js';
import type { AuthStore } from './store.js';

/** How long a database has to answer, in ms. Clients queue commands while they are offline, with no end. */
export const ANSWER_TIME = 3000;

interface Reading {
  text?: string;
  /** By the database's clock, in ms since 1970. The clocks of the machines that share it never count. */
  now: number;
}

export interface Fault {
  /** Holds no secret. */
  reason: string;
  /** It will not pass until somebody changes the set-up. */
  isMistake: boolean;
}

/**
 * Each is atomic, and harmless to repeat. It says whether it was carried out.
 *
 * - `write(deadline, text)`, `remove(deadline)`: do nothing once the database's clock has reached the deadline
 * - `take(holder, duration)`: gives the holder the lock for so many ms, unless another has it
 * - `extend(holder, duration)`: only if the holder has had the lock without a break
 * - `release(holder)`: only if the holder has the lock
 */
export type Command = 'write' | 'remove' | 'take' | 'extend' | 'release';

export function kindOf(command: Command | 'read') {
  return ['take', 'extend', 'release'].includes(command) ? 'lock' : 'entry';
}

/** The part of a database under one prefix. */
interface Database {
  name: string;
  read(key: string): Promise<Reading>;
  run(command: Command, key: string, ...values: unknown[]): Promise<boolean>;
  diagnose(error: unknown): Fault;
}

/** Keeps apart, and storable, texts that differ in a NUL or half a surrogate pair. Ordinary text stays as it is. */
export function escaped(text: string): string {
  return JSON.stringify(text).slice(1, -1);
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

/** Removes the entry if there is no `text`. */
type Change = (text?: string) => Promise<void>;

/** What the stores in Redis and PostgreSQL have in common. */
export function databaseStore(database: Database): AuthStore {
  const { name, run } = database;
  /** For each key whose lock is held: how its holder writes. */
  const leases = new Map<string, Change>();
  const read = (key: string) => answerOf(database.read(key));
  const unavailable = (reason: string) =>
    authError(`The auth store in ${name} is unavailable: ${excerpt(reason)}.`, { transient: true });

  /** The client's own error is never the cause: it may carry the command's arguments, or the connection's password. */
  async function answerOf<T>(operation: Promise<T>, limit = ANSWER_TIME): Promise<T> {
    const silence$ = failAfter(limit, () => unavailable(`no answer within ${limit} ms`));
    try {
      return await firstValueFrom(race(operation, silence$));
    } catch (error) {
      if (error instanceof McpError) throw error;
      const { reason, isMistake } = database.diagnose(error);
      throw isMistake
        ? configError(`The auth store in ${name} is not set up right: ${excerpt(reason)}.`)
        : unavailable(reason);
    }
  }

  /** The write is void by the time that it is given up, so one that lingers in a queue cannot undo a later one. */
  async function write(key: string, { now }: Reading, text?: string): Promise<void> {
    const deadline = now + ANSWER_TIME;
    const isDone = await answerOf(text ? run('write', key, deadline, text) : run('remove', key, deadline));
    if (!isDone) throw unavailable(`a write took over ${ANSWER_TIME} ms to arrive, and was dropped`);
  }

  async function change(key: string, text?: string): Promise<void> {
    return leases.get(key)?.(text) ?? write(key, await read(key), text);
  }

  /** Waits for the lock, and returns the id of its new holder. */
  async function acquire(key: string, signal?: AbortSignal): Promise<string> {
    const holder = randomToken();
    const deadline = Date.now() + PATIENCE;
    for (let attempt = 1; Date.now() < deadline; attempt++) {
      if (signal?.aborted) throw abandoned();
      const taking = run('take', key, holder, DURATION);
      try {
        if (await unlessAborted(answerOf(taking), signal)) return holder;
      } catch (error) {
        // The command may yet be carried out, for nobody.
        taking.then((isTaken) => isTaken && run('release', key, holder)).catch(noop);
        throw error;
      }
      await unlessAborted(timer(backoffDelay(POLLING, attempt)), signal);
    }
    throw unavailable(`a lock has been taken for ${PATIENCE / 1000} s`);
  }

  return {
    async get(key) {
      const { text } = await read(key);
      // As a string, it is reported as a damaged entry.
      return text === undefined ? undefined : (parseObject(text) ?? text);
    },
    set: (key, value) => change(key, JSON.stringify(value)),
    delete: (key) => change(key),

    // The lock runs out unless its holder keeps extending it, and it occupies no connection.
    async lock(key, work, signal) {
      const firstHolder = await acquire(key, signal);
      let holder = firstHolder;
      /** The entry as the holder found or left it. */
      let known: string | undefined;
      const extend = () => run('extend', key, holder, DURATION);
      // One beat does not wait for the last, which may hang on a dead connection.
      const heartbeat = setInterval(() => extend().catch(noop), HEARTBEAT);
      unref(heartbeat);

      // A holder that has lost the lock takes it again, since its tokens may be the only good ones. It does not
      // replace what another has stored meanwhile.
      const lease: Change = (text) =>
        inTurn(lease, key, async () => {
          let found = await read(key);
          while (!(await answerOf(extend()))) {
            holder = await acquire(key);
            found = await read(key);
          }
          if (holder !== firstHolder && found.text !== known) {
            const message = `This process lost its lock in ${name}, and another has changed the entry since. The newer entry was kept.`;
            throw authError(message, { transient: true });
          }
          await write(key, found, text);
          known = text;
        });

      try {
        known = (await unlessAborted(read(key), signal)).text;
        leases.set(key, lease);
        return await work();
      } finally {
        if (leases.get(key) === lease) leases.delete(key);
        // A write that outlasted the lock would take it again, and keep it.
        await inTurn(lease, key, async () => clearInterval(heartbeat));
        // It waits little for this: a lock that is not released runs out.
        await answerOf(run('release', key, holder), HEARTBEAT).catch(noop);
      }
    },
  };
}
