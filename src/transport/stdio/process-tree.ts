// Ending a server with all that it has started, also when this process dies first.
import { spawn, spawnSync, type ChildProcess } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { backoffDelay } from '../../platform/backoff.js';
import { unref } from '../../platform/timers.js';
import { attempt, noop } from '../../support/objects.js';

/** How long a server has to exit after the end of its input, and then after SIGTERM. */
const EXIT_GRACE = 2000;
const TERM_GRACE = 1000;
const POLL = { initialDelay: 10, maxDelay: 100 };

/** Ends a server and all that it started: by `closeInput`, then SIGTERM, then SIGKILL. */
export async function endProcessTree(child: ChildProcess, closeInput: () => void): Promise<void> {
  // Looked up first, because the ties of parentage go with the server.
  const groups = await groupsOf(child);
  closeInput();
  await until(() => hasExited(child), EXIT_GRACE);
  if (process.platform === 'win32') return hasExited(child) ? undefined : killTree(child.pid!);
  for (const signal of ['SIGTERM', 'SIGKILL'] as const) {
    for (const group of groups) if (!signalGroup(group, signal)) groups.delete(group);
    await until(async () => hasExited(child) && !(await isAnyRunning([...groups])), TERM_GRACE);
  }
}

function hasExited({ exitCode, signalCode }: ChildProcess): boolean {
  return exitCode !== null || signalCode !== null;
}

/** The last resort, which works without the event loop. */
function killTree(pid: number): void {
  if (process.platform !== 'win32') return void signalGroup(pid, 'SIGKILL');
  const taskkill = join(process.env.SYSTEMROOT ?? 'C:\\Windows', 'System32', 'taskkill.exe');
  spawnSync(taskkill, ['/pid', String(pid), '/t', '/f'], { stdio: 'ignore', windowsHide: true });
}

function signalGroup(group: number, signal: NodeJS.Signals | 0): boolean {
  return attempt(() => process.kill(-group, signal)) ?? false;
}

/** A zombie still takes signals, and in a container without an init process nobody may ever reap it. */
async function isAnyRunning(groups: number[]): Promise<boolean> {
  if (!groups.some((group) => signalGroup(group, 0))) return false;
  return (
    process.platform !== 'linux' ||
    (await processTable()).some(({ group, state }) => state !== 'Z' && groups.includes(group))
  );
}

/** The server's own group, and on Linux those of descendants that left it, as browsers do. */
async function groupsOf(child: ChildProcess): Promise<Set<number>> {
  const table = process.platform === 'linux' && !hasExited(child) ? await processTable() : [];
  const family = [{ pid: child.pid!, group: child.pid! }];
  for (const { pid } of family) family.push(...table.filter(({ parent }) => parent === pid));
  // To `kill`, 0 and 1 would mean this process's own group, and every process.
  return new Set(family.map(({ group }) => group).filter((group) => group > 1));
}

async function until(condition: () => boolean | Promise<boolean>, patience: number): Promise<void> {
  let waited = 0;
  for (let look = 1; waited < patience && !(await condition()); look++) {
    const delay = backoffDelay(POLL, look);
    await new Promise((resolve) => setTimeout(resolve, delay));
    waited += delay;
  }
}

/** How many processes are read between two turns of the event loop. */
const SLICE = 100;

interface Process {
  pid: number;
  parent: number;
  group: number;
  state?: string;
}

let reading: Promise<unknown> = Promise.resolve();
let upcoming: Promise<Process[]> | undefined;

/** Linux's processes, as they are at some time after this call. All who ask meanwhile share one reading. */
function processTable(): Promise<Process[]> {
  upcoming ??= reading.then(async () => {
    await nextTurn();
    upcoming = undefined;
    const table: Process[] = [];
    for (const pid of attempt(() => readdirSync('/proc').map(Number).filter(Boolean)) ?? []) {
      const stat = attempt(() => readFileSync(`/proc/${pid}/stat`, 'latin1')) ?? '';
      const [state, parent, group] = stat.slice(stat.lastIndexOf(')') + 2).split(' ', 3);
      table.push({ pid, parent: Number(parent), group: Number(group), state });
      if (table.length % SLICE === 0) await nextTurn();
    }
    return table;
  });
  reading = upcoming;
  return upcoming;
}

/**
 * Each line of input lists the process groups to guard. The input ends when the host does, however it died, so this
 * needs no signal handler in the host, and works from worker threads and after SIGKILL. It is given nothing but numbers.
 */
const WATCHDOG = `
while read -r line; do groups=$line; done
[ -n "$groups" ] || exit 0
sleep 0.1; kill -s TERM -- $groups
sleep 0.6; kill -s KILL -- $groups`;

const servers = new Set<number>();
let watchdog: ChildProcess | undefined;

/** Sees to it that a server does not outlive this process. Returns the way to stop guarding it. */
export function guardAgainstOrphan(pid: number): () => void {
  if (servers.size === 0) {
    process.on('exit', killUnwatched);
    watchdog = startWatchdog();
  }
  servers.add(pid);
  tellWatchdog();
  return () => {
    servers.delete(pid);
    tellWatchdog();
    if (servers.size > 0) return;
    process.off('exit', killUnwatched);
    watchdog?.stdin?.end();
    watchdog = undefined;
  };
}

function startWatchdog(): ChildProcess | undefined {
  if (process.platform === 'win32') return undefined;
  const child = spawn('/bin/sh', ['-c', WATCHDOG, 'rx-mcp-watchdog'], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
    cwd: '/',
    env: { PATH: `/usr/bin:/bin:${process.env.PATH ?? ''}` },
  });
  child.on('error', noop).unref();
  unref(child.stdin?.on('error', noop));
  return child;
}

function tellWatchdog(): void {
  watchdog?.stdin?.write(`${[...servers].map((pid) => -pid).join(' ')}\n`);
}

/** For Windows, and for systems without a shell. */
function killUnwatched(): void {
  if (!watchdog?.pid || hasExited(watchdog)) servers.forEach(killTree);
}
