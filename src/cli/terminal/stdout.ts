// All that is written to stdout passes through here.
import { fstatSync, writeFileSync } from 'node:fs';
import { messageOf } from '../../support/objects.js';
import { printable } from './printable.js';

export const isTerminal = process.stdout.isTTY === true;

/** A report of the command's own, on lines of its own. */
export function print(text: string): void {
  write(printable(endLine(text)));
}

export function printJson(value: unknown, { onOneLine = false } = {}): void {
  writeText(`${JSON.stringify(value, undefined, onOneLine ? undefined : 2)}\n`);
}

/** A server's text, which only a terminal does not get as it is. */
export function writeText(text: string): void {
  if (isTerminal) print(text);
  else write(text);
}

export function write(data: string | Uint8Array): void {
  try {
    // `process.stdout` takes no notice when a file has room for only a part.
    if (fstatSync(process.stdout.fd).isFile()) writeFileSync(process.stdout.fd, data);
    else process.stdout.write(data);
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
