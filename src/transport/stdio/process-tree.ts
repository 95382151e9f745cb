// Ending a server with all that it has started, also when this process dies first.
import { spawn, spawnSync, type ChildProcess } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { backoffDelay } from '../../platform/backoff.js';
import { unref } from '../../platform/timers.js';
import { attempt, noop, remembered } from '../../support/objects.js';

/** How long a server has to exit after the end of its input, and then after SIGTERM. */
const EXIT_GRACE = 2000;
const TERM_GRACE = 1000;
const POLL = { initialDelay: 10, maxDelay: 100 };

/** Ends a server and all that it started: by `closeInput`, then SIGTERM, then SIGKILL. */
export async function endProcessTree(child: ChildProcess, pid: number, closeInput: () => void): Promise<void> {
  const hasExited = () => child.exitCode !== null || child.signalCode !== null;
  // Looked up first, because the ties of parentage go with the server.
  const groups = new Set([pid, ...(hasExited() ? [] : await descendantGroups(pid))]);
  closeInput();
  await until(hasExited, EXIT_GRACE);
  if (process.platform === 'win32') return hasExited() ? undefined : killTree(pid);
  for (const signal of ['SIGTERM', 'SIGKILL'] as const) {
    for (const group of groups) if (!signalGroup(group, signal)) groups.delete(group);
    await until(async () => hasExited() && !(await isAnyRunning([...groups])), TERM_GRACE);
  }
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
  const present = groups.filter((group) => signalGroup(group, 0));
  if (present.length === 0 || process.platform !== 'linux') return present.length > 0;
  const { liveGroups } = await processTable();
  return present.some((group) => liveGroups.has(group));
}

/** The groups of descendants that left the server's own, as browsers do. Linux only. */
async function descendantGroups(pid: number): Promise<number[]> {
  if (process.platform !== 'linux') return [];
  const { childrenOf } = await processTable();
  const family = [{ pid, group: pid }];
  for (const member of family) family.push(...(childrenOf.get(member.pid) ?? []));
  // To `kill`, 0 and 1 would mean this process's own group, and every process.
  return family.map((each) => each.group).filter((group) => group > 1);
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
  group: number;
}

interface ProcessTable {
  childrenOf: Map<number, Process[]>;
  /** The groups that have a member which is no zombie. */
  liveGroups: Set<number>;
}

let reading: Promise<unknown> = Promise.resolve();
let upcoming: Promise<ProcessTable> | undefined;

/** Linux's processes, as they are at some time after this call. All who ask meanwhile share one reading. */
function processTable(): Promise<ProcessTable> {
  upcoming ??= reading.then(async () => {
    await nextTurn();
    upcoming = undefined;
    return read();
  });
  reading = upcoming;
  return upcoming;
}

async function read(): Promise<ProcessTable> {
  const table: ProcessTable = { childrenOf: new Map(), liveGroups: new Set() };
  const pids = attempt(() => readdirSync('/proc'))?.filter((name) => /^\d+$/.test(name)) ?? [];
  for (const [at, pid] of pids.entries()) {
    if (at % SLICE === SLICE - 1) await nextTurn();
    const stat = attempt(() => readFileSync(`/proc/${pid}/stat`, 'latin1'));
    if (!stat) continue;
    const [state, parent, group] = stat.slice(stat.lastIndexOf(')') + 2).split(' ', 3);
    remembered(table.childrenOf, Number(parent), () => []).push({ pid: Number(pid), group: Number(group) });
    if (state !== 'Z') table.liveGroups.add(Number(group));
  }
  return table;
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
  const isWatched = watchdog?.pid !== undefined && watchdog.exitCode === null && watchdog.signalCode === null;
  if (!isWatched) servers.forEach(killTree);
}
