// Reading what a server prints, within limits.
import type { Readable } from 'node:stream';
import { StallWatch } from '../../platform/timers.js';
import { decode, standInFor, tooLarge } from '../../protocol/decode.js';
import type { McpError } from '../../protocol/errors.js';
import type { JsonRpcMessage } from '../../protocol/json-rpc.js';
import { parseObject } from '../../support/objects.js';
import { Pile } from '../../support/collections.js';
import { BLOT } from '../../support/secrets.js';
import type { TransportContext } from '../transport.js';

const NEWLINE = 10;
/** How much of each end of an oversized line is kept, to tell whose reply it was. */
const EDGE = 256;

interface LineHandler {
  line(text: string): void;
  /** A line has passed the limit. The rest of it is skipped. */
  overflow(head: string): void;
  /** Called for each further piece of that line. `tail` is given with the last. */
  skipped?(totalBytes: number, tail?: string): void;
}

const concatenate = (pieces: Buffer[]): Buffer => Buffer.concat(pieces);

/** Cuts bytes into lines in linear time, holding at most `maxBytes` of one line. */
export class LineSplitter {
  private readonly open = new Pile(concatenate);
  /** Of the line that is still open. */
  size = 0;
  /** Set while an oversized line is being skipped. */
  private tail: Buffer | undefined;

  constructor(
    private readonly maxBytes: number,
    private readonly handler: LineHandler,
  ) {}

  push(chunk: Buffer): void {
    for (let from = 0, end; from < chunk.length; from = end + 1) {
      // Decoding many lines at once is much faster than one by one.
      end = this.size === 0 ? chunk.lastIndexOf(NEWLINE, from + this.maxBytes) : -1;
      if (end >= from) {
        for (const line of chunk.toString('utf8', from, end).split('\n')) this.handler.line(line);
        continue;
      }
      end = chunk.indexOf(NEWLINE, from);
      this.append(chunk.subarray(from, end < 0 ? undefined : end));
      if (end < 0) return;
      this.flush();
    }
  }

  /** How much has arrived of a line that is still open, and within the limit. */
  get openSize(): number {
    return this.tail ? 0 : this.size;
  }

  get openLine(): string {
    return Buffer.concat(this.open.pieces).toString();
  }

  /** Adds to the open line, whatever the piece holds. */
  append(piece: Buffer): void {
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

  /** Ends the line that is open, if any is. */
  flush(): void {
    const { size, tail } = this;
    if (size === 0) return;
    const pieces = this.open.take();
    this.size = 0;
    this.tail = undefined;
    if (tail) this.handler.skipped?.(size, tail.toString());
    else this.handler.line(Buffer.concat(pieces, size).toString());
  }
}

/** How far past the limit a line is skipped in the hope that it ends, before the server is given up. */
const SKIP_ALLOWANCE = 64 * 2 ** 20;
const CLOSING_BRACE = 125;

/** Turns a server's stdout into messages. An oversized reply fails its own request, and no other. */
export class StdoutReader {
  private readonly lines: LineSplitter;
  /** A message that the server prints over many lines is collected as one, under the same limit. */
  private indented: LineSplitter | undefined;
  private readonly stall = new StallWatch(() => this.endLineIfWhole());
  /** The start of the line being skipped, while its request is still unknown. */
  private oversizedHead: string | undefined;

  constructor(
    private readonly context: TransportContext,
    private readonly emit: (message: JsonRpcMessage) => void,
    private readonly giveUp: (error: McpError) => void,
  ) {
    this.lines = this.splitterFor(this.line);
  }

  push(chunk: Buffer): void {
    this.lines.push(chunk);
    if (chunk.at(-1) === CLOSING_BRACE && this.lines.openSize > 0) this.stall.start(this.lines.openSize);
    else this.stall.stop();
  }

  end(): void {
    this.stall.stop();
    this.lines.flush();
  }

  private splitterFor(line: LineHandler['line']): LineSplitter {
    return new LineSplitter(this.context.maxMessageBytes, { line, overflow: this.overflow, skipped: this.skipped });
  }

  private readonly line = (text: string): void => {
    const { indented } = this;
    if (indented) {
      const closes = text.trimEnd() === '}';
      const belongs = closes || !/^\S/.test(text);
      if (belongs) indented.append(Buffer.from(`\n${text}`));
      if (belongs && !closes) return;
      this.indented = undefined;
      indented.flush();
      if (closes) return;
    }
    if (text.length <= 2 && text.trimEnd() === '{') {
      this.indented = this.splitterFor((whole) => this.deliver(whole));
      this.indented.append(Buffer.from('{'));
    } else if (text !== '') this.deliver(text);
  };

  private readonly overflow = (head: string): void => {
    this.context.report('malformed', tooLarge(this.context.maxMessageBytes).message);
    this.oversizedHead = this.refuse(head, '') ? undefined : head;
  };

  private readonly skipped = (totalBytes: number, tail?: string): void => {
    const { maxMessageBytes } = this.context;
    if (tail !== undefined) this.refuse(this.oversizedHead ?? '', tail);
    else if (totalBytes > maxMessageBytes + SKIP_ALLOWANCE) this.giveUp(tooLarge(maxMessageBytes));
  };

  /** Servers that frame messages with `Content-Length`, as language servers do, send no newline after them. */
  private endLineIfWhole(): void {
    if (parseObject(this.lines.openLine)?.jsonrpc === undefined) return;
    this.context.report('malformed', 'a message lacks its newline');
    this.lines.flush();
  }

  private deliver(text: string): void {
    for (const message of decode(text, this.context)) this.emit(message);
  }

  private refuse(head: string, tail: string): boolean {
    const standIn = standInFor(head, tail, tooLarge(this.context.maxMessageBytes));
    if (standIn) this.emit(standIn);
    return standIn !== undefined;
  }
}

const LINE_BYTES = 65_536;
const TAIL_CHARS = 2000;
/** A part of a secret is told from an ordinary word only if both are this long. */
const SHORTEST = { secret: 16, part: 6 };

/** Passes on a server's stderr line by line, without secrets, and remembers how it ended. */
export function readStderr(pipe: Readable, context: TransportContext, secrets: string[]) {
  const long = secrets.filter(({ length }) => length >= SHORTEST.secret);
  const clean = (line: string) => long.reduce(withoutParts, context.redact(line.replace(/\r$/, '')));
  let tail = '';

  function hear(line: string): void {
    tail = `${tail}\n${line}`.slice(-TAIL_CHARS);
    context.stderr(line);
  }

  const lines = new LineSplitter(LINE_BYTES, {
    line: (text) => hear(clean(text)),
    overflow: (head) => hear(`${clean(head)}…`),
  });
  pipe.on('data', (chunk: Buffer) => lines.push(chunk));
  return {
    end: () => lines.flush(),
    /** With the line that is still open, which may be a prompt. */
    lastWords: () => `${tail}\n${clean(lines.openLine)}`.slice(-TAIL_CHARS).trim(),
  };
}

/** Loggers wrap long lines, so a line may end with the start of a secret, start with its end, or lie within it. */
function withoutParts(line: string, secret: string): string {
  const text = line.trim();
  if (text.length >= SHORTEST.part && secret.includes(text)) return line.replace(text, BLOT);
  const start = text.lastIndexOf(secret.slice(0, SHORTEST.part));
  if (start >= 0 && secret.startsWith(text.slice(start))) return line.trimEnd().slice(0, start - text.length) + BLOT;
  const end = text.indexOf(secret.slice(-SHORTEST.part)) + SHORTEST.part;
  const opening = text.slice(0, end);
  return end >= SHORTEST.part && secret.endsWith(opening) ? line.replace(opening, BLOT) : line;
}
