import type { Writable } from 'node:stream';
import type { Subscriber } from 'rxjs';
import { amend, type McpError } from '../../protocol/errors.js';
import { noop } from '../../support/objects.js';
import type { Sender } from '../transport.js';

/** A pipe takes this much whole or not at all. */
const ATOMIC_BYTES = 512;
/** What the pipe has been given cannot be taken back, so a write is kept small. */
const BATCH_CHARS = 16_384;

export interface Line {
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
 * one by one, stdio-parallel takes 27% longer.
 */
export class StdinWriter {
  readonly #stdin: Writable;
  readonly #backlog: Batch[] = [];
  private writing = false;
  private ending = false;

  /** `explain` tells why the pipe broke, which is known only once the process has exited. */
  constructor(
    stdin: Writable,
    private readonly explain: (tell: (cause: McpError) => void) => void,
  ) {
    this.#stdin = stdin.on('error', noop);
  }

  /** Returns the way to take the line back, unless the pipe has it by then. */
  write(line: Line): () => void {
    line.sender?.reached('held');
    const batch = this.openBatch();
    const place = batch.lines.push(line) - 1;
    batch.chars += line.text.length;
    if (!this.writing) {
      this.writing = true;
      process.nextTick(this.writeNext);
    }
    return () => {
      batch.lines[place] = undefined;
    };
  }

  /** Closes stdin behind what is already queued. */
  end(): void {
    this.ending = true;
    this.flush();
  }

  private openBatch(): Batch {
    const last = this.#backlog.at(-1);
    if (last && last.chars < BATCH_CHARS) return last;
    const batch = { lines: [], chars: 0 };
    this.#backlog.push(batch);
    return batch;
  }

  private readonly writeNext = (): void => {
    this.writing = false;
    this.flush();
  };

  /** One write at a time: Node fails queued writes together, even those that partly went through. */
  private flush(): void {
    while (!this.writing) {
      const batch = this.#backlog.shift();
      if (!batch) break;
      this.writeTogether(batch.lines.filter((line) => line !== undefined));
    }
    if (this.ending && !this.writing) this.#stdin.end();
  }

  private writeTogether(lines: Line[]): void {
    if (lines.length === 0) return;
    let text = '';
    for (const line of lines) {
      line.sender?.reached('sent');
      text += `${line.text}\n`;
    }
    const wasOpen = this.#stdin.writable;
    this.writing = true;
    this.#stdin.write(text, (error) => {
      if (error) this.fail(lines, !wasOpen || lines.length === 1 || Buffer.byteLength(text) <= ATOMIC_BYTES);
      else for (const { outcome } of lines) outcome.complete();
      this.writeNext();
    });
  }

  private fail(lines: Line[], noLineArrived: boolean): void {
    this.explain((cause) => {
      for (const { outcome } of lines)
        outcome.error(amend(cause, { delivery: noLineArrived ? 'not-sent' : 'unknown' }));
    });
  }
}
