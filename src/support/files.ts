import { randomUUID } from 'node:crypto';
import type { Stats } from 'node:fs';
import { mkdir, open, readdir, rename, rm, rmdir, stat, utimes, writeFile } from 'node:fs/promises';
import { hostname } from 'node:os';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { noop } from './objects.js';

/** Writes a file so that it is never seen half written. Only its owner can read it, unless it is to be `like` another. */
export async function replaceFile(file: string, content: string | Uint8Array, like?: Stats): Promise<void> {
  const draft = join(dirname(file), `.${randomUUID()}.tmp`);
  const handle = await open(draft, 'wx', 0o600);
  try {
    try {
      await handle.writeFile(content);
      if (like) {
        // Only root may give a file away.
        await handle.chown(like.uid, like.gid).catch(noop);
        await handle.chmod(like.mode);
      }
      await handle.sync();
    } finally {
      await handle.close();
    }
    await rename(draft, file);
  } finally {
    await rm(draft, { force: true });
  }
}

const HEARTBEAT = 500;
/** How long a holder may be silent: one whose process is gone, and any other. */
const SILENCE = { gone: 3 * HEARTBEAT, alive: 60_000 };
const PATIENCE = 180_000;

const codeOf = (error: unknown) => (error as NodeJS.ErrnoException).code;
const thisHost = () => encodeURIComponent(hostname());

export function unlessMissing<T>(operation: Promise<T>): Promise<T | undefined> {
  return operation.catch((error: unknown) => {
    if (codeOf(error) === 'ENOENT') return undefined;
    throw error;
  });
}

/**
 * The lock is a folder with one file, named for its holder. It is broken by removing that very file, so two processes
 * that both find it stale cannot remove each other's new lock.
 */
export async function withFileLock<T>(
  lock: string,
  work: () => Promise<T>,
  { signal, giveUp }: { signal?: AbortSignal; giveUp(message: string): Error },
): Promise<T> {
  const holder = `${process.pid}@${thisHost()}@${randomUUID()}`;
  const deadline = Date.now() + PATIENCE;
  while (!(await isFree(lock)) || !(await take(lock, holder))) {
    if (Date.now() > deadline) {
      throw giveUp(`The lock ${lock} stays taken. Remove it if no other process is using the file.`);
    }
    await sleep(10 + Math.random() * 30, undefined, { signal });
  }
  const beat = () => utimes(join(lock, holder), new Date(), new Date()).catch(noop);
  const heartbeat = setInterval(beat, HEARTBEAT).unref();
  try {
    return await work();
  } finally {
    clearInterval(heartbeat);
    await release(lock, holder);
  }
}

async function take(lock: string, holder: string): Promise<boolean> {
  const draft = `${lock}.${randomUUID()}`;
  await mkdir(draft, { mode: 0o700 });
  try {
    await writeFile(join(draft, holder), '');
    await rename(draft, lock);
    return true;
  } catch (error) {
    await rm(draft, { recursive: true, force: true });
    if (['ENOTEMPTY', 'EEXIST', 'EPERM'].includes(codeOf(error) ?? '')) return false;
    throw error;
  }
}

async function release(lock: string, holder: string | undefined): Promise<void> {
  if (holder) await rm(join(lock, holder), { force: true });
  // This fails, as it should, if the next holder is already in.
  await rmdir(lock).catch(noop);
}

async function isFree(lock: string): Promise<boolean> {
  const holders = await unlessMissing(readdir(lock));
  if (!holders) return true;
  const [holder] = holders;
  if (holder) {
    const silence = Date.now() - ((await unlessMissing(stat(join(lock, holder))))?.mtimeMs ?? 0);
    if (silence < (isGone(holder) ? SILENCE.gone : SILENCE.alive)) return false;
  }
  await release(lock, holder);
  return true;
}

function isGone(holder: string): boolean {
  const [pid, host] = holder.split('@');
  if (host !== thisHost()) return false;
  try {
    // Signal 0 only asks whether the process exists.
    return !process.kill(Number(pid), 0);
  } catch (error) {
    return codeOf(error) === 'ESRCH';
  }
}
