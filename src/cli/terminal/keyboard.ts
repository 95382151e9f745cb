import { openSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { ReadStream } from 'node:tty';
import { onAbort } from '../../support/abort.js';
import { prompting, say } from './streams.js';

let terminal: ReadStream | undefined;
let lines: AsyncIterator<string, undefined> | undefined;
/** A line that a withdrawn question was waiting for. It goes to the next one. */
let awaited: Promise<IteratorResult<string, undefined>> | undefined;

/** Whether a person sees the questions, and can type. Nothing is read until one is asked. */
export function hasKeyboard(): boolean {
  terminal ??= process.stderr.isTTY ? openTerminal() : undefined;
  return terminal !== undefined;
}

/** The line that is typed. Rejects on Ctrl-D, and when the answer is no longer wanted. */
export async function ask(label: string, signal: AbortSignal): Promise<string> {
  if (!terminal || signal.aborted) throw new Unanswered();
  // The terminal stays in its usual mode, so it edits the line itself, and Ctrl-C is a signal.
  lines ??= createInterface({ input: terminal, terminal: false })[Symbol.asyncIterator]();
  awaited ??= lines.next();
  const withdrawn = new Promise<undefined>((resolve) => onAbort(signal, () => resolve(undefined)));
  const line = await prompting(label, Promise.race([awaited, withdrawn]));
  if (!line || line.done) {
    say('');
    throw new Unanswered();
  }
  awaited = undefined;
  return line.value.trim();
}

export class Unanswered extends Error {}

export function releaseKeyboard(): void {
  terminal?.destroy();
}

/** Stdin may hold the arguments, so it is only the second choice, for systems without that file. */
function openTerminal(): ReadStream | undefined {
  try {
    return new ReadStream(openSync('/dev/tty', 'r'));
  } catch {
    return process.stdin.isTTY ? process.stdin : undefined;
  }
}
