import { configError, McpError } from '../../protocol/errors.js';
import { excerpt } from '../../support/objects.js';

/** How long a database has to answer, in ms. Clients queue commands while they are offline, with no end. */
export const ANSWER_TIME = 3000;

export interface Reading {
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
export async function answerOf<T>(database: Database, operation: Promise<T>, limit = ANSWER_TIME): Promise<T> {
  let timer: ReturnType<typeof setTimeout> | undefined;
  const silence = new Promise<never>((_, reject) => {
    timer = setTimeout(() => reject(unavailable(database, `no answer within ${limit} ms`)), limit);
  });
  try {
    return await Promise.race([operation, silence]);
  } catch (error) {
    if (error instanceof McpError) throw error;
    const { reason, isMistake } = database.diagnose(error);
    if (!isMistake) throw unavailable(database, reason);
    throw configError(`The auth store in ${database.name} is not set up right: ${excerpt(reason)}.`);
  } finally {
    clearTimeout(timer);
  }
}

export function unavailable({ name }: Database, reason: string): McpError {
  return new McpError('auth', `The auth store in ${name} is unavailable: ${excerpt(reason)}.`, { transient: true });
}

/** Keeps apart, and storable, texts that differ in a NUL or half a surrogate pair. Ordinary text stays as it is. */
export function escaped(text: string): string {
  return JSON.stringify(text).slice(1, -1);
}
