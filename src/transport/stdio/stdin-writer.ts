import type { Writable } from 'node:stream';
import type { Subscriber } from 'rxjs';
import { McpError } from '../../protocol/errors.js';
import { noop } from '../../support/objects.js';

/** A pipe takes this much whole or not at all. */
const ATOMIC_BYTES = 512;
/** Many small writes cost a system call each, while one huge write leaves the server idle until it is built. */
const BATCH_CHARS = 16_384;

interface Batch {
  text: string;
  senders: Subscriber<never>[];
}

/** Writes the lines of one tick together, and tells each sender whether its line can have reached the server. */
export class StdinWriter {
  private readonly batches: Batch[] = [];
  private busy = false;
  private ending = false;

  /** `explain` tells why the pipe broke, which is known only once the process has exited. */
  constructor(
    private readonly stdin: Writable,
    private readonly explain: (tell: (cause: McpError) => void) => void,
  ) {
    stdin.on('error', noop);
  }

  write(line: string, sender: Subscriber<never>): void {
    const last = this.batches.at(-1);
    if (last && last.text.length < BATCH_CHARS) {
      last.text += `${line}\n`;
      last.senders.push(sender);
    } else this.batches.push({ text: `${line}\n`, senders: [sender] });
    if (this.busy) return;
    this.busy = true;
    process.nextTick(this.flush);
  }

  /** Closes stdin behind what is already queued. */
  end(): void {
    this.ending = true;
    if (!this.busy) this.stdin.end();
  }

  /** One write at a time: Node fails queued writes together, even those that partly went through. */
  private readonly flush = (): void => {
    const batch = this.batches.shift();
    if (!batch) {
      this.busy = false;
      if (this.ending) this.stdin.end();
      return;
    }
    const wasOpen = this.stdin.writable;
    this.stdin.write(batch.text, (error) => {
      if (error) this.fail(batch, wasOpen);
      else for (const sender of batch.senders) sender.complete();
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
