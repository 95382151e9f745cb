import { createParser, type EventSourceMessage } from 'eventsource-parser';
import { tooLarge } from '../../protocol/decode.js';
import { parseObject } from '../../support/objects.js';
import { bytePile, textOf } from './fetch.js';

/** Where a stream stands, so that it can be resumed. */
export interface StreamCursor {
  lastEventId?: string;
  /** The pause that the server asked for before a reconnect, in ms. */
  retry?: number;
}

const LF = 10;
const CR = 13;

/** Each line costs some 64 bytes, however short it is, so an event may have only so many for its limit. */
const LINES = { least: 65_536, bytesEach: 16 };
/** Room for an event's name and id. The exact check is on its data. */
const OTHER_FIELDS = 4096;

/**
 * Turns bytes into server-sent events, and throws when one passes `maxBytes`. The parser gets whole events only: it
 * would not tell what it holds of one that stalls or is cut off.
 */
export class EventStreamReader {
  /** The event that is still open: its data lines, its latest `event` and `id` lines, and the bytes of its open line. */
  readonly #lines: string[] = [];
  readonly #fields = new Map<string, string>();
  readonly #openLine = bytePile();
  #sizeOfLines = 0;
  /** Of the texts that the data lines were cut from. A line keeps all of its text in memory, comments too. */
  #sizeOfTexts = 0;
  #endedWithCr = false;

  constructor(
    private readonly maxBytes: number,
    private readonly cursor: StreamCursor,
    private readonly onEvent: (name: string, data: string) => void,
  ) {}

  /** About how much has arrived of an event that is still open. */
  get openSize(): number {
    return this.#sizeOfLines + this.#openLine.size;
  }

  push(chunk: Uint8Array): void {
    const end = Math.max(chunk.lastIndexOf(LF), chunk.lastIndexOf(CR)) + 1;
    if (end > 0) this.#takeLines(textOf([...this.#openLine.take(), chunk.subarray(0, end)]));
    if (end < chunk.length) this.#openLine.add(chunk.subarray(end));
    const { maxBytes } = this;
    if (
      this.openSize > maxBytes + OTHER_FIELDS ||
      this.#lines.length > LINES.least + maxBytes / LINES.bytesEach ||
      this.#sizeOfTexts > 2 * maxBytes + LINES.least
    )
      throw tooLarge(maxBytes);
  }

  /** Closes an open event whose data is a whole JSON object already. Returns whether there was one. */
  closeIfWhole(): boolean {
    const lastLine = textOf(this.#openLine.pieces);
    // An id that is cut short would resume the stream at the wrong place.
    const [event] = /^(data:|$)/.test(lastLine) ? this.#parseOpen(lastLine) : [];
    if (!event || !parseObject(event.data)) return false;
    this.#openLine.take();
    this.#takeLines(`${lastLine}\n\n`);
    return true;
  }

  /** An event that the stream's end cut off must arrive once: now, or in the replay from the last id. A reply may come twice. */
  end(): void {
    if (this.openSize === 0) return;
    const lastLine = textOf(this.#openLine.pieces);
    const [event] = this.#parseOpen(/^id(:|$)/.test(lastLine) ? '' : lastLine);
    if (!event) return;
    const message = parseObject(event.data.startsWith('[') ? `{"batch":${event.data}}` : event.data);
    const willBeReplayed = event.id === undefined && this.cursor.lastEventId !== undefined;
    if (event.event === 'endpoint' || (message && !(willBeReplayed && 'method' in message))) this.#deliver(event);
  }

  #takeLines(given: string): void {
    const text = (this.#endedWithCr ? given.replace(/^\n/, '') : given).replaceAll('\r\n', '\n').replaceAll('\r', '\n');
    this.#endedWithCr = given.endsWith('\r');
    const lastBlank = text.lastIndexOf('\n\n');
    const end = lastBlank >= 0 ? lastBlank + 2 : Number(text.startsWith('\n'));
    if (end > 0) {
      const events = this.#parseOpen(text.slice(0, end));
      this.#lines.length = 0;
      this.#fields.clear();
      this.#sizeOfLines = 0;
      this.#sizeOfTexts = 0;
      for (const event of events) this.#deliver(event);
    }
    const linesBefore = this.#lines.length;
    for (const line of text.slice(end).split('\n')) this.#keep(line);
    if (this.#lines.length > linesBefore) this.#sizeOfTexts += text.length - end;
  }

  /** Only data adds up, since any other line may be a keep-alive that no blank line ever follows. */
  #keep(line: string): void {
    const field = /^(data|event|id|retry)(:|$)/.exec(line)?.[1];
    if (field === 'data') {
      this.#lines.push(line);
      this.#sizeOfLines += Math.max(1, line.length - 'data:'.length);
    } else if (field === 'retry') {
      // It counts even if its event never ends.
      this.#parse([line]);
    } else if (field) this.#fields.set(field, line);
  }

  #parseOpen(rest: string): EventSourceMessage[] {
    return this.#parse([...this.#lines, ...this.#fields.values(), rest]);
  }

  /** The last event needs no blank line. */
  #parse(lines: string[]): EventSourceMessage[] {
    const events: EventSourceMessage[] = [];
    const parser = createParser({
      onEvent: (event) => events.push(event),
      onRetry: (retry) => (this.cursor.retry = retry),
    });
    for (const text of [...lines, '']) {
      // The parser drops the id of an event without data, so each id gets an empty data line, which JSON ignores.
      if (text.startsWith('id:')) parser.feed('data:\n');
      parser.feed(text.replaceAll('\nid:', '\ndata:\nid:'));
      parser.feed('\n');
    }
    return events;
  }

  #deliver({ id, event = 'message', data }: EventSourceMessage): void {
    const { maxBytes } = this;
    if (data.length * 3 > maxBytes && new TextEncoder().encode(data).length > maxBytes + 1) throw tooLarge(maxBytes);
    if (id !== undefined) this.cursor.lastEventId = id;
    if (data.length > 1 || data.trim()) this.onEvent(event, data);
  }
}
