import type { Writable } from 'node:stream';
import type { Subscriber } from 'rxjs';
import { amend, type McpError } from '../../protocol/errors.js';
import { noop } from '../../support/objects.js';
import type { Sender } from '../transport.js';

/** A pipe takes this much whole or not at all. */
const ATOMIC_BYTES = 512;
/** What the pipe has been given cannot be taken back, so a write is kept small. */
const BATCH_CHARS = 16_384;

interface Line {
  text: string;
  /** Completes once the line is written. */
  outcome: Subscriber<never>;
  sender?: Sender;
}

interface Batch {
  /** A line that was taken back leaves a hole. With a Set in place of these arrays, stdio-parallel takes 20% longer. */
  lines: (Line | undefined)[];
  chars: number;
}

/**
 * Tells each sender whether its line can have reached the server. Lines that queue up behind a write go out together:
 * one by one, stdio-parallel takes 27% longer. `explain` tells why the pipe broke, once the process has exited.
 */
export function stdinWriter(stdin: Writable, explain: () => Promise<McpError>) {
  const backlog: Batch[] = [];
  let isWriting = false;
  let isEnding = false;
  stdin.on('error', noop);

  /** Returns the way to take the line back, unless the pipe has it by then. */
  function write(line: Line): () => void {
    line.sender?.reached('held');
    let batch = backlog.at(-1);
    if (!batch || batch.chars >= BATCH_CHARS) {
      batch = { lines: [], chars: 0 };
      backlog.push(batch);
    }
    const place = batch.lines.push(line) - 1;
    batch.chars += line.text.length;
    if (!isWriting) process.nextTick(writeNext);
    isWriting = true;
    return () => (batch.lines[place] = undefined);
  }

  /** Closes stdin behind what is already queued. */
  function end(): void {
    isEnding = true;
    if (!isWriting) stdin.end();
  }

  /** One write at a time: Node fails queued writes together, even those that partly went through. */
  function writeNext(): void {
    const lines = backlog.shift()?.lines.filter((line) => line !== undefined);
    if (!lines) {
      isWriting = false;
      if (isEnding) stdin.end();
      return;
    }
    if (lines.length === 0) return process.nextTick(writeNext);
    let text = '';
    for (const line of lines) {
      line.sender?.reached('sent');
      text += `${line.text}\n`;
    }
    const wasOpen = stdin.writable;
    stdin.write(text, (error) => {
      if (error) void fail(lines, !wasOpen || lines.length === 1 || Buffer.byteLength(text) <= ATOMIC_BYTES);
      else for (const { outcome } of lines) outcome.complete();
      writeNext();
    });
  }

  async function fail(lines: Line[], noLineArrived: boolean): Promise<void> {
    const cause = await explain();
    for (const { outcome } of lines) outcome.error(amend(cause, { delivery: noLineArrived ? 'not-sent' : 'unknown' }));
  }

  return { write, end };
}
