import { Pile } from '../../support/pile.js';

const NEWLINE = 10;
/** How much of each end of an oversized line is kept, to tell whose reply it was. */
export const EDGE = 256;

export interface LineHandler {
  line(text: string): void;
  /** A line has passed the limit. The rest of it is skipped. */
  overflow(head: string): void;
  /** Called for each further piece of that line. `tail` is given with the last. */
  skipped?(totalBytes: number, tail?: string): void;
}

/** Cuts bytes into lines in linear time, holding at most `maxBytes` of one line. */
export class LineSplitter {
  private readonly open = new Pile<Buffer>((pieces) => Buffer.concat(pieces));
  private size = 0;
  /** Set while an oversized line is being skipped. */
  private tail: Buffer | undefined;

  constructor(
    private readonly maxBytes: number,
    private readonly handler: LineHandler,
  ) {}

  push(chunk: Buffer): void {
    let from = 0;
    if (this.size === 0 && chunk.length <= this.maxBytes) from = this.emitWholeLines(chunk, 0);
    while (from < chunk.length) {
      const end = chunk.indexOf(NEWLINE, from);
      this.append(chunk.subarray(from, end < 0 ? chunk.length : end));
      if (end < 0) return;
      this.endLine();
      from = chunk.length - end <= this.maxBytes ? this.emitWholeLines(chunk, end + 1) : end + 1;
    }
  }

  /** How much has arrived of a line that is still open, and within the limit. */
  get openSize(): number {
    return this.tail ? 0 : this.size;
  }

  get openLine(): string {
    return Buffer.concat(this.open.pieces).toString();
  }

  /** Hands over a last line that has no newline. */
  flush(): void {
    if (this.size > 0) this.endLine();
  }

  /** Decodes many lines at once, which is much faster than one by one. Returns where the rest begins. */
  private emitWholeLines(chunk: Buffer, from: number): number {
    const last = chunk.lastIndexOf(NEWLINE);
    if (last < from) return from;
    for (const line of chunk.toString('utf8', from, last).split('\n')) this.handler.line(line);
    return last + 1;
  }

  private append(piece: Buffer): void {
    this.size += piece.length;
    if (this.tail) {
      this.tail = Buffer.concat([this.tail, piece.subarray(-EDGE)]).subarray(-EDGE);
      return this.handler.skipped?.(this.size);
    }
    this.open.add(piece);
    if (this.size <= this.maxBytes) return;
    const pieces = this.open.take();
    this.tail = Buffer.concat(pieces.slice(-EDGE).map((each) => each.subarray(-EDGE))).subarray(-EDGE);
    this.handler.overflow(Buffer.concat(pieces, Math.min(EDGE, this.size)).toString());
  }

  private endLine(): void {
    const { size, tail } = this;
    const pieces = this.open.take();
    this.size = 0;
    this.tail = undefined;
    if (tail) this.handler.skipped?.(size, tail.toString());
    else this.handler.line(Buffer.concat(pieces, size).toString());
  }
}
