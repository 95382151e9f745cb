import { spawnSync, type ChildProcess } from 'node:child_process';
import { join } from 'node:path';
import { backoffDelay } from '../../platform/backoff.js';
import { attempt } from '../../support/objects.js';
import { processTable } from './process-table.js';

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
export function killTree(pid: number): void {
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
