import { spawnSync, type ChildProcess } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

/** How long a server has to exit after the end of its input, and then after SIGTERM. */
const EXIT_GRACE = 2000;
const TERM_GRACE = 1000;
const POLL = 10;

/** Ends a server and all that it started: by `closeInput`, then SIGTERM, then SIGKILL. */
export async function endProcessTree(child: ChildProcess, pid: number, closeInput: () => void): Promise<void> {
  const hasExited = () => child.exitCode !== null || child.signalCode !== null;
  // Looked up first, because the ties of parentage go with the server.
  const groups = new Set([pid, ...(hasExited() ? [] : descendantGroups(pid))]);
  closeInput();
  await until(hasExited, EXIT_GRACE);
  if (process.platform === 'win32') return hasExited() ? undefined : killTree(pid);
  for (const signal of ['SIGTERM', 'SIGKILL'] as const) {
    for (const group of groups) if (!signalGroup(group, signal)) groups.delete(group);
    await until(() => hasExited() && ![...groups].some(isRunning), TERM_GRACE);
  }
}

/** The last resort, which works without the event loop. */
export function killTree(pid: number): void {
  if (process.platform !== 'win32') return void signalGroup(pid, 'SIGKILL');
  const taskkill = join(process.env.SYSTEMROOT ?? 'C:\\Windows', 'System32', 'taskkill.exe');
  spawnSync(taskkill, ['/pid', String(pid), '/t', '/f'], { stdio: 'ignore', windowsHide: true });
}

function signalGroup(group: number, signal: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(-group, signal);
  } catch {
    return false;
  }
}

/** A zombie still takes signals, and in a container without an init process nobody may ever reap it. */
function isRunning(group: number): boolean {
  if (!signalGroup(group, 0)) return false;
  return process.platform !== 'linux' || processTable().some((each) => each.group === group && !each.zombie);
}

/** The groups of descendants that left the server's own, as browsers do. Linux only. */
function descendantGroups(pid: number): number[] {
  const table = process.platform === 'linux' ? processTable() : [];
  const family = table.filter((each) => each.pid === pid);
  for (const member of family) family.push(...table.filter((each) => each.parent === member.pid));
  // To `kill`, 0 and 1 would mean this process's own group, and every process.
  return family.map((each) => each.group).filter((group) => group > 1);
}

function processTable() {
  const pids = attempt(() => readdirSync('/proc'))?.filter((name) => /^\d+$/.test(name)) ?? [];
  return pids.flatMap((pid) => {
    const stat = attempt(() => readFileSync(`/proc/${pid}/stat`, 'latin1'));
    if (!stat) return [];
    const [state, parent, group] = stat.slice(stat.lastIndexOf(')') + 2).split(' ', 3);
    return [{ pid: Number(pid), parent: Number(parent), group: Number(group), zombie: state === 'Z' }];
  });
}

function attempt<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

async function until(condition: () => boolean, patience: number): Promise<void> {
  for (
    let waited = 0, pause = POLL;
    waited < patience && !condition();
    waited += pause, pause = Math.min(pause * 1.5, 100)
  ) {
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}
