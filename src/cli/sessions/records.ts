// A session has one process for each of its servers. That process has a socket, and a record that outlasts it.
import { createHash } from 'node:crypto';
import { chmodSync, linkSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { connect, type Socket } from 'node:net';
import { join } from 'node:path';
import { attempt, canonicalJson } from '../../support/objects.js';
import { Failure } from '../failure.js';
import { configHome } from '../servers/find-target.js';

export const RECORD_VERSION = 1;

export interface SessionRecord {
  version: number;
  id: string;
  session: string;
  server: string;
  /** A digest of the entry, which may hold secrets. */
  config: string;
  pid: number;
  /** Why the process has ended, if it did so by itself. */
  ended?: string;
}

const FOLDER = join(configHome, 'rx-mcp', 'sessions');
/** That of macOS. Node cuts a longer path short without a word. */
const LONGEST_SOCKET_PATH = 103;

const fileOf = (id: string) => join(FOLDER, `${id}.json`);
export const socketOf = ({ pid }: Pick<SessionRecord, 'pid'>) => join(FOLDER, `${pid}.sock`);

export function digest(value: unknown): string {
  return createHash('sha256').update(canonicalJson(value)).digest('hex');
}

/** The folder's mode is what keeps other users from the sockets. */
export function prepareSessionFolder(): void {
  if (process.platform === 'win32') throw new Failure('Servers cannot be kept between commands on Windows.');
  if (Buffer.byteLength(socketOf({ pid: 2 ** 22 })) > LONGEST_SOCKET_PATH)
    throw new Failure(`The path ${FOLDER} is too long for a socket. Set XDG_CONFIG_HOME to a shorter one.`);
  mkdirSync(FOLDER, { recursive: true, mode: 0o700 });
  chmodSync(FOLDER, 0o700);
}

export function readRecord(id: string): SessionRecord | undefined {
  return attempt(() => JSON.parse(readFileSync(fileOf(id), 'utf8')) as SessionRecord);
}

export function allRecords(): SessionRecord[] {
  const files = attempt(() => readdirSync(FOLDER)) ?? [];
  return files.flatMap((file) => (file.endsWith('.json') && readRecord(file.replace('.json', ''))) || []);
}

/** Nobody sees half a record. Of two processes that start together, only one gets to write the first. */
export function writeRecord(record: SessionRecord): void {
  const draft = `${socketOf(record)}.draft`;
  writeFileSync(draft, JSON.stringify(record));
  try {
    (record.ended ? renameSync : linkSync)(draft, fileOf(record.id));
  } finally {
    rmSync(draft, { force: true });
  }
}

export function removeRecord(record: SessionRecord): void {
  for (const path of [fileOf(record.id), socketOf(record)]) rmSync(path, { force: true });
}

/** `undefined` if the process is gone. */
export function reach(record: SessionRecord): Promise<Socket | undefined> {
  return new Promise((resolve) => {
    if (record.ended) return resolve(undefined);
    const socket = connect(socketOf(record), () => resolve(socket)).on('error', () => resolve(undefined));
  });
}
