import { decode, refusedReply, tooLarge } from '../../protocol/decode.js';
import type { McpError } from '../../protocol/errors.js';
import type { JsonRpcMessage } from '../../protocol/json-rpc.js';
import { replyIdIn } from '../../protocol/salvage.js';
import { parseObject } from '../../support/objects.js';
import { StallWatch } from '../../support/stall.js';
import type { TransportContext } from '../transport.js';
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
  /** A message that the server printed indented, over many lines. */
  private indented: string | undefined;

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
    if (this.indented !== undefined) {
      const closes = text.trimEnd() === '}';
      const continues = closes || /^\s/.test(text);
      if (continues) this.indented += `\n${text}`;
      if (continues && !closes && this.indented.length <= this.context.maxMessageBytes) return;
      this.deliver(this.indented);
      this.indented = undefined;
      if (continues) return;
    }
    if (text.length <= 2 && text.trimEnd() === '{') this.indented = text;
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
    const id = replyIdIn(head, tail);
    if (id !== undefined) this.emit(refusedReply(id, tooLarge(this.context.maxMessageBytes)));
    return id !== undefined;
  }
}
