import { Pile } from '../../support/pile.js';
import { EDGE } from './line-splitter.js';

/** A message that a server prints indented, over many lines. Past the limit, only its two ends are kept. */
export class IndentedMessage {
  head = '{';
  tail = '';
  size = 1;
  private readonly text = new Pile<string>((pieces) => pieces.join(''));

  constructor(private readonly maxBytes: number) {
    this.text.add('{');
  }

  get isTooLarge(): boolean {
    return this.size > this.maxBytes;
  }

  add(line: string): void {
    this.size += Buffer.byteLength(line) + 1;
    if (this.head.length < EDGE) this.head += `\n${line.slice(0, EDGE)}`;
    this.tail = `${this.tail}\n${line.slice(-EDGE)}`.slice(-EDGE);
    if (this.isTooLarge) this.text.take();
    else this.text.add(`\n${line}`);
  }

  toString(): string {
    return this.text.pieces.join('');
  }
}
