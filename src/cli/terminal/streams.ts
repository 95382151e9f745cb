// All that is written to stdout or stderr passes through here. On stderr it loses its secrets.
import { fstatSync, writeFileSync } from 'node:fs';
import type { Progress, ToolEvent } from '../../index.js';
import { messageOf } from '../../support/objects.js';
import { oneLine, printable } from './printable.js';

const { stdout, stderr } = process;

/** A report of the command's own, on lines of its own. */
export function print(text: string): void {
  write(printable(endLine(text)));
}

export function printJson(value: unknown, onOneLine = false): void {
  writeText(`${JSON.stringify(value, undefined, onOneLine ? undefined : 2)}\n`);
}

/** A server's text, which only a terminal does not get as it is. */
export function writeText(text: string): void {
  if (stdout.isTTY) print(text);
  else write(text);
}

export function write(data: string | Uint8Array): void {
  try {
    // `process.stdout` takes no notice when a file has room for only a part.
    if (fstatSync(stdout.fd).isFile()) writeFileSync(stdout.fd, data);
    else stdout.write(data);
  } catch (error) {
    throw notWritten(error);
  }
}

export function notWritten(cause: unknown): Error {
  return new Error(`The result could not be written: ${messageOf(cause)}`);
}

export function endLine(text: string): string {
  return text.endsWith('\n') ? text : `${text}\n`;
}

/** Those of the clients so far. */
export const redactors: ((text: string) => string)[] = [];
/** The length of the line that is drawn over and over. */
let statusLength = 0;
let isAsking = false;
// eslint-disable-next-line no-control-regex
const COLOURS = /\x1b\[[\d;]*m/g;

/** It takes out colours too, which could split a secret and are not worth showing as escapes. */
export function redact(text: string): string {
  return redactors.reduce((rest, redactor) => redactor(rest), text.replace(COLOURS, ''));
}

export function say(text: string): void {
  sayVerbatim(redact(text));
}

/** For a link, which would not work with a part blotted out. */
export function sayVerbatim(text: string): void {
  showStatus('');
  stderr.write(`${printable(text)}\n`);
}

/** Each line is marked as the server's, so that none can pass for the command's own. */
export function sayFor(server: string, text: string): void {
  const lines = redact(text).split(/\r?\n/);
  sayVerbatim(lines.map((line) => `[${oneLine(server)}] ${line}`).join('\n'));
}

/** Replaces the last line of the terminal. An empty text takes it away. */
export function showStatus(text: string): void {
  if (isAsking) return;
  const line = oneLine(redact(text)).slice(0, (stderr.columns || 80) - 1);
  if (statusLength > 0) stderr.write(`\r${' '.repeat(statusLength)}\r`);
  stderr.write(line);
  statusLength = line.length;
}

/** Leaves the cursor after `label`, and draws no status until the answer has come. */
export async function prompting<Answer>(label: string, answer: Promise<Answer>): Promise<Answer> {
  showStatus('');
  stderr.write(`${oneLine(redact(label))} `);
  isAsking = true;
  return answer.finally(() => (isAsking = false));
}

const BAR_WIDTH = 20;

/** Shows a call's events: as a bar on a terminal, and elsewhere as a line for each change. */
export function progressDisplay(): (event: ToolEvent) => void {
  let last = '';
  return (event) => {
    if (event.type === 'result') return showStatus('');
    const words =
      event.type === 'progress' ? [amountOf(event), event.message] : [event.task.status, event.task.statusMessage];
    const text = words.filter(Boolean).join(' ');
    if (stderr.isTTY) showStatus(text);
    else if (text !== last) say(text.replace(/\s+/g, ' '));
    last = text;
  };
}

function amountOf({ progress, total }: Progress): string {
  if (!total) return `[${progress}]`;
  const share = Math.min(1, Math.max(0, progress / total));
  const bar = '#'.repeat(Math.round(share * BAR_WIDTH)).padEnd(BAR_WIDTH, '-');
  return `[${bar}] ${Math.floor(share * 100)}%`;
}
