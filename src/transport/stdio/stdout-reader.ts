import { StallWatch } from '../../platform/stall.js';
import { decode, standInFor, tooLarge } from '../../protocol/decode.js';
import type { McpError } from '../../protocol/errors.js';
import type { JsonRpcMessage } from '../../protocol/json-rpc.js';
import { parseObject } from '../../support/objects.js';
import type { TransportContext } from '../transport.js';
import { IndentedMessage } from './indented-message.js';
import { LineSplitter, type LineHandler } from './line-splitter.js';

/** How far past the limit a line is skipped in the hope that it ends, before the server is given up. */
const SKIP_ALLOWANCE = 64 * 2 ** 20;
const CLOSING_BRACE = 125;

/** Turns a server's stdout into messages. An oversized reply fails its own request, and no other. */
export class StdoutReader implements LineHandler {
  private readonly lines: LineSplitter;
  private readonly stall = new StallWatch(() => this.endLineIfWhole());
  /** The start of the line being skipped, while its request is still unknown. */
  private oversizedHead: string | undefined;
  private indented: IndentedMessage | undefined;

  constructor(
    private readonly context: TransportContext,
    private readonly emit: (message: JsonRpcMessage) => void,
    private readonly giveUp: (error: McpError) => void,
  ) {
    this.lines = new LineSplitter(context.maxMessageBytes, this);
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

  line(text: string): void {
    if (this.indented && this.continueIndented(this.indented, text)) return;
    if (text.length <= 2 && text.trimEnd() === '{') this.indented = new IndentedMessage(this.context.maxMessageBytes);
    else if (text !== '') this.deliver(text);
  }

  overflow(head: string): void {
    this.context.report('malformed', tooLarge(this.context.maxMessageBytes).message);
    this.oversizedHead = this.refuse(head, '') ? undefined : head;
  }

  skipped(totalBytes: number, tail?: string): void {
    const { maxMessageBytes } = this.context;
    if (tail !== undefined) this.refuse(this.oversizedHead ?? '', tail);
    else if (totalBytes > maxMessageBytes + SKIP_ALLOWANCE) this.giveUp(tooLarge(maxMessageBytes));
  }

  /** Returns whether the line belongs to the message. */
  private continueIndented(message: IndentedMessage, line: string): boolean {
    const closes = line.trimEnd() === '}';
    const belongs = closes || /^\s/.test(line) || line === '';
    const wasTooLarge = message.isTooLarge;
    if (belongs) message.add(line);
    if (message.isTooLarge && !wasTooLarge) this.overflow(message.head);
    const hasEnded = closes || !belongs;
    if (hasEnded) this.indented = undefined;
    if (message.isTooLarge) this.skipped(message.size, hasEnded ? message.tail : undefined);
    else if (hasEnded) this.deliver(message.toString());
    return belongs;
  }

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
