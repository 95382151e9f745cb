import type { Writable } from 'node:stream';
import type { Subscriber } from 'rxjs';
import { McpError } from '../../protocol/errors.js';
import { noop } from '../../support/objects.js';

/** A pipe takes this much whole or not at all. */
const ATOMIC_BYTES = 512;
/** Many small writes cost a system call each, while one large write leaves the server idle until it is built. */
const BATCH = { lines: 24, chars: 16_384 };

interface Batch {
  text: string;
  senders: Subscriber<never>[];
}

/** Writes the lines of one tick together, and tells each sender whether its line can have reached the server. */
export class StdinWriter {
  private readonly batches: Batch[] = [];
  private writing = false;
  private ending = false;

  /** `explain` tells why the pipe broke, which is known only once the process has exited. */
  constructor(
    private readonly stdin: Writable,
    private readonly explain: (tell: (cause: McpError) => void) => void,
  ) {
    stdin.on('error', noop);
  }

  write(line: string, sender: Subscriber<never>): void {
    let batch = this.batches.at(-1);
    if (!batch || isFull(batch)) this.batches.push((batch = { text: '', senders: [] }));
    batch.text += `${line}\n`;
    batch.senders.push(sender);
    if (isFull(batch)) this.flush();
    else if (batch.senders.length === 1) process.nextTick(this.flush);
  }

  /** Closes stdin behind what is already queued. */
  end(): void {
    this.ending = true;
    this.flush();
  }

  /** One write at a time: Node fails queued writes together, even those that partly went through. */
  private readonly flush = (): void => {
    if (this.writing) return;
    const batch = this.batches.shift();
    if (!batch) return void (this.ending && this.stdin.end());
    const wasOpen = this.stdin.writable;
    this.writing = true;
    this.stdin.write(batch.text, (error) => {
      if (error) this.fail(batch, wasOpen);
      else for (const sender of batch.senders) sender.complete();
      this.writing = false;
      this.flush();
    });
  };

  private fail({ text, senders }: Batch, wasOpen: boolean): void {
    const noLineArrived = !wasOpen || senders.length === 1 || Buffer.byteLength(text) <= ATOMIC_BYTES;
    this.explain((cause) => {
      const details = { ...cause, delivery: noLineArrived ? 'not-sent' : 'unknown' } as const;
      for (const sender of senders) sender.error(new McpError(cause.kind, cause.message, details));
    });
  }
}

function isFull({ text, senders }: Batch): boolean {
  return senders.length >= BATCH.lines || text.length >= BATCH.chars;
}
