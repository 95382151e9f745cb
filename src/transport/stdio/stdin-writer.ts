import type { Writable } from 'node:stream';
import type { Subscriber } from 'rxjs';
import { amend, type McpError } from '../../protocol/errors.js';
import { noop } from '../../support/objects.js';
import type { Sender } from '../transport.js';

/** A pipe takes this much whole or not at all. */
const ATOMIC_BYTES = 512;
/** Many small writes cost a system call each, while one large write leaves the server idle until it is built. */
const BATCH = { lines: 24, chars: 16_384 };

export interface Line {
  text: string;
  /** Completes once the line is written. */
  outcome: Subscriber<never>;
  sender?: Sender;
}

/** Writes the lines of one tick together, and tells each sender whether its line can have reached the server. */
export class StdinWriter {
  readonly #stdin: Writable;
  readonly #backlog = new Set<Line>();
  private writing = false;
  private ending = false;

  /** `explain` tells why the pipe broke, which is known only once the process has exited. */
  constructor(
    stdin: Writable,
    private readonly explain: (tell: (cause: McpError) => void) => void,
  ) {
    this.#stdin = stdin.on('error', noop);
  }

  write(line: Line): void {
    line.sender?.reached('held');
    this.#backlog.add(line);
    if (this.#backlog.size >= BATCH.lines) this.flush();
    else if (this.#backlog.size === 1) process.nextTick(this.flush);
  }

  /** Takes a line back, unless the pipe has it already. */
  withdraw(line: Line): void {
    this.#backlog.delete(line);
  }

  /** Closes stdin behind what is already queued. */
  end(): void {
    this.ending = true;
    this.flush();
  }

  /** One write at a time: Node fails queued writes together, even those that partly went through. */
  private readonly flush = (): void => {
    if (this.writing) return;
    if (this.#backlog.size > 0) this.writeBatch();
    else if (this.ending) this.#stdin.end();
  };

  private writeBatch(): void {
    const batch: Line[] = [];
    let text = '';
    for (const line of this.#backlog) {
      this.#backlog.delete(line);
      line.sender?.reached('sent');
      batch.push(line);
      text += `${line.text}\n`;
      if (batch.length >= BATCH.lines || text.length >= BATCH.chars) break;
    }
    const wasOpen = this.#stdin.writable;
    this.writing = true;
    this.#stdin.write(text, (error) => {
      if (error) this.fail(batch, !wasOpen || batch.length === 1 || Buffer.byteLength(text) <= ATOMIC_BYTES);
      else for (const { outcome } of batch) outcome.complete();
      this.writing = false;
      this.flush();
    });
  }

  private fail(batch: Line[], noLineArrived: boolean): void {
    this.explain((cause) => {
      for (const { outcome } of batch)
        outcome.error(amend(cause, { delivery: noLineArrived ? 'not-sent' : 'unknown' }));
    });
  }
}
