import { badOption, TEXT } from '../../protocol/check-options.js';
import { configError } from '../../protocol/errors.js';
import { fieldsOf, messageOf } from '../../support/objects.js';
import { sha256, textOf } from '../encoding.js';
import {
  ANSWER_TIME,
  checkStoreOptions,
  databaseStore,
  escaped,
  kindOf,
  type Command,
  type Fault,
} from './database.js';
import type { AuthStore } from './store.js';

const VERSION = 1;

/** All are read as text, whichever type parsers the application has set. */
type Row = { now: string; version: string | null; value: string | null };

// A statement may wait for a row, so it takes the time from the clock, not from its start.
const NOW = 'floor(extract(epoch FROM clock_timestamp()) * 1000)::bigint';
const fromNow = (duration: string) => `clock_timestamp() + ${duration}::integer * interval '1 millisecond'`;

const statementsFor = (table: string) => ({
  create: `
    CREATE TABLE IF NOT EXISTS ${table} (
      id text PRIMARY KEY,
      version smallint NOT NULL,
      kind text NOT NULL,
      prefix text NOT NULL,
      key text NOT NULL,
      value text NOT NULL,
      expires_at timestamptz
    )`,
  read: `
    SELECT ${NOW}::text AS now, kept.version::text, kept.value::text
    FROM (SELECT) AS always LEFT JOIN ${table} AS kept ON kept.id = $1`,
  write: `
    INSERT INTO ${table} AS kept (id, version, kind, prefix, key, value)
    SELECT $1, ${VERSION}, 'entry', $2, $3, $5 WHERE ${NOW} < $4
    ON CONFLICT (id) DO UPDATE SET value = excluded.value WHERE ${NOW} < $4`,
  // Gives a row if it was in time, whether or not there was an entry.
  remove: `
    WITH removed AS (DELETE FROM ${table} WHERE id = $1 AND ${NOW} < $2 RETURNING id)
    SELECT 1 WHERE EXISTS (SELECT FROM removed) OR ${NOW} < $2`,
  // NOT EXISTS keeps those who wait from writing: a conflict would lock the row, even to leave it as it is.
  take: `
    INSERT INTO ${table} AS kept (id, version, kind, prefix, key, value, expires_at)
    SELECT $1, ${VERSION}, 'lock', $2, $3, $4, ${fromNow('$5')}
    WHERE NOT EXISTS (SELECT FROM ${table} WHERE id = $1 AND expires_at > clock_timestamp())
    ON CONFLICT (id) DO UPDATE SET value = excluded.value, expires_at = excluded.expires_at
    WHERE kept.expires_at <= clock_timestamp()`,
  extend: `UPDATE ${table} SET expires_at = ${fromNow('$3')} WHERE id = $1 AND value = $2`,
  release: `DELETE FROM ${table} WHERE id = $1 AND value = $2`,
});

/**
 * Keeps credentials in PostgreSQL, through a pool of `pg`, and locks across machines. `prefix` says whose they are.
 * `table` is `rx_mcp_auth` by default, and is created if it is missing. Making a store does no I/O.
 */
export function postgresStore(pool: PostgresPool, options: { prefix: string; table?: string }): AuthStore {
  if (typeof pool?.query !== 'function') {
    throw configError('postgresStore() takes a pool of the package "pg".');
  }
  checkStoreOptions(options, { table: TEXT });
  const { prefix, table: name = 'rx_mcp_auth' } = options;
  const table = quoted(name);
  const sql = statementsFor(table);

  /** Runs one statement, with nothing kept in the session, and creates the table if it finds that missing. */
  async function send(command: Command | 'read', key: string, ...given: unknown[]) {
    // The id is a hash, because an index takes no long text.
    const id = await sha256(JSON.stringify([kindOf(command), prefix, key]));
    const names = command === 'write' || command === 'take' ? [prefix, key].map(escaped) : [];
    // The timeout makes the pool drop a connection that has gone silent, which would keep its place for ever.
    const query = { text: sql[command], values: [id, ...names, ...given], query_timeout: 2 * ANSWER_TIME };
    for (let attempt = 1, state = ''; ; attempt++) {
      try {
        if (state === NO_TABLE) await pool.query({ ...query, text: sql.create, values: [] });
        return await pool.query(query);
      } catch (error) {
        state = sqlStateOf(error);
        if (attempt === MAX_ATTEMPTS || !(state === NO_TABLE || LOST_A_RACE.includes(state))) throw error;
      }
    }
  }

  return databaseStore({
    name: `the PostgreSQL table ${table}`,
    async read(key) {
      const [{ now, version, value }] = (await send('read', key)).rows as [Row];
      if (Number(version) <= VERSION) return { now: Number(now), text: value ?? undefined };
      throw configError(
        `An entry in the PostgreSQL table ${table} has format version ${version}, and was left as it is. ` +
          `This rx-mcp reads version ${VERSION}: upgrade it.`,
      );
    },
    run: async (...command) => (await send(...command)).rowCount === 1,
    diagnose,
  });
}

/** By SQLSTATE: the login, the database, the schema, and rights or columns. */
const SET_UP = /^(28|3D|3F|42)/;
/** The connection, a standby, a rollback, resources, a lock, a shutdown, and the system. */
const PASSING = /^(08|25|40|53|55|57|58)/;
/** PgBouncer and Supavisor each have one SQLSTATE for all that they refuse, so their words decide. */
const OF_POOLERS = ['08P01', 'XX000'];
const POOLER_SET_UP = /authentication|password|no such (user|database)|not found|SSL.* required|unsupported/i;
const CLIENT_SET_UP = /^SASL|after calling end|does not support SSL|certificate|Invalid URL/;

function diagnose(error: unknown): Fault {
  const [code, message] = [sqlStateOf(error), messageOf(error)];
  const isFromServer = code !== '' && 'severity' in (error as object);
  if (!isFromServer) return { reason: message || code, isMistake: CLIENT_SET_UP.test(message) };
  const reason = `${message} (${code})`;
  if (OF_POOLERS.includes(code)) return { reason, isMistake: POOLER_SET_UP.test(message) };
  if (SET_UP.test(code) || PASSING.test(code)) return { reason, isMistake: SET_UP.test(code) };
  // Other messages, such as those of a column's type or of a trigger, may quote the value.
  return { reason: `a statement was refused with SQLSTATE ${code}; see the server's log`, isMistake: true };
}

export interface PostgresPool {
  query(query: { text: string; values: unknown[] }): Promise<{ rows: unknown[]; rowCount: number | null }>;
}

/** In bytes. PostgreSQL would cut a longer name short, and two tables could become one. */
const LONGEST_NAME = 63;
const MAX_ATTEMPTS = 10;
const NO_TABLE = '42P01';
/**
 * The first comes where the database's default isolation is above "read committed". The loser gets one of the others
 * when two create the table at once, for all its IF NOT EXISTS.
 */
const LOST_A_RACE = ['40001', '23505', '42P07', '42710'];

function sqlStateOf(error: unknown): string {
  return textOf(fieldsOf(error).code) ?? '';
}

/** For use in a statement. */
function quoted(table: string): string {
  const parts = table.split('.');
  const isName = (part: string) =>
    part && !part.includes('\0') && new TextEncoder().encode(part).length <= LONGEST_NAME;
  if (parts.length > 2 || !parts.every(isName))
    throw badOption('postgresStore(): "table"', `"name" or "schema.name", each of 1 to ${LONGEST_NAME} bytes`);
  return parts.map((part) => `"${part.replaceAll('"', '""')}"`).join('.');
}
