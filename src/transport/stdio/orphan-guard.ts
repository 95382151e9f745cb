import { spawn, type ChildProcess } from 'node:child_process';
import { unref } from '../../platform/timers.js';
import { noop } from '../../support/objects.js';
import { killTree } from './process-tree.js';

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
