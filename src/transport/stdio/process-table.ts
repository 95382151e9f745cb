import { readdirSync, readFileSync } from 'node:fs';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { attempt, remembered } from '../../support/objects.js';

/** How many processes are read between two turns of the event loop. */
const SLICE = 100;

interface Process {
  pid: number;
  group: number;
}

export interface ProcessTable {
  childrenOf: Map<number, Process[]>;
  /** The groups that have a member which is no zombie. */
  liveGroups: Set<number>;
}

let reading: Promise<unknown> = Promise.resolve();
let upcoming: Promise<ProcessTable> | undefined;

/** Linux's processes, as they are at some time after this call. All who ask meanwhile share one reading. */
export function processTable(): Promise<ProcessTable> {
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
