import { decode, refusedReply, tooLarge } from '../../protocol/decode.js';
import type { McpError } from '../../protocol/errors.js';
import type { JsonRpcMessage } from '../../protocol/json-rpc.js';
import { replyIdIn } from '../../protocol/salvage.js';
import type { TransportContext } from '../transport.js';
import { LineSplitter, type LineHandler } from './line-splitter.js';

/** How far past the limit a line is skipped in the hope that it ends, before the server is given up. */
const SKIP_ALLOWANCE = 64 * 2 ** 20;

/** Turns a server's stdout into messages. An oversized reply fails its own request, and no other. */
export class StdoutReader implements LineHandler {
  readonly lines: LineSplitter;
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

  private deliver(text: string): void {
    for (const message of decode(text, this.context)) this.emit(message);
  }

  private refuse(head: string, tail: string): boolean {
    const id = replyIdIn(head, tail);
    if (id !== undefined) this.emit(refusedReply(id, tooLarge(this.context.maxMessageBytes)));
    return id !== undefined;
  }
}
