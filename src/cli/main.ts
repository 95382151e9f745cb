#!/usr/bin/env node
import { constants } from 'node:os';
import { noop } from '../support/objects.js';
import { explain, Status, statusOf } from './failure.js';
import { type Action, runCommandLine } from './program.js';
import type { Run } from './run.js';
import { notWritten, say } from './terminal/streams.js';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

/** Resolves with the status for the first signal. A second one does not wait for the servers; their watchdog ends them. */
function interruption(): Promise<number> {
  return new Promise((resolve) => {
    for (const signal of SIGNALS) {
      const status = 128 + constants.signals[signal];
      process.once(signal, () => {
        process.once(signal, () => process.exit(status));
        resolve(status);
      });
    }
  });
}

/** Resolves when the reader has left, as `head` does. Any other fault, such as a full disk, loses a result. */
function endOfOutput(): Promise<number> {
  return new Promise((resolve, reject) => {
    process.stdout.on('error', (error: NodeJS.ErrnoException) => {
      if (error.code === 'EPIPE') resolve(Status.ok);
      else reject(notWritten(error));
    });
  });
}

function report(error: unknown): number {
  say(explain(error));
  return statusOf(error);
}

process.stderr.on('error', noop);
const outputEnded = endOfOutput().catch(report);

async function perform(action: Action, run: Run): Promise<number> {
  const interrupted = interruption();
  const status = await Promise.race([action(run), interrupted, outputEnded]).catch(report);
  await run.end();
  // A write may fail after the command has returned, and a signal may come while a slow reader holds it up.
  void outputEnded.then((late) => (process.exitCode ||= late));
  void interrupted.then(process.exit);
  return status ?? Status.ok;
}

// Not `process.exit()`, which would cut off output that a pipe has yet to take.
const status = await runCommandLine(process.argv.slice(2), perform).catch(report);
process.exitCode ||= status;
