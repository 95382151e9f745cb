#!/usr/bin/env node
import { constants } from 'node:os';
import { noop } from '../support/objects.js';
import { explain, statusOf, Status } from './failure.js';
import { parseCommandLine } from './program.js';
import { Run } from './run.js';
import { say } from './terminal/stderr.js';
import { notWritten } from './terminal/stdout.js';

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

async function main(): Promise<number> {
  process.stderr.on('error', noop);
  const outputEnded = endOfOutput().catch(report);
  const parsed = parseCommandLine(process.argv.slice(2));
  if (typeof parsed === 'number') return parsed;

  const run = new Run(parsed.invocation);
  const interrupted = interruption();
  const status = await Promise.race([parsed.command(run), interrupted, outputEnded]).catch(report);
  await run.end();
  // A write may fail after the command has returned, and a signal may come while a slow reader holds it up.
  void outputEnded.then((late) => (process.exitCode ||= late));
  void interrupted.then((late) => process.exit(late));
  return status;
}

// Not `process.exit()`, which would cut off output that a pipe has yet to take.
const status = await main().catch(report);
process.exitCode ||= status;
