import { BLOT } from '../../support/secrets.js';
import type { TransportContext } from '../transport.js';
import { LineSplitter } from './line-splitter.js';

const LINE_BYTES = 65_536;
const TAIL_CHARS = 2000;
/** A part of a secret is told from an ordinary word only if both are this long. */
const SHORTEST = { secret: 16, part: 6 };

/** Passes on a server's stderr line by line, without secrets, and remembers how it ended. */
export class StderrReader {
  readonly #secrets: string[];
  readonly #lines = new LineSplitter(LINE_BYTES, {
    line: (text) => this.hear(this.clean(text)),
    overflow: (head) => this.hear(`${this.clean(head)}…`),
  });
  private tail = '';

  constructor(
    private readonly context: Pick<TransportContext, 'redact' | 'stderr'>,
    secrets: string[],
  ) {
    this.#secrets = secrets.filter(({ length }) => length >= SHORTEST.secret);
  }

  push(chunk: Buffer): void {
    this.#lines.push(chunk);
  }

  end(): void {
    this.#lines.flush();
  }

  /** With the line that is still open, which may be a prompt. */
  lastWords(): string {
    return `${this.tail}\n${this.clean(this.#lines.openLine)}`.slice(-TAIL_CHARS).trim();
  }

  private hear(line: string): void {
    this.tail = `${this.tail}\n${line}`.slice(-TAIL_CHARS);
    this.context.stderr(line);
  }

  private clean(line: string): string {
    return this.#secrets.reduce(withoutParts, this.context.redact(line.replace(/\r$/, '')));
  }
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
