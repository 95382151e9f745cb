import { configError } from '../../protocol/errors.js';
import { isObject } from '../../support/objects.js';
import { ANSWER_TIME } from './database.js';

export interface PostgresPool {
  query(query: { text: string; values: unknown[] }): Promise<{ rows: unknown[]; rowCount: number | null }>;
}

type Result = Awaited<ReturnType<PostgresPool['query']>>;

const COLUMNS = `
  id text PRIMARY KEY,
  version smallint NOT NULL,
  kind text NOT NULL,
  prefix text NOT NULL,
  key text NOT NULL,
  value text NOT NULL,
  expires_at timestamptz`;

/** In bytes. PostgreSQL would cut a longer name short, and two tables could become one. */
const LONGEST_NAME = 63;
const MAX_ATTEMPTS = 10;
const NO_TABLE = '42P01';
/** Where the database's default isolation is above "read committed". */
const SERIALIZATION_FAILURE = '40001';
/** What the loser gets when two processes create the table at once, for all its IF NOT EXISTS. */
const CREATED_BY_ANOTHER = ['23505', '42P07', '42710'];

/** The creations under way, for each pool by table. */
const creations = new WeakMap<PostgresPool, Map<string, Promise<unknown>>>();

export function codeOf(error: unknown): string {
  return isObject(error) && typeof error.code === 'string' ? error.code : '';
}

/** Runs single statements, with nothing kept in the session, and creates the table when one finds it missing. */
export class PostgresTable {
  /** Quoted, for use in a statement. */
  readonly name: string;

  constructor(
    private readonly pool: PostgresPool,
    name: string,
  ) {
    const parts = name.split('.');
    if (parts.length > 2 || !parts.every(isName)) {
      const expected = `"name" or "schema.name", each of 1 to ${LONGEST_NAME} bytes`;
      throw configError(`postgresStore(): "table" must be ${expected}.`);
    }
    this.name = parts.map((part) => `"${part.replaceAll('"', '""')}"`).join('.');
  }

  async run(text: string, values: unknown[]): Promise<Result> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.query(text, values);
      } catch (error) {
        if (attempt === MAX_ATTEMPTS) throw error;
        if (codeOf(error) === NO_TABLE) await this.create();
        else if (codeOf(error) !== SERIALIZATION_FAILURE) throw error;
      }
    }
  }

  private create(): Promise<unknown> {
    const { pool, name } = this;
    const underWay = creations.get(pool) ?? new Map<string, Promise<unknown>>();
    const creation =
      underWay.get(name) ??
      this.query(`CREATE TABLE IF NOT EXISTS ${name} (${COLUMNS})`, [])
        .catch((error: unknown) => {
          if (!CREATED_BY_ANOTHER.includes(codeOf(error))) throw error;
        })
        .finally(() => underWay.delete(name));
    creations.set(pool, underWay.set(name, creation));
    return creation;
  }

  private query(text: string, values: unknown[]): Promise<Result> {
    // The timeout makes the pool drop a connection that has gone silent, which would keep its place for ever.
    const query = { text, values, query_timeout: 2 * ANSWER_TIME };
    return this.pool.query(query);
  }
}

function isName(part: string): boolean {
  return part !== '' && !part.includes('\0') && new TextEncoder().encode(part).length <= LONGEST_NAME;
}
