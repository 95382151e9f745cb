import { badOption, checkOptions, TEXT, type Rules } from '../../protocol/check-options.js';
import { parseObject } from '../../support/objects.js';
import { ANSWER_TIME, answerOf, unavailable, type Database } from './database.js';
import { Lease } from './lease.js';
import type { AuthStore } from './store.js';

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
export function checkStoreOptions(options: { prefix: string } | undefined, more?: Rules): void {
  checkOptions(options ?? {}, { prefix: TEXT, ...more });
  if (!options?.prefix) throw badOption('prefix', "a string that is not empty, such as the user's id");
}
